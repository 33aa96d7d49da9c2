"""Exports with named columns and a row an epoch: Actiware, MotionWare, Condor, ActiLife, plain tables."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neurocourse.actigraphy.clock import Clock
from neurocourse.actigraphy.formats import actiware
from neurocourse.actigraphy.formats.stamps import Stamps
from neurocourse.actigraphy.formats.text import UNKNOWN_FORMAT, cells, label, lines, table_pieces
from neurocourse.actigraphy.formats.timeline import timeline
from neurocourse.actigraphy.recording import Flags, Floats, Integers, Recording, Scale, check_size, cut_short
from neurocourse.errors import InputError
from neurocourse.tabular.numbers import parse_numbers
from neurocourse.tabular.times import DateOrder, join_date_and_clock

# Names as `label` leaves them, the best first.
_COLUMNS = {
    "date": ("date", "datum", "fecha", "data"),
    "time": ("time", "heure", "zeit", "tijd", "hora", "ora", "uhrzeit", "datetime", "timestamp"),
    "counts": ("activitymwcounts", "pim", "axis1", "counts", "count", "activitycounts", *actiware.COUNTS),
    "button": ("marker", "marqueur", "markierung", "markering", "marcador", "indicatore", "event"),
    "off_wrist": (
        "offwriststatus",
        "statusnichtamhandgelenk",
        "statusnietompols",
        "statofuoripolso",
        "offwrist",
    ),
    "awake": ("sleepwake", "sommeilveil", "schlafwach", "slapenwaken", "sonnoveglia"),
    "letter": ("sleeporawake",),
    "status": ("intervalstatus", "statutdelintervalle", "intervallstatus"),
    "person": ("participant", "subject", "subjectid", "participantid"),
}
_CODES = {"letter": {"s": 0, "w": 1}, "status": actiware.STATUS_CODES}
_BANNERS = {"actiware": "Actiware", "condor": "Condor", "userid": "MotionWare"}
_LONGEST_PREAMBLE = 20_000
_MOST_PREAMBLE_CHARACTERS = 2**22
_DATE = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d{2,4}")


@dataclass(frozen=True)
class Options:
    clock: Clock
    date_order: DateOrder | None = None


Pieces = Iterable[tuple[Integers, dict[str, pa.StringArray]]]


def find_columns(header: str) -> dict[str, int]:
    """Each role's place in a row of names."""
    names = [label(cell) for cell in cells(header)]
    found = {
        role: next((names.index(name) for name in known if name in names), None)
        for role, known in _COLUMNS.items()
    }
    places = {role: place for role, place in found.items() if place is not None}
    if "time" not in places and {"date", "epoch", "axis1"} <= set(names):  # ActiLife's data scoring
        places["time"] = names.index("epoch")
    if "date" in places and "time" not in places:
        places["time"] = places.pop("date")
    elif "date" in places and names[places["time"]] in ("datetime", "timestamp"):
        del places["date"]
    if {"time", "counts"} <= places.keys() and names.count(names[places["counts"]]) > 1:
        raise InputError("The table has two columns of counts with the same name. Keep one.")
    return places


def read_named_table(stream: TextIO, head: list[str], options: Options) -> Recording:
    """`head` holds the lines already taken from the stream."""
    preamble: list[str] = []
    unread, characters = iter(head), 0
    for header in islice(chain(unread, lines(stream)), _LONGEST_PREAMBLE):
        if {"time", "counts"} <= (places := find_columns(header)).keys():
            break
        preamble.append(header)
        if (characters := characters + len(header)) > _MOST_PREAMBLE_CHARACTERS:
            raise InputError(UNKNOWN_FORMAT)
    else:
        vendor = next((name for mark, name in _BANNERS.items() if mark in label("".join(head[:2]))), None)
        if vendor:
            raise InputError(
                f"This {vendor} file has no table of epochs with activity counts: it is truncated, "
                "or was exported without them. Export it again with the epochs."
            )
        raise InputError(UNKNOWN_FORMAT)
    first = "".join(f"{line}\n" for line in unread)
    pieces = table_pieces(stream, header, places, header_row=len(preamble) + 1, first=first)
    name, scale = _identify(preamble, label(cells(header)[places["counts"]]), places)
    above = [cells(line) for line in preamble] if name == "actiware_csv" else []
    stamps = Stamps(
        options.clock,
        options.date_order,
        zoned=scale != "actigraph",
        likely_order="dmy" if name in ("condor_txt", "motionware_csv") else None,
        other_dates=[cell for row in above for cell in row if _DATE.fullmatch(cell)],
    )
    recording, status = read_timed_rows(name, scale, pieces, stamps)
    if above or status is not None:
        return actiware.with_scoring(recording, above, status, stamps.order)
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


def read_columns(pieces: Pieces, stamps: Stamps) -> tuple[Integers, dict[str, Floats]]:
    """The row numbers, and each role's column as numbers. The times go to `stamps`."""
    all_rows: list[Integers] = []
    numbers: dict[str, list[Floats]] = {}
    people: set[str] = set()
    for rows, texts in pieces:
        all_rows.append(rows.astype(np.int32))
        check_size(sum(map(len, all_rows)))
        if "time" in texts:
            clocks, dates = texts.pop("time"), texts.pop("date", None)
            stamps.add(clocks if dates is None else join_date_and_clock(dates, clocks), rows)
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
    return np.concatenate(all_rows), joined


def read_counts(text: pa.StringArray, rows: Integers, unit: str = "row") -> Floats:
    parsed = parse_numbers(text)
    ambiguous = parsed.ambiguous | _grouped_by_points(text, parsed.values)
    for at in np.flatnonzero(parsed.bad | ambiguous).tolist():
        if ambiguous[at]:
            raise InputError(
                f"The count in {unit} {rows[at]:,} could have a decimal mark or a thousands separator. "
                "Save the counts without thousands separators."
            )
        if text[at].as_py().lower() not in actiware.MISSING:
            raise InputError(f"The count in {unit} {rows[at]:,} is not a number.")
    return parsed.values


def _grouped_by_points(text: pa.StringArray, values: Floats) -> Flags:
    """Cells like 1.234 among whole numbers below 1000: counts are whole, so the point may group thousands."""
    fractional = values > np.floor(values)
    if fractional.any() and np.nanmax(values) < 1000:
        grouped = pc.match_substring_regex(text.filter(fractional), r"^[1-9]\d{0,2}\.\d{3}$")
        if pc.all(grouped).as_py():
            return fractional
    return np.zeros(len(values), dtype=bool)


def _codes(role: str, text: pa.StringArray) -> Floats:
    """Small codes, kept in half precision as there may be millions."""
    encoded = pc.dictionary_encode(text.fill_null(""))
    if role in _CODES:
        values = np.array([_CODES[role].get(label(word), np.nan) for word in encoded.dictionary.to_pylist()])
    else:
        values = parse_numbers(encoded.dictionary).values.clip(-1, 1)
    return np.asarray(values.astype(np.float16)[encoded.indices.to_numpy()])


def read_timed_rows(
    name: str, scale: Scale, pieces: Pieces, stamps: Stamps
) -> tuple[Recording, Floats | None]:
    """The recording, and Actiware's interval status if the table has it."""
    rows, numbers = read_columns(pieces, stamps)
    times = timeline(stamps.seconds(), numbers["counts"], rows)
    columns = {role: times.spread(values) for role, values in numbers.items()}
    awake = columns.get("awake", columns.get("letter"))
    recording = Recording(
        format=name,
        scale=scale,
        start=times.start,
        epoch_seconds=times.epoch_seconds,
        counts=columns["counts"],
        skipped_epochs=times.skipped_epochs,
        offset=stamps.offset,
        buttons=columns["button"] > 0 if "button" in columns else None,
        off_wrist=columns["off_wrist"] > 0 if "off_wrist" in columns else None,
        vendor_asleep=None if awake is None else 1 - awake,
    )
    return recording, columns.get("status")
