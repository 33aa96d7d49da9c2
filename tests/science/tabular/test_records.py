"""Files to records: mapping, checks, zones and repeats."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from neurocourse.errors import InputError
from neurocourse.records.alsfrs import Alsfrs
from neurocourse.records.participant import Participant
from neurocourse.records.symptoms import CheckIn, Measurement, SleepDiary
from neurocourse.tabular.draft import Study
from neurocourse.tabular.records import ColumnsError, read_records
from neurocourse.tabular.schema import ReadOptions

# ruff: noqa: DTZ001

NOW = datetime(2026, 6, 1, 9, tzinfo=UTC)
HEADER = "participant,time,fatigue\n"


def read(text, schema=CheckIn, study=None, **options):
    return read_records(text.encode(), schema, ReadOptions(**options), Study(now=NOW, **study or {}))


def local(reading, name="time"):
    """Each record's time, as the person's clock showed it."""
    pairs = zip(reading.records[name], reading.records[f"{name}_offset"], strict=True)
    return [None if pd.isna(t) else t.tz_convert(int(minutes) * 60).isoformat() for t, minutes in pairs]


def faults(reading):
    return dict(reading.errors()[["row", "message"]].to_numpy().tolist())


def people(**columns):
    return {"people": pd.DataFrame(columns)}


def test_headers_are_recognised_and_the_rest_reported():
    reading = read(
        "ID,Subject ID,Timestamp,Fatigue (0-10),pain_score,Notes\n1,a,2024-01-01 08:00+01:00,4,2,x\n"
    )
    assert [use.field for use in reading.columns] == [None, "participant", "time", "fatigue", "pain", None]
    assert reading.records.loc[0, ["participant", "fatigue", "pain"]].tolist() == ["a", 4, 2]


def test_a_column_of_times_that_is_passed_over_draws_a_warning():
    reading = read("Patient No.,date,time,name,value\na,2024-01-01,morning,fvc,80\n", Measurement)
    assert local(reading) == ["2024-01-01T12:00:00+00:00"]
    assert "`time` was not read" in reading.findings.remarks[0]


def test_the_frame_has_the_same_columns_and_types_whatever_the_file():
    full = read("participant,time,fatigue,prompted_at\na,2024-01-01 08:00Z,1,2024-01-01 07:00Z\n")
    empty = read(HEADER + "a,never,1\n")
    assert empty.records.empty
    assert full.records.dtypes.to_dict() == empty.records.dtypes.to_dict()
    assert full.errors().dtypes.to_dict() == empty.errors().dtypes.to_dict()


def test_map_scale_set_and_recode():
    text = "wer;wann;müde;pain\nx;2024-01-01 08:00Z;45,5;-99\n"
    options = {"map": ["time:wann", "fatigue:Müde"], "set": ["participant:a"], "recode": ["*:-99="]}
    row = read(text, scale="0-100", **options).records.iloc[0]
    assert (row["participant"], row["fatigue"], np.isnan(row["pain"])) == ("a", 4.55, True)
    assert read(HEADER + "a,2024-01-01 08:00Z,2\n", scale="5-1").records["fatigue"][0] == 7.5


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("who,time,fatigue\na,2024-01-01 08:00,1\n", {}, "map=participant:COLUMN"),
        ("participant,time,mood\na,2024-01-01 08:00,1\n", {}, "No column holds any of fatigue"),
        ("participant,time,fatigue (1-7)\na,2024-01-01 08:00,1\n", {}, "scale=1-7"),
        ("participant,time,pain,pain\na,2024-01-01 08:00,1,2\n", {}, "map=pain:#3"),
        (HEADER, {}, "no rows"),
        (HEADER + "a,01/02/2024 08:00,1\n", {}, "date_order"),
        (HEADER + "a,2024-01-01 08:00,1\n", {"map": ["fatige:fatigue"]}, "no field `fatige`"),
        (HEADER + "a,2024-01-01 08:00,1\n", {"map": ["pain:ache"]}, "does not have"),
    ],
)
def test_a_file_that_cannot_be_mapped_says_why_and_lists_its_columns(text, options, cause):
    with pytest.raises(ColumnsError, match=cause) as refusal:
        read(text, **options)
    assert [use.column for use in refusal.value.columns] == text.split("\n")[0].split(",")


def test_a_file_without_a_header_is_not_quoted():
    with pytest.raises(ColumnsError) as refusal:
        read("SECRET,2024-01-01 08:00,7\nSECRET,2024-01-02 08:00,7\n")
    assert [use.column for use in refusal.value.columns] == ["#1", "#2", "#3"]


def test_every_bad_row_is_listed_without_its_values():
    rows = {
        "a,2024-01-01 08:00Z,SECRET": "not a number",
        "a,2024-01-02 08:00Z,77": "between 0 and 10",
        "a,SECRET,1": "cannot be read",
        "a,2024-01-04,1": "no time of day",
        "a,2026-06-01 10:01Z,1": "future",
        "a,1899-01-01 10:01Z,1": "the year",
        "a,,1": "`time` is missing",
        "a,2024-01-05 08:00Z,": "at least one",
        ",2024-01-06 08:00Z,1": "participant is missing",
        "Ann SECRET,2024-01-06 08:00Z,1": "pseudonym",
        "a,2024-01-07 08:00Z,1,5": "has 4 cells",
    }
    reading = read(HEADER + "\n".join([*rows, "a,2026-06-01 09:59Z,1"]))
    errors = reading.errors()
    assert errors["row"].tolist() == list(range(2, 13))
    assert all(cause in message for cause, message in zip(rows.values(), errors["message"], strict=True))
    assert errors["participant"].fillna("").tolist() == ["a"] * 8 + ["", "", "a"]
    assert "SECRET" not in errors.to_csv()
    assert reading.records["row"].tolist() == [13]


NUMBERS = st.none() | st.sampled_from([-1, 0, 2.5, 4, 4.0, 5, 10, 10.5, 13, 49])


@given(st.sampled_from([CheckIn, Alsfrs]), st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=20))
def test_a_file_accepts_exactly_what_a_post_would(schema, pairs):
    names = ("fatigue", "pain") if schema is CheckIn else ("q1", "total")
    when, clock = schema.key[0], "T08:00:00+01:00" * (schema is CheckIn)
    posts = [
        {when: f"2024-01-{i + 1:02}{clock}", **dict(zip(names, pair, strict=True))}
        for i, pair in enumerate(pairs)
    ]
    valid = []
    for row, post in enumerate(posts, 2):
        try:
            schema.model_validate(post)
            valid.append(row)
        except ValidationError:
            pass
    reading = read(pd.DataFrame(posts).assign(participant="a").to_csv(index=False), schema)
    assert reading.records["row"].tolist() == valid
    assert sorted([*faults(reading), *valid]) == list(range(2, len(posts) + 2))


def test_repeats_count_once_and_rows_that_disagree_are_all_refused():
    rows = [
        "a,2024-01-01 08:00Z,1",
        "a,2024-01-01 09:00+01:00,1",
        HEADER,
        "b,2024-01-01 08:00Z,1",
        "b,2024-01-01 08:00Z,2",
    ]
    reading = read(HEADER + "\n".join(row.strip() for row in rows))
    assert (reading.records["row"].tolist(), reading.repeats) == ([2], 1)
    assert {row: message[:5] for row, message in faults(reading).items()} == {5: "row 6", 6: "row 5"}


def test_codes_that_differ_only_by_case_or_zeros_are_refused_unless_enrolled():
    codes = ["7", "p01", "X", "X", "x", "aa", "AA", "007", "70"]
    text = HEADER + "".join(f"{code},2024-01-0{i} 08:00Z,1\n" for i, code in enumerate(codes, 1))
    reading = read(text, study=people(participant=["007", "P01", "aa", "AA"]))
    assert reading.errors()["participant"].tolist() == ["7", "p01", "x"]


MOVED = {
    "timezone": "Asia/Tokyo",
    "zones": pd.DataFrame(
        {
            "participant": ["a", "a"],
            "since": pd.to_datetime([None, "2024-06-10T12:00Z"], utc=True),
            "timezone": ["Europe/Lisbon", "America/New_York"],
        }
    ),
}


def test_local_times_follow_the_zone_that_the_person_was_in():
    times = [
        "2024-01-10 08:00",
        "2024-06-09 08:00",
        "2024-06-11 08:00",
        "2024-06-12 08:00Z",
        "2024-06-13 08:00+00:00",
    ]
    text = HEADER + "".join(f"a,{time},1\n" for time in times) + "b,2024-01-10 08:00,1\n"
    assert local(read(text, study=MOVED)) == [
        *("2024-01-10T08:00:00+00:00", "2024-06-09T08:00:00+01:00", "2024-06-11T08:00:00-04:00"),
        *("2024-06-12T04:00:00-04:00", "2024-06-13T08:00:00+00:00", "2024-01-10T08:00:00+09:00"),
    ]
    assert local(read(text, study=MOVED, timezone="Asia/Kolkata"))[0] == "2024-01-10T08:00:00+05:30"


def test_times_that_the_clock_skipped_or_repeated_are_named():
    times = ["2024-03-31 01:30", "2024-11-03 01:30", "2024-06-10 10:00", "2024-11-03 01:30-05:00"]
    found = faults(read(HEADER + "".join(f"a,{time},1\n" for time in times), study=MOVED))
    assert list(found) == [2, 3, 4]
    assert ("does not exist" in found[2], "ambiguous" in found[3], "ambiguous" in found[4]) == (True,) * 3


@pytest.mark.parametrize("zone", ["Europe/Lisbon", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia"])
def test_a_year_of_local_times_agrees_with_zoneinfo(zone):
    clocks = [datetime(2011, 1, 1) + timedelta(minutes=30 * i) for i in range(366 * 48)]
    reading = read(HEADER + "".join(f"a,{clock},1\n" for clock in clocks), study={"timezone": zone})
    aware = [clock.replace(tzinfo=ZoneInfo(zone)) for clock in clocks]
    plain = [moment for moment in aware if moment.utcoffset() == moment.replace(fold=1).utcoffset()]
    assert len(plain) < len(aware)
    assert reading.records["time"].tolist() == [moment.astimezone(UTC) for moment in plain]


def test_a_column_or_a_header_may_state_the_zone():
    text = "participant,time,timezone,pain\na,2024-01-10 08:00,europe/paris,1\n"
    text += "b,2024-01-10 08:00,,1\nc,2024-01-10 08:00,Mars,1"
    reading = read(text, study=MOVED)
    assert (local(reading), list(faults(reading))) == (
        ["2024-01-10T08:00:00+01:00", "2024-01-10T08:00:00+09:00"],
        [4],
    )
    assert local(read("participant,Time (UTC),pain\nb,2024-01-10 08:00,1\n", study=MOVED)) == [
        "2024-01-10T17:00:00+09:00"
    ]


def test_a_diary_has_one_date_for_both_times():
    reading = read(
        "id,date,bedtime,wake\na,2024-01-10,23:30,7:00\na,2024-01-11,0:30,7:00\na,2024-01-12,,7:00\n",
        SleepDiary,
    )
    assert local(reading, "bedtime") == ["2024-01-09T23:30:00+00:00", "2024-01-11T00:30:00+00:00", None]
    late = read("id,bedtime,wake\na,2024-01-10 23:30,2024-01-10 07:00\n", SleepDiary)
    assert faults(late) == {2: "`bedtime` must not be after `wake`"}


def test_a_wide_table_gives_a_record_a_cell_and_keeps_identifiers_out():
    text = "patient,MRN,date,FVC (%),Na,sex,comment\n"
    text += "a,123,2026-06-01,82,140,1,fine\na,123,2024-01-01,,139,1,ok\n"
    reading = read(text, Measurement)
    assert reading.records[["name", "value", "unit"]].fillna("").to_numpy().tolist() == [
        ["Na", 139, ""],
        ["FVC", 82, "%"],
        ["Na", 140, ""],
    ]
    assert local(reading)[0] == "2024-01-01T12:00:00+00:00"
    assert read(text, Measurement, measure=["fvc:FVC (%)"]).records["name"].tolist() == ["fvc"]


def test_units_in_cells_a_row_of_units_and_a_total():
    text = "id,date,weight,crp\n,,kg,mg/L\na,2024-01-01,70.5 kg,4\n"
    text += "a,2024-01-02,155 lb,3\na,2024-01-03,,<1\nTotal,,,7\n"
    reading = read(text, Measurement)
    assert reading.records[["value", "unit"]].fillna("").to_numpy().tolist() == [[4, ""], [70.5, "kg"]]
    assert (list(faults(reading)), reading.findings.excluded.rows().tolist()) == ([4, 5], [2, 6])


@pytest.mark.parametrize(
    ("row", "cells"),
    [("70.5;250,000", 250_000), ("70,5;250,125", 250.125), ("70,5;250.000", None), ("70;250.000", None)],
)
def test_other_columns_settle_a_decimal_mark_or_cast_doubt_on_it(row, cells):
    reading = read(f"id;date;weight;cells\na;2024-01-01;{row}\n", Measurement)
    assert reading.records["value"].tolist()[:1] == ([cells] if cells else [])
    assert cells or "`decimal`" in faults(reading)[2]


def test_a_name_in_the_first_row_is_an_error_and_not_a_row_of_units():
    assert "pseudonym" in faults(read("id,sex\nAnn Smith,F\n", Participant))[2]


def test_a_group_is_spelt_one_way():
    text = "id,group\na,MS\nb,control\nc,control\nd,Control.\ne,ms\n"
    assert list(faults(read(text, Participant, people(participant=["z"], group=["ms"])))) == [2, 5]


def test_a_long_table_keeps_its_names():
    reading = read(
        "participant,time,name,value,unit\na,2024-01-01,Na,140,NA\na,2024-01-01,,1,\n", Measurement
    )
    assert (reading.records["name"].tolist(), faults(reading)) == (["Na"], {3: "`name` is missing"})


def test_days_count_from_the_start_date_and_never_mix_nominal_with_real_dates():
    study = people(
        participant=["a", "c", "d"],
        start_date=pd.to_datetime(["2020-03-01", None, None]),
        onset_date=pd.to_datetime([None, "2019-01-01", None]),
    )
    study["have_records"] = lambda codes: [code for code in codes if code == "d"]
    reading = read("id,day,bili\na,-1,1\nb,31,1\nc,0,1\nd,0,1\n", Measurement, study)
    assert [time[:10] for time in local(reading)] == ["2020-02-29", "2000-02-01"]
    assert (reading.given_day_zero, list(faults(reading))) == (["b"], [4, 5])
    assert local(read("id,day,time,pain\na,2,08:30,1\n", study=study)) == ["2020-03-03T08:30:00+00:00"]
    assert local(read("id,t,pain\na,1.25,1\n", study=study, map=["day:t"])) == ["2020-03-02T06:00:00+00:00"]


def test_a_year_is_not_taken_for_a_count_of_days():
    assert "cannot be read" in faults(read("id,onset_date\na,2019\n", Participant))[2]


def test_a_persons_rows_merge_and_must_agree():
    text = "id,gender,dob,site,death_date\n"
    text += "a,female,02/03/1961,,\na,,,Porto,\nb,M,,,\nb,F,,,\nc,1,,,\nd,,,,2018-01-01\n"
    reading = read(text, Participant, people(participant=["d"], onset_date=pd.to_datetime(["2019-01-01"])))
    assert reading.records[["participant", "sex", "birth_year", "site"]].to_numpy().tolist() == [
        ["a", "F", 1961, "Porto"]
    ]
    found = faults(reading)
    assert ("disagree" in found[4], "recode=sex" in found[6], "must not be after" in found[7]) == (True,) * 3


HEADERS = "id time date day fatigue q1 q5 name value wake bedtime sex dob age died futime death_days tz x"
CELLS = [
    "",
    "a",
    "1",
    "-400",
    "2,5",
    "1e99",
    "NA",
    "yes",
    "2024-01-31",
    "2024-01-31 08:00",
    "08:00",
    "9999-12-31",
    '"',
]


@settings(max_examples=250)
@given(
    st.sampled_from([CheckIn, SleepDiary, Measurement, Alsfrs, Participant]),
    st.lists(st.sampled_from(HEADERS.split()), min_size=5, max_size=5),
    st.lists(st.lists(st.sampled_from(CELLS), min_size=5, max_size=5), max_size=4),
    st.sampled_from(["date", "day", "wake", "time", "redcap_event_name"]),
)
def test_any_table_accounts_for_every_row_or_is_refused(schema, names, rows, when):
    text = "\n".join(
        ";".join(row) for row in [["participant", when, *names], *(["a", row[-1], *row] for row in rows)]
    )
    try:
        reading = read(text, schema)
    except InputError:
        return
    stored = set(reading.records["row"])
    assert not stored & set(faults(reading))
    if schema is not Participant and not reading.repeats and '"' not in text:
        assert stored | set(faults(reading)) | set(reading.findings.excluded.rows()) == set(
            range(2, len(rows) + 2)
        )
