import pytest

from neurocourse.als.simulate import simulate
from neurocourse.mogp.analysis import analyse
from neurocourse.mogp.figures import FIGURES
from neurocourse.mogp.schema import MogpParams
from tests.service.driver import new_study, ok

COHORT = simulate(60, seed=4)


@pytest.fixture(scope="module")
def clinic(embedded):
    study = new_study(embedded)
    study.client.import_table("participants", COHORT.participants)
    study.client.import_table("alsfrs", COHORT.visits)
    study.enrol("NO-ONSET")
    return study


def test_the_job_gives_the_librarys_clusters_and_draws_them(clinic):
    job = clinic.analyse("als-mogp", sweeps=10)
    expected = analyse(COHORT.visits, COHORT.participants, MogpParams(sweeps=10)).tables["participants"]
    assert [row["cluster"] for row in clinic.table(job)] == expected.cluster.tolist()
    assert {"participant": "NO-ONSET", "reason": "no onset date"} in clinic.table(job, "excluded")
    assert [row["method"] for row in job["result"]["comparison"]["indices"]] == ["MoGP", "ClusTric"] * 2
    for name in FIGURES:
        assert ok(clinic.get(f"/v1/jobs/{job['id']}/figures/{name}"))["data"]
    assert "Ramamoorthy" in clinic.get(f"/v1/jobs/{job['id']}/report").text


def test_it_compares_with_the_stratification_that_is_named(clinic):
    stratified = clinic.analyse("als-stratification", k=3, stability_runs=0)
    job = clinic.analyse("als-mogp", sweeps=10, model=stratified["id"])
    groups = {row["participant"]: row["progression"] for row in clinic.table(stratified)}
    assert all(row["progression"] == groups.get(row["participant"]) for row in clinic.table(job))
    assert len(job["result"]["comparison"]["clustric_survival"]["groups"]) == 3
    assert clinic.post("analyses/als-mogp", {"model": job["id"]}).status_code == 422


def test_too_few_patients_fail_with_the_cause(clinic):
    job = clinic.analyse("als-mogp", participants=COHORT.participants.participant[:4].tolist())
    assert job["status"] == "failed"
    assert "Too little data: 4 patients" in str(job["error"])
