"""The one error that a use case raises. The gateway turns it into an RFC 9457 problem document."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel

from neurocourse.records.base import CODE_PATTERN, NEEDS_OFFSET, SLUG_PATTERN, TEXT_PATTERN

_MOST_FIELDS_NAMED = 20
_PATTERNS = {
    CODE_PATTERN: "use up to 64 letters, digits, `.`, `_` and `-`, starting with a letter or digit",
    SLUG_PATTERN: "use lower-case letters, digits, `-` and `_`, starting with a letter or digit",
    TEXT_PATTERN: "use one line of text, with no control character",
}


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
    if failure["type"] == "timezone_aware":
        return NEEDS_OFFSET
    pattern = failure.get("ctx", {}).get("pattern")
    return _PATTERNS.get(pattern) or str(failure["msg"]).removeprefix("Value error, ")


def from_validation(failures: Iterable[Mapping[str, Any]]) -> Problem:
    """From pydantic's list of errors."""
    errors = [
        FieldError(
            # A misspelt field's name is the caller's text, of any length and encoding.
            field=".".join(map(str, failure["loc"]))[:100].encode(errors="replace").decode() or "body",
            message=_in_words(failure),
        )
        for failure in list(failures)[:_MOST_FIELDS_NAMED]
    ]
    return Problem(422, "; ".join(f"{error.field}: {error.message}" for error in errors), errors)
