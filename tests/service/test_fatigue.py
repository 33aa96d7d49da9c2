"""Check-ins in over HTTP, rhythms and phenotypes out."""

import json

import pandas as pd
import pytest

from neurocourse.fatigue.simulate import as_sent, simulate_study
from tests.service.driver import new_study, ok


def load(study, simulated):
    frames = {
        "participants": simulated.participants,
        "sleep-diary": simulated.diary,
        "checkins": simulated.checkins,
    }
    for kind, frame in frames.items():
        job = study.send(f"imports/{kind}", as_sent(frame).to_csv(index=False).encode())
        assert job["status"] == "succeeded", job["error"]
    return study


@pytest.fixture(scope="module")
def simulated():
    return simulate_study(24, seed=2)


@pytest.fixture(scope="module")
def loaded(embedded, simulated):
    return load(new_study(embedded), simulated)


def test_real_checkins_give_equal_phenotypes_on_both_stacks(embedded, production, reference_data):
    found = []
    for service in (embedded, production):
        study = new_study(service, "America/Los_Angeles")
        study.send("imports/checkins", (reference_data / "fatigue/checkins.csv").read_bytes())
        job = study.analyse("fatigue-phenotypes")
        found.append((job["result"], study.table(job), study.table(job, "typical_curves")))
    assert found[0] == found[1]
    assert found[0][0]["eligibility"]["phenotyped"] == 40

    reference = json.loads((reference_data / "fatigue/reference_cosinor.json").read_text())["participants"]
    people = study.table(study.analyse("cosinor", time_base="clock", errors="independent"))
    assert len(people) == 40
    for person in people:
        known = reference[person["participant"]]["statsmodels"]
        assert [
            person[name] for name in ("mesor", "amplitude", "peak_hour", "r2", "p_value")
        ] == pytest.approx(
            [known[name] for name in ("mesor", "amplitude", "peak_hour", "r2", "p_zero_amplitude")], abs=1e-8
        )


def test_planted_phenotypes_come_back_with_their_figures_and_report(loaded, simulated):
    job = loaded.analyse("fatigue-phenotypes")
    assert [person["phenotype"] for person in loaded.table(job)] == simulated.truth["phenotype"].tolist()
    assert loaded.table(job, "ratings", limit=1)[0]["time"] == as_sent(simulated.checkins)["time"][0]
    assert len(job["figures"]) == 7
    assert "Dendrogram" in loaded.get(f"/v1/jobs/{job['id']}/report").text
    figure = f"/v1/jobs/{job['id']}/figures/people"
    assert ok(loaded.get(figure, participant="F00003"))["layout"]["annotations"][0]["text"].startswith(
        "F00003"
    )
    assert loaded.get(figure, participant="NOBODY").status_code == 404


def test_one_person_needs_no_cohort_and_the_preset_is_recorded_in_full(loaded):
    job = loaded.analyse("fatigue-phenotypes", participants=["F00005"], preset="paper")
    assert [person["phenotype"] for person in loaded.table(job)] == ["upper-middle-falling"]
    assert (job["params"]["linkage"], job["params"]["cut_height"]) == ("single", 50)
    assert "F00005" not in json.dumps([job["result"], job["warnings"]])
    assert loaded.get(f"/v1/jobs/{job['id']}/report").status_code == 200


def test_groups_are_compared_on_any_symptom(loaded, simulated):
    job = loaded.analyse("cosinor", symptom="depression", compare="group", covariates=["age", "sex"])
    assert job["result"]["comparison"]["levels"] == ["control", "ms"]
    group = simulated.checkins["participant"].map(simulated.participants.set_index("participant")["group"])
    means = simulated.checkins["depression"].groupby(group).mean()
    assert [row["mesor"] for row in loaded.table(job, "groups")] == pytest.approx(means.tolist(), abs=0.15)
    assert [row["quantity"] for row in loaded.table(job, "differences")] == [
        "mesor",
        "amplitude",
        "peak_hour",
    ]
    assert "Periodogram" in loaded.get(f"/v1/jobs/{job['id']}/report").text


def test_waves_are_fitted_apart_and_compared_within_people(embedded):
    simulated = simulate_study(12, 28, seed=4)
    start = simulated.checkins["participant"].map(
        simulated.participants.set_index("participant")["start_date"]
    )
    local = simulated.checkins["time"].dt.tz_localize(None) + pd.to_timedelta(
        simulated.checkins["time_offset"], "m"
    )
    simulated.checkins["fatigue"] = (
        0.8 * simulated.checkins["fatigue"] + ((local - start).dt.days >= 14) * 0.5
    )
    study = load(new_study(embedded), simulated)
    waves = [{"name": "before", "from_day": 0, "to_day": 13}, {"name": "after", "from_day": 14, "to_day": 27}]
    ok(study.put("settings/waves", {"waves": waves}))

    job = study.analyse("cosinor", compare="wave")
    assert len(study.table(job)) == 24
    assert (job["result"]["comparison"]["levels"], job["result"]["population"]) == (["before", "after"], None)
    change = study.table(job, "differences")[0]
    assert 0.2 < change["low"] < 0.5 < change["high"] < 0.8
    assert study.get(f"/v1/jobs/{job['id']}/report").status_code == 200


def test_actigraphy_wins_over_the_diary_and_their_agreement_is_reported(embedded):
    study, days = new_study(embedded), [f"2025-01-{day:02}" for day in range(1, 10)]
    study.enrol("A")
    ratings = [
        {"time": f"{day}T{hour:02}:00+00:00", "fatigue": hour / 4} for day in days for hour in (8, 12, 16, 20)
    ]
    ok(study.post("participants/A/checkins", ratings))
    ok(study.post("participants/A/sleep-diary", [{"wake": f"{day}T07:20+00:00"} for day in days]))
    nights = [{"date": day, "wake": f"{day}T07:00+00:00", "reason": "Scored elsewhere"} for day in days[:6]]
    ok(study.post("participants/A/nights", nights))
    for analysis in ("cosinor", "fatigue-phenotypes"):
        job = study.analyse(analysis)
        (person,) = study.table(job)
        assert (person["actigraphy_days"], person["diary_days"], person["paired_wakings"]) == (6, 3, 6)
        assert person["diary_later_min"] == pytest.approx(20)
        assert study.table(job, "ratings")[0]["hour"] == pytest.approx(1)


@pytest.mark.parametrize("analysis", ["cosinor", "fatigue-phenotypes"])
def test_a_study_with_nothing_to_analyse_says_so(embedded, analysis):
    study = new_study(embedded)
    assert "no participants" in json.dumps(study.analyse(analysis)["error"])
    study.enrol("A")
    assert "no fatigue ratings (1)" in json.dumps(study.analyse(analysis)["error"])
