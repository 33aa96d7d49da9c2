import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from neurocourse.parkinson.glm import fit_gamma
from neurocourse.parkinson.trend import cross_validate, fit_trend, largest_penalty


def slope_changes(t):
    return np.diff(np.diff(np.eye(len(t)), axis=0) / np.diff(t)[:, None], axis=0)


def by_bounded_least_squares(t, y, w, penalty):
    """The dual problem, solved densely by scipy."""
    bends, root = slope_changes(t), np.sqrt(w)
    dual = lsq_linear(
        bends.T / root[:, None], root * y, (-penalty, penalty), "bvls", tol=1e-14, max_iter=2000
    ).x
    return y - bends.T @ dual / w


def random_series(seed, n):
    random = np.random.default_rng(seed)
    t = np.cumsum(random.integers(1, 60, n)).astype(float)
    return (
        t,
        np.round(np.cumsum(random.normal(size=n)) + 2 * random.normal(size=n)),
        random.integers(1, 4, n) * 1.0,
    )


@given(st.integers(0, 10**6), st.integers(3, 60), st.floats(-2, 4))
def test_the_trend_is_the_one_that_a_dense_solver_finds(seed, n, exponent):
    t, y, w = random_series(seed, n)
    fit = fit_trend(t, y, 10**exponent, w)
    np.testing.assert_allclose(fit.values, by_bounded_least_squares(t, y, w, 10**exponent), atol=1e-6)
    bends = slope_changes(t) @ fit.values
    assert fit.objective == pytest.approx(
        w @ (y - fit.values) ** 2 / 2 + 10**exponent * np.abs(bends).sum(), abs=1e-7
    )
    assert np.abs(bends[~fit.knots[1:-1]]).max(initial=0) < 1e-10


@pytest.mark.parametrize("penalty", [0.1, 100, 1e6])
def test_a_long_and_very_uneven_series_meets_the_conditions_for_optimality(penalty):
    random = np.random.default_rng(1)
    t = np.cumsum(10 ** random.uniform(-3, 1, 20_000))
    y = 1e4 + np.cumsum(random.normal(size=len(t))) + 5 * random.normal(size=len(t))
    fit = fit_trend(t, y, penalty)
    # Moving towards any other curve, or scaling all the bends, must not help.
    for other in (y, np.polyval(np.polyfit(t, y, 1), t), fit_trend(t, y, 1.2 * penalty).values):
        x = fit.values + 0.01 * (other - fit.values)
        assert ((y - x) ** 2).sum() / 2 + penalty * np.abs(
            np.diff(np.diff(x) / np.diff(t))
        ).sum() > fit.objective
    charged = fit.objective - ((y - fit.values) ** 2).sum() / 2
    assert (y - fit.values) @ (fit.values - y.mean()) == pytest.approx(charged, rel=1e-6)


def test_the_largest_penalty_is_where_the_first_knot_appears():
    t, y, w = random_series(3, 40)
    top = largest_penalty(t, y, w)
    np.testing.assert_allclose(
        fit_trend(t, y, top * 1.001, w).values, np.polyval(np.polyfit(t, y, 1, w=w**0.5), t)
    )
    assert fit_trend(t, y, top * 0.999, w).knots.sum() == 1


def test_a_held_out_residual_comes_from_a_fit_without_its_fold():
    t, y, w = random_series(4, 33)
    penalty, residuals = cross_validate(t, y, w)
    held = np.arange(2, 32, 5)
    t_in, y_in, w_in = (np.delete(each, held) for each in (t, y, w))
    predicted = np.interp(t[held], t_in, by_bounded_least_squares(t_in, y_in, w_in, penalty))
    np.testing.assert_allclose(residuals[held], y[held] - predicted, atol=1e-6)
    assert np.flatnonzero(np.isnan(residuals)).tolist() == [0, 32]


def test_times_out_of_order_are_refused():
    with pytest.raises(ValueError, match="increase"):
        fit_trend([0, 2, 1], [1, 2, 3], 1)


@pytest.mark.filterwarnings("ignore:The .* link function does not respect")
@pytest.mark.parametrize(
    ("link", "theirs"), [("log", "Log"), ("identity", "Identity"), ("inverse", "InversePower")]
)
def test_the_gamma_regression_and_its_jackknife_agree_with_refits_in_statsmodels(link, theirs):
    random = np.random.default_rng(0)
    person = np.repeat(np.arange(40), 20)
    design = sm.add_constant(random.uniform(0, 14, 40)[person] + random.uniform(0, 2, 800))
    sizes = random.gamma(2, (1.3 + 0.1 * design[:, 1]) * random.uniform(0.7, 1.3, 40)[person])
    family = sm.families.Gamma(getattr(sm.families.links, theirs)())
    whole = sm.GLM(sizes, design, family).fit(tol=1e-12)
    refits = np.array(
        [sm.GLM(sizes[person != out], design[person != out], family).fit().params for out in range(40)]
    )
    fit = fit_gamma(design, sizes, person, link)
    np.testing.assert_allclose(fit.coefficients, whole.params, rtol=1e-6)
    np.testing.assert_allclose(np.diag(fit.covariance) ** 0.5, refits.std(axis=0) * 39**0.5, rtol=0.1)
    np.testing.assert_allclose(
        fit_gamma(design, sizes, 0 * person, link).covariance, whole.cov_params(), rtol=1e-5
    )
    mean, low, high = fit.predict(design[:5])
    assert (low < mean).all() and (mean < high).all()


def test_objectives_and_the_regression_match_the_reference_values(reference_data):
    folder = reference_data / "parkinson"
    expected = json.loads((folder / "expected.json").read_text())
    voices, diary = pd.read_csv(folder / "telemonitoring.csv"), pd.read_csv(folder / "diary_physical.csv")
    by_day = voices.groupby(["subject#", np.floor(voices["test_time"])])["total_UPDRS"].mean()
    daily = diary.groupby(np.floor(diary["day"]))["score"].mean()
    for values, known in zip(
        [by_day[1], by_day[2], by_day[5], daily, diary.set_index("day")["score"]],
        expected["trend"],
        strict=True,
    ):
        assert largest_penalty(values.index, values) == pytest.approx(known["lambda_max"])
        for fit in known["fits"]:
            assert fit_trend(values.index, values, fit["lambda"]).objective == pytest.approx(
                fit["objective"], rel=1e-6
            )

    sizes = np.maximum(np.abs(daily.to_numpy() - fit_trend(daily.index, daily, 4.476).values), 0.01)
    fit = fit_gamma(sm.add_constant(daily.index.to_numpy() / 365.25), sizes, np.zeros(len(sizes), int))
    np.testing.assert_allclose(fit.coefficients, expected["gamma_glm"]["params"], rtol=1e-4)
    np.testing.assert_allclose(np.diag(fit.covariance) ** 0.5, expected["gamma_glm"]["se"], rtol=1e-4)
