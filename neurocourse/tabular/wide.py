"""Tables of measurements with one measure a column."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from neurocourse.errors import InputError
from neurocourse.records.participant import Participant
from neurocourse.tabular.draft import Draft, Source, translated
from neurocourse.tabular.headers import PARTICIPANT_HEADERS, find_column, split_brackets, targets
from neurocourse.tabular.layouts import layout_of
from neurocourse.tabular.moments import head
from neurocourse.tabular.numbers import parse_numbers, without_missing
from neurocourse.tabular.redcap import Dictionary, decoded, is_bookkeeping, is_export
from neurocourse.tabular.table import filled, simplified

_ABOUT_THE_PERSON = {
    header
    for name, headers in targets(layout_of(Participant)).items()
    if name in Participant.model_fields
    for header in (headers if name in ("sex", "site", "birth_year") else headers[:1])
}
_IDENTIFIES = re.compile(
    r"^(mrn|ssn|dob|zip|tel|mobile|fax)\d*$|phone|birthdate|dateofbirth|zipcode|postcode|postalcode|"
    r"(nhs|hospital|record|insurance|security|patient)(no|nr|number)$"
)
_AMOUNT = re.compile(r"[<>≤≥~]?\s?[-+−]?[\d.,'’ ]*\d(?:[eE][-+]?\d+)?\s?([^\d\s.,:/+-]\S{0,15})?")
_NAMES_AN_ID = re.compile(r"[ _.-](id|ID|Id)$|[a-z]I[Dd]$")


def choose_measures(draft: Draft, dictionary: Dictionary) -> None:
    """Fill `measures`, unless the table has a column of values and something to name them by."""
    sources = draft.sources
    if not draft.options.measure and (("name" in sources and "value" in sources) or draft.is_mapped("value")):
        return
    if not draft.options.measure and "value" in sources:
        raise InputError("No column says what each value measures. Use `map=name:COLUMN` or `set=name:NAME`.")
    for target in ("name", "value", "unit"):
        draft.uses = {place: use for place, use in draft.uses.items() if use[0] != target}
        sources.pop(target, None)
    named = (
        _as_asked(draft) if draft.options.measure else dict.fromkeys(_columns_of_numbers(draft, dictionary))
    )
    if not named:
        raise InputError(
            "The file has neither the columns `name` and `value` nor a column of numbers with dates."
        )
    bare = Counter(split_brackets(draft.table.names[place])[0] for place in named)
    draft.measures = []
    for place, asked in named.items():
        name, unit = split_brackets(draft.table.names[place])
        name = asked or (name if bare[name] == 1 else draft.table.names[place])
        cells, unit = _without_unit(draft.table.columns[place], unit)
        _check_name(draft, name, unit, place)
        source = draft.take(place, "value", f"the measure {name}")
        source = replace(source, cells=cells)
        draft.measures.append((name, unit, source))
    has_value = np.any([filled(without_missing(source.cells)) for _, _, source in draft.measures], axis=0)
    draft.leave_out(~has_value, "holds none of the measures")


def _without_unit(cells: pa.StringArray, unit: str | None) -> tuple[pa.StringArray, str | None]:
    """Cells such as "70 kg" lose the unit that most of them have. One in another unit is then not a number."""
    written = Counter(
        found[1] for text in head(cells)[:200].to_pylist() if (found := _AMOUNT.fullmatch(text))
    )
    written.pop(None, None)
    if not written or (unit is None and 2 * written.total() <= len(head(cells)[:200])):
        return cells, unit
    unit = unit or written.most_common(1)[0][0]
    return translated(cells, lambda text: text.removesuffix(unit).rstrip()), unit


def _as_asked(draft: Draft) -> dict[int, str | None]:
    named: dict[int, str | None] = {}
    for entry in draft.options.measure:
        name, _, column = ("", "", entry) if entry in draft.table.names else entry.rpartition(":")
        named[find_column(draft, column, "measure=NAME")] = name.strip() or None
    return named


def _check_name(draft: Draft, name: str, unit: str | None, place: int) -> None:
    remedy = f"Name it with `measure=NAME:#{place + 1}`, and list the other measures likewise."
    try:
        draft.specs["name"].adapter.validate_python(name)
        draft.specs["unit"].adapter.validate_python(unit)
    except ValidationError:
        raise InputError(
            f"The header of column {place + 1} is too long, or has a line break. {remedy}"
        ) from None
    if any(name == other for other, _, _ in draft.measures or []):
        raise InputError(f"Column {place + 1} has the name of an earlier measure. {remedy}")


def _columns_of_numbers(draft: Draft, dictionary: Dictionary) -> list[int]:
    dated = draft.given("time", "time_date")
    places, undated = [], 0
    for place in draft.free_places():
        source = Source(draft.table.names[place], draft.table.columns[place])
        if reason := _why_no_measure(source, dictionary):
            draft.uses[place] = (None, reason)
        elif is_export(draft.table) and not (filled(source.cells) & dated).any():
            draft.uses[place] = (None, "belongs to a form or event without this date")
            undated += 1
        else:
            places.append(place)
    if undated:
        draft.findings.remarks.append(
            f"{undated} columns of numbers belong to forms or events without this date. "
            "Import the file again for each other date, with `map=time:COLUMN`."
        )
    return places


def _why_no_measure(source: Source, dictionary: Dictionary) -> str | None:
    header, name = source.column, simplified(source.column)
    if not name or header.startswith("Unnamed:") or is_bookkeeping(header):
        return "bookkeeping"
    flagged = header in dictionary and dictionary[header].identifies
    if (
        flagged
        or name in PARTICIPANT_HEADERS.split()
        or _IDENTIFIES.search(name)
        or _NAMES_AN_ID.search(header)
    ):
        return "may identify someone"
    if name in _ABOUT_THE_PERSON:
        return "belongs in an import of participants"
    sample = head(decoded(source, dictionary, is_number=True).cells)
    if not len(sample):
        return "empty"
    texts = sample[:200]
    amounts = ~parse_numbers(texts).bad | [_AMOUNT.fullmatch(text) is not None for text in texts.to_pylist()]
    return "holds text" if amounts.mean() < 0.5 else None
