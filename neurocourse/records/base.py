"""Field types and the base class of every record."""

import unicodedata
from datetime import date, datetime, timedelta, timezone
from functools import cache
from typing import Annotated, Any, ClassVar, Self
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from neurocourse.outcome import Schema

EARLIEST_YEAR = 1900
LATEST_YEAR = 2200
# Clocks drift and dates are typed across zones, so "now" is not a sharp edge.
FUTURE_TOLERANCE = timedelta(hours=1)
FUTURE_DATE_TOLERANCE = timedelta(days=1)

CODE_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
SLUG_PATTERN = r"^[a-z0-9][a-z0-9_-]{0,63}$"
TEXT_PATTERN = r"^[^\x00-\x1f\x7f]*$"

NEEDS_OFFSET = "write the time with its offset, like 2026-03-01T08:30:00+01:00"
OFFSET_UNKNOWN = timezone(timedelta(0), "Z")
"""A time ending in Z gives the instant but not the local clock (RFC 9557), so the person's zone supplies it."""


def _check_year(year: int) -> None:
    if not EARLIEST_YEAR <= year <= LATEST_YEAR:
        raise ValueError(f"the year must lie between {EARLIEST_YEAR} and {LATEST_YEAR}")


def _is_bare_number(value: object) -> bool:
    # pydantic would read 20240131 as seconds since 1970.
    return not isinstance(value, str | date) or (isinstance(value, str) and value[4:5] != "-")


def _instant(value: Any, parse: ValidatorFunctionWrapHandler) -> datetime:
    if _is_bare_number(value):
        raise ValueError(NEEDS_OFFSET)
    parsed: datetime = parse(value)
    _check_year(parsed.year)
    if isinstance(value, str) and value[-1] in "Zz":
        return parsed.replace(tzinfo=OFFSET_UNKNOWN)
    return parsed


def _day(value: Any, parse: ValidatorFunctionWrapHandler) -> date:
    if _is_bare_number(value):
        raise ValueError("write the date like 2026-03-01")
    parsed: date = parse(value)
    _check_year(parsed.year)
    return parsed


@cache
def zone_names() -> dict[str, str]:
    """IANA zone names by their lower-case spelling."""
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _zone(name: str) -> str:
    if name.lower() not in zone_names():
        raise ValueError("not a known time zone; use an IANA name such as Europe/Lisbon")
    return zone_names()[name.lower()]


def _tidied(value: Any) -> Any:
    """Two spellings that look alike, one with a no-break space or a Mac's accents, must name the same site."""
    return (
        unicodedata.normalize("NFC", value.replace("\xa0", " ").strip()) if isinstance(value, str) else value
    )


Instant = Annotated[AwareDatetime, WrapValidator(_instant)]
Day = Annotated[date, WrapValidator(_day)]
Zone = Annotated[str, Field(max_length=64, examples=["Europe/Lisbon"]), AfterValidator(_zone)]
Code = Annotated[str, Field(pattern=CODE_PATTERN)]
Label = Annotated[str, Field(min_length=1, max_length=100, pattern=TEXT_PATTERN), BeforeValidator(_tidied)]
Reason = Annotated[str, Field(min_length=1, max_length=500, pattern=TEXT_PATTERN), BeforeValidator(_tidied)]


class Record(Schema):
    """Rules that span fields are declared, not coded, so a file can be checked a column at a time."""

    key: ClassVar[tuple[str, ...]] = ()
    """With the participant, these identify a record. The first is its time or date."""
    at_least_one: ClassVar[tuple[str, ...]] = ()
    ordered: ClassVar[tuple[tuple[str, str], ...]] = ()
    """(earlier, later) pairs."""

    @model_validator(mode="after")
    def _check_across_fields(self) -> Self:
        values = self.__dict__
        if self.at_least_one and all(values[name] is None for name in self.at_least_one):
            raise ValueError(f"give at least one of {', '.join(self.at_least_one)}")
        for earlier, later in self.ordered:
            if values[earlier] is not None and values[later] is not None and values[earlier] > values[later]:
                raise ValueError(f"{earlier} must not be after {later}")
        return self
