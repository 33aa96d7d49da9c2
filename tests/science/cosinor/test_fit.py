import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from neurocourse.cosinor.curve import basis, curve
from neurocourse.cosinor.fit import fit_cosinors, fit_lines
from neurocourse.cosinor.inference import false_discovery_rates
from neurocourse.cosinor.periodogram import periodogram
from neurocourse.cosinor.population import population_mean


def one_person(seed=0):
    rng = np.random.default_rng(seed)
    day, hours = np.sort(rng.integers(12, size=60)), rng.uniform(0, 18, 60)
    return hours, curve([5, -1, 0.5], hours) + rng.normal(size=12)[day] + rng.normal(size=60), day


def first(fits):
    return {name: column[0] for name, column in fits.columns.items()}


@pytest.mark.parametrize("harmonics", [1, 2, 3])
def test_independent_errors_match_statsmodels(harmonics):
    hours, values, _ = one_person()
    ours, ols = (
        fit_cosinors(hours, values, harmonics=harmonics),
        sm.OLS(values, basis(hours, 24, harmonics)).fit(),
    )
    found = [first(ours)[name] for name in ("p_value", "r2", "adjusted_r2", "rss", "mesor_low", "mesor_high")]
    assert found == pytest.approx([ols.f_pvalue, ols.rsquared, ols.rsquared_adj, ols.ssr, *ols.conf_int()[0]])
    grid = np.arange(0, 24, 0.001)
    fitted = ols.predict(basis(grid, 24, harmonics))
    assert first(ours)["peak_hour"] == pytest.approx(grid[fitted.argmax()], abs=1e-3)
    assert first(ours)["amplitude"] == pytest.approx(np.ptp(fitted) / 2)


def test_clustered_errors_equal_refitting_without_each_day():
    hours, values, day = one_person()

    def jackknife(design):
        whole = sm.OLS(values, design).fit().params
        moves = np.array(
            [sm.OLS(values[day != out], design[day != out]).fit().params - whole for out in set(day)]
        )
        return whole, moves.T @ moves * (len(moves) - 1) / len(moves)

    assert fit_cosinors(hours, values, day=day).regressions.covariance[0] == pytest.approx(
        jackknife(basis(hours))[1]
    )
    (_, slope), covariance = jackknife(sm.add_constant(hours))
    line = fit_lines(hours, values, np.array([0, 60]), day)
    assert line["slope_p_value"][0] == pytest.approx(2 * stats.t.sf(abs(slope) / covariance[1, 1] ** 0.5, 11))


@given(st.floats(0, 23.99), st.floats(0.1, 4), st.sampled_from([7, 24, 168]), st.booleans())
def test_a_noiseless_curve_is_recovered(peak, amplitude, period, clustered):
    hours, peak = np.tile([0.0, 3, 7, 12, 15], 8) * period / 24, peak * period / 24
    values = 5 + amplitude * np.cos(2 * np.pi * (hours - peak) / period)
    found = first(fit_cosinors(hours, values, day=np.arange(40) // 5 if clustered else None, period_h=period))
    assert 0 <= found["peak_hour"] < period
    assert np.cos(2 * np.pi * (found["peak_hour"] - peak) / period) == pytest.approx(1)
    assert (found["mesor"], found["amplitude"], found["p_value"]) == pytest.approx(
        (5, amplitude, 0), abs=1e-8
    )


def test_a_fit_that_hangs_on_one_day_has_no_clustered_interval():
    hours = np.r_[np.tile([9.0, 21], 6), 15]
    found = first(fit_cosinors(hours, np.arange(13.0) % 4, day=np.minimum(np.arange(13) // 2, 5)))
    assert np.isfinite(found["mesor"])
    assert np.isnan([found["mesor_low"], found["p_value"]]).all()


def test_false_discovery_rates_match_scipy_and_skip_missing_tests():
    p_values = np.random.default_rng(0).random(30) ** 3
    found = false_discovery_rates(np.r_[np.nan, p_values])
    assert np.isnan(found[0])
    assert found[1:] == pytest.approx(stats.false_discovery_control(p_values))


def test_the_periodogram_matches_lomb_scargle():
    rng = np.random.default_rng(1)
    hours = np.sort(rng.uniform(0, 500, 90))
    values = np.cos(2 * np.pi * hours / 42) + rng.normal(0, 0.3, 90)
    table, best = periodogram(hours, values, np.array([0, 90]))
    expected = signal.lombscargle(
        hours, values, 2 * np.pi / table["period_h"], normalize=True, floating_mean=True
    )
    assert table["r2"].to_numpy() == pytest.approx(expected)
    assert best[0] == pytest.approx(42)


class TestPublishedExamples:
    @pytest.fixture
    def example(self, reference_data):
        folder = reference_data / "cosinor-examples"
        published = json.loads((folder / "published_results.json").read_text())
        return lambda name: (pd.read_csv(folder / published[name]["input"]), published[name])

    def test_temperature(self, example):
        table, known = example("temperature_zg")
        found, known = first(fit_cosinors(table["Time"], table["Temperature"])), known["published"]
        found["acrophase_rad"], found["F"], found["p"] = (
            -found["peak_hour"] * np.pi / 12,
            found["f"],
            found["p_value"],
        )
        for name in ("mesor", "amplitude", "acrophase_rad", "F", "p", "r2"):
            assert found[name] == pytest.approx(known[name], rel=1e-6, abs=0)

    @pytest.mark.parametrize("name", ["PANAS_november", "PA_extraverts", "PA_introverts"])
    def test_population_means(self, example, name):
        table, known = example(name)
        starts, period = np.r_[0, table.groupby("subject", sort=False).size().cumsum()], known["period"]
        fits = fit_cosinors(table["time"], table["value"], starts, period_h=period)
        mean, turn = population_mean(fits.regressions.coefficients, period), -2 * np.pi / period
        found = {
            **mean,
            "acrophase_rad": mean["peak_hour"] * turn,
            "mesor_ci": [mean["mesor_low"], mean["mesor_high"]],
            "amplitude_ci": [mean["amplitude_low"], mean["amplitude_high"]],
            "acrophase_ci_rad": [mean["peak_hour_high"] * turn, mean["peak_hour_low"] * turn],
            "F": mean["f"],
            "df": [2, mean["df"]],
            "p": mean["p_value"],
        }
        for quantity, value in known["published"].items():
            assert found[quantity] == pytest.approx(value, rel=1e-6)
        for quantity in ("mesor_ci", "amplitude_ci", "acrophase_ci_rad"):
            assert found[quantity] == pytest.approx(known["recomputed"]["cosinorpy"][quantity], abs=1e-8)

    def test_vitamin_d(self, example):
        table, known = example("vitamind")
        table, known = table.sort_values("X"), known["published"]
        starts = np.r_[0, table.groupby("X").size().cumsum()]
        found = fit_cosinors(table["time"], table["Y"], starts, period_h=12).columns
        groups = known["X=0"], known["X=1"]
        assert found["mesor"] == pytest.approx(
            groups[0]["mesor"] + np.r_[0, groups[1]["mesor_minus_X0"]], abs=1e-4
        )
        assert found["amplitude"] == pytest.approx([group["amplitude"] for group in groups], abs=1e-4)
        assert found["peak_hour"] * np.pi / 6 == pytest.approx(
            [group["acrophase_rad"] for group in groups], abs=1e-4
        )
        # The published test takes one residual variance for both groups.
        pooled = found["rss"].sum() / found["df"].sum()
        error = np.sqrt(np.sum(found["amplitude_se"] ** 2 * pooled / (found["rss"] / found["df"])))
        p_value = 2 * stats.norm.sf(np.ptp(found["amplitude"]) / error)
        assert p_value == pytest.approx(known["amplitude_difference_p"], abs=1e-4)


def test_a_level_that_carries_over_between_days_widens_the_mesor_and_makes_no_slow_rhythm():
    people, days, rng = 2000, 56, np.random.default_rng(0)
    level = signal.lfilter([1], [1, -0.4], rng.normal(size=(people, days))).repeat(4)
    day = np.tile(np.arange(days).repeat(4), people)
    hours = 24 * day + np.tile([8, 12, 16, 20], people * days)
    ratings = hours, level + rng.normal(size=len(day)), np.arange(people + 1) * 4 * days, day
    daily, slow = (fit_cosinors(*ratings, period_h=period).columns for period in (24, 336))
    assert 0.92 < np.mean((daily["mesor_low"] < 0) & (daily["mesor_high"] > 0)) < 0.97
    assert np.mean(slow["p_value"] < 0.05) < 0.09
