"""Exports with named columns and a row an epoch: Actiware, MotionWare, Condor, ActiLife, plain tables."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neurocourse.actigraphy.clock import Clock
from neurocourse.actigraphy.formats import actiware
from neurocourse.actigraphy.formats.text import UNKNOWN_FORMAT, cells, label, lines, table_pieces
from neurocourse.actigraphy.formats.timeline import Timeline, date_order, timeline, without_clock_changes
from neurocourse.actigraphy.recording import Floats, Integers, Recording, Scale, check_size, cut_short
from neurocourse.errors import InputError
from neurocourse.tabular.numbers import parse_numbers
from neurocourse.tabular.times import DateOrder, join_date_and_clock, parse_times

# Names as `label` leaves them, the best first.
_COLUMNS = {
    "date": ("date", "datum", "fecha", "data"),
    "time": ("time", "heure", "zeit", "tijd", "hora", "ora", "uhrzeit", "datetime", "timestamp"),
    "counts": ("activitymwcounts", "pim", "axis1", "counts", "count", "activitycounts", *actiware.COUNTS),
    "button": ("marker", "marqueur", "markierung", "markering", "marcador", "event"),
    "off_wrist": ("offwriststatus", "statusnichtamhandgelenk", "statusnietompols", "offwrist"),
    "awake": ("sleepwake", "sommeilveil", "schlafwach", "slapenwaken"),
    "letter": ("sleeporawake",),
    "status": ("intervalstatus", "statutdelintervalle", "intervallstatus"),
    "person": ("participant", "subject", "subjectid", "participantid"),
}
_CODES = {"letter": {"s": 0, "w": 1}, "status": actiware.STATUS_CODES}
_BANNERS = {"actiware": "Actiware", "condor": "Condor", "userid": "MotionWare"}
_LONGEST_PREAMBLE = 20_000
_DATE = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d{2,4}")


@dataclass(frozen=True)
class Options:
    clock: Clock
    date_order: DateOrder | None = None


@dataclass(frozen=True)
class Columns:
    rows: Integers
    numbers: dict[str, Floats]
    stamps: pa.ChunkedArray


def find_columns(header: str) -> dict[str, int]:
    """Each role's place in a row of names."""
    names = [label(cell) for cell in cells(header)]
    found = {
        role: next((names.index(name) for name in known if name in names), None)
        for role, known in _COLUMNS.items()
    }
    places = {role: place for role, place in found.items() if place is not None}
    if "date" in places and "time" not in places:
        places["time"] = places.pop("date")
    elif "date" in places and names[places["time"]] in ("datetime", "timestamp"):
        del places["date"]
    if "counts" in places and names.count(names[places["counts"]]) > 1:
        raise InputError("The table has two columns of counts with the same name. Keep one.")
    return places


def read_named_table(stream: TextIO, head: list[str], options: Options) -> Recording:
    """`head` holds the lines already taken from the stream."""
    preamble: list[str] = []
    unread = iter(head)
    for header in islice(chain(unread, lines(stream)), _LONGEST_PREAMBLE):
        if {"time", "counts"} <= (places := find_columns(header)).keys():
            break
        preamble.append(header)
    else:
        vendor = next((name for mark, name in _BANNERS.items() if mark in label("".join(head[:2]))), None)
        if vendor:
            raise InputError(
                f"This {vendor} file has no table of epochs with activity counts: it is truncated, "
                "or was exported without them. Export it again with the epochs."
            )
        raise InputError(UNKNOWN_FORMAT)
    first = "".join(f"{line}\n" for line in unread)
    columns = read_columns(table_pieces(stream, header, places, header_row=len(preamble) + 1, first=first))
    name, scale = _identify(preamble, label(cells(header)[places["counts"]]), places)
    likely: DateOrder | None = "dmy" if name in ("condor_txt", "motionware_csv") else None
    if name == "actiware_csv":
        other_dates = [cell for line in preamble for cell in cells(line) if _DATE.fullmatch(cell)]
    else:
        other_dates, likely = [], "dmy" if "." in (columns.stamps[0].as_py() or "")[:3] else likely
    order = options.date_order or date_order(columns.stamps, likely, other_dates)
    times = place_rows(columns, order, options.clock, zoned=scale != "actigraph")
    recording = assemble(name, scale, columns, times)
    if "status" in places or name == "actiware_csv":
        status = times.spread(columns.numbers["status"]) if "status" in places else None
        return actiware.with_scoring(recording, [cells(line) for line in preamble], status, order)
    return recording


def _identify(preamble: list[str], counts: str, places: dict[str, int]) -> tuple[str, Scale]:
    if any("actiware" in label(line) for line in preamble[:3]):
        return "actiware_csv", "actiwatch"
    if counts == "activitymwcounts":
        return "motionware_csv", "actiwatch"
    if counts == "pim":
        return "condor_txt", "other"
    if counts == "axis1":
        return "actilife_scored_csv" if "letter" in places else "actilife_csv", "actigraph"
    if counts in actiware.COUNTS and "date" in places:
        return "actiware_epoch_table", "actiwatch"
    return "plain_csv", "other"


def read_columns(pieces: Iterable[tuple[Integers, dict[str, pa.StringArray]]]) -> Columns:
    all_rows: list[Integers] = []
    numbers: dict[str, list[Floats]] = {}
    stamps = []
    people: set[str] = set()
    for rows, texts in pieces:
        all_rows.append(rows)
        check_size(sum(map(len, all_rows)))
        if "time" in texts:
            clocks, dates = texts.pop("time"), texts.pop("date", None)
            stamps.append(clocks if dates is None else join_date_and_clock(dates, clocks))
        if "person" in texts:
            people.update(texts.pop("person").drop_null().unique().to_pylist())
            if len(people) > 1:
                raise InputError("The table holds more than one person. Send each person's rows as a file.")
        for role, text in texts.items():
            values = read_counts(text, rows) if role == "counts" else _codes(role, text)
            numbers.setdefault(role, []).append(values)
    if not sum(map(len, all_rows)):
        raise cut_short("before its first epoch")
    joined = {role: np.concatenate(numbers.pop(role)) for role in list(numbers)}
    return Columns(np.concatenate(all_rows), joined, pa.chunked_array(stamps, pa.string()))


def read_counts(text: pa.StringArray, rows: Integers, unit: str = "row") -> Floats:
    parsed = parse_numbers(text)
    for at in np.flatnonzero(parsed.bad).tolist():
        if parsed.ambiguous[at]:
            raise InputError(
                f"The count in {unit} {rows[at]:,} could have a decimal mark or a thousands separator. "
                "Save the counts without thousands separators."
            )
        if text[at].as_py().lower() not in actiware.MISSING:
            raise InputError(f"The count in {unit} {rows[at]:,} is not a number.")
    return parsed.values


def _codes(role: str, text: pa.StringArray) -> Floats:
    """Small codes, kept in half precision as there may be millions."""
    encoded = pc.dictionary_encode(text.fill_null(""))
    if role in _CODES:
        values = np.array([_CODES[role].get(label(word), np.nan) for word in encoded.dictionary.to_pylist()])
    else:
        values = parse_numbers(encoded.dictionary).values.clip(-1, 1)
    return np.asarray(values.astype(np.float16)[encoded.indices.to_numpy()])


def place_rows(columns: Columns, order: DateOrder, clock: Clock, *, zoned: bool) -> Timeline:
    """`zoned` says whether an offset or a Z after a time is to be believed."""
    seconds, offset = np.empty(len(columns.rows)), None
    for at, chunk in _chunks(columns.stamps):
        times = parse_times(chunk, order)
        unread = np.isnat(times.clock)
        if at == 0 and zoned and not np.isnan(times.offset[0]):
            # Z gives the instant, but not the local clock.
            instant = times.clock[0].astype(np.int64) / 1e6
            offset = clock.offset_at(instant) if times.utc[0] and not unread[0] else int(times.offset[0])
        if unread.any():
            raise InputError(
                f"The time in row {columns.rows[at + unread.argmax()]:,} cannot be read. "
                "Write the date and the time, like 2026-03-01 08:30:00."
            )
        seconds[at : at + len(chunk)] = times.clock.view(np.int64) / 1e6
        unlike = np.isnan(times.offset) != (offset is None)
        if zoned and unlike.any():
            raise InputError(
                f"Some times carry an offset and others do not, as in row "
                f"{columns.rows[at + unlike.argmax()]:,}. Write them all one way."
            )
        if offset is not None:
            seconds[at : at + len(chunk)] -= (times.offset - offset) * 60
    if offset is None:
        seconds = without_clock_changes(seconds, clock)
    return replace(timeline(seconds, columns.numbers["counts"], columns.rows), offset=offset)


def _chunks(stamps: pa.ChunkedArray) -> Iterator[tuple[int, pa.StringArray]]:
    at = 0
    for chunk in filter(len, stamps.chunks):
        yield at, chunk
        at += len(chunk)


def assemble(name: str, scale: Scale, columns: Columns, times: Timeline) -> Recording:
    numbers = columns.numbers
    awake = numbers.get("awake", numbers.get("letter"))
    return Recording(
        format=name,
        scale=scale,
        start=times.start,
        epoch_seconds=times.epoch_seconds,
        counts=times.spread(numbers["counts"]),
        skipped_epochs=times.skipped_epochs,
        offset=times.offset,
        buttons=times.spread(numbers["button"]) > 0 if "button" in numbers else None,
        off_wrist=times.spread(numbers["off_wrist"]) > 0 if "off_wrist" in numbers else None,
        vendor_asleep=None if awake is None else times.spread(1 - awake),
    )
