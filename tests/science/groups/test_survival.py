import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.duration.survfunc import survdiff
from statsmodels.stats.multitest import multipletests

from neurocourse.als.scale import DAYS_PER_MONTH
from neurocourse.groups.survival import survival

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
MEANS = {"slow": 60, "middle": 30, "fast": 12}


def cohort(n, seed):
    """Exponential lifetimes in whole months, so that there are ties."""
    rng = np.random.default_rng(seed)
    group = np.resize(list(MEANS), n)
    death, leaves = np.rint(rng.exponential([MEANS[name] for name in group])), rng.integers(0, 200, n)
    return pd.DataFrame({"group": group, "months": np.minimum(death, leaves), "died": death <= leaves})


def frame(**groups):
    """A negative time is a censored one."""
    rows = [(group, abs(time), time > 0) for group, times in groups.items() for time in times]
    return pd.DataFrame(rows, columns=["group", "months", "died"])


@settings(max_examples=4)
@given(st.integers(60, 400), st.integers(0, 1000))
def test_curves_match_scipy_and_tests_match_statsmodels(n, seed):
    people = cohort(n, seed)
    summary, tables = survival(people, list(MEANS), horizon_months=1000)
    assert summary.logrank_chi2 == pytest.approx(survdiff(people.months, people.died, people.group)[0])
    for group, rows in people.groupby("group"):
        expected = stats.ecdf(stats.CensoredData.right_censored(rows.months, ~rows.died)).sf
        curve = tables["survival_curves"].query(f"group == {group!r} and 0 < survival < 1")
        assert curve.survival.to_numpy() == pytest.approx(expected.evaluate(curve.months))
        with warnings.catch_warnings(action="ignore"):  # scipy warns where the curve is 0 or 1.
            interval = expected.confidence_interval(method="log-log")
        assert curve.low.to_numpy() == pytest.approx(interval.low.evaluate(curve.months))
        assert curve.high.to_numpy() == pytest.approx(interval.high.evaluate(curve.months))
        for year in tables["survival_at_risk"].query(f"group == {group!r}").itertuples():
            assert year.at_risk == (rows.months >= year.months).sum()
            assert year.died == rows.died[rows.months.between(year.months, year.months + 11)].sum()
    tests = tables["survival_tests"]
    for pair in tests.itertuples():
        two = people[people.group.isin([pair.group_a, pair.group_b])]
        assert pair.chi2 == pytest.approx(survdiff(two.months, two.died, two.group)[0])
    assert tests.p_holm.to_numpy() == pytest.approx(multipletests(tests.p, method="holm")[1])


def test_restricted_mean_of_the_textbook_leukaemia_trial():
    # Freireich's 6-MP arm. Klein and Moeschberger give 23.29 with a standard error of 2.83 at 35 weeks.
    times = [6, 6, 6, -6, 7, -9, 10, -10, -11, 13, 16, -17, -19, -20, 22, 23, -25, -32, -32, -34, -35]
    summary, _ = survival(frame(treated=times), ["treated"])
    (arm,) = summary.groups
    assert (summary.restricted_to_months, arm.median_months) == (35, 23)
    assert arm.restricted_mean_months == pytest.approx(23.29, abs=0.005)
    margin = arm.restricted_mean_months_high - arm.restricted_mean_months
    assert margin / stats.t.ppf(0.975, 20) * np.sqrt(20 / 21) == pytest.approx(2.83, abs=0.005)


def test_without_censoring_the_restricted_mean_is_the_plain_mean():
    times = np.random.default_rng(0).exponential(40, 500)
    (found,) = survival(frame(a=times), ["a"], horizon_months=60)[0].groups
    cut = np.minimum(times, 60)
    assert found.deaths == (times <= 60).sum()
    assert found.restricted_mean_months == pytest.approx(cut.mean())
    assert found.restricted_mean_months_low == pytest.approx(
        stats.ttest_1samp(cut, 0).confidence_interval().low
    )


def test_pbcseq_reference_values(reference_data):
    expected = json.loads((reference_data / "pbcseq/expected.json").read_text())
    visits = pd.read_csv(reference_data / "pbcseq/pbcseq.csv").dropna(subset=expected["features"])
    third = visits.sort_values(["id", "day"]).groupby("id").nth(2)
    authors = expected["authors_on_binned"]
    people = pd.DataFrame(
        {
            "group": [str(label) for label in authors["labels"]],
            "months": (third.futime - third.day) / DAYS_PER_MONTH,
            "died": third.status == 2,
        }
    )
    summary, tables = survival(people, ["0", "1", "2"], horizon_months=240)
    assert sum(group.deaths for group in summary.groups) == expected["deaths"]
    assert summary.logrank_chi2 == pytest.approx(authors["logrank_chi2"], abs=1e-5)
    at_five_years = tables["survival_curves"].query("months <= 60").groupby("group").survival.last()
    assert at_five_years.tolist() == pytest.approx(authors["survival_60_months"], abs=5e-4)


def test_nothing_is_claimed_beyond_follow_up():
    people = frame(long=[*range(1, 12), -50], brief=[2, -10], gone=[3, 4], alone=[5])
    summary, tables = survival(people, ["long", "brief", "gone", "alone", "empty"])
    _, brief, gone, alone, empty = summary.groups
    assert summary.restricted_to_months == 50
    assert np.isnan([brief.survival_2y, brief.restricted_mean_months, alone.median_months]).all()
    assert (gone.survival_2y, gone.restricted_mean_months) == (0, 3.5)
    assert (alone.n, empty.n) == (1, 0)
    assert set(tables["survival_curves"].group) == {"long", "brief", "gone"}


def test_a_horizon_under_two_years_gives_no_two_year_survival():
    (found,) = survival(frame(a=[3, 30, 40]), ["a"], horizon_months=12)[0].groups
    assert np.isnan(found.survival_2y)


@pytest.mark.parametrize("people", [frame(), frame(a=[-3, -30], b=[-5, -40]), frame(a=[0, 0], b=[0, 0])])
def test_no_deaths_means_no_test_and_the_same_columns(people):
    summary, tables = survival(people, ["a", "b"])
    assert np.isnan(summary.logrank_p)
    for name, full in survival(cohort(60, 0), list(MEANS))[1].items():
        assert tables[name].dtypes.equals(full.dtypes)


def test_a_few_deaths_get_the_exact_p_and_not_the_chi_square():
    # One death, in the group of 2 among 20 people: a chance of 1 in 10.
    summary, tables = survival(frame(a=[1, -30], b=[-30] * 18), ["a", "b"])
    assert stats.chi2.sf(summary.logrank_chi2, 1) < 0.01
    assert [summary.logrank_p, *tables["survival_tests"].p] == pytest.approx([0.1, 0.1], abs=0.01)


def test_intervals_keep_their_width_when_nobody_or_everybody_died():
    summary, tables = survival(frame(living=[-5, -30, -40, -50], dead=[3, 4]), ["living", "dead"])
    living, dead = summary.groups
    assert living.survival_2y_low == pytest.approx(stats.binomtest(3, 3).proportion_ci().low)
    assert dead.survival_2y_high == pytest.approx(stats.binomtest(0, 2).proportion_ci().high)
    assert np.isnan([living.restricted_mean_months_low, dead.median_months_high]).all()
    assert (tables["survival_curves"].query("months > 0").eval("high - low") > 0.5).all()
