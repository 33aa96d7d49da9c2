"""The one error that a use case raises. The gateway turns it into an RFC 9457 problem document."""

import re
from collections.abc import Iterable, Iterator, Mapping
from http import HTTPStatus
from itertools import islice
from typing import Any

from pydantic import BaseModel

from neurocourse.records.base import CODE_PATTERN, NEEDS_OFFSET, SLUG_PATTERN, TEXT_PATTERN

_MOST_FIELDS_NAMED = 20
_PATTERNS = {
    CODE_PATTERN: "use up to 64 letters, digits, `.`, `_` and `-`, starting with a letter or digit",
    SLUG_PATTERN: "use lower-case letters, digits, `-` and `_`, starting with a letter or digit",
    TEXT_PATTERN: "use one line of text, with no control character",
}
_BY_TYPE = {
    "timezone_aware": NEEDS_OFFSET,
    "extra_forbidden": "no such name is known here; check its spelling",
}
_TYPE_NAME = re.compile(r"(function-\w+|list|dict|literal)\[|constrained-|(int|float|str|bool)$")
_LOST_PLUS = re.compile(r"[\d-]{10}T[\d:.]{5,18} \d\d:?\d\d")


class FieldError(BaseModel):
    field: str
    message: str


class ProblemDocument(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] = []


class Problem(Exception):
    """`detail` names the cause and the remedy. It never repeats a value that was sent."""

    def __init__(
        self, status: int, detail: str, errors: Iterable[FieldError] = (), *, retry_after: int | None = None
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.detail = detail
        self.errors = list(errors)
        self.retry_after = retry_after

    def document(self) -> ProblemDocument:
        title = HTTPStatus(self.status).phrase
        return ProblemDocument(title=title, status=self.status, detail=self.detail, errors=self.errors)


def invalid(field: str, message: str) -> Problem:
    return Problem(422, f"{field}: {message}", [FieldError(field=field, message=message)])


def not_found(what: str) -> Problem:
    """Also the answer for what exists beyond the caller's reach, so that the two look alike."""
    return Problem(404, f"There is no such {what} within this key's reach.")


def _in_words(failure: Mapping[str, Any]) -> str:
    sent = failure.get("input")
    if failure["type"].startswith("date") and isinstance(sent, str) and _LOST_PLUS.fullmatch(sent):
        return "the offset has lost its +, which in a URL is written %2B"
    pattern = failure.get("ctx", {}).get("pattern")
    known = _BY_TYPE.get(failure["type"]) or _PATTERNS.get(pattern)
    return known or str(failure["msg"]).removeprefix("Value error, ")


def _without_type_names(failures: list[Mapping[str, Any]]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Each failure's field. Where that may have several types, pydantic puts the one it tried in the path."""
    paths = [tuple(map(str, failure["loc"])) for failure in failures]
    unions = {path[:at] for path in paths for at in range(1, len(path)) if _TYPE_NAME.match(path[at])}
    fields = [".".join(part for at, part in enumerate(path) if path[:at] not in unions) for path in paths]
    # A list with one bad item is also not a string, which is beside the point.
    mistyped = [
        path[:-1] in unions and failure["type"].endswith("_type")
        for path, failure in zip(paths, failures, strict=True)
    ]
    closer = [f"{field}." for field, is_mistyped in zip(fields, mistyped, strict=True) if not is_mistyped]
    for field, failure, is_mistyped in zip(fields, failures, mistyped, strict=True):
        if not (is_mistyped and any(each.startswith(f"{field}.") for each in closer)):
            yield field, failure


def from_validation(failures: Iterable[Mapping[str, Any]]) -> Problem:
    """From pydantic's list of errors."""
    messages: dict[str, dict[str, None]] = {}
    for field, failure in _without_type_names(list(islice(failures, _MOST_FIELDS_NAMED))):
        # A misspelt field's name is the caller's text, of any length and encoding.
        name = field[:100].encode(errors="replace").decode() or "body"
        messages.setdefault(name, {})[_in_words(failure)] = None
    errors = [
        FieldError(field=name, message=", or ".join(texts).replace(", or Input should be", ", or"))
        for name, texts in messages.items()
    ]
    return Problem(422, "; ".join(f"{error.field}: {error.message}" for error in errors), errors)
