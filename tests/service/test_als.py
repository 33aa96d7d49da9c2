from datetime import date, timedelta

import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from neurocourse.als.scale import DAYS_PER_MONTH, ITEMS
from neurocourse.als.simulate import simulate
from tests.science.als.cohorts import PBC_FEATURES, pbcseq
from tests.service.driver import new_study, ok

COHORT = simulate(200, seed=11)


def succeeded(job):
    assert job["status"] == "succeeded", job["error"]
    return job


def visit(day, score=4, **changes):
    items = {item: score for item in ITEMS if item != "q5b"}
    return {"date": str(date(2024, 1, 1) + timedelta(days=day)), **items, **changes}


@pytest.fixture(scope="module")
def clinic(embedded):
    study = new_study(embedded)
    people = COHORT.participants.assign(group=["first"] * 130 + ["second"] * 70)
    succeeded(study.send("imports/participants", people.to_csv(index=False)))
    succeeded(study.send("imports/alsfrs", COHORT.visits.to_csv(index=False)))
    return study


@pytest.fixture(scope="module")
def groups(clinic):
    return succeeded(clinic.analyse("als-stratification", group="first", stability_runs=1))


def test_groups_are_found_and_applied_to_another_cohort(clinic, groups):
    applied = succeeded(clinic.analyse("als-stratification", group="second", model=groups["id"]))
    planted = COHORT.truth.set_index("participant")["group"]
    for job in (groups, applied):
        people = clinic.table(job)
        found = [row["progression"] for row in people]
        assert adjusted_rand_score(planted[[row["participant"] for row in people]], found) > 0.4
        assert set(found) == {"SP", "MPb", "MPs", "FP"}
    assert (
        clinic.table(applied, "patterns")[0]["description"]
        == clinic.table(groups, "patterns")[0]["description"]
    )
    assert "Survival by progression group" in clinic.get(f"/v1/jobs/{groups['id']}/report").text


def test_transitions_hand_their_model_on_to_prediction(clinic, groups):
    moved = succeeded(clinic.analyse("als-transitions", model=groups["id"], folds=2))
    assert 0 < moved["result"]["forecast"]["brier"] < moved["result"]["forecast"]["baseline_brier"]
    assert ok(clinic.get(f"/v1/jobs/{moved['id']}/figures/sankey"))["data"][0]["type"] == "sankey"

    predicted = succeeded(clinic.analyse("als-prediction", model=moved["id"], folds=2))
    assert 60 <= predicted["result"]["external_validation"]["first_window"]["n_people"] <= 70
    code = clinic.table(predicted, "survival_curves")[-1]["participant"]
    assert (
        code
        in ok(clinic.get(f"/v1/jobs/{predicted['id']}/figures/patient", participant=code))["layout"]["title"][
            "text"
        ]
    )
    assert clinic.post("analyses/als-prediction", {"model": "no-such-job"}).status_code == 422


def test_the_active_model_follows_visits_corrections_and_death(clinic, groups):
    hospital = clinic.as_role("hospital", site="lisbon")
    hospital.enrol("new", onset_date="2023-01-01")
    assert ok(hospital.post("participants/new/alsfrs", visit(0)))["job"] is None
    ok(clinic.put("active-models/als-prediction", {"model": groups["id"]}))

    def after(answer):
        succeeded(ok(hospital.get(f"/v1/jobs/{ok(answer)['job']}", wait=120)))
        latest = ok(hospital.get("participants/new/summary"))["results"]["als-prediction"]
        assert (latest["model"], latest["stale"]) == (groups["id"], False)
        return latest["value"] or latest["reason"]

    assert "too little data" in after(hospital.post("participants/new/alsfrs", visit(90)))
    well = after(hospital.post("participants/new/alsfrs", visit(180)))
    assert (well["progression"], well["state"], well["as_of"]) == ("SP", "SP", "2024-06-29")
    assert sum(well["next_states"].values()) == pytest.approx(1)
    assert well["score_6m_low"] < well["score_6m"] <= well["score_6m_high"] <= 48

    worse = after(hospital.post("participants/new/alsfrs", visit(180, 2, reason="Wrong form entered")))
    assert worse["score_6m"] < well["score_6m_low"]
    assert worse["survival_curve"][3]["survival"] < well["survival_curve"][3]["survival"]

    dead = after(hospital.put("participants/new", {"death_date": "2024-09-01"}))
    assert (dead["status"], dead["score_6m"], dead["survival_curve"]) == ("died", None, [])


def test_a_refresh_that_waited_uses_the_present_model_and_site(clinic, groups):
    newer = succeeded(clinic.analyse("als-stratification", group="second", model=groups["id"]))
    hospital = clinic.as_role("hospital", site="lisbon")
    hospital.enrol("mover", onset_date="2023-01-01")
    with clinic.service.frozen("short"):
        ok(clinic.put("active-models/als-prediction", {"model": groups["id"]}))
        posted = ok(hospital.post("participants/mover/alsfrs", [visit(day) for day in (0, 90, 180)]))
        clinic.enrol("mover", site="porto")
        ok(clinic.put("active-models/als-prediction", {"model": newer["id"]}))
    succeeded(ok(clinic.get(f"/v1/jobs/{posted['items'][0]['record']['job']}", wait=120)))

    def latest():
        return ok(clinic.get("participants/mover/summary"))["results"]["als-prediction"]

    scored = latest()
    assert (scored["model"], scored["stale"], scored["reason"]) == (newer["id"], False, None)

    ok(clinic.put("participants/mover/withdrawal"))
    assert clinic.enrol("mover", last_seen_date="2024-08-01")["job"] is None
    assert latest()["value"] == scored["value"]


def test_a_study_without_visits_is_told_so(embedded):
    job = new_study(embedded).analyse("als-stratification")
    assert job["status"] == "failed"
    assert "Import ALSFRS-R visits" in job["error"]


def test_groups_separate_survival_in_real_liver_disease(embedded, reference_data):
    study, (measurements, people) = new_study(embedded), pbcseq(reference_data)
    succeeded(study.send("imports/participants", people.to_csv(index=False)))
    succeeded(
        study.send(
            "imports/measurements", measurements[["participant", "time", "name", "value"]].to_csv(index=False)
        )
    )
    job = succeeded(
        study.analyse("als-stratification", features=PBC_FEATURES, k=3, step_days=180, stability_runs=0)
    )
    assert job["result"]["n"] > 240 and job["result"]["survival"]["logrank_p"] < 1e-10
    assert "bili stays" in " ".join(row["description"] for row in study.table(job, "patterns"))


def test_an_end_date_does_not_censor_the_living_while_later_deaths_count(embedded):
    study, people = new_study(embedded), COHORT.participants[:40].drop(columns="last_seen_date")
    visits = COHORT.visits[COHORT.visits["participant"].isin(people["participant"])]
    succeeded(study.send("imports/participants", people.assign(death_date=None).to_csv(index=False)))
    succeeded(study.send("imports/alsfrs", visits.to_csv(index=False)))
    job = succeeded(study.analyse("als-stratification", end="2019-01-01", stability_runs=0))
    last = pd.to_datetime(visits["date"]).groupby(visits["participant"]).max()
    rows = pd.DataFrame(study.table(job)).set_index("participant")
    followed = (last[rows.index] - pd.to_datetime(rows["survival_origin"])).dt.days.clip(lower=0)
    assert (last[rows.index] > "2019-06-01").any()
    assert rows["months"].tolist() == pytest.approx((followed / DAYS_PER_MONTH).tolist())
