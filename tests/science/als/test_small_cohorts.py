"""Cohorts too small or too shapeless for a confident answer."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from neurocourse.als import prediction, stratification, transitions
from neurocourse.als.cohort import gather
from neurocourse.als.scale import SUBSCORES, score
from neurocourse.als.schema import Method, PredictionParams, StratificationParams, TransitionsParams
from neurocourse.als.simulate import simulate
from tests.science.als.cohorts import measured, totals

VISITS, PEOPLE, _ = simulate(25, seed=2)


@pytest.fixture(scope="module")
def groups():
    return stratification.analyse(VISITS, PEOPLE, StratificationParams(stability_runs=0))


def test_a_model_with_groups_but_no_forecasts_still_gives_the_group(groups):
    predicted = prediction.analyse(VISITS, PEOPLE, PredictionParams(model="m"), model=groups.model)
    people = predicted.tables["participants"].dropna(subset="progression")
    assert people["progression"].tolist() == groups.tables["participants"]["progression"].tolist()
    assert set(people["status"]) == {"died", "too little data"}


def test_a_transition_that_nobody_made_is_not_ruled_out(groups):
    moved = transitions.analyse(VISITS, PEOPLE, TransitionsParams(model="m"), model=groups.model)
    table = moved.tables["transitions"].dropna()
    known = table.groupby("from")["n"].transform("sum")[table["n"] == 0]
    expected = [stats.binomtest(0, n).proportion_ci(method="wilson").high for n in known]
    assert len(expected) > 5
    assert table["high"][known.index].tolist() == pytest.approx(expected)


def test_what_formed_the_groups_is_described_but_not_tested(groups):
    tests = groups.tables["characteristic_tests"].set_index("variable")["p"]
    assert set(tests.index[tests.isna()]) == {"total at first visit", "total slope", "delta_frs"}


def test_noise_has_no_groups():
    visits, people, _ = simulate(80, seed=2)
    noise = np.random.default_rng(0).integers(3, 6, (len(SUBSCORES), len(visits)))
    visits = visits[["participant", "date"]].assign(**dict(zip(SUBSCORES, noise, strict=True)))
    outcome = stratification.analyse(visits, people, StratificationParams(stability_runs=3))
    assert "differently each time" in outcome.result.finding
    assert not (outcome.result.groups or outcome.model or outcome.figures)


def test_a_visit_shows_that_someone_lived_even_if_only_measurements_are_read():
    visits, people = totals(A={0: 40, 900: 30}, B={0: 40})
    fvc = measured([(code, day, "fvc", 80.0) for code in "AB" for day in (0, 180)])
    cohort = gather(visits, people, fvc, Method(features=["fvc"]))
    assert (cohort.end - cohort.first.start.day).tolist() == [900, 180]


def test_one_wild_measurement_does_not_move_other_peoples_forecasts():
    visits, people, _ = simulate(60, seed=2)
    fvc = visits[["participant"]].assign(
        time=pd.to_datetime(visits["date"], utc=True), name="fvc", value=2 * score(visits)["total"]
    )
    people, params = people[["participant"]], StratificationParams(features=["fvc"], k=2, stability_runs=0)

    def forecasts(fvc):
        model = stratification.analyse(visits, people, params, measurements=fvc).model
        return prediction.predict(visits, people, model=model, measurements=fvc).tables["participants"][
            "score_6m"
        ]

    moved = forecasts(fvc.assign(value=fvc["value"].mask(fvc.index == 3, 99_999))) - forecasts(fvc)
    assert moved[1:].abs().median() < 3
