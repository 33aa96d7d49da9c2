import pandas as pd
import pytest

from neurocourse.fatigue.simulate import as_sent, simulate_study
from neurocourse.maps.analysis import analyse
from neurocourse.maps.figures import FIGURES
from neurocourse.maps.schema import MapParams
from neurocourse.maps.simulate import simulate
from tests.science.maps.neighbours import nearest_on_leaf
from tests.service.driver import new_study, ok

COHORT = simulate(120, seed=4, missing=0.03)
PEOPLE = COHORT.participants.replace({"gait": "<b>gait</b>"})
CODES = PEOPLE["participant"].tolist()
HALVES = {"grid": 8, "children": {"M1": [[-0.7, 0], [0.7, 0]]}}


@pytest.fixture(scope="module", params=["embedded", "production"])
def clinic(request):
    study = new_study(request.getfixturevalue(request.param))
    study.client.import_table("participants", PEOPLE)
    study.client.import_table("measurements", COHORT.measurements)
    return study


@pytest.fixture(scope="module")
def job(clinic):
    return clinic.analyse("cohort-map", participants=CODES[:110], **HALVES)


def test_the_job_and_its_stored_model_place_people_as_the_library_does(clinic, job):
    fitted = analyse(MapParams(**HALVES), table=COHORT.measurements[:110])
    new = analyse(MapParams(), table=COHORT.measurements[110:], model=fitted.model)
    placed = clinic.analyse("cohort-map", model=job["id"], participants=CODES[110:])
    for ours, expected in ((job, fitted), (placed, new)):
        pd.testing.assert_frame_equal(pd.DataFrame(clinic.table(ours)), expected.tables["participants"])
    assert placed["result"]["projected"]


def test_figures_offer_their_choices_and_keep_labels_as_text(clinic, job):
    path = f"/v1/jobs/{job['id']}"
    assert job["figures"] == list(FIGURES)
    assert "Nabney" in clinic.get(f"{path}/report").text
    root = ok(clinic.get(f"{path}/figures/map"))
    assert root["layout"]["meta"]["choices"]["map"] == ["M1", "M1.1", "M1.2"]
    assert "&lt;b&gt;gait&lt;/b&gt;" in [trace["name"] for trace in root["data"]]
    clicked = root["data"][0]["customdata"][0]["options"] | {"colour": "gait_speed"}
    child = ok(clinic.get(f"{path}/figures/map", **clicked))
    assert child["layout"]["meta"]["options"] == clicked
    assert clicked["map"] != "M1"
    for wrong in ({"map": "M9"}, {"colour": "height"}, {"participant": CODES[-1]}):
        assert clinic.get(f"{path}/figures/map", **wrong).status_code == 404


def test_bad_requests_name_their_cause(clinic, job):
    for params in (
        {"model": "none"},
        {"model": job["id"], "grid": 9},
        {"children": {"M1": [[0, 0], [2, 0]]}},
    ):
        assert clinic.post("analyses/cohort-map", params).status_code == 422
    other = new_study(clinic.service)
    assert other.analyse("cohort-map", source_job=job["id"])["error"].startswith("source_job: ")
    assert "Too little data: 0 people" in other.analyse("cohort-map")["error"]
    assert "another period" in clinic.analyse("cohort-map", source_job=job["id"], start="2026-01-01")["error"]


def test_another_jobs_people_are_mapped_coloured_by_phenotype_and_erased(embedded):
    study = new_study(embedded)
    study.client.import_table("checkins", as_sent(simulate_study(16, 10, seed=1).checkins))
    source = study.analyse("fatigue-phenotypes")
    phenotypes = {row["participant"]: row["phenotype"] for row in study.table(source)}
    job = study.analyse("cohort-map", source_job=source["id"], grid=8)
    assert {row["participant"]: row["phenotype"] for row in study.table(job, "values")} == phenotypes

    wide = COHORT.measurements[:16].assign(participant=list(phenotypes))
    study.client.import_table("measurements", wide)
    coloured = study.analyse("cohort-map", colour_job=source["id"], grid=8)
    gone = wide["participant"][0]
    ok(study.delete(f"participants/{gone}"))
    figure = study.get(f"/v1/jobs/{coloured['id']}/figures/map")
    assert ok(figure)["layout"]["meta"]["options"]["colour"] == "phenotype"
    assert wide["participant"][1] in figure.text
    assert gone not in figure.text + str([study.table(coloured, name) for name in coloured["tables"]])


def test_defaults_part_the_oil_flow_classes(embedded, reference_data):
    oil = pd.read_csv(reference_data / "gtm" / "oil_train.csv")
    labels = oil.pop("label").to_numpy()
    study = new_study(embedded)
    codes = [f"P{row:04}" for row in oil.index]
    study.client.import_table("measurements", oil.assign(participant=codes, time="2026-01-05"))
    job = study.client.analyze("cohort-map")
    assert (labels[nearest_on_leaf(job.table())] != labels).sum() <= 10
    assert job.result["leaves"] <= 8
    runs = job.table("training").groupby(["parent", "run"], dropna=False)
    assert runs["penalised_log_likelihood"].diff().min() >= 0
