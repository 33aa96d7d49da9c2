import numpy as np
import pandas as pd
import pytest

from neurocourse.errors import InputError
from neurocourse.parkinson.analysis import analyse
from neurocourse.parkinson.glm import fit_gamma
from neurocourse.parkinson.scale import score
from neurocourse.parkinson.schema import DynamicsParams
from neurocourse.parkinson.simulate import simulate
from neurocourse.series.select import select


def run(ratings, participants, **options):
    return analyse(
        select(ratings.assign(**score(ratings)), "parts12"), participants, DynamicsParams(**options)
    )


def run_measure(days, values, participant="P", **options):
    time = pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(days, unit="D")
    records = pd.DataFrame({"participant": participant, "time": time, "name": "x", "value": values})
    people = records[["participant"]].drop_duplicates()
    return analyse(select(records, "x"), people, DynamicsParams(series="x", **options))


@pytest.mark.parametrize("seed", range(3))
def test_fluctuation_that_grows_from_2_6_to_5_9_is_recovered(seed):
    cohort = simulate(seed=seed)
    curve = run(cohort.updrs, cohort.participants).tables["fluctuation"].set_index("years")
    np.testing.assert_allclose(curve["mean"][[0, 16]], [2.6, 5.9], rtol=0.1)
    fitted = (
        run(cohort.updrs, cohort.participants, residuals="fitted").tables["fluctuation"].set_index("years")
    )
    assert (fitted["mean"] < curve["mean"]).all()


def test_interpolated_scores_have_almost_no_fluctuation(reference_data):
    voices = pd.read_csv(reference_data / "parkinson/telemonitoring.csv")
    outcome = run_measure(voices["test_time"], voices["total_UPDRS"], voices["subject#"].astype(str))
    assert outcome.result.since == "first-report" and outcome.result.people == 42
    assert outcome.tables["fluctuation"]["mean"].max() < 0.05
    assert outcome.tables["events"].empty


def test_steps_and_spells_are_found_where_they_were_put_and_seldom_elsewhere():
    cohort = simulate(240, at_16_years=2.6, with_step=0.25, with_spell=0.25)
    tables = run(cohort.updrs, cohort.participants).tables
    events = tables["events"].merge(cohort.truth)
    steps = events[events["kind"] == "abrupt change"]
    exact = steps[pd.to_datetime(steps["end"]) == steps["step"]]
    assert len(exact) > 0.8 * cohort.truth["step"].notna().sum()
    assert exact["size"].mean() == pytest.approx(18, abs=1.5) and set(exact["grade"]) == {"large"}
    people = tables["participants"].merge(cohort.truth)
    assert (people[people["spell"].notna()]["unstable_spells"] > 0).mean() > 0.4
    calm = people[people["step"].isna() & people["spell"].isna()]
    assert (calm[["abrupt_changes", "unstable_spells"]] > 0).mean().max() < 0.12


@pytest.mark.parametrize(
    ("values", "steps"),
    [
        (np.full(60, 7.0), 0),
        (np.arange(60) * 3.0, 0),
        (40 / (1 + np.exp(-(np.arange(60) - 30) / 4)), 0),
        (np.repeat([10.0, 11], 30), 0),
        (np.repeat([10.0, 20, 10], 20), 2),
    ],
    ids=["flat", "steep", "gradual", "unimportant", "up and down"],
)
def test_only_an_important_step_is_abrupt(values, steps):
    outcome = run_measure(np.arange(60), values, important_difference=2)
    assert outcome.tables["participants"]["abrupt_changes"].item() == steps
    assert np.isfinite(outcome.tables["fluctuation"]["mean"]).all()


def test_a_change_across_a_long_silence_is_not_abrupt():
    days = np.arange(60) + np.repeat([0, 400], 30)
    assert run_measure(days, np.repeat([10.0, 30], 30)).result.people_with_abrupt_changes == 0


def test_the_result_scales_with_the_unit_and_averages_each_day():
    values = np.random.default_rng(0).normal(size=120)
    large, small = (run_measure(np.arange(120) / 2, values * unit) for unit in (1, 1e-13))
    assert small.result.mean_fluctuation.value * 1e13 == pytest.approx(large.result.mean_fluctuation.value)
    np.testing.assert_allclose(large.tables["reports"]["value"], values.reshape(60, 2).mean(axis=1))
    assert set(large.tables["reports"]["weight"]) == {2}


def test_each_exclusion_has_its_reason_and_row_order_does_not_matter():
    cohort = simulate(12)
    people, ratings = cohort.participants, cohort.updrs
    people.loc[0, "diagnosis_date"] = pd.NaT
    ratings = ratings.drop(ratings.index[ratings["participant"] == "PD0002"][5:])
    sparse = ratings["participant"] == "PD0003"
    ratings.loc[sparse, "date"] = pd.date_range("2015-01-01", periods=sparse.sum(), freq="90D")
    outcome = run(ratings, people)
    assert outcome.tables["excluded"].to_numpy().tolist() == [
        ["PD0001", "no diagnosis_date"],
        ["PD0002", "fewer than 15 days with a report"],
        ["PD0003", "reports more than 65 days apart on average"],
    ]
    assert run(ratings.sample(frac=1, random_state=0), people[::-1]).result == outcome.result
    with pytest.raises(InputError, match=r"fewer than 99 days with a report \(12\)"):
        run(ratings, people, min_reports=99)


def test_the_important_difference_is_that_of_the_scale():
    cohort = simulate(5)
    revised = run(cohort.updrs.assign(scale="mds-updrs"), cohort.participants)
    important, reports = revised.result.important_difference, revised.tables["reports"]
    assert (important.rise, important.fall) == (4.70, 5.73)
    residuals = reports["held_out_residual"]
    assert reports["important_residual"].equals((residuals > 4.70) | (residuals < -5.73))


def test_each_persons_intervals_hold_their_true_slope_and_fluctuation():
    random = np.random.default_rng(0)
    days = random.integers(0, 30, (300, 30)).cumsum(axis=1).ravel()
    values = 4 * days / 365.25 + random.normal(0, 2 * np.sqrt(np.pi / 2), len(days))
    people = run_measure(days, values, np.repeat(np.arange(300), 30).astype(str)).tables["participants"]
    for name, truth in (("slope_per_year", 4), ("fluctuation", 2)):
        assert 0.9 < ((people[f"{name}_low"] < truth) & (truth < people[f"{name}_high"])).mean() < 0.98


def test_reports_from_years_before_diagnosis_are_analysed():
    cohort = simulate(5)
    outcome = run(cohort.updrs, cohort.participants.assign(diagnosis_date=pd.Timestamp("2029-01-01")))
    assert "between -9.8 and" in outcome.result.finding
    assert outcome.tables["fluctuation"].set_index("years")["extrapolated"][0]


def test_values_on_a_line_are_said_not_to_fluctuate():
    assert "does not fluctuate" in run_measure(np.arange(20), np.arange(20) * 2.0).result.finding


def test_one_wild_value_makes_no_finding_and_sets_no_threshold():
    person, days = np.repeat([f"P{at:02}" for at in range(30)], 20), np.tile(np.arange(20) * 30, 30)
    values = np.random.default_rng(0).normal(50, 3, 600)
    values[17] = 99_999
    result = run_measure(days, values, person).result
    assert "no clear change" in result.finding
    assert result.mean_fluctuation.low < 3
    assert result.important_difference.rise < 2


def test_a_link_that_cannot_span_the_fluctuations_is_refused():
    design, sizes = np.column_stack([np.ones(20), np.arange(20)]), np.append(np.ones(19), 1e14)
    with pytest.raises(InputError, match="wild value"):
        fit_gamma(design, sizes, np.zeros(20, int), "identity")
