"""Reading the values of search parameters."""

import calendar
import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from urllib.parse import parse_qsl

from api.fhir import ids
from api.fhir.terms import Code, Terms
from db.searching import Span
from neurocourse.records.base import EARLIEST_YEAR, LATEST_YEAR
from services.errors import Problem

Parameters = list[tuple[str, str]]
Token = tuple[str | None, str]
"""With no system, the code in any; with no code, any in the system."""

_MOST_PARAMETERS = 50
_MOST_DATES = 20
_LONGEST_QUERY = 100_000
_DATED = re.compile(
    r"(eq|ne|gt|ge|lt|le|sa|eb)?([0-9]{4})(?:-([0-9]{2})(?:-([0-9]{2})"
    r"(T[0-9]{2}:[0-9]{2}(:[0-9]{2}(?:\.([0-9]{1,9}))?)?(?:Z|[+-][0-9]{2}:[0-9]{2}))?)?)?"
)
_CONTROL = re.compile(r"[\x00-\x1f]")


def bad_parameter(name: str, message: str) -> Problem:
    return Problem(400, f"{name}: {message}.")


def parse_query(query: str) -> Parameters:
    if len(query) > _LONGEST_QUERY or query.count("&") >= _MOST_PARAMETERS:
        raise Problem(
            400, f"A search has at most {_MOST_PARAMETERS} parameters and {_LONGEST_QUERY} characters."
        )
    # An empty value is kept: `patient=` from a blank variable must not find everybody.
    parameters = parse_qsl(query, keep_blank_values=True)
    if any(_CONTROL.search(name + value) for name, value in parameters):
        raise Problem(400, "A search parameter holds a control character.")
    return parameters


def alternatives(value: str) -> list[str]:
    return [re.sub(r"\\([,$])", r"\1", each) for each in re.split(r"(?<!\\),", value)]


def tokens(value: str) -> list[Token]:
    split = (each.rpartition("|") for each in alternatives(value))
    return [(system if bar else None, code) for system, bar, code in split]


def matches(wanted: Iterable[Token], codes: Iterable[Code]) -> bool:
    return any(
        (code == wanted_code and wanted_system is None)
        or (system == wanted_system and wanted_code in ("", code))
        for system, code in codes
        for wanted_system, wanted_code in wanted
    )


def spans(name: str, value: str) -> list[Span]:
    """Any of which will do."""
    either = alternatives(value)
    if len(either) > _MOST_DATES:
        raise bad_parameter(name, f"give at most {_MOST_DATES} dates")
    return [span for each in either for span in _spans(name, each)]


def _spans(name: str, value: str) -> list[Span]:
    """A value stands for all the time up to its precision, so `le2026-03` takes in the whole of March."""
    value = value.replace(" ", "+")  # An unescaped plus arrives as a space.
    try:
        match = _DATED.fullmatch(value)
        if match is None:
            raise ValueError
        prefix, year, month, day, clock, seconds, fraction = match.groups()
        # Callers write 0001 and 9999 for no limit. These two are leap years, and beyond any record too.
        year = min(max(int(year), EARLIEST_YEAR - 4), LATEST_YEAR + 4)
        first: date
        last: date
        if clock:
            first, step = datetime.fromisoformat(f"{year}{value[match.end(2) :]}"), timedelta(microseconds=1)
            last = first + timedelta(seconds=10 ** -min(len(fraction or ""), 6) if seconds else 60) - step
        else:
            first, step = date(year, int(month or 1), int(day or 1)), timedelta(days=1)
            last_month = int(month or 12)
            last = date(first.year, last_month, int(day or calendar.monthrange(first.year, last_month)[1]))
    except ValueError:
        raise bad_parameter(
            name,
            "give a date or a time with its offset, after gt, ge, lt, le, ne or nothing, like ge2026-03-01",
        ) from None
    after, before = Span(last + step, None), Span(None, first - step)
    meanings = {
        "ge": [Span(first, None)],
        "le": [Span(None, last)],
        "gt": [after],
        "lt": [before],
        "ne": [before, after],
        "sa": [after._replace(wholly=True)],
        "eb": [before._replace(wholly=True)],
    }
    return meanings.get(prefix, [Span(first, last, wholly=True)])


def referenced(value: str, terms: Terms) -> set[str | int]:
    names = (each.removeprefix(f"{terms.base}/").removeprefix("Patient/") for each in alternatives(value))
    return {person for person in map(ids.person_named, names) if person is not None}


def identified(name: str, value: str, terms: Terms) -> set[str | int] | None:
    """None for everyone, which a system with no code means."""
    wanted = tokens(value)
    if any(system not in (None, *terms.pseudonym_systems) for system, _ in wanted):
        raise bad_parameter(
            name, f"only pseudonyms are stored, so only the system {terms.identifier_system} can be matched"
        )
    if any(system and not code for system, code in wanted):
        return None
    return {code for _, code in wanted if ids.is_code(code)}
