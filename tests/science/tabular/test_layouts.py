"""Files as PRO-ACT, Answer ALS and REDCap lay them out. The rows written here are invented."""

import io
import zipfile

import pandas as pd
import pytest

from neurocourse.als.doubts import doubts
from neurocourse.als.scale import score
from neurocourse.errors import InputError
from neurocourse.records.alsfrs import Alsfrs
from neurocourse.records.participant import Participant
from neurocourse.records.symptoms import CheckIn, Measurement
from neurocourse.tabular.records import read_records
from neurocourse.tabular.schema import ReadOptions


def read(data, schema, **options):
    reading = read_records(data.encode() if isinstance(data, str) else data, schema, ReadOptions(**options))
    assert reading.errors()["message"].tolist() == []
    return reading


def values(reading, *names):
    frame = reading.records[list(names)]
    return [
        [None if pd.isna(v) else str(v.date()) if hasattr(v, "date") else v for v in row]
        for row in frame.to_numpy(object)
    ]


def zipped(**files):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"{name}.csv", content)
    return saved.getvalue()


PRO_ACT = """\
subject_id,Q1_Speech,Q2_Salivation,Q3_Swallowing,Q4_Handwriting,Q5a_Cutting_without_Gastrostomy,\
Q5b_Cutting_with_Gastrostomy,Q6_Dressing_and_Hygiene,Q7_Turning_in_Bed,Q8_Walking,Q9_Climbing_Stairs,\
Q10_Respiratory,ALSFRS_Delta,ALSFRS_Total,ALSFRS_R_Total,R_1_Dyspnea,R_2_Orthopnea,R_3_Respiratory_Insufficiency
1,4,4,4,3,3,,3,3,2,1,,0,,36,2,3,4
1,4,4,4,3,,2,3,3,2,0,1,31,26,,2,3,4
2,4,4,4,4,4,,4,4,4,4,4,,40,,,,
"""


def test_pro_act_visits_leave_the_old_scale_out():
    reading = read(PRO_ACT, Alsfrs)
    assert values(reading, "date", "q5b", "q10", "total") == [
        ["2000-01-01", None, 2, 36],
        ["2000-02-01", 2, 2, None],
    ]
    assert score(reading.records)["total"].tolist() == [36, 34]
    assert "1 row: scored on the old 40-point" in reading.findings.excluded.summary()[0]
    assert reading.given_day_zero == ["1"]


def test_pro_act_history_merges_rows_and_reads_text_and_flags():
    text = """\
subject_id,Site_of_Onset___Bulbar,Site_of_Onset___Limb,Subject_ALS_History_Delta,Onset_Delta,Diagnosis_Delta,Site_of_Onset
1,,,0,-365,,
1,,,0,,-31,Onset: Bulbar
2,1,1,0,-1,,
3,,1,0,,,
"""
    assert values(read(text, Participant), "onset_date", "diagnosis_date", "onset_site", "start_date") == [
        ["1999-01-01", "1999-12-01", "bulbar", "2000-01-01"],
        ["1999-12-31", None, "limb_and_bulbar", "2000-01-01"],
        [None, None, "limb", None],
    ]


def test_pro_act_deaths_and_demographics():
    deaths = read("subject_id,Subject_Died,Death_Days\n1,Yes,366\n2,No,31\n3,Yes,\n", Participant)
    assert values(deaths, "death_date", "last_seen_date") == [
        ["2001-01-01", None],
        [None, "2000-02-01"],
        [None, None],
    ]
    assert deaths.findings.warnings.rows().tolist() == [4]
    text = "subject_id,Demographics_Delta,Age,Date_of_Birth,Sex\n1,0,60,,Male\n2,0,,-18000,Female\n"
    assert values(read(text, Participant), "birth_year", "sex") == [[1940, "M"], [1950, "F"]]


def test_answer_als():
    items = "alsfrs1,alsfrs2,alsfrs3,alsfrs4,alsfrs5,alsfrs5a,alsfrs5b,alsfrs6,alsfrs7,alsfrs8,alsfrs9"
    text = f"Participant_ID,SubjectUID,Visit_Date,alsfrsdt,{items},alsfrsr1,alsfrsr2,alsfrsr3,alsfrst\n"
    visits = read(text + "CASE-A1,A1,9,10,0,4,4,4,0,3,,4,4,4,4,1,2,3,37\n", Alsfrs)
    assert values(visits, "participant", "date", "q1", "q5a", "q10", "q12", "total") == [
        ["CASE-A1", "2000-01-11", 0, 3, 1, 3, 37]
    ]
    history = read("Participant_ID,onsetdt,diagdt,hxgblb,hxli\nCASE-A1,-365,-1,0,1\n", Participant)
    assert values(history, "onset_date", "diagnosis_date", "onset_site") == [
        ["1999-01-01", "1999-12-31", "limb"]
    ]
    assert values(read("Participant_ID,dieddt\nCASE-A1,31\n", Participant), "death_date") == [["2000-02-01"]]
    assert values(read("Participant_ID,sex,racewt\nCASE-A1,2,1\n", Participant), "sex") == [["F"]]


def test_subscores_alone_and_a_single_item_5():
    text = "REF,Date,ALSFRSb,ALSFRSsUL,ALSFRSsLL,ALSFRSsT,R,ALSFRS-R\n1,2024-01-01,12,7,6,5,11,41\n"
    assert values(
        read(text, Alsfrs), "bulbar", "upper_limb", "lower_limb", "trunk", "respiratory", "total"
    ) == [[12, 7, 6, 5, 11, 41]]
    text = "id,date,Q5,gastrostomy\n1,2024-01-01,3,no\n1,2024-02-01,1,yes\n"
    assert values(read(text, Alsfrs), "q5a", "q5b") == [[3, None], [None, 1]]


def test_the_three_doubts():
    rows = ["2024-03-01,,,,,,38", "2024-01-01,4,4,4,3,2,30", "2024-02-01,4,4,4,,,", "2024-04-01,,,,,,45"]
    text = "id,date,q1,q2,q3,q5a,q5b,total,bulbar\n" + "".join(f"a,{row},11\n" for row in rows)
    visits = read(text + "b,2024-05-01,,,,,,48,\n", Alsfrs).records
    found = [(visits["row"][position], message.split(":")[0]) for position, message in doubts(visits)]
    assert found == [(3, "q5b"), (3, "bulbar"), (4, "bulbar"), (2, "total")]


DICTIONARY = """\
"Variable / Field Name","Form Name","Field Type","Field Label",\
"Choices, Calculations, OR Slider Labels",Identifier?
nr,intake,text,"Screening number",,
chart,intake,text,Chart,,y
sex,intake,radio,Gender,"0, Female | 1, Male",
frs_when,frs,text,Date,,
frs_a,frs,radio,"<b>1. Speech</b>","4, Normal, clear | 3, Disturbed | 0, Lost",
lab_when,lab,text,Date,,
lab_fvc,lab,text,FVC,,
"""
RAW = """\
nr;redcap_event_name;redcap_repeat_instrument;redcap_repeat_instance;chart;sex;frs_when;frs_a;frs_complete;lab_when;lab_fvc
1;intake_arm_1;;;555;0;;;;;
1;visit_arm_1;frs;1;;;2024-01-01;4;2;;
1;visit_arm_1;frs;2;;;2024-04-01;0;2;;
1;visit_arm_1;lab;1;;;;;;2024-01-02;81,5
1;visit_arm_1;lab;2;;;;;;2024-01-02;80
"""
LABELLED = """\
Screening number,Event Name,Repeat Instrument,Repeat Instance,Chart,Gender,Date,1. Speech,Complete?,Date,FVC
1,Intake,,,555,Female,,,,,
1,Visit,FRS,1,,,2024-01-01,"Normal, clear",Complete,,
1,Visit,FRS,2,,,2024-04-01,Lost,Complete,,
1,Visit,Lab,1,,,,,,2024-01-02,81.5
1,Visit,Lab,2,,,,,,2024-01-02,80
"""


@pytest.mark.parametrize("export", [RAW, LABELLED], ids=["raw", "labels"])
def test_redcap_with_its_dictionary(export):
    data = zipped(data=export, dictionary=DICTIONARY)
    visits = read(data, Alsfrs)
    assert values(visits, "date", "q1") == [["2024-01-01", 4], ["2024-04-01", 0]]
    assert visits.findings.excluded.rows().tolist() == [2, 5, 6]
    assert values(read(data, Participant), "participant", "sex") == [["1", "F"]]
    labs = read(data, Measurement, map=["time:lab_when"])
    assert values(labs, "name", "value") == [["lab_fvc", 81.5], ["lab_fvc", 80]]
    with pytest.raises(InputError, match="map=time:COLUMN"):
        read(data, Measurement)


def test_measures_are_not_dated_by_guess_where_forms_share_a_row():
    with pytest.raises(InputError, match="map=time:COLUMN"):
        read(
            "record_id,date_enrolled,weight,fu_date,fu_weight,fu_complete\n1,2024-01-01,70,2024-06-01,65,2\n",
            Measurement,
        )


def test_an_archive_holds_one_table():
    with pytest.raises(InputError, match="two tables"):
        read(zipped(a=RAW, b=RAW), Alsfrs)
    with pytest.raises(InputError, match="no table of data"):
        read(DICTIONARY, Alsfrs)


def test_real_redcap_exports(reference_data):
    def export(name):
        folder = reference_data / "interop/redcap" / name
        return zipped(**{part: (folder / f"{part}.csv").read_bytes() for part in ("data", "dictionary")})

    pressures = read(export("repeating-instruments"), Measurement).records
    assert pressures[pressures["name"] == "bp_systolic"]["value"].tolist() == [110, 111, 112, 114]
    assert values(read(export("repeating-instruments"), Participant), "sex", "birth_year", "start_date") == [
        ["F", 2010, "2019-10-14"],
        ["M", 2010, "2019-02-02"],
    ]
    days = [
        f"time_days:{event}={day}"
        for event, day in [("visit_1_arm_1", 7), ("visit_2_arm_1", 14), ("first_visit_arm_2", 7)]
    ]
    labs = read(
        export("longitudinal"),
        Measurement,
        map=["time_days:redcap_event_name"],
        measure=["vld1"],
        recode=days,
    )
    source = pd.read_csv(reference_data / "interop/redcap/longitudinal/data.csv")
    assert labs.records["value"].tolist() == source["vld1"].dropna().tolist()
    assert len(read(export("longitudinal"), Participant).records) == 3


def test_real_day_offsets(reference_data):
    data = (reference_data / "pbcseq/pbcseq.csv").read_bytes()
    source = pd.read_csv(io.BytesIO(data))
    bilirubin = read(data, Measurement).records.query("name == 'bili'")
    assert bilirubin["value"].tolist() == source["bili"].tolist()
    assert (bilirubin["time"] - pd.Timestamp("2000-01-01", tz="UTC")).dt.days.tolist() == source[
        "day"
    ].tolist()
    options = {"map": ["died:status", "age:age"], "recode": ["died:2=yes", "died:1=no"]}
    people, first = read(data, Participant, **options).records, source.groupby("id").first()
    ended = people["death_date"].fillna(people["last_seen_date"]) - people["start_date"]
    assert ended.dt.days.tolist() == first["futime"].tolist()
    assert people["death_date"].notna().tolist() == (first["status"] == 2).tolist()


def test_real_check_ins_agree_with_pandas(reference_data):
    source = pd.read_csv(reference_data / "fatigue/checkins.csv")
    records = read((reference_data / "fatigue/checkins.csv").read_bytes(), CheckIn).records.sort_values("row")
    assert records["time"].tolist() == pd.to_datetime(source["time"], utc=True).tolist()
    assert records["fatigue"].fillna(-1).tolist() == source["fatigue"].fillna(-1).tolist()
