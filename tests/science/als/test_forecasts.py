import json

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from sklearn.ensemble import RandomForestClassifier

from neurocourse.als import prediction, stratification, transitions
from neurocourse.als.figures import FIGURES
from neurocourse.als.forecast import validation
from neurocourse.als.forecast.hazard import fit_hazard
from neurocourse.als.forecast.occasions import history
from neurocourse.als.forecast.weights import censoring_weights
from neurocourse.als.forest import TREES, grow_forest
from neurocourse.als.model import from_arrays
from neurocourse.als.scale import ITEMS, score
from neurocourse.als.schema import PredictionParams, StratificationParams, TransitionsParams
from neurocourse.als.simulate import simulate
from neurocourse.errors import InputError
from neurocourse.plotting import Stored
from tests.science.als.cohorts import on

NEW = simulate(300, seed=8)
PREDICT = PredictionParams(model="job", folds=2)
TRANSIT = TransitionsParams(model="job", folds=2)


@pytest.fixture(scope="module")
def moved(als_cohort, als_model):
    return transitions.analyse(als_cohort.visits, als_cohort.participants, TRANSIT, model=als_model)


@pytest.fixture(scope="module")
def predicted(als_model):
    return prediction.analyse(NEW.visits, NEW.participants, PREDICT, model=als_model, trained_on=[])


def healthy_visits(**days):
    rows = [{"participant": code, "date": on(day)} for code in days for day in days[code]]
    return pd.DataFrame(rows).assign(**{item: 4.0 for item in ITEMS if item != "q5b"})


def test_the_stored_forest_votes_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    points, others = np.sqrt(rng.integers(9, size=(2, 150, 5)))
    labels = (points[:, 0] + rng.normal(size=150) > 1).astype(int) + (points[:, 1] > 2)
    theirs = RandomForestClassifier(TREES, random_state=4).fit(points, labels).predict_proba(others)
    np.testing.assert_allclose(grow_forest(points, labels, 4).votes(others), theirs, atol=1e-12)


def test_censoring_weights_give_the_kaplan_meier_estimate():
    rng = np.random.default_rng(0)
    duration, died = rng.integers(1, 30, 200).astype(float), rng.random(200) < 0.6
    weights = censoring_weights(duration, died, 20, np.zeros(200))
    alive = 1 - np.average(died & (duration <= 20), weights=weights)
    assert alive == pytest.approx(KaplanMeierFitter().fit(duration, died).predict(20))


def test_the_hazard_model_recovers_known_survival():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=(8000, 1))
    life, followed = rng.exponential(20 * np.exp(-0.5 * risk[:, 0])), rng.uniform(0, 40, 8000)
    curves = fit_hazard(risk, np.minimum(life, followed), life < followed, np.arange(8000)).survival(
        np.eye(1)
    )[0]
    alive, low, high = curves[3]
    assert low < np.exp(-12 / 20 * np.exp(0.5)) < high < alive + 0.03
    assert np.isnan(curves[-1]).all()


def test_the_forecast_beats_the_table_and_is_calibrated(moved):
    forecast = moved.result.forecast
    assert forecast.brier <= 0.7 * forecast.baseline_brier
    assert forecast.baseline_brier < forecast.stay_brier
    assert forecast.brier_ratio_low < forecast.brier_ratio < forecast.brier_ratio_high
    assert forecast.calibration_error < 0.04


def test_transitions_account_for_everybody(moved, als_groups):
    table, people = moved.tables["transitions"], moved.tables["participants"]
    assert people["progression"].equals(als_groups.tables["participants"]["progression"])
    assert (
        table["n"].sum()
        == moved.result.n_observed + moved.result.n_died + moved.result.n_censored
        == len(people)
    )
    np.testing.assert_allclose(table.groupby("from")["probability"].sum(), 1)
    fifth = pd.to_datetime(als_groups.tables["participants"]["time_point_3"]) + pd.Timedelta(days=180)
    assert not (pd.to_datetime(people["survival_origin"]) < fifth).any()


def test_death_is_an_outcome_and_dropout_is_censoring(als_model):
    days = {
        "dead": [0, 90, 180],
        "dies_later": [0, 90, 180],
        "lost": [0, 90, 180],
        "stays": [0, 90, 180, 270, 360],
    }
    people = pd.DataFrame({"participant": list(days), "death_date": on(pd.Series([300, 900, None, None]))})
    outcome = transitions.analyse(healthy_visits(**days), people, TRANSIT, model=als_model)
    assert outcome.tables["participants"]["next_state"].tolist() == ["died", "censored", "censored", "SP"]
    # Three were followed to point 5 and one of them died; counting known outcomes alone would give a half.
    chances = outcome.tables["transitions"].set_index(["from", "to"])["probability"]
    assert chances["SP", "died"] == pytest.approx(1 / 3)
    assert outcome.result.forecast is None


def test_nothing_after_a_forecast_changes_it(als_model):
    model = from_arrays(als_model)

    def first_forecasts(visits, participants):
        cohort = model.cohort(visits, participants, None)
        known, _ = history(cohort, cohort.first.person)
        known = known.take(known.is_first)
        return pd.Series(known.made_on, cohort.codes[known.person]), model.prognosis.forecast(
            known, model.strata
        )

    made_on, before = first_forecasts(NEW.visits, NEW.participants)
    past = NEW.visits[NEW.visits["date"] <= pd.to_datetime(NEW.visits["participant"].map(made_on), unit="D")]
    _, after = first_forecasts(past, NEW.participants.drop(columns=["death_date", "last_seen_date"]))
    for one, other in zip(before, after, strict=True):
        np.testing.assert_array_equal(one, other)


def test_a_persons_own_future_never_trains_their_forecast(als_model):
    def held_out(visits):
        held = validation.cross_validate(
            from_arrays(als_model).cohort(visits, NEW.participants[:80], None), 2, 0
        )
        held = validation.first_windows(held)
        return held.forecasts.score[np.argsort(held.known.person)]

    later = NEW.visits.index[NEW.visits["participant"] == "SIM00001"][3:]
    changed = NEW.visits.copy()
    changed.loc[later, list(ITEMS)] = 0.0
    before, after = held_out(NEW.visits), held_out(changed)
    np.testing.assert_array_equal(before[0], after[0])
    assert not np.array_equal(before, after, equal_nan=True)


@pytest.mark.parametrize("columns", [["participant", "onset_date", "birth_year"], ["participant"]])
def test_intervals_cover_new_patients_later_visits(als_model, columns):
    cohort = simulate(1000, seed=9)
    past = cohort.visits.groupby("participant").head(4)
    people = prediction.predict(past, cohort.participants[columns], model=als_model).tables["participants"]
    later = cohort.visits.assign(total=score(cohort.visits)["total"]).dropna(subset="total").merge(people)
    months = (later["date"] - pd.to_datetime(later["as_of"])).dt.days / 30.4375
    for ahead in (6, 12):
        due = later[(months - ahead).abs() <= 1.5]
        assert (
            0.85
            <= due["total"].between(due[f"score_{ahead}m_low"], due[f"score_{ahead}m_high"]).mean()
            <= 0.95
        )


def test_validation_covers_later_visits_and_other_cohorts(predicted):
    for checked in (predicted.result.validation, predicted.result.external_validation):
        later = checked.later_visits
        assert later.next_state.brier < later.next_state.baseline_brier
        assert [one.months for one in later.score] == [6, 12]
        assert all(0.85 <= one.coverage <= 0.95 and one.mean_error < one.linear_error for one in later.score)
        assert all(abs(one.predicted - one.observed) < 0.06 for one in later.survival)


def test_each_prediction_is_coherent_and_the_same_alone(predicted, als_model):
    np.testing.assert_allclose(predicted.tables["next_states"].groupby("participant")["probability"].sum(), 1)
    curves = predicted.tables["survival_curves"]
    assert (curves.groupby("participant")["survival"].diff().dropna() <= 0).all()
    assert curves["survival"].between(curves["low"], curves["high"]).all()
    code = curves["participant"][0]
    alone = prediction.predict(NEW.visits, NEW.participants.query("participant == @code"), model=als_model)
    together = prediction.by_patient(predicted.tables)[code]
    assert prediction.by_patient(alone.tables)[code]["next_states"] == pytest.approx(together["next_states"])
    json.dumps(prediction.by_patient(predicted.tables), allow_nan=False)


def test_the_group_stays_when_the_state_moves(predicted, als_model):
    early = prediction.predict(NEW.visits.groupby("participant").head(5), NEW.participants, model=als_model)
    late = predicted.tables["participants"]
    assert early.tables["participants"]["progression"].equals(late["progression"])
    assert ((late["progression"] == "SP") & (late["state"] == "FP")).any()


def test_too_little_data_and_death_give_no_forecast(als_model, predicted):
    visits = healthy_visits(dead=[0, 90, 180], gap=[0, 90, 180, 900], one=[0])
    people = pd.DataFrame(
        {"participant": ["dead", "gap", "none", "one"], "death_date": on(pd.Series([200, *[None] * 3]))}
    )
    for rows in (visits, visits[:0]):
        outcome = prediction.analyse(rows, people, PREDICT, model=als_model)
        table = outcome.tables["participants"]
        assert table["status"].tolist() == ["died", *["too little data"] * 3]
        assert table["score_6m"].isna().all()
        assert outcome.result.validation is None
        assert all(
            outcome.tables[name].dtypes.equals(other.dtypes) for name, other in predicted.tables.items()
        )


def test_a_cohort_without_deaths_or_onsets_forecasts_the_rest():
    people = NEW.participants[["participant"]][:100]
    params = StratificationParams(k=2, time_points="rank", stability_runs=0)
    outcome = prediction.analyse(
        NEW.visits, people, PREDICT, model=stratification.analyse(NEW.visits, people, params).model
    )
    assert outcome.tables["survival_curves"].empty
    assert outcome.tables["participants"]["score_6m"].notna().all()
    assert "too few deaths" in outcome.warnings[0]


def test_every_figure_draws_from_the_stored_result(als_groups, moved, predicted):
    def stored(outcome, participant=None):
        result = json.loads(outcome.result.model_dump_json())
        return Stored(StratificationParams().model_dump(), result, outcome.tables.__getitem__, participant)

    drawn = {
        name: FIGURES[name](stored(one)) for one in (als_groups, moved, predicted) for name in one.figures
    }
    assert drawn.keys() == FIGURES.keys()
    assert sum(drawn["sankey"].data[0].link.value) == moved.result.n
    assert sum(drawn["patient"].data[0].y) == pytest.approx(100)
    with pytest.raises(InputError, match="no prediction"):
        FIGURES["patient"](stored(predicted, "nobody"))
