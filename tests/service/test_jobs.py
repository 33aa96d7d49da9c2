"""The life of a job, the cohort filter, and results that can be repeated."""

import io
import signal
from contextlib import contextmanager
from datetime import datetime, timedelta

import pandas as pd
import psutil
import pytest

from tests.service.driver import new_study, ok
from tests.stack import until

FIRST_DAY = datetime.fromisoformat("2024-03-01T00:00:00+01:00")


def ratings(level, days=20):
    return [
        {
            "time": (FIRST_DAY + timedelta(days=day, hours=hour)).isoformat(),
            "fatigue": level + hour / 8 + day * hour % 3 / 4,
        }
        for day in range(days)
        for hour in (8, 12, 16, 20)
    ]


def fill(study, order=1):
    people = [("A", "ms", "2024-03-01"), ("B", "ms", "2024-03-03"), ("C", "control", None)]
    for level, (code, group, start) in list(enumerate(people))[::order]:
        study.enrol(code, group=group, start_date=start)
        ok(study.post(f"participants/{code}/checkins", ratings(level)[::order]))
    return study


@pytest.fixture
def study(study):
    return fill(study)


def counts(study, **params):
    return {row["participant"]: row["n"] for row in study.table(study.analyse("cosinor", **params))}


def state(study, job, **query):
    return ok(study.get(f"/v1/jobs/{job['id']}", **query))


@contextmanager
def stuck_job(study):
    """A job that is running and cannot end, because its process is frozen, as a long C call would leave it."""
    study.analyse("cosinor")
    with study.service.frozen("cohort") as process:
        job = ok(study.post("analyses/cosinor", {}))
        until(lambda: state(study, job)["status"] == "running" and study.service.has_job(process))
        yield job, process


def test_a_job_from_start_to_report(study):
    started = study.post("analyses/cosinor", {"time_base": "clock"})
    assert (started.status_code, started.json()["status"]) == (202, "queued")
    job = ok(study.get(started.headers["location"], wait=240))
    assert (job["status"], job["progress"], job["error"]) == ("succeeded", 1, None)
    assert (
        job["params"]["period_h"] == 24
        and job["provenance"]["seed"] == 0
        and "numpy" in job["provenance"]["software"]
    )
    assert [row["id"] for row in study.items("jobs", kind="cosinor", status="succeeded")] == [job["id"]]
    assert study.items("jobs", end="2020-01-01") == []

    path = f"/v1/jobs/{job['id']}"
    first = ok(study.get(f"{path}/tables/participants", limit=2))
    rest = ok(study.get(f"{path}/tables/participants", limit=2, cursor=first["next"]))
    assert ([row["participant"] for row in first["items"] + rest["items"]], rest["next"]) == (
        ["A", "B", "C"],
        None,
    )
    assert len(pd.read_csv(io.StringIO(study.get(f"{path}/tables/participants", format="csv").text))) == 3
    assert [row["participant"] for row in study.table(job, participant="B")] == ["B"]
    assert "participants" in study.get(f"{path}/tables/nothing").json()["detail"]
    assert job["figures"] and all(ok(study.get(f"{path}/figures/{name}"))["data"] for name in job["figures"])
    report = study.get(f"{path}/report").text
    assert job["provenance"]["input_digest"] in report and "<script src" not in report
    assert study.post(f"{path}/cancel").status_code == 409
    assert f'"job":"{job["id"]}"' in next(
        line
        for line in study.service.logs().splitlines()
        if started.headers["x-request-id"] in line and "job started" in line
    )


def test_the_cohort_filter(study):
    assert counts(study, participants=["B"]) == {"B": 80}
    assert counts(study, group="ms", start="2024-03-02", end="2024-03-11") == {"A": 40, "B": 40}
    for field, value in {
        "participants": ["Z"],
        "wave": "x",
        "as_of": "2199-01-01T00:00:00Z",
        "harmonics": 10**6,
    }.items():
        refused = study.post("analyses/cosinor", {field: value})
        assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, field)

    ok(study.put("participants/A/withdrawal"))
    job = study.analyse("cosinor")
    assert [row["participant"] for row in study.table(job)] == ["B", "C"]
    assert [(row["participant"], row["reason"]) for row in study.table(job, "excluded")] == [
        ("A", "withdrawn")
    ]


def test_waves_are_never_pooled_unasked(study):
    waves = [{"name": "before", "from_day": 0, "to_day": 8}, {"name": "after", "from_day": 10, "to_day": 30}]
    assert study.put("settings/waves", {"waves": [waves[0], {**waves[1], "from_day": 8}]}).status_code == 422
    ok(study.put("settings/waves", {"waves": waves}))
    assert "before, after" in study.post("analyses/cosinor", {}).json()["detail"]
    assert counts(study, wave="after") == {"A": 40, "B": 32}
    assert counts(study, wave=["before", "after"]) == {"A": 76, "B": 68}
    assert counts(study, wave="all") == {"A": 80, "B": 80, "C": 80}
    assert "start_date" in study.table(study.analyse("cosinor", wave="after"), "excluded")[0]["reason"]


def test_naming_waves_refits_the_curve_that_pooled_them(embedded):
    study = fill(new_study(embedded))

    def fresh():
        latest = ok(study.get("participants/A/summary"))["results"]["fatigue"]
        return not latest["stale"] and latest["value"]

    assert until(fresh)["n"] == 80
    ok(study.put("settings/waves", {"waves": [{"name": "late", "from_day": 10, "to_day": 30}]}))
    assert until(fresh)["n"] == 40


def test_the_same_input_in_any_order_gives_the_same_result(study):
    other = fill(new_study(study.service), order=-1)
    one, two = study.analyse("cosinor"), other.analyse("cosinor")
    assert one["provenance"]["input_digest"] == two["provenance"]["input_digest"]
    assert (one["result"], study.table(one)) == (two["result"], other.table(two))


def test_a_result_is_repeated_from_its_provenance_after_the_data_has_changed(study):
    first = study.analyse("cosinor", group="ms")
    one, two, three = ratings(0)[:3]
    ok(
        study.post(
            "participants/A/checkins",
            [{**one, "fatigue": 9, "reason": "x"}, {**one, "fatigue": 8, "reason": "y"}],
        )
    )
    ok(study.post("participants/A/checkins/void", {"time": two["time"], "reason": "x"}))
    ok(
        study.post(
            "participants/A/checkins/retime",
            {"time": three["time"], "to": "2024-02-01T08:00:00Z", "reason": "x"},
        )
    )
    assert (
        study.send(
            "imports/checkins", "participant,time,fatigue\nA,2024-04-01 08:00,1\nD,2024-04-01 08:00,1"
        )["status"]
        == "succeeded"
    )
    study.enrol("C", group="ms")
    ok(study.put("participants/B/withdrawal"))
    ok(
        study.put(
            "settings/waves",
            {"waves": [{"name": name, "from_day": day, "to_day": day} for day, name in enumerate("ab")]},
        )
    )

    again = study.analyse("cosinor", **first["provenance"]["params"])
    assert again["provenance"]["input_digest"] == first["provenance"]["input_digest"]
    assert (again["result"], study.table(again)) == (first["result"], study.table(first))
    assert (
        study.analyse("cosinor", group="ms", wave="all")["provenance"]["input_digest"]
        != first["provenance"]["input_digest"]
    )


def test_cancelling_stops_a_process_that_does_not_answer(study):
    with stuck_job(study) as (job, process):
        assert state(study, job, wait=0.1)["status"] == "running"
        assert ok(study.post(f"/v1/jobs/{job['id']}/cancel"))["status"] == "cancelled"
        until(lambda: not psutil.pid_exists(process.pid))
    assert study.analyse("cosinor")["status"] == "succeeded"
    assert (state(study, job)["status"], state(study, job)["tables"]) == ("cancelled", [])


def test_a_job_killed_with_its_worker_is_run_again_and_saved_once(study):
    with stuck_job(study) as (job, process):
        if worker := study.service.processes.get("cohort"):
            worker.kill()
            worker.start()
        else:
            process.parent().send_signal(signal.SIGKILL)
        job = state(study, job, wait=240)
    assert (job["status"], job["attempts"]) == ("succeeded", 2)
    assert [row["participant"] for row in study.table(job)] == ["A", "B", "C"]


def test_a_slip_in_a_name_is_answered_with_the_right_one(embedded):
    study = fill(new_study(embedded))
    study.enrol("A", group="MS")
    study.enrol("B", group="control")
    assert "In use: MS, control" in study.analyse("cosinor", group=["ms", "control"])["error"]
    assert "`fatigue-phenotypes`" in study.post("analyses/fatigue_phenotypes", {}).json()["detail"]
    assert "lower-case" in study.post("/v1/studies", {"slug": "MS", "name": "x", "timezone": "UTC"}).text
