import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import approx_fprime, curve_fit

from neurocourse.dynamics import levodopa
from neurocourse.dynamics.cohort import fit_cohort
from neurocourse.dynamics.schema import SECONDS, DynamicModelParams
from neurocourse.errors import InputError
from neurocourse.series.select import select
from tests.science.dynamics.problems import delay_solution

START = pd.Timestamp("2025-01-01T00:00Z")
HOURS = np.linspace(0, 6, 25)
NOISE = np.random.default_rng(5).normal(size=(2, 25))


def measured(name, values, hours=HOURS, code="A"):
    times = START + pd.to_timedelta(hours, unit="h")
    return pd.DataFrame({"participant": code, "time": times, "name": name, "value": values, "unit": None})


def fit(records, people=None, **model):
    params = DynamicModelParams(**model)
    series = {name: select(records, each.series) for name, each in params.observed.items()}
    return fit_cohort(
        series, records[["participant"]].drop_duplicates() if people is None else people, params
    )


def estimates(outcome):
    return outcome.tables["parameters"].set_index("parameter")


def test_levodopa_fits_equal_scipys_on_the_closed_form_in_any_row_order():
    ratings, truth = levodopa.simulate(5, seed=2)
    outcome = fit(ratings.sample(frac=1, random_state=1), **levodopa.MODEL)
    for code, own in ratings.groupby("participant"):
        best, covariance = curve_fit(levodopa.response, np.arange(29) / 4, own["value"], truth.loc[code])
        ours = estimates(outcome).query("participant == @code").loc[truth.columns]
        assert ours["estimate"].to_numpy() == pytest.approx(best, rel=2e-4)
        assert ours["standard_error"].to_numpy() == pytest.approx(np.sqrt(np.diag(covariance)), rel=2e-3)
        band = outcome.tables["trajectory"].query("variable == 'rating' and participant == @code")
        slopes = approx_fprime(best, lambda values, hours: levodopa.response(hours, *values), 1e-7, band["t"])
        half = stats.t.ppf(0.975, 29 - 4) * np.sqrt((slopes @ covariance * slopes).sum(axis=1))
        assert (band["high"] - band["value"]).to_numpy() == pytest.approx(half, rel=5e-3)
    assert outcome.result.cohort["off"].median == pytest.approx(truth["off"].median(), rel=0.05)


def test_a_lag_is_fitted():
    outcome = fit(
        measured("level", delay_solution(HOURS, 1.13) + 0.002 * NOISE[0]),
        equations=["y' = -delay(y, lag)"],
        initial={"y": 1},
        parameters={"lag": {"guess": 0.8, "min": 0.3, "max": 3}},
        observe={"y": "level"},
    )
    lag = estimates(outcome).loc["lag"]
    assert lag["low"] < 1.13 < lag["high"] < lag["low"] + 0.01
    assert outcome.result.cohort == {} and "1.1" not in outcome.result.finding


def test_a_switching_time_is_fitted_and_two_series_are_weighed_by_their_noise():
    rise = 1 - np.exp(-2 * np.maximum(HOURS - 1.37, 0))
    outcome = fit(
        pd.concat(
            [measured("sharp", rise + 0.001 * NOISE[0]), measured("rough", 100 * rise + 30 * NOISE[1])]
        ),
        equations=["y' = k * (after(onset) - y)", "percent = 100 * y"],
        initial={"y": 0},
        parameters={"onset": {"guess": 1, "min": 0, "max": 4}, "k": {"guess": 1, "min": 0}},
        observe={"y": "sharp", "percent": "rough"},
    )
    assert estimates(outcome)["estimate"].to_dict() == pytest.approx({"onset": 1.37, "k": 2}, rel=3e-3)
    assert outcome.tables["participants"]["noise_sd"].to_numpy() == pytest.approx([30, 0.001], rel=0.3)


def test_parameters_that_the_data_cannot_fix_get_no_interval():
    outcome = fit(
        measured("level", 5 * np.exp(-0.6 * HOURS) + 0.05 * NOISE[0]),
        equations=["y' = -a * b * y"],
        initial={"y": "y0"},
        parameters={"a": {"guess": 1}, "b": {"guess": 1}, "y0": {"guess": 2, "max": 4.5}},
        observe={"y": "level"},
    )
    found = estimates(outcome)
    assert found["status"].to_dict() == {"a": "not identifiable", "b": "not identifiable", "y0": "at a bound"}
    assert found.loc[["a", "b"], ["standard_error", "low", "high"]].isna().all(axis=None)
    assert "3 estimate(s)" in outcome.warnings[0]


@pytest.mark.parametrize(
    ("base", "free", "unit"),
    [(0, {"a": {"min": 0, "max": 1e6}}, "hours"), (0, {"k": {"min": 0}}, "seconds"), (1e5, {}, "hours")],
)
def test_intervals_do_not_depend_on_bounds_units_or_a_baseline(base, free, unit):
    def decay(hours, a, b, k):
        return b + a * np.exp(-k * hours)

    values = decay(HOURS, 5, 0, 0.6) + 0.05 * NOISE[0]
    outcome = fit(
        measured("level", base + values),
        equations=["y' = -k * y", "level = b + y"],
        initial={"y": "a"},
        parameters={"a": {"guess": 4}, "b": {"guess": base}, "k": {"guess": 1}} | free,
        observe={"level": "level"},
        time_unit=unit,
    )
    errors = np.sqrt(np.diag(curve_fit(decay, HOURS, values)[1])) / [1, 1, SECONDS["hours"] / SECONDS[unit]]
    assert estimates(outcome)["standard_error"].to_numpy() == pytest.approx(errors, rel=2e-3)
    assert not outcome.warnings


def test_time_runs_from_the_origin_and_people_without_enough_are_listed():
    model = {"equations": ["y' = k"], "initial": {"y": 0}, "parameters": {"k": {}}, "observe": {"y": "level"}}
    line = 48 + HOURS + 1e-3 * NOISE[0]
    records = pd.concat(
        [measured("level", line), measured("level", line, code="B"), measured("level", [1], [0], "C")]
    )
    day = pd.Timestamp("2024-12-30")
    people = pd.DataFrame({"participant": [*"ABCD"], "onset_date": [day, pd.NaT, day, day]})
    outcome = fit(records, people, **model, origin="onset_date", time_unit="days")
    assert estimates(outcome)["estimate"].tolist() == pytest.approx([24], rel=1e-4)
    reasons = outcome.tables["excluded"].set_index("participant")["reason"]
    assert (reasons["B"], reasons["C"][:14], reasons["D"]) == ("no onset_date", "too few values", "no values")
    with pytest.raises(InputError, match=r"No one could be fitted.*too few values"):
        fit(records, people, **model, origin="2025-06-01T00:00:00Z")
