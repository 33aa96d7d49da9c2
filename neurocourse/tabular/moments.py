"""Dates and times, checked against their field: split in two, counted in days, or on a local clock."""

import re
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neurocourse.records.base import EARLIEST_YEAR, FUTURE_DATE_TOLERANCE, FUTURE_TOLERANCE, LATEST_YEAR
from neurocourse.records.participant import Participant
from neurocourse.tabular.draft import Draft, Mask, Source
from neurocourse.tabular.fields import FieldSpec, field_specs
from neurocourse.tabular.numbers import parse_numbers, without_missing
from neurocourse.tabular.table import filled, simplified
from neurocourse.tabular.times import SPREADSHEET_DAYS, DateOrder, Times, join_date_and_clock, parse_times
from neurocourse.tabular.values import read_text
from neurocourse.tabular.zones import MINUTE, Timeline

NOMINAL_DAY_ZERO = np.datetime64("2000-01-01", "us")
"""The `start_date` of people who are known by day counts alone."""

Moments = NDArray[np.datetime64]

_NAT = np.datetime64("NaT", "us")
_DAY = np.timedelta64(86_400 * 10**6, "us")
_CLOCK_ALONE = r"^((1899-12-3[01]|1900-01-01)[T ])?\d\d?([:h]\d\d|\.\d\d$| ?[apAP][.mM])"
_NAMES_DAYS = re.compile(r"day|delta|futime|^(alsfrs|onset|diag|died)dt$")
_ORDERS_IN_HEADERS: dict[str, DateOrder] = {"ddmmyy": "dmy", "mmddyy": "mdy"}
_PLANNED = ("start_date",)


def head(cells: pa.StringArray) -> pa.StringArray:
    """Enough of a column's values to tell what it holds."""
    return without_missing(cells.drop_null()[:2000]).drop_null()


def holds_clocks(source: Source) -> bool:
    sample = head(source.cells)
    return bool(2 * pc.match_substring_regex(sample, _CLOCK_ALONE).true_count > len(sample))


def counts_days(source: Source) -> bool:
    """Only where the caller or the header says so: 2019 in a column of dates is a year, not a count."""
    if source.counts_days or not _NAMES_DAYS.search(simplified(source.column)):
        return source.counts_days
    values = parse_numbers(head(source.cells)).values
    return bool(2 * np.sum(np.abs(values) < SPREADSHEET_DAYS[0]) > len(values))


def day_zero(draft: Draft, needed: Mask, column: str) -> Moments:
    """Each row's `start_date`. Where one is needed, a person with no dates gets the nominal one."""
    known = draft.enrolled.reindex(
        columns=[name for name, spec in field_specs(Participant).items() if spec.is_time]
    )
    known = known.astype("datetime64[us]")
    for name in known:
        if name in draft.sources and not counts_days(source := draft.sources[name]):
            dates = pd.Series(_parse(draft, source, name).clock).dt.normalize().groupby(draft.person).first()
            known[name] = dates.reindex(range(len(known))).set_axis(known.index).fillna(known[name])
    start = known["start_date"].to_numpy(copy=True)
    lacking = np.isnat(start) & (
        np.bincount(draft.person[needed & ~draft.left_out], minlength=len(start)) > 0
    )
    dated = known.notna().any(axis=1).to_numpy() | draft.codes.isin(
        draft.study.have_records(draft.codes[lacking].dropna().tolist())
    )
    start[lacking & ~dated] = NOMINAL_DAY_ZERO
    draft.given_day_zero.update(draft.codes[lacking & ~dated].dropna())
    message = "this counts days, but the participant has real dates and no `start_date`; set that first"
    draft.refuse(needed & np.isnat(start)[draft.person], column, message)
    return np.asarray(start[draft.person])


def _days_as_dates(draft: Draft, source: Source) -> tuple[Source, Mask]:
    """Day counts as dates, with a time of day if any count has a fraction. Also the rows refused here."""
    numbers = parse_numbers(source.cells, draft.options.decimal)
    bad = numbers.bad | (np.abs(numbers.values) > 100 * 366)
    draft.refuse(bad, source.column, "not a number of days")
    known = ~np.isnan(numbers.values) & ~bad
    seconds = np.rint(np.where(known, numbers.values, 0) * 86_400).astype("timedelta64[s]")
    moments = np.where(known, day_zero(draft, known, source.column) + seconds, _NAT).astype("datetime64[s]")
    whole = not (seconds.view(np.int64) % 86_400).any()
    dates = pa.array(moments.astype("datetime64[D]") if whole else moments, from_pandas=True)
    return replace(source, cells=dates.cast(pa.string())), bad | (known & np.isnat(moments))


def _parse(draft: Draft, source: Source, name: str) -> Times:
    stated = (order for hint, order in _ORDERS_IN_HEADERS.items() if hint in simplified(source.column))
    return parse_times(source.cells, draft.options.date_order or next(stated, None), name=name)


def _read(draft: Draft, spec: FieldSpec) -> tuple[Times, str, Mask]:
    """The field as written, its column, and the rows whose time of day is only a fraction of a count."""
    source, dates = draft.sources[spec.name], draft.sources.get(f"{spec.name}_date")
    dated = dates or source
    refused = counted = np.zeros(len(draft.table.rows), dtype=bool)
    if counts_days(dated):
        dated, refused = _days_as_dates(draft, dated)
        counted = np.full(len(refused), dates is None)
    if dates:
        clocks = without_missing(source.cells)
        cells = join_date_and_clock(dated.cells, clocks)
        dated = replace(dated, cells=cells if spec.required else pc.if_else(filled(clocks), cells, clocks))
    times = _parse(draft, dated, spec.name)

    example = "2026-03-01" if spec.type == "date" else "2026-03-01 08:30"
    numeric = times.bad.any() and not np.isnan(parse_numbers(head(source.cells)).values).all()
    remedy = f"; if it counts days from `start_date`, use `map={spec.name}_days:COLUMN`" * bool(numeric)
    draft.refuse(times.bad & ~refused, source.column, f"cannot be read; write it like {example}{remedy}")
    if spec.required:
        draft.refuse(
            np.isnat(times.clock) & ~times.bad & ~refused, source.column, f"`{spec.name}` is missing"
        )
    years = np.datetime64(str(EARLIEST_YEAR)), np.datetime64(str(LATEST_YEAR + 1))
    outside = (times.clock < years[0]) | (times.clock >= years[1])
    draft.refuse(outside, source.column, f"the year must lie between {EARLIEST_YEAR} and {LATEST_YEAR}")
    times.clock[outside] = _NAT
    return times, source.column, counted


def _naive(instant: datetime) -> np.datetime64:
    return np.datetime64(round(instant.timestamp() * 10**6), "us")


def read_dates(draft: Draft, spec: FieldSpec) -> Moments:
    times, column, _ = _read(draft, spec)
    days = times.clock.astype("datetime64[D]").astype("datetime64[us]")
    if spec.name not in _PLANNED:
        draft.refuse(days > _naive(draft.study.now + FUTURE_DATE_TOLERANCE), column, "lies in the future")
    return days


def read_instants(
    draft: Draft, spec: FieldSpec, *, before: Moments | None
) -> tuple[Moments, NDArray[np.float64], Moments]:
    """The instants in UTC, their offsets, and the local clock.

    A time of day that borrows its date from the record's own time is the last one `before` that.
    """
    times, column, counted = _read(draft, spec)
    clock = times.clock if before is None else np.where(times.clock > before, times.clock - _DAY, times.clock)
    date_alone = ~times.has_clock & ~np.isnat(clock)
    if draft.layout.date_is_enough:
        future = date_alone & (clock > _naive(draft.study.now + FUTURE_DATE_TOLERANCE))
        draft.refuse(future, column, "lies in the future")
        clock = np.where(date_alone, clock + _DAY // 2 + _repeat_seconds(draft), clock)
    else:
        draft.refuse(date_alone, column, "has a date but no time of day, such as 08:30")

    known = ~np.isnat(clock)
    in_utc = times.utc | (known & np.isnan(times.offset) & times.has_clock & ("utc" in simplified(column)))
    local = known & np.isnan(times.offset) & ~in_utc
    offset, shown = times.offset.copy(), np.ones(len(clock), dtype=np.int64)
    for timeline, person, rows in _timelines(draft) if (local | in_utc).any() else ():
        at = rows & in_utc
        offset[at] = timeline.offset_at(person[at], clock[at].view(np.int64))
        at = rows & local
        offset[at], shown[at] = timeline.offset_of_local(person[at], clock[at].view(np.int64))
    exact = ~date_alone & ~counted
    remedy = "; add its offset, such as +01:00"
    draft.refuse(
        exact & (shown == 0), column, f"this local time does not exist, as the clock skipped it{remedy}"
    )
    draft.refuse(
        exact & (shown == 2), column, f"this local time is ambiguous, as the clock showed it twice{remedy}"
    )

    shift = (np.nan_to_num(offset).astype(np.int64) * MINUTE).view("timedelta64[us]")
    instants = np.where(in_utc, clock, clock - shift)
    draft.refuse(
        ~date_alone & (instants > _naive(draft.study.now + FUTURE_TOLERANCE)), column, "lies in the future"
    )
    return instants, np.where(known, offset, np.nan), clock


def _repeat_seconds(draft: Draft) -> NDArray[np.timedelta64] | np.timedelta64:
    """REDCap numbers the repeats of a form. On one date, that is all that tells them apart."""
    place = draft.place("redcaprepeatinstance")
    if place is None:
        return np.timedelta64(0, "s")
    instance = np.nan_to_num(parse_numbers(draft.table.columns[place]).values, nan=1)
    return np.asarray(np.clip(instance - 1, 0, 40_000).astype("timedelta64[s]"))


def _timelines(draft: Draft) -> list[tuple[Timeline, NDArray[np.int64], Mask]]:
    """Rows that name their own zone follow it. The others follow their person's."""
    if "timezone" not in draft.sources or draft.options.timezone:
        return [(draft.timeline, draft.person, np.ones(len(draft.person), dtype=bool))]
    place, names = pd.factorize(
        read_text(draft, draft.sources["timezone"], field_specs(Participant)["timezone"])
    )
    zones = pd.DataFrame({"participant": names, "since": _NAT, "timezone": names})
    own = Timeline.of(pd.Index(names), zones, draft.study.timezone)
    return [(draft.timeline, draft.person, place < 0), (own, place, place >= 0)]
