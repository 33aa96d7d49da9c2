"""Imports through HTTP and a real worker."""

import pytest
import sqlalchemy as sa

from tests.service.driver import new_study, ok

HEADER = "participant,time,fatigue\n"
FORM = dict.fromkeys(["q1", "q2", "q3", "q4", "q5a", "q6", "q7", "q8", "q9", "q10", "q11", "q12"], 3)


def send(study, text, kind="checkins", **options):
    return study.send(f"imports/{kind}", text.encode(), **options)


def counts(job, *names):
    assert job["status"] == "succeeded", job["error"]
    return tuple(job["result"][name] for name in names or ("created", "updated", "repeats"))


def ratings(study):
    return [(row["participant"], row["time"], row["fatigue"]) for row in study.items("checkins")]


def scalar(study, query):
    """Counts what no route shows. The query gets the study's id as :study."""
    engine = sa.create_engine(study.service.database_url, poolclass=sa.NullPool)
    with engine.connect() as connection:
        study_id = connection.scalar(
            sa.text("SELECT id FROM studies WHERE slug = :slug"), {"slug": study.slug}
        )
        return connection.scalar(sa.text(query), {"study": study_id})


def rows_on_disk(study):
    return scalar(
        study,
        "SELECT count(*) FROM checkins JOIN participants p ON p.id = participant_id WHERE study_id = :study",
    )


def test_a_diary_night_of_20_hours_is_stored_with_a_warning(study):
    text = "id,date,bedtime,wake\na,2024-07-01,23:00,07:00\na,2024-07-02,11:00,07:00\na,2024-07-03,,07:00\n"
    job = send(study, text, "sleep-diary")
    assert counts(job, "created") == (3,)
    assert [warning[:38] for warning in job["warnings"]] == ["1 row: `bedtime` is more than 16 hours"]
    entry = {"bedtime": "2024-07-03T11:00:00+01:00", "wake": "2024-07-04T07:00:00+01:00"}
    assert len(ok(study.post("participants/a/sleep-diary", entry))["warnings"]) == 1


def test_an_import_enrols_stores_once_and_is_audited(study):
    study.enrol("a", timezone="Asia/Tokyo")
    study.put("participants/a", {"timezone": "America/New_York", "timezone_since": "2024-03-01T00:00:00Z"})
    text = HEADER + "b,2024-07-01 08:00,3\na,2024-01-01 08:00,1\na,2024-07-01 12:00Z,2\n"
    job = send(study, text)
    assert counts(job, "created", "enrolled", "stored") == (3, ["b"], True)
    assert ratings(study) == [
        ("a", "2024-01-01T08:00:00+09:00", 1),
        ("a", "2024-07-01T08:00:00-04:00", 2),
        ("b", "2024-07-01T08:00:00+01:00", 3),
    ]
    assert counts(send(study, text)) == (0, 0, 3)
    assert (
        study.post("participants/b/checkins", {"time": "2024-07-01T07:00:00Z", "fatigue": 3}).status_code
        == 200
    )
    audited = [(row["subject"], row["count"]) for row in study.items("audit", action="import")]
    assert sorted(audited, key=str) == [("checkins", 1), ("checkins", 2), ("participants", None)]
    assert scalar(study, "SELECT count(*) FROM files WHERE study_id = :study") == 0


def test_all_or_nothing_a_dry_run_and_skipping(study):
    text = HEADER + "a,2024-01-01 08:00,1\nb,2024-01-01 08:00,77.7\n"
    failed = send(study, text)
    assert (failed["status"], "row 3" in failed["error"], "77.7" in str(failed)) == ("failed", True, False)
    (error,) = study.table(failed, "errors")
    assert (error["row"], error["column"], error["participant"]) == (3, "fatigue", "b")
    assert counts(send(study, text, on_error="skip", dry_run=True), "created", "stored") == (1, False)
    assert study.items("participants") == ratings(study) == []
    assert counts(send(study, text, on_error="skip"), "created", "bad_rows", "enrolled") == (1, 1, ["a"])


def test_other_values_are_refused_until_sent_with_a_reason(study):
    send(study, "id,date,fvc,weight\na,2024-01-01,80,70\n", "measurements")
    text = "id,date,fvc,weight\na,2024-01-01,81,70\n"
    assert "other values" in send(study, text, "measurements")["error"]
    assert counts(send(study, text, "measurements", reason="typo")) == (0, 1, 1)
    assert [row["value"] for row in study.items("measurements")] == [81, 70]
    (earlier,) = study.items("participants/a/measurements/history")
    assert (earlier["value"], earlier["reason"]) == (80, "typo")


def test_a_voided_record_stays_void(embedded):
    study = new_study(embedded)
    send(study, HEADER + "a,2024-01-01 08:00Z,1\n")
    ok(study.post("participants/a/checkins/void", {"time": "2024-01-01T08:00:00Z", "reason": "a test entry"}))
    assert counts(send(study, HEADER + "a,2024-01-01 08:00Z,1\n")) == (0, 0, 1)
    assert "voided" in send(study, HEADER + "a,2024-01-01 08:00Z,2\n", reason="again")["error"]
    assert ratings(study) == []


def test_participants_are_enrolled_and_updated_and_a_blank_changes_nothing(study):
    study.enrol("a", group="ms", sex="F")
    study.enrol("c", group="ms")
    text = "code,group,sex,onset_date\na,control,,2020-01-31\nb,,male,\nc,ms,,\n"
    assert counts(send(study, text, "participants")) == (1, 1, 1)
    assert [(row["group"], row["sex"], row["onset_date"]) for row in study.items("participants")] == [
        ("control", "F", "2020-01-31"),
        (None, "M", None),
        ("ms", None, None),
    ]


def test_a_hospital_reaches_only_its_own_site(embedded):
    study = new_study(embedded)
    for code, site in (("ours", "porto"), ("left", "porto"), ("theirs", "faro")):
        study.enrol(code, site=site)
    ok(study.put("participants/left/withdrawal"))
    hospital = study.as_role("hospital", site="porto")
    codes = ("ours", "theirs", "THEIRS", "nobody", "left")
    job = send(
        hospital,
        HEADER + "".join(f"{code},2024-01-01 08:00,1\n" for code in codes if code != "theirs"),
        on_error="skip",
    )
    assert ["no such" in row["message"] for row in hospital.table(job, "errors")] == [True, True, False]
    assert "no such" in send(hospital, HEADER + "theirs,2024-01-01 08:00,1\n")["error"]
    assert [row[0] for row in ratings(study)] == ["ours"]

    job = send(hospital, "id,site,group\nnew,,x\naway,faro,x\ntheirs,,x\n", "participants", on_error="skip")
    assert counts(job, "enrolled", "bad_rows") == (["new"], 2)
    assert [(row["participant"], row["site"]) for row in study.items("participants", group="x")] == [
        ("new", "porto")
    ]
    assert (
        study.as_role("participant", participant="ours").post("imports/checkins", content=b"x").status_code
        == 403
    )


def test_options_are_checked_at_once_and_a_mapping_can_be_mended(embedded):
    study = new_study(embedded)
    for options in ({"scale": "big"}, {"map": "fatigue"}, {"on_eror": "skip"}, {"timezone": "Mars"}):
        assert study.post("imports/checkins", content=b"x", **options).status_code == 422
    text = "wer;Datum;time;müde\na;31.01.2024;08:00;45,5\n"
    failed = send(study, text)
    assert [column["field"] for column in failed["result"]["columns"]] == [None, None, "time", None]
    send(study, text, map=["participant:wer", "date:Datum", "fatigue:müde"], scale="0-100")
    assert ratings(study) == [("a", "2024-01-31T08:00:00+00:00", 4.55)]


def test_a_posted_visit_is_answered_with_scores_and_warnings(study):
    study.enrol("a", onset_date="2023-01-01")
    answer = ok(study.post("participants/a/alsfrs", {"date": "2024-01-01", **FORM, "q1": 3.0}))
    assert (answer["total"], answer["bulbar"], answer["mitos"], answer["kings"], answer["warnings"]) == (
        36,
        9,
        0,
        "4B",
        [],
    )
    assert answer["delta_frs"] == pytest.approx(12 / (365 / 30.4375))
    better = ok(
        study.post(
            "participants/a/alsfrs", {"date": "2024-02-01", **dict.fromkeys(FORM, 4), "q5b": 3, "total": 40}
        )
    )
    assert (better["total"], len(better["warnings"])) == (47, 3)
    assert ok(study.post("participants/a/alsfrs", {"date": "2024-03-01", "q1": 0}))["total"] is None
    for value in (5, 2.5, True, "3"):
        assert study.post("participants/a/alsfrs", {"date": "2024-04-01", "q1": value}).status_code == 422


def test_day_offsets_share_one_nominal_start_and_recovery_is_seen_across_imports(study):
    study.enrol("2")
    job = send(
        study, "subject_id,ALSFRS_Delta,ALSFRS_R_Total,Q10_Respiratory\n1,0,30,\n2,0,40,\n3,0,,4\n", "alsfrs"
    )
    assert counts(job, "created", "enrolled") == (2, ["1"])
    assert "40-point" in study.table(job, "excluded")[0]["reason"]
    send(study, "subject_id,Subject_Died,Death_Days\n1,Yes,366\n", "participants")
    assert [(row["start_date"], row["death_date"]) for row in study.items("participants")] == [
        ("2000-01-01", "2001-01-01"),
        ("2000-01-01", None),
    ]
    (warning,) = study.table(send(study, "id,day,total\n1,31,40\n2,31,40\n", "alsfrs"), "warnings")
    assert (warning["participant"], "recovery" in warning["message"]) == ("1", True)


def test_an_export_imports_back_unchanged(embedded):
    study, copy = new_study(embedded), new_study(embedded, timezone="Asia/Tokyo")
    study.enrol(
        "007",
        group="=1+1",
        site="São João",
        birth_year=1960,
        onset_date="2023-01-01",
        timezone="Asia/Kolkata",
    )
    posts = {
        "alsfrs": {"date": "2024-01-01", **FORM},
        "checkins": {
            "time": "2024-01-01T08:00:00.123456-03:30",
            "pain": 1 / 3,
            "prompted_at": "2024-01-01T08:00:00Z",
        },
        "sleep-diary": {"wake": "2024-01-01T08:00:00+01:00"},
        "measurements": {"time": "2024-01-01T00:00:00+00:00", "name": '+a, "b"', "value": 1e-7, "unit": "-"},
    }
    for kind, record in posts.items():
        ok(study.post(f"participants/007/{kind}", record))
    for kind in ("participants", *posts):
        text = study.get(kind, format="csv").text
        assert (counts(send(study, text, kind)), counts(send(copy, text, kind))) == ((0, 0, 1), (1, 0, 0))
        stamps = {"received_at": None, "enrolled_at": None}
        assert copy.items(kind)[0] | stamps == study.items(kind)[0] | stamps


def test_erasure_drops_a_person_from_an_imports_result_and_tables(embedded):
    study = new_study(embedded)
    text = HEADER + "MARKER,2024-01-01 08:00,1\nMARKER,never,1\nb,never,1\n"
    job = send(study, text, on_error="skip")
    assert "MARKER" in str(job) and "MARKER" in str(study.table(job, "errors"))
    ok(study.delete("participants/MARKER"))
    assert "MARKER" not in str([ok(study.get(f"/v1/jobs/{job['id']}")), study.table(job, "errors")])


def test_overlapping_imports_store_each_record_once(study):
    text = HEADER + "".join(f"p{i % 7},{1_700_000_000 + 60 * i},1\n" for i in range(3000))
    jobs = [ok(study.post("imports/checkins", content=text.encode())) for _ in range(3)]
    ended = [ok(study.get(f"/v1/jobs/{job['id']}", wait=120)) for job in jobs]
    assert sorted(counts(job) for job in ended) == [(0, 0, 3000), (0, 0, 3000), (3000, 0, 0)]


def test_a_correction_clears_only_what_has_a_column(embedded):
    study = new_study(embedded)
    send(study, "participant,time,fatigue,pain\nA,2024-03-01 08:00,1,2")
    job = send(study, "participant,time,fatigue\nA,2024-03-01 08:00,3", reason="typo")
    assert job["status"] == "failed" and "`pain`" in job["error"]
    send(study, "participant,time,fatigue,pain\nA,2024-03-01 08:00,3,", reason="typo")
    assert [(row["fatigue"], row["pain"]) for row in study.items("checkins")] == [(3, None)]
