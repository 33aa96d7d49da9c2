"""Sheets as a clinic keeps them: ratings on several scales, and measures beside other numbers."""

import io
import zipfile

import pytest
from pydantic import ValidationError

from neurocourse.errors import InputError
from neurocourse.records.symptoms import Measurement, SleepDiary
from neurocourse.tabular.records import read_records
from neurocourse.tabular.schema import ReadOptions
from tests.science.tabular.test_records import read


def ratings(fatigue, pain, rows):
    lines = [f"a;{13 + day}/01/2024 08:00;{row[0]};{row[1]}" for day, row in enumerate(rows)]
    return "\n".join([f"ID;Time;{fatigue};{pain}", *lines])


def test_a_column_out_of_ten_is_not_shrunk_with_the_others():
    row = read(ratings("Fatigue (%)", "Pain (0-10)", [(35, 2)]), scale="0-100").records.iloc[0]
    assert (row["fatigue"], row["pain"]) == (3.5, 2)
    assert read(ratings("Fatigue", "Pain (0-10)", [(3, 2)]), scale="10-0").records["pain"][0] == 8
    unmarked = read(ratings("Fatigue", "Pain", [(35, 2)] * 10), scale="0-100")
    assert [remark[:19] for remark in unmarked.findings.remarks] == ["No rating of `pain`"]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (ratings("Fatigue (0-100)", "Pain (1-7)", [(35, 2)]), {"scale": "0-100"}, "`pain` states a range"),
        (ratings("Fatigue (%)", "Pain", [(5, 2)]), {}, "scale=0-100"),
        (ratings("Fatigue (mm)", "Pain", [(5, 2)]), {}, "scale=0-100"),
        (ratings("Fatigue (7-point)", "Pain", [(5, 2)]), {}, "scale=1-7"),
        (ratings("Fatigue", "Pain", [(10 * step, 2) for step in range(8)]), {}, "6 of the 8 ratings"),
    ],
)
def test_no_row_is_taken_from_a_column_on_another_scale(text, options, cause):
    with pytest.raises(InputError, match=cause):
        read(text, **options)


@pytest.mark.parametrize(
    "header",
    [
        "Fatigue 0-{}",
        "Fatigue (0–{})",
        "fatigue_0_{}",
        "Fatigue VAS 0 to {} mm",
        "Fatigue /{}",
        "Fatigue (out of {})",
        "Fatigue (0 = none - {} = worst)",
        "Fatigue (last 2-3 hours 0-{})",
    ],
)
def test_a_range_in_the_header_is_followed_however_it_is_written(header):
    def fatigue(top, **options):
        return read(ratings(header.format(top), "Pain (0-10)", [(5, 2)]), **options).records["fatigue"][0]

    assert (fatigue(10), fatigue(10, scale="0-100"), fatigue(100, scale="0-100")) == (5, 5, 0.5)
    with pytest.raises(InputError, match="scale=0-100"):
        fatigue(100)


def test_a_rating_that_may_have_been_missed_is_mentioned():
    text = ratings("Fatigue now", "Pain (last 24 h)", [(5, 2)])
    assert "`map=fatigue:#3`" in read(text).findings.remarks[0]
    assert read(text, map=["fatigue:#3"]).findings.remarks == []


def test_a_spreadsheets_day_number_goes_with_a_time_of_day():
    by_date, by_number = (
        read(f"id,date,bedtime,wake\na,{day},23:10,07:20\n", SleepDiary).records
        for day in ("2024-03-10", 45361)
    )
    assert len(by_date) == 1 and by_number.equals(by_date)


def test_the_date_is_reported_as_read_and_a_birth_year_is_no_measure():
    reading = read("ID;Date;Weight;Year of birth;Centre\na;13/01/2024;70,5;1970;2\n", Measurement)
    assert [use.field for use in reading.columns] == ["participant", "time", "value", None, None]


@pytest.mark.parametrize("options", [{"map": ["fatigue=VAS"]}, {"recode": ["1=M"]}, {"scale": "100"}])
def test_a_miswritten_option_is_answered_with_an_example(options):
    with pytest.raises(ValidationError, match="write it like"):
        ReadOptions(**options)


def test_an_open_document_sheet_is_named_as_the_cause():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as sheet:
        sheet.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        sheet.writestr("content.xml", "<document-content/>")
    with pytest.raises(InputError, match="OpenDocument"):
        read_records(content.getvalue(), Measurement)
