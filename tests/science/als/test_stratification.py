import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from pydantic import ValidationError
from sklearn.metrics import adjusted_rand_score

from neurocourse.als import clustering, prediction
from neurocourse.als.cohort import gather
from neurocourse.als.scale import SUBSCORES, score
from neurocourse.als.schema import Method, StratificationParams
from neurocourse.als.simulate import simulate
from neurocourse.als.stratification import analyse
from neurocourse.errors import InputError
from tests.science.als.cohorts import measured, no_visits, totals

SMALL = simulate(120, seed=3)


def stratify(visits=SMALL.visits, participants=SMALL.participants, measurements=None, arrays=None, **params):
    params = StratificationParams(**{"stability_runs": 0, **params})
    return analyse(visits, participants, params, measurements=measurements, model=arrays)


def against_truth(outcome, cohort):
    return outcome.tables["participants"].merge(cohort.truth)[["group", "progression"]]


def layout(outcome):
    return {name: table.dtypes.to_dict() for name, table in outcome.tables.items()}


def test_planted_groups_are_found_named_and_stable(als_groups, als_cohort):
    pairs = against_truth(als_groups, als_cohort)
    assert adjusted_rand_score(pairs["group"], pairs["progression"]) > 0.6
    assert all(planted == found.mode()[0] for planted, found in pairs.groupby("group")["progression"])
    assert als_groups.result.stability >= 0.9
    assert [one.k for one in als_groups.result.indices] == [3, 4, 5]
    assert als_groups.warnings == []


def test_survival_starts_once_the_group_is_known(als_groups, als_cohort):
    people = als_groups.tables["participants"].merge(als_cohort.participants)
    assert (people["survival_origin"] >= people["time_point_3"]).all()
    days = (people["last_seen_date"] - pd.to_datetime(people["survival_origin"])).dt.days
    slow = (people["progression"] == "SP") & (days >= 0)
    fit = KaplanMeierFitter().fit(days[slow] / 30.4375, people["death_date"].notna()[slow])
    assert als_groups.result.survival.groups[0].survival_2y == pytest.approx(fit.predict(24))


def test_courses_start_from_full_function_and_patterns_are_true_of_their_members(als_groups):
    fast = als_groups.tables["trajectories"].query("measure == 'total' and group == 'FP'")
    assert fast["point"].tolist() == [0, 1, 2, 3, 4, 5]
    assert fast["mean"].iloc[0] == 48
    assert (fast["slope"].iloc[1:] < 0).all()
    patterns = als_groups.tables["patterns"].set_index("description")
    assert (patterns["support"] == patterns["matching"]).all()
    bulbar = als_groups.tables["time_points"].query("feature == 'bulbar' and point <= 2")
    intact = (bulbar.groupby("participant")["level"].min() == 12).sum()
    assert patterns["support"]["From time point 1 to 2, bulbar score stays 12 of 12."] == intact


@pytest.mark.parametrize("preset", [None, "paper"])
def test_row_order_changes_nothing(preset):
    shuffled = (table.sample(frac=1, random_state=1) for table in SMALL[:2])
    one, other = (
        stratify(preset=preset, stability_runs=1),
        stratify(*shuffled, preset=preset, stability_runs=1),
    )
    assert one.result.model_dump_json() == other.result.model_dump_json()
    for name, table in one.tables.items():
        pd.testing.assert_frame_equal(table, other.tables[name])
    again = stratify(arrays=one.model)
    assert again.tables["participants"]["progression"].equals(one.tables["participants"]["progression"])


def test_monthly_visits_relabel_almost_nobody(als_cohort):
    method = Method(features=[*SUBSCORES, "total"])
    visits = (
        als_cohort.visits[["participant", "date"]].join(score(als_cohort.visits)[method.features]).dropna()
    )
    same_person = visits["participant"] == visits["participant"].shift(-1)
    step = visits.drop(columns="participant").diff().shift(-1)
    between = [
        (visits.drop(columns="participant") + step * share).join(visits["participant"])[same_person]
        for share in (1 / 3, 2 / 3)
    ]
    labels = []
    for table in (visits, pd.concat([visits, *between])):
        cohort = gather(table, als_cohort.participants, None, method)
        labels.append(
            pd.Series(clustering.find_groups(cohort.first.values, method).labels, cohort.first.person)
        )
    assert (labels[0] != labels[1][labels[0].index]).mean() < 0.03


def test_frozen_patterns_sort_another_cohort(als_groups, als_model):
    outcome = stratify(arrays=als_model)
    pairs = against_truth(outcome, SMALL)
    assert (pairs["group"] == pairs["progression"]).mean() > 0.75
    assert outcome.tables["patterns"]["description"].equals(als_groups.tables["patterns"]["description"])
    assert outcome.result.agreement_with_refit > 0.5
    alone = stratify(participants=SMALL.participants[:1], arrays=als_model)
    assert alone.tables["participants"]["progression"].tolist() == pairs["progression"][:1].tolist()
    assert layout(alone) == layout(als_groups)


def test_the_preset_resolves_and_a_model_keeps_its_own_settings():
    params = StratificationParams(preset="paper", clustering="kmeans")
    assert (params.time_points, params.clustering, params.survival_from) == ("rank", "kmeans", "first visit")
    with pytest.raises(ValidationError, match="leave out k"):
        StratificationParams(model="job", k=3)


def test_no_pattern_is_a_result_but_not_a_model(als_groups):
    rng = np.random.default_rng(0)
    courses = {f"p{n}": dict(zip((0, 90, 180), rng.integers(49, size=3), strict=True)) for n in range(60)}
    outcome = stratify(*totals(**courses), features=["total"])
    assert outcome.result.finding.startswith("No pattern")
    assert (outcome.result.groups, outcome.figures) == ([], [])
    assert outcome.tables["participants"]["progression"].isna().all()
    assert layout(outcome) == layout(als_groups)
    with pytest.raises(InputError, match="no ALS model"):
        prediction.predict(*totals(**courses), model=outcome.model)


def test_too_few_kinds_of_patient_is_a_result():
    outcome = stratify(*totals(**{f"p{n}": {0: 40, 180: 40 - n % 2} for n in range(30)}), features=["total"])
    assert outcome.result.finding.startswith("No groups")


@pytest.mark.parametrize("preset", [None, "paper"])
def test_an_all_zero_feature_is_named_and_harmless(preset):
    outcome = stratify(SMALL.visits.assign(q10=0, q11=0, q12=0), preset=preset)
    assert len(outcome.result.groups) == 4
    assert "same respiratory" in outcome.warnings[0]


def test_tables_of_subscores_need_no_items():
    visits = SMALL.visits[["participant", "date"]].join(score(SMALL.visits)[list(SUBSCORES)])
    outcome = stratify(visits)
    assert [group.name for group in outcome.result.groups] == ["SP", "MPb", "MPs", "FP"]
    assert "mitos" not in outcome.result.method.features
    assert "MiToS" in outcome.warnings[0]


def test_measurements_describe_groups_or_shape_them():
    days = (SMALL.visits["date"] - pd.Timestamp("2020-01-01")).dt.days + 10
    fvc = 60 + score(SMALL.visits)["total"].fillna(30) + np.random.default_rng(0).normal(size=len(days))
    rows = measured([*zip(SMALL.visits["participant"], days, ["fvc"] * len(days), fvc, strict=True)], "%")
    rows = rows[rows["participant"] > "SIM00010"]
    described = stratify(measurements=rows)
    assert described.tables["characteristic_tests"].set_index("variable")["p"]["fvc at first visit"] < 0.001
    joined = described.tables["joined_measurements"]
    assert set((pd.to_datetime(joined["measured_on"]) - pd.to_datetime(joined["date"])).dt.days) == {10}

    strict = stratify(measurements=rows, features=["total", "bulbar", "fvc"], k=3)
    tolerant = stratify(measurements=rows, features=["total", "bulbar", "fvc"], k=3, missing_tolerance=0.4)
    assert tolerant.result.n == strict.result.n + 10
    assert [group.name for group in strict.result.groups] == ["G1", "G2", "G3"]
    assert strict.tables["patterns"]["description"].str.contains("fvc stays above").any()

    rows.loc[rows["participant"] == "SIM00011", "unit"] = "L"
    people = prediction.predict(
        SMALL.visits, SMALL.participants[["participant"]], model=strict.model, measurements=rows
    )
    assert people.tables["participants"]["status"][10:13].tolist() == [
        "too little data",
        "predicted",
        "predicted",
    ]
    assert "unit" in people.tables["participants"]["reason"][10]


def test_ward_on_a_sample_still_labels_everybody(monkeypatch):
    monkeypatch.setattr(clustering, "MOST_FOR_WARD", 30)
    planted = np.arange(200) % 4
    points = 10.0 * np.eye(4)[planted] + np.random.default_rng(0).random((200, 4))
    assert adjusted_rand_score(planted, clustering.partition(points, 4, Method(clustering="ward"), 0)) == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"participants": SMALL.participants[:5]}, "5 patients have three time points"),
        ({"participants": SMALL.participants[:0]}, "Nobody"),
        ({"visits": no_visits()}, "Nobody"),
        ({"visits": SMALL.visits.drop_duplicates("participant")}, "followed for less than 135 days"),
        ({"visits": pd.concat([SMALL.visits] * 2)}, "two ALSFRS-R forms"),
        ({"features": ["total", "fcv"]}, "value of fcv"),
        ({"describe": ["fcv"]}, "none called fcv"),
    ],
)
def test_what_cannot_be_analysed_is_explained(changes, message):
    with pytest.raises(InputError, match=message):
        stratify(**changes)
