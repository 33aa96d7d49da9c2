"""One interaction and its answer, whether it came as a request or as a Bundle's entry."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from api.fhir.parameters import Parameters, parse_query
from api.fhir.terms import Json
from services.errors import Problem

_VERSION = re.compile(r'(?:W/)?"?([0-9]{1,18})"?')
_FORMATS = ("_format", "_pretty")


class GoAgain(Exception):
    """Undo the transaction and try it anew, without any entries that are `refused`."""

    def __init__(self, refused: dict[int, Problem]) -> None:
        super().__init__()
        self.refused = refused


@dataclass(slots=True)
class Ask:
    method: str
    resource_type: str
    resource_id: str
    condition: Parameters
    """The query, and with it If-None-Exist."""
    resource: Any
    version: int | None
    """The one to change or, for a GET, to read."""
    full_url: str

    @property
    def searches_first(self) -> bool:
        """A record's identifier is not stored, and need not be: its patient, time and code identify it."""
        return bool(self.condition) and all(name != "identifier" for name, _ in self.condition)


@dataclass(slots=True)
class Answer:
    status: int
    location: str | None = None
    version: str | None = None
    resource: Callable[[], Json] | None = None
    """Made only if the caller wants it back."""
    warnings: Sequence[str] = ()
    job: str | None = None

    @property
    def versioned_location(self) -> str:
        return f"{self.location}/_history/{self.version}"


def ask_of(request: Json, resource: Any, base: str, full_url: str = "") -> Ask:
    """`request` is as in a Bundle's entry."""
    method, url = request["method"], request["url"]
    resource_type, resource_id, condition, version = url, "", [], None
    if not url.isalpha():
        path, _, query = url.removeprefix(base).partition("?")
        resource_type, _, resource_id = path.strip("/").partition("/")
        resource_id, is_versioned, wanted = resource_id.partition("/_history/")
        if is_versioned:
            version = _version_to_read(method, wanted)
        condition = [pair for pair in parse_query(query) if pair[0] not in _FORMATS]
    if method == "POST" and "ifNoneExist" in request:
        condition += parse_query(
            request["ifNoneExist"].removeprefix(base).lstrip("/").removeprefix(resource_type).lstrip("?")
        )
    if "ifMatch" in request and method != "GET":
        match = _VERSION.fullmatch(request["ifMatch"].strip())
        if match is None:
            raise Problem(412, "If-Match: give the ETag of the version that you read.")
        version = int(match[1])
    if method == "POST" and resource_id:
        raise Problem(404, "This operation is not served.")
    if (
        method == "PUT"
        and resource_id
        and isinstance(resource, dict)
        and resource.get("id", resource_id) != resource_id
    ):
        raise Problem(400, "The resource's id differs from the one in the address.")
    return Ask(method, resource_type, resource_id, condition, resource, version, full_url)


def _version_to_read(method: str, text: str) -> int:
    if method != "GET":
        raise Problem(
            405, "A version can only be read. Leave out `/_history/…`, and send its ETag as If-Match."
        )
    match = _VERSION.fullmatch(text)
    return int(match[1]) if match else 0


def answer_with(resource: Json, *, located: bool = False) -> Answer:
    location = f"{resource['resourceType']}/{resource['id']}" if located else None
    return Answer(200, location, resource.get("meta", {}).get("versionId"), lambda: resource)
