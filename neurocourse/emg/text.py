"""CSV with a column per channel, and AcqKnowledge's text export.

Lines above the header may name the patient, so neither they nor any cell is ever quoted.
"""

import re

import numpy as np
import pyarrow as pa

from neurocourse.emg.plain_numbers import read_plain
from neurocourse.emg.recording import (
    MAX_MARKERS,
    MAX_VALUE,
    Bytes,
    Channel,
    Floats,
    Marker,
    Recording,
    check_count,
    cut_short,
    label,
    millivolts_per,
)
from neurocourse.errors import InputError
from neurocourse.tabular.numbers import marks_shown, parse_numbers
from neurocourse.tabular.table import Table, filled, read_table, simplified

MAX_TEXT_BYTES = 256 * 2**20
_SHORT_BYTES = 2**16

_SECONDS = {"s": 1.0, "sec": 1.0, "second": 1.0, "ms": 1e-3, "msec": 1e-3, "millisec": 1e-3, "min": 60.0}
_SECONDS |= {"seconds": 1.0, "milliseconds": 1e-3, "minutes": 60.0, "us": 1e-6, "μs": 1e-6, "microsec": 1e-6}
_TIME = re.compile(rf"(?:timestamp|time|t)?({'|'.join(_SECONDS)})|timestamp|time|t")
_NOTES = re.compile(r"(?:event|marker|annotation|label|condition|side|stim|stimulus|trigger)s?")
_SIGNAL = re.compile(r"ch\d+|emg.*|trig.*|left|right")
_INTERVAL = re.compile(r"(\d+(?:[.,]\d+)?(?:e-?\d+)?) ?(msec|sec|usec)/sample", re.IGNORECASE)
_UNIT = re.compile(r".*[(\[]\s*([^()\[\]]+?)\s*[)\]]|.*(?<![_ ][umUM])[_ /](\w+)")


def _is_numbered(name: str) -> bool:
    return bool(re.fullmatch(r"CH\d+", name))


def _is_heading(name: str) -> bool:
    return bool(_TIME.fullmatch(simplified(name)) or _SIGNAL.fullmatch(simplified(name)))


def _channel(name: str, unit: str, rate: float, values: Floats) -> Channel:
    values.flags.writeable = False
    return Channel(label(name), label(unit), rate, values.size, lambda: values)


def _numbers(table: Table, place: int) -> Floats:
    cells = table.columns[place]
    if pa.types.is_floating(cells.type):
        return np.asarray(cells)
    numbers = parse_numbers(cells)
    if numbers.ambiguous.any():
        numbers = parse_numbers(cells, elsewhere=lambda: set().union(*map(marks_shown, table.columns[:20])))
    if numbers.bad.any():
        at = int(numbers.bad.argmax())
        fault = (
            "could have a decimal comma or a thousands mark" if numbers.ambiguous[at] else "is not a number"
        )
        raise InputError(f"Row {table.rows[at]}, column {place + 1} {fault}. Write it like 1234.5.")
    if (absurd := np.abs(numbers.values) > MAX_VALUE).any():
        raise InputError(
            f"Row {table.rows[absurd.argmax()]}, column {place + 1} is beyond {MAX_VALUE:g}, which no signal is. "
            "Export the file again, or leave the cell empty."
        )
    return numbers.values


def _share_of_text(cells: pa.StringArray) -> float:
    if pa.types.is_floating(cells.type):
        return 0.0
    numbers = parse_numbers(cells.drop_null()[:200])
    return float((numbers.bad & ~numbers.ambiguous).mean())


def _acqknowledge(table: Table, lines: list[str], interval: re.Match[str]) -> Recording:
    step_s = (
        float(interval[1].replace(",", ".")) * {"sec": 1, "msec": 1e-3, "usec": 1e-6}[interval[2].lower()]
    )
    places = [place for place, name in enumerate(table.names) if _is_numbered(name)]
    described = next((i for i, line in enumerate(lines) if re.fullmatch(r"\d+ channels?", line)), len(lines))
    labels = lines[described + 1 :][: 2 * len(places)]
    if not places or len(labels) < 2 * len(places) or step_s <= 0 or not len(table.rows):
        raise InputError("The AcqKnowledge text's header is incomplete. Export it again, with the header.")
    columns = [_numbers(table, place) for place in places]
    counts, rows = [column[0] for column in columns], len(table.rows) - 1  # The first row counts the samples.
    if not all(count >= 1 and count % 1 == 0 for count in counts):
        raise InputError(f"Row {table.rows[0]} should give each channel's number of samples.")
    channels, longest = [], max(counts)
    for column, count, name, unit in zip(columns, counts, labels[::2], labels[1::2], strict=True):
        if rows < count or (rows == count and np.isnan(column[-1])):
            raise cut_short(f"it holds fewer than the {count:,.0f} samples that its header announces")
        # A channel may stop a few samples early. One with half as many was sampled more slowly.
        values = column[1 : 1 + int(count)] if rows == longest < 2 * count else column[1:]
        if np.isnan(values[-1]):
            raise InputError("The channels differ in rate. Send the .acq file, which keeps each one's.")
        channels.append(_channel(name, unit, round(1 / step_s, 6), values))
    return Recording("AcqKnowledge text", channels)


def _roundest(value: float, tolerance: float) -> float:
    candidates = (round(value, digits) for digits in range(7))
    return next((candidate for candidate in candidates if abs(candidate - value) <= tolerance), value)


def _clock(table: Table, place: int, unit: str | None) -> tuple[float, Floats, Floats]:
    """The sampling rate, and the stretches between gaps, from a column of rounded times."""
    times, unit_s = _numbers(table, place), _SECONDS[unit or "s"]
    steps = times[1:] - times[:-1]
    if steps.size < 2:
        raise InputError("The recording holds too few samples.")
    shortest = steps.min()
    if not shortest * unit_s > 1e-12:
        row = table.rows[int(np.argmin(np.append(not np.isnan(times[0]), steps * unit_s > 1e-12)))]
        raise InputError(
            f"Row {row}: the time is missing or does not go forward. Mend it, or give `sampling_rate_hz`."
        )
    usual = float(np.median(steps[:: 1 + steps.size // 1000]))
    gaps = np.flatnonzero(steps > 1.6 * usual)
    if gaps.size > 0.02 * steps.size or shortest < 0.4 * usual:
        raise InputError("The times are unevenly spaced. If they are only rounded, give `sampling_rate_hz`.")
    if unit is None and usual >= 0.02:
        raise InputError("The time column may be in seconds or milliseconds. Name it time_s or time_ms.")
    regular = np.delete(steps, gaps) if gaps.size else steps
    covered_s = float(regular.sum()) * unit_s
    rate = regular.size / covered_s
    rounding_s = (float(regular.max() - shortest) * unit_s + 1e-9) * (gaps.size + 1)
    rate = _roundest(rate, rate * rounding_s / covered_s)
    firsts = np.append(0, gaps + 1)
    return rate, times[firsts] * unit_s, firsts / rate


def _timing(
    table: Table, clocks: dict[int, re.Match[str]], stated_hz: float | None
) -> tuple[float, Floats, Floats]:
    """From the time column. A stated rate stands in for one that is missing or unusable, but never overrules it."""
    if not clocks and not stated_hz:
        raise InputError(
            "The file is not EDF, BDF or AcqKnowledge, and as a table it has no time column. "
            "Add a column time_s or time_ms, or give `sampling_rate_hz`."
        )
    try:
        clock = _clock(table, min(clocks), clocks[min(clocks)][1]) if clocks else None
    except InputError:
        if not stated_hz:
            raise
        clock = None
    if clock and stated_hz and abs(clock[0] / stated_hz - 1) > 0.01:
        raise InputError(f"`sampling_rate_hz` is {stated_hz:g}, but the time column gives {clock[0]:g} Hz.")
    return clock or (float(stated_hz or 0), np.zeros(1), np.zeros(1))


def _unit_in(name: str) -> str:
    found = _UNIT.fullmatch(name)
    if found and found[1]:
        return found[1]
    return found[2] if found and millivolts_per(found[2]) else ""


def _csv(table: Table, sampling_rate_hz: float | None) -> Recording:
    if not any(name and not re.fullmatch(r"[-+\d.,eE ]+", name) for name in table.names):
        raise InputError(
            "The table has no header row. Name its columns, like time_s,left_mV,right_mV,trigger."
        )
    clocks = {i: found for i, name in enumerate(table.names) if (found := _TIME.fullmatch(simplified(name)))}
    rate, starts_s, stored_s = _timing(table, clocks, sampling_rate_hz)
    channels, notes, warnings = [], [], []
    for place, (name, cells) in enumerate(zip(table.names, table.columns, strict=True)):
        if place in clocks or not name or cells.null_count == len(cells):
            continue
        is_notes = _NOTES.fullmatch(simplified(name))
        # A signal with every negative number misspelt is still a signal, and must fail at its row.
        if _share_of_text(cells) <= (0.5 if is_notes else 0.9):
            channels.append(_channel(name, _unit_in(name), rate, _numbers(table, place)))
        elif is_notes:
            notes.append(cells)
        else:
            warnings.append(
                f"Column {place + 1} holds text and was left out. Name it `event` if it marks stimuli."
            )
    recording = Recording("CSV", channels, [], None, starts_s, stored_s, warnings)
    for cells in notes:
        changes = np.diff(cells.dictionary_encode().indices.fill_null(-1).to_numpy(), prepend=-1) != 0
        at = np.flatnonzero(changes & filled(cells))
        check_count(len(recording.markers) + at.size, MAX_MARKERS, "markers")
        times = recording.times_of(channels[0], at).tolist()
        recording.markers.extend(map(Marker, times, map(label, cells.take(at).to_pylist())))
    return recording


def read_text(content: Bytes, sampling_rate_hz: float | None) -> Recording:
    if content.size > MAX_TEXT_BYTES:
        raise InputError(f"A text recording may be {MAX_TEXT_BYTES >> 20} MB at most. Export it as EDF.")
    # AcqKnowledge lists the channels' names above its real header, where they must not pass for one.
    is_export = b"sec/sample" in content[:2048].tobytes().replace(b"\0", b"")
    recognise = _is_numbered if is_export else _is_heading
    try:
        table = (len(content) > _SHORT_BYTES and read_plain(content, recognise)) or read_table(
            content.tobytes(), recognise
        )
    except InputError as error:
        raise InputError(
            f"The file is not EDF, BDF or AcqKnowledge, so it was read as CSV. {error}"
        ) from None
    if table.ragged:
        row = min(table.ragged)
        if not len(table.rows) or row > table.rows[-1]:
            raise cut_short(f"row {row} is incomplete")
        raise InputError(f"Row {row} does not have the header's {len(table.names)} cells.")
    lines = [",".join(row).strip(", ") for row in table.preamble]
    if interval := next(filter(None, map(_INTERVAL.fullmatch, lines)), None):
        return _acqknowledge(table, lines, interval)
    return _csv(table, sampling_rate_hz)
