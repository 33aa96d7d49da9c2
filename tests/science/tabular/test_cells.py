"""Bytes to cells, and cells to numbers and times."""

import csv
import io
import zipfile
from datetime import date, datetime, time, timedelta, timezone

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurocourse.errors import InputError
from neurocourse.tabular import archive
from neurocourse.tabular.numbers import parse_numbers
from neurocourse.tabular.table import read_table
from neurocourse.tabular.times import join_date_and_clock, parse_times

# ruff: noqa: DTZ001


def cells(table):
    return [list(row) for row in zip(*(column.to_pylist() for column in table.columns), strict=True)]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_header_is_found_under_a_title_and_rows_keep_their_numbers(separator, ending, encoding):
    lines = ["Clinic export, März", "", "who@score", 'a@"1"', "", " @ ", " é @ 2 ", "c@3@4", "d@"]
    table = read_table(
        ending.join(lines).replace("@", separator).encode(encoding), lambda name: name == "who"
    )
    assert table.names == ["who", "score"]
    assert cells(table) == [["a", "1"], ["é", "2"], ["d", None]]
    assert table.rows.tolist() == [4, 7, 9]
    assert table.ragged == {8: ["c", "3", "4"]}


def test_without_known_names_the_header_is_the_widest_row_of_words():
    table = read_table(b"Trial 3;;\nrate;1000;\ntime;left;right\n0,0;1,5;2,5\n0,1;1,6;2,4\n")
    assert (table.names, table.preamble[1]) == (["time", "left", "right"], ["rate", "1000", ""])


@pytest.mark.parametrize("data", [b"a,b,\n1,2\n3,4\n", b"a,b\n1,2,\n3,4,\n"])
def test_a_trailing_separator_is_harmless(data):
    assert [row[:2] for row in cells(read_table(data))] == [["1", "2"], ["3", "4"]]


@given(st.lists(st.lists(st.text('ab,;"\n é1', max_size=5), min_size=3, max_size=3), max_size=8))
def test_cells_come_back_as_the_csv_module_wrote_them(rows):
    csv.writer(text := io.StringIO()).writerows([["who", "when", "what"], *rows])
    table = read_table(text.getvalue().encode(), lambda name: name.startswith("wh"))
    trimmed = [[cell.strip() or None for cell in row] for row in rows]
    assert cells(table) == [row for row in trimmed if any(row)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b'a,b\n1,2\n3,"4\n5,6\n', "Row 3 opens a quotation"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, "not a table"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
        (b"a," * 6000 + b"\n" + b"1," * 6000, "limit is 5,000"),
        (b"a," * 4000 + b"\n" * 20_000, "more than 50,000,000 cells"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_refused_with_the_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read_table(data)


def test_a_workbook_gives_the_text_that_its_cells_mean():
    rows = [
        ["who", "when", "day", "clock", "score"],
        [7, datetime(2024, 1, 31, 8, 30), date(2024, 1, 31), time(8, 30), 0.1 + 0.2],
        ["007", datetime(2024, 2, 1), date(2024, 2, 1), time(0, 0), "#DIV/0!"],
    ]
    table = read_table(workbook(notes=[["Read me"]], data=[[], ["Title"], *rows]), lambda name: name == "who")
    assert table.rows.tolist() == [4, 5]
    assert cells(table) == [
        ["7", "2024-01-31 08:30:00", "2024-01-31", "08:30:00", "0.3"],
        ["007", "2024-02-01 00:00:00", "2024-02-01", "00:00:00", "#DIV/0!"],
    ]


def test_of_two_sheets_that_fit_neither_is_picked_silently():
    data = workbook(lisbon=[["who"], ["a"]], porto=[["who"], ["b"]])
    with pytest.raises(InputError, match="Sheets 1, 2"):
        read_table(data, lambda name: name == "who")
    assert cells(read_table(data, sheet="porto")) == cells(read_table(data, sheet="2")) == [["b"]]


def test_a_workbook_is_refused_if_it_unpacks_too_far(monkeypatch):
    data = workbook(data=[["who"], *([f"p{i}"] for i in range(500))])
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 2 * len(data))
    with pytest.raises(InputError, match="unpacks to more than"):
        read_table(data)


def test_a_workbook_that_understates_its_size_is_damaged():
    source = zipfile.ZipFile(io.BytesIO(workbook(data=[["who"], ["a"]])))
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name))
            target.getinfo(name).file_size = 10
    with pytest.raises(InputError, match="damaged"):
        read_table(saved.getvalue())


def test_a_stray_cell_far_away_is_refused_before_the_sheet_is_laid_out():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "who", 1
    book.save(saved := io.BytesIO())
    with pytest.raises(InputError, match="stray cells"):
        read_table(saved.getvalue())


@pytest.mark.parametrize(
    ("column", "decimal", "expected"),
    [
        (["4.5", "1e1", "-2", None, "NA", "n/a", "."], None, [4.5, 10, -2, None, None, None, None]),
        (["4,5", "1,234", "1.234,5", "1 000"], None, [4.5, 1.234, 1234.5, 1000]),
        (["4.5", "1,234", "1,234,567"], None, [4.5, 1234, 1234567]),
        (["4.5", "4,5", "1,234"], None, [4.5, 4.5, "ambiguous"]),
        (["12", "1,234"], None, [12, "ambiguous"]),
        (["4,5", "1.234"], None, [4.5, "ambiguous"]),
        (["1.234", "NA"], None, [1.234, None]),
        (["1,234", "1.234", "4.5"], "comma", [1.234, 1234, "bad"]),
        (["1,234", "4,5"], "point", [1234, "bad"]),
        (["４.５", "−3", "10²", "about 4", "#DIV/0!", "<5", "1e999"], None, [4.5, -3, *["bad"] * 5]),
        (["inf", "1"], None, ["bad", 1]),
    ],
)
def test_numbers(column, decimal, expected):
    read = parse_numbers(pa.array(column), decimal)
    assert expected == [
        "ambiguous" if ambiguous else "bad" if bad else None if np.isnan(value) else value
        for value, bad, ambiguous in zip(read.values, read.bad, read.ambiguous, strict=True)
    ]


SPELLINGS = [
    *("%Y-%m-%dT%H:%M:%S", "%Y/%m/%d %H:%M:%S", "%Y%m%dT%H%M%S", "%d.%m.%Y %H:%M:%S", "%d %B %Y, %H:%M:%S"),
    *("%d%b%Y:%H:%M:%S", "%a, %d %b %Y %H:%M:%S", "%b %d, %Y at %I:%M:%S %p", "%d/%m/%Y %I:%M:%S%p"),
]


@given(
    st.lists(st.tuples(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), st.sampled_from(SPELLINGS)))
)
def test_times_come_back_as_strftime_wrote_them(written):
    read = parse_times(pa.array([moment.strftime(form) for moment, form in written], pa.string()), "dmy")
    assert read.clock.tolist() == [moment.replace(microsecond=0) for moment, _ in written]


@given(
    st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), st.integers(-720, 840), st.sampled_from([0, 1])
)
def test_offsets_and_fractions(moment, minutes, skipped):
    aware = moment.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    read = parse_times(pa.array(["é", aware.isoformat(), aware.strftime("%F %T.%f %z")])[skipped:])
    assert (read.clock[-2:].tolist(), read.offset[-2:].tolist()) == ([moment] * 2, [minutes] * 2)
    assert not read.utc.any()


def test_a_zone_name_after_the_offset_is_passed_over():
    java = "2024-03-13T08:30:00+01:00[Europe/Paris]"
    javascript = "Wed Mar 13 2024 08:30:00 GMT+0100 (Central European Standard Time)"
    read = parse_times(pa.array([java, javascript, "2024-03-13T08:30:00[Europe/Paris]"]))
    assert read.clock.tolist() == [datetime(2024, 3, 13, 8, 30)] * 2 + [None]
    assert read.offset[:2].tolist() == [60, 60]


def test_counts_are_spreadsheet_days_or_unix_time():
    read = parse_times(pa.array(["45322.5", "1706702400", "1706702400000", "2024-01-31T12:00Z", "23406"]))
    assert read.clock.tolist() == [datetime(2024, 1, 31, 12)] * 4 + [None]
    assert read.utc.tolist() == [False, True, True, True, False]


@pytest.mark.parametrize(
    "text",
    [
        "2023-02-29",
        "2024-13-01",
        "2024-01-01 25:00",
        "2024-01-01 13:00 PM",
        "2024-01-01 8:00 EST",
        "3 Foo 2024",
        "8:30",
    ],
)
def test_impossible_times_are_bad(text):
    read = parse_times(pa.array([text, None]))
    assert (read.bad.tolist(), read.clock.tolist()) == ([True, False], [None, None])


def test_day_or_month_first_only_when_the_column_proves_it():
    def first(*column, order=None):
        return parse_times(pa.array(column), order).clock[0].item().date()

    assert first("01/02/2024", "13/02/2024") == first("1/2/24", order="dmy") == date(2024, 2, 1)
    assert first("01/02/2024", "2/13/2024") == first("24-01-02", order="ymd") == date(2024, 1, 2)
    for column in (["01/02/2024"], ["13/01/2024", "01/13/2024"], ["24-01-31"]):
        with pytest.raises(InputError, match="date_order"):
            first(*column)


def test_a_date_and_a_time_of_day_join():
    joined = join_date_and_clock(pa.array(["2024-01-31 00:00:00", "2024-01-31"]), pa.array(["8:30 pm", None]))
    read = parse_times(joined)
    assert (read.clock[0].item(), read.has_clock.tolist()) == (datetime(2024, 1, 31, 20, 30), [True, False])


@settings(max_examples=150)
@given(st.lists(st.text("0123456789-/:., TZ+apmJané", max_size=26), max_size=5))
def test_any_text_is_read_or_marked_bad(column):
    text = pa.array(column, pa.string())
    times, numbers = parse_times(text, "mdy"), parse_numbers(text)
    assert not (times.bad & ~np.isnat(times.clock)).any()
    assert not np.isinf(numbers.values).any()
