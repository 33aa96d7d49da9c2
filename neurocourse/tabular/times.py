"""A column of text to dates and times, in the spellings that people and programs use.

A million cells have only a few shapes, once every digit is written as 0. Each shape is matched once, which
tells where its digits lie, and numpy then reads them for all cells of that shape together.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neurocourse.errors import InputError
from neurocourse.tabular.numbers import MISSING

DateOrder = Literal["dmy", "mdy", "ymd"]
Integers = NDArray[np.int64]

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: i for i, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}
_CLOCK = (
    r"(?:(?:t|:|_|,? +(?:at )?)(?P<hour>00?)"
    r"(?:(?:[:.h]|(?<=t00))(?P<minute>00)(?:[:.]?(?P<second>00)(?:[.,](?P<fraction>0{1,6})0*)?)?|(?=\s?[ap]))"
    r"\s?(?:(?P<half>[ap])\.?m\.?)? ?(?P<utc>z|utc|gmt)?"
    r"(?:(?P<sign>[-+])(?P<offset_hour>00?)(?::?(?P<offset_minute>00))?"
    # Java and JavaScript add the zone's name, which the offset makes needless.
    r"(?:\[[a-z_/-]+\]| \([a-z ]+\))?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_SHAPES = [
    re.compile(_WEEKDAY + day + _CLOCK)
    for day in (
        r"(?P<year>0000)[-/.](?P<month>00?)[-/.](?P<day>00?)",
        r"(?P<year>0000)(?P<month>00)(?P<day>00)",
        r"(?P<first>00?)(?P<mark>[-/.]) ?(?P<middle>00?)(?P=mark) ?(?P<year>0000|00)",
        r"(?P<day>00?)(?:st|nd|rd|th)?[-/. ]*(?P<name>[a-z]{3,9})[-/., ]*(?P<year>0000|00)",
        r"(?P<name>[a-z]{3,9})[-/. ]+(?P<day>00?)(?:st|nd|rd|th)?[-/, ]+(?P<year>0000)",
        r"(?P<serial>00000)(?= )",
    )
]
_COUNT = re.compile(r"(?P<whole>0{5}|0{10}|0{13})(?:[.,](?P<fraction>0{1,12})0*)?")
_LONGEST_SHAPE = 80
_ZEROED = bytes.maketrans(b"123456789", b"000000000")
_SECOND, _DAY = 10**6, 86_400 * 10**6
_SPREADSHEET_1970 = 25_569
# 1990 to 2099. SAS, Stata and R count from other days, and their present dates fall below this range.
SPREADSHEET_DAYS = (32_874, 73_050)


@dataclass(frozen=True)
class Times:
    clock: NDArray[np.datetime64]
    """The date and time as written, in microseconds. NaT where the cell is missing or bad."""
    offset: NDArray[np.float64]
    """Minutes east of UTC, NaN where none is written."""
    utc: NDArray[np.bool_]
    """Written with Z or as Unix time: the offset is 0, but says nothing of the local clock."""
    has_clock: NDArray[np.bool_]
    """False for a date alone."""
    bad: NDArray[np.bool_]


def join_date_and_clock(dates: pa.StringArray, clocks: pa.StringArray) -> pa.StringArray:
    """One column from two. A row without a time of day keeps its date alone."""
    # Spreadsheets add midnight to a date, and their day zero to a time.
    dates = pc.replace_substring_regex(dates, r"[T ]0?0:00(:00(\.0+)?)?$", "")
    clocks = pc.replace_substring_regex(clocks, r"^(1899-12-3[01]|1900-01-01|1970-01-01)[T ]", "")
    return pc.coalesce(pc.binary_join_element_wise(dates, clocks, " "), dates, clocks)


def parse_times(cells: pa.StringArray, date_order: DateOrder | None = None, *, name: str = "time") -> Times:
    """Raises InputError if dates like 01/02/2024 could be read both ways and `date_order` is not given."""
    size = len(cells)
    times = Times(
        clock=np.full(size, "NaT", dtype="datetime64[us]"),
        offset=np.full(size, np.nan),
        utc=np.zeros(size, dtype=bool),
        has_clock=np.zeros(size, dtype=bool),
        bad=np.zeros(size, dtype=bool),
    )
    groups = list(_groups(cells, times.bad))
    order = date_order or _proven_order([group for group in groups if group.text("first")], name)
    for group in groups:
        micros, valid = _from_count(group, times) if group.text("whole") else _from_parts(group, order, times)
        times.clock[group.rows[valid]] = micros[valid].view("datetime64[us]")
        times.bad[group.rows] = ~valid
    return times


@dataclass(frozen=True)
class _Group:
    """The cells of one shape."""

    match: re.Match[str]
    parts: dict[str, str]
    rows: Integers
    starts: Integers
    characters: NDArray[np.uint8]

    def text(self, part: str) -> str:
        return self.parts.get(part, "")

    def number(self, part: str) -> Integers:
        """The part's digits in each cell, or zeros if the shape lacks it."""
        total = np.zeros(len(self.rows), dtype=np.int64)
        if self.text(part):
            begin = len(self.match.string[: self.match.start(part)].encode())
            for place in range(begin, begin + len(self.text(part))):
                total *= 10
                total += self.characters[place:].take(self.starts) - 48
        return total


def _groups(cells: pa.StringArray, bad: NDArray[np.bool_]) -> Iterator[_Group]:
    """Yield the shapes that are times. Marks the others in `bad`."""
    cells = pc.ascii_lower(cells.cast(pa.string()).fill_null("na"))
    if not len(cells):
        return
    _, offsets, content = cells.buffers()
    starts = np.frombuffer(offsets, dtype=np.int32)[cells.offset :]
    characters = np.frombuffer(content, dtype=np.uint8)
    zeroed = pa.py_buffer(content.to_pybytes().translate(_ZEROED))
    shapes = pa.StringArray.from_buffers(len(cells), offsets, zeroed, offset=cells.offset).dictionary_encode()
    index = shapes.indices.to_numpy()
    by_shape = np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index))[:-1])
    for shape, rows in zip(shapes.dictionary.to_pylist(), by_shape, strict=True):
        patterns = (*_SHAPES, _COUNT) if len(shape) <= _LONGEST_SHAPE else ()
        if match := next(filter(None, (pattern.fullmatch(shape) for pattern in patterns)), None):
            yield _Group(match, match.groupdict(""), rows, starts[rows].astype(np.int64), characters)
        elif shape not in MISSING:
            bad[rows] = True


def _proven_order(groups: list[_Group], name: str) -> DateOrder:
    if not groups:
        return "dmy"
    first = np.concatenate([group.number("first") for group in groups])
    middle = np.concatenate([group.number("middle") for group in groups])
    day_first = ((first > 12) & (first <= 31) & (middle <= 12)).any()
    month_first = ((middle > 12) & (middle <= 31) & (first <= 12)).any()
    year_may_lead = any(group.text("mark") == "-" and len(group.text("year")) == 2 for group in groups)
    if day_first and month_first:
        raise InputError(
            f"In the column for `{name}`, some dates put the day first and some the month. "
            "Set the option `date_order` to dmy or mdy to list the rows that do not fit."
        )
    if year_may_lead or not (day_first or month_first or (first == middle).all()):
        raise InputError(
            f"The dates in the column for `{name}` could put the day or the month first. "
            "Set the option `date_order` to dmy, mdy or ymd."
        )
    return "mdy" if month_first else "dmy"


def _calendar(group: _Group, order: DateOrder) -> tuple[Integers, Integers, Integers]:
    year, month, day = group.number("year"), group.number("month"), group.number("day")
    short_year = len(group.text("year")) == 2
    if group.text("name"):
        month += _MONTHS.get(group.text("name"), 0)
    elif group.text("first"):
        first, middle = group.number("first"), group.number("middle")
        if order == "ymd":
            year, month, day = first, middle * short_year, year
        else:
            day, month = (first, middle) if order == "dmy" else (middle, first)
    if short_year:
        year = year + np.where(year < 69, 2000, 1900)  # as POSIX reads them
    return year, month, day


def _days(group: _Group, order: DateOrder) -> tuple[Integers, NDArray[np.bool_]]:
    """Since 1970, and which of them exist."""
    if group.text("serial"):
        return _spreadsheet_days(group.number("serial"))
    year, month, day = _calendar(group, order)
    months = (year - 1970) * 12 + month - 1
    month_starts = np.arange(months.min(), months.max() + 2).astype("datetime64[M]").astype("datetime64[D]")
    months -= months.min()
    days = month_starts.view(np.int64)[months] + day - 1
    return days, (month >= 1) & (month <= 12) & (day >= 1) & (days < month_starts.view(np.int64)[months + 1])


def _spreadsheet_days(serial: Integers) -> tuple[Integers, NDArray[np.bool_]]:
    return serial - _SPREADSHEET_1970, (serial >= SPREADSHEET_DAYS[0]) & (serial <= SPREADSHEET_DAYS[1])


def _from_parts(group: _Group, order: DateOrder, times: Times) -> tuple[Integers, NDArray[np.bool_]]:
    days, valid = _days(group, order)
    hour, minute, second = group.number("hour"), group.number("minute"), group.number("second")
    if half := group.text("half"):
        valid &= (hour >= 1) & (hour <= 12)
        hour = hour % 12 + (12 if half == "p" else 0)
    seconds = hour * 3600 + minute * 60 + second
    valid &= (minute < 60) & (second < 60) & (seconds <= 86_400)
    times.has_clock[group.rows] = bool(group.text("hour"))

    if sign := group.text("sign"):
        hours, minutes = group.number("offset_hour"), group.number("offset_minute")
        valid &= (hours < 24) & (minutes < 60)
        times.offset[group.rows] = (hours * 60 + minutes) * (-1 if sign == "-" else 1)
    elif group.text("utc"):
        times.offset[group.rows], times.utc[group.rows] = 0, True
    fraction = group.number("fraction") * 10 ** (6 - len(group.text("fraction")))
    return days * _DAY + seconds * _SECOND + fraction, valid


def _from_count(group: _Group, times: Times) -> tuple[Integers, NDArray[np.bool_]]:
    """A spreadsheet's day number, or Unix time in seconds or milliseconds."""
    whole = group.number("whole")
    fraction = group.number("fraction") / 10 ** len(group.text("fraction"))
    if len(group.text("whole")) == 5:
        times.has_clock[group.rows] = bool(group.text("fraction"))
        days, valid = _spreadsheet_days(whole)
        return days * _DAY + np.rint(fraction * 86_400).astype(np.int64) * _SECOND, valid
    unit = _SECOND if len(group.text("whole")) == 10 else 1000
    times.offset[group.rows], times.utc[group.rows], times.has_clock[group.rows] = 0, True, True
    return whole * unit + np.rint(fraction * unit).astype(np.int64), np.ones(len(whole), dtype=bool)
