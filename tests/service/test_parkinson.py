import pytest

from tests.service.driver import StudyDriver, new_study, ok
from tests.service.manual import run_examples


@pytest.fixture(scope="module")
def manual(embedded):
    with pytest.MonkeyPatch.context() as monkeypatch:
        return run_examples("parkinson.md", embedded, monkeypatch)


@pytest.fixture(scope="module")
def cohort(embedded, manual):
    return StudyDriver(embedded, manual["study"].slug)


def draw_all(study, job, **query):
    assert job["figures"], job["error"]
    for name in job["figures"]:
        assert ok(study.get(f"/v1/jobs/{job['id']}/figures/{name}", **query))["data"]


def test_a_rating_is_scored_and_an_export_imports_back_unchanged(study):
    study.enrol("P1")
    phone, clinic = study.as_role("participant", participant="P1"), study.as_role("hospital")
    rating = {"date": "2026-01-05", "scale": "updrs", "part2": 9} | {
        f"part1_{item}": 2 for item in (1, 2, 3, 4)
    }
    stored = ok(clinic.post("participants/P1/updrs", rating))
    assert [stored[name] for name in ("state", "part1", "parts12", "total")] == ["unknown", 8, 17, None]
    assert clinic.post("participants/P1/updrs", rating | {"state": "off"}).status_code == 201
    assert clinic.post("participants/P1/updrs", rating | {"part2": 10}).status_code == 409
    assert clinic.post("participants/P1/updrs", rating | {"part1": 17}).status_code == 422
    assert phone.post("participants/P1/updrs", rating).status_code == 403
    assert phone.get("participants/P1/updrs").status_code == 403
    assert "updrs" not in ok(phone.get("participants/P1/summary"))["recent"]

    exported, other = study.get("updrs", format="csv").content, new_study(study.service)
    assert other.send("imports/updrs", exported)["result"]["created"] == 2
    again = study.send("imports/updrs", exported)
    assert again["status"] == "succeeded" and again["result"]["created"] == 0, again["error"]


def test_dynamics_recovers_the_simulated_fluctuation(cohort, manual):
    job = manual["dynamics"].state
    mean = {row["years"]: row["mean"] for row in cohort.table(job, "fluctuation")}
    assert [mean[0], mean[16]] == pytest.approx([2.6, 5.9], rel=0.1)
    assert cohort.table(job, "reports", participant="PD0001")[0]["date"].startswith("2019-")
    draw_all(cohort, job)
    draw_all(cohort, job, participant="PD0007")


def test_cohorts_are_compared_with_each_other_and_with_a_reference(cohort, manual):
    groups = manual["ages"].state
    assert [each["cohort"] for each in groups["result"]["cohorts"]] == ["clinic", "online"]
    reference = cohort.analyse("cohort-comparison", reference={"name": "<b>norms", "values": [0, 1, 1, 2, 3]})
    assert reference["result"]["ks"] > 0.9 and len(cohort.table(reference)) == 100
    draw_all(cohort, groups)
    draw_all(cohort, reference)


def test_a_measure_that_is_absent_is_named(cohort):
    assert "no measurements named `grip`" in cohort.analyse("pd-dynamics", series="grip")["error"]
    assert "no `total` in its `alsfrs`" in cohort.analyse("pd-dynamics", series="alsfrs.total")["error"]
    assert "no such number" in cohort.analyse("tracking", series="nights.nothing")["error"]
