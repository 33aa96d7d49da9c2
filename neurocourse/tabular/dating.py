"""Settles which columns date a record, where the headers alone do not."""

import re

import numpy as np

from neurocourse.tabular.draft import Draft, Source
from neurocourse.tabular.moments import counts_days, head, holds_clocks
from neurocourse.tabular.redcap import is_export
from neurocourse.tabular.table import filled, simplified
from neurocourse.tabular.times import parse_times

_NAMES_A_TIME = re.compile(r"date|time|delta$|dt$|dat$|dttm$")
_NAMES_ANOTHER_EVENT = re.compile(
    r"birth|dob|enrol|consent|onset|diag|death|died|start|withdr|discharg|admi|export|updated|modified|received|next"
)


def settle_dating(draft: Draft) -> None:
    """Leave each instant with a source, and with a `_date` source only if its own holds times of day."""
    when, sources = draft.when, draft.sources
    if when is None:
        return
    dated = f"{when}_date"
    if when not in sources and dated not in sources and not draft.is_mapped(when):
        _take_the_only_time(draft, when)
    if when not in sources and dated in sources:
        _date_by(draft, when, dated)
    for name, spec in draft.specs.items():
        if spec.type != "date-time" or name not in sources:
            continue
        if holds_clocks(sources[name]) or not len(head(sources[name].cells)):
            continue
        if (
            name == when
            and dated in sources
            and not draft.is_mapped(when)
            and not _holds_times(sources[name])
        ):
            draft.findings.remarks.append(
                f"The column for `{when}` was not read, as it holds no times of day such as 08:30."
            )
            draft.drop(when, "holds no times")  # Such as "morning", 830 or a visit's number.
            _date_by(draft, when, dated)
        else:
            draft.drop(f"{name}_date", f"`{name}` has its own dates")


def _date_by(draft: Draft, when: str, dated: str) -> None:
    draft.sources[when] = draft.sources.pop(dated)
    draft.uses.update({place: (when, note) for place, (used, note) in draft.uses.items() if used == dated})


def _holds_times(source: Source) -> bool:
    sample = head(source.cells)
    read = sum(np.sum(~parse_times(sample, order).bad) for order in ("dmy", "mdy"))
    return counts_days(source) or bool(2 * read > len(sample))


def _take_the_only_time(draft: Draft, when: str) -> None:
    """Forms name their own date, such as `date_bp`. If just one goes with the values, it is that."""
    values = [name for name in draft.specs if name in draft.sources]
    has_values = draft.given(*values) if values else True
    candidates: list[int] = []
    others: list[int] = []
    for place in draft.free_places():
        source = Source(draft.table.names[place], draft.table.columns[place])
        names = simplified(source.column), simplified(draft.labels.get(source.column, ""))
        if (
            any(map(_NAMES_A_TIME.search, names))
            and (filled(source.cells) & has_values).any()
            and _holds_times(source)
        ):
            (others if any(map(_NAMES_ANOTHER_EVENT.search, names)) else candidates).append(place)
    if len(candidates) != 1:
        return
    # Where any number may be a measure, and forms share a row, some of them may go with another form's date.
    dated = filled(draft.table.columns[candidates[0]])
    shares_rows = any((filled(draft.table.columns[place]) & dated).any() for place in others)
    if values or not (shares_rows and is_export(draft.table)):
        draft.sources[when] = draft.take(candidates[0], when, "the only date that goes with the values")
