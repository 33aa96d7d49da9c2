import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats import multivariate

from neurocourse.cosinor.analysis import analyse
from neurocourse.cosinor.compare import compare_levels, level_means
from neurocourse.cosinor.schema import CosinorParams
from neurocourse.errors import InputError
from neurocourse.fatigue.simulate import simulate_study


def compare(coefficients, level, person=None, covariates=None):
    person = np.arange(len(level)) if person is None else person
    covariates = np.empty((len(level), 0)) if covariates is None else covariates
    p_values, rows = compare_levels(level_means(coefficients, level, person, covariates), 24, list("abc"))
    return p_values, pd.DataFrame(rows).set_index(["level", "quantity"])


def test_two_groups_give_welchs_test():
    rng, level = np.random.default_rng(0), np.repeat([0, 1], [8, 25])
    coefficients = rng.normal(size=(33, 3)) * (2 - level[:, None]) + level[:, None]
    p_values, rows = compare(coefficients, level)
    welch = stats.ttest_ind(coefficients[8:, 0], coefficients[:8, 0], equal_var=False)
    assert p_values["mesor"] == pytest.approx(welch.pvalue)
    assert rows.loc[("b", "mesor"), ["low", "high"]].tolist() == pytest.approx(welch.confidence_interval())


def test_two_waves_give_the_paired_tests():
    rng = np.random.default_rng(0)
    before = rng.normal(0, 3, (15, 3))
    after = before + rng.normal(0.2, 0.5, (15, 3))
    p_values, _ = compare(np.vstack([before, after]), np.repeat([0, 1], 15), np.tile(np.arange(15), 2))
    assert p_values["mesor"] == pytest.approx(stats.ttest_rel(after[:, 0], before[:, 0]).pvalue)
    assert p_values["curve"] == pytest.approx(multivariate.test_mvmean(after - before).pvalue)


def test_dropping_out_of_the_most_tired_is_not_an_improvement():
    rng = np.random.default_rng(0)
    trait = np.sort(rng.normal(5, 2, 60))
    person, level = np.r_[np.arange(60), np.arange(30)], np.repeat([0, 1], [60, 30])
    _, rows = compare(trait[person, None] + rng.normal(0, 0.3, (90, 3)), level, person)
    assert abs(rows.loc[("b", "mesor"), "difference"]) < 0.2
    assert trait[:30].mean() - trait.mean() < -1


def test_a_covariate_explains_away_a_confounded_difference():
    rng, level = np.random.default_rng(0), np.arange(90) % 3
    age = rng.normal(40 + 10 * level, 8)
    coefficients = rng.normal(size=(90, 3)) + np.outer(age, [0.1, 0, 0])
    p_values, rows = compare(coefficients, level, covariates=age[:, None])
    assert compare(coefficients, level)[0]["mesor"] < 1e-4 < 0.05 < p_values["mesor"]
    ols = sm.OLS(coefficients[:, 0], np.column_stack([np.ones(90), level == 1, level == 2, age])).fit()
    assert rows.xs("mesor", level="quantity")["difference"].tolist() == pytest.approx(ols.params[1:3])


def test_peaks_either_side_of_midnight_differ_by_the_short_way():
    rng, level = np.random.default_rng(0), np.repeat([0, 1], 30)
    angle = np.where(level, 1, 23) * np.pi / 12
    coefficients = np.column_stack([np.ones(60), 2 * np.cos(angle), 2 * np.sin(angle)]) + rng.normal(
        0, 0.2, (60, 3)
    )
    p_values, rows = compare(coefficients, level)
    assert rows.loc[("b", "peak_hour"), "low"] < 2 < rows.loc[("b", "peak_hour"), "high"] < 2.5
    assert p_values["peak_hour"] < 1e-9 < 0.05 < p_values["amplitude"]


def test_people_with_no_group_or_covariate_are_listed_and_still_fitted():
    study = simulate_study(24)
    people = study.participants.copy()
    people.loc[0, "group"], people.loc[1, "birth_year"], people.loc[2, "group"] = None, np.nan, "rare"
    params = CosinorParams(compare="group", covariates=["age", "sex", "depression"])
    outcome = analyse(people, study.checkins, study.wakes, params)
    assert outcome.tables["excluded"]["reason"].str.split(": ").str[1].tolist() == [
        "no group",
        "no age",
        "fewer than 3 people in the group",
    ]
    assert (outcome.result.participants, outcome.result.excluded, outcome.result.comparison.people) == (
        24,
        0,
        21,
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda people: {"group": "ms"}, "found 1"), (lambda people: {"site": people["group"]}, "told apart")],
)
def test_an_impossible_comparison_says_why(change, message):
    study = simulate_study(24)
    people = study.participants.assign(**change(study.participants))
    with pytest.raises(InputError, match=message):
        analyse(people, study.checkins, study.wakes, CosinorParams(compare="group", covariates=["site"]))
