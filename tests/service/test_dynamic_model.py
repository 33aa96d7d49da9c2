import math

import pytest

from neurocourse.dynamics.figures import FIGURES
from tests.service.driver import StudyDriver, new_study, ok
from tests.service.manual import run_examples

DECAY = {"equations": ["y' = -k * y"], "initial": {"y": 8}, "parameters": {"k": {"guess": 1, "min": 0}}}


def test_the_manuals_examples_run_and_erasure_takes_a_persons_fit(embedded, monkeypatch):
    made = run_examples("dynamic-model.md", embedded, monkeypatch)
    fit, study = made["fit"], StudyDriver(embedded, made["study"].slug)
    found = fit.table("parameters").join(
        made["truth"].stack().rename("true"), on=["participant", "parameter"]
    )
    assert len(found) == 24 and found["true"].between(found["low"], found["high"]).sum() >= 21
    assert "L002" in made["figure"].layout.title.text
    assert made["spread"].result["final"]["amount"] == pytest.approx(
        2 / math.pi / math.exp(math.pi**2 / 10), 1e-4
    )
    assert round(made["best"].result["objective"], 4) == 4.0006
    assert "casadi" in fit.state["provenance"]["software"]

    drawn = {name: job.figure(name) for job in (made["spread"], fit) for name in job.state["figures"]}
    assert drawn.keys() == FIGURES.keys() and all(figure.data for figure in drawn.values())
    assert "double collocation" in study.get(f"/v1/jobs/{made['best'].id}/report").text

    ok(study.delete("participants/L002"))
    for name in set(fit.state["tables"]) - {"excluded"}:
        assert set(fit.table(name)["participant"]) == {"L001", "L003", "L004", "L005", "L006"}
    assert study.get(f"/v1/jobs/{fit.id}/figures/fit", participant="L002").status_code == 404


def test_a_symptom_is_fitted_from_a_persons_start_date(study):
    study.enrol("A", start_date="2025-03-01")
    study.enrol("B")
    days = range(1, 7)
    ratings = [
        {"time": f"2025-03-0{1 + day}T00:00:00+02:00", "pain": 8 * math.exp(-0.3 * day)} for day in days
    ]
    ok(study.post("participants/A/checkins", ratings))
    job = study.analyse(
        "dynamic-model", **DECAY, observe={"y": "pain"}, origin="start_date", time_unit="days"
    )
    assert study.table(job, "parameters")[0]["estimate"] == pytest.approx(0.3, rel=1e-4)
    assert study.table(job, "excluded") == [{"participant": "B", "reason": "no values"}]


def test_a_value_that_is_not_a_number_is_shown_as_null(embedded):
    study = new_study(embedded)
    job = study.analyse(
        "dynamic-model", equations=["y' = -1", "root = sqrt(y)", "pole = 1 / t"], initial={"y": 0.5}
    )
    assert job["result"]["final"] == {"y": pytest.approx(-0.5), "root": None, "pole": 1}
    assert {
        row["value"] for row in study.table(job, "trajectory") if row["variable"] == "pole" and not row["t"]
    } == {None}
    assert study.get(f"/v1/jobs/{job['id']}/report").status_code == 200


def test_a_bad_model_is_refused_before_it_is_queued(embedded):
    study = new_study(embedded)
    for equation, cause in (
        ("y' = system(y)", "equations[0]: there is no function `system`"),
        ("y' = " + "(" * 500 + "y" + ")" * 500, "nested 30 deep"),
        ("y' = " + "y+" * 1_000_000 + "y", "at most 2000 characters"),
    ):
        refusal = study.post("analyses/dynamic-model", DECAY | {"equations": [equation]})
        assert refusal.status_code == 422 and cause in refusal.json()["detail"] and len(refusal.text) < 1000
    assert study.items("jobs") == []
    assert (
        "no measurements named `level`"
        in study.analyse("dynamic-model", **DECAY, observe={"y": "level"})["error"]
    )
