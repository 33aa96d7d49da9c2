from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from neurocourse.errors import InputError
from neurocourse.meg import linear, simulate
from neurocourse.meg.classifier import analyse
from neurocourse.meg.sample import choose_sample
from neurocourse.meg.schema import MegClassifierParams
from neurocourse.meg.search import loss_of, nested, search, shuffles_of
from tests.science.meg.peer import pipeline

QUICK = MegClassifierParams(permutations=39, regions=["left-occipital", "right-frontal"])
MEANS, PEOPLE = simulate.cohort(8, seed=1, marker_ft=200)


@pytest.mark.parametrize("channels", [6, 39])
def test_decisions_equal_scikit_learns_with_unequal_groups_and_missing_channels(channels):
    random, positive = np.random.default_rng(channels), np.arange(17) % 3 == 0
    features = (random.normal(size=(17, channels)) + positive[:, None]) * random.lognormal(0, 3, channels)
    features[[2, 9], [1, 4]] = np.nan
    expected = cross_val_predict(
        pipeline(missing=True), features, positive, cv=LeaveOneOut(), method="decision_function"
    )
    assert search([features], positive, positive[None], QUICK)[0][0] == pytest.approx(expected, abs=5e-3)


def test_giving_up_on_a_cell_never_changes_the_best_of_a_shuffle():
    positive, cells = np.arange(13) < 5, list(np.random.default_rng(2).normal(size=(6, 13, 9)))
    shuffles = shuffles_of(positive, QUICK)
    in_full = [loss_of(search(cells, each, shuffles[:0], QUICK)[0], each).min() for each in shuffles]
    assert search(cells, positive, shuffles, QUICK)[1].tolist() == in_full


def test_on_noise_the_best_cell_flatters_but_the_test_and_the_nested_estimate_do_not():
    random, positive, best, honest, p_values = np.random.default_rng(3), np.arange(12) < 6, [], [], []
    for seed in range(40):
        params = MegClassifierParams(permutations=19, seed=seed)
        cells = list(random.normal(size=(10, 12, 8)))
        decisions, by_chance = search(cells, positive, shuffles_of(positive, params), params)
        loss = loss_of(decisions, positive).min()
        best.append(1 - loss / 72)
        p_values.append((1 + (by_chance <= loss).sum()) / 20)
        honest.append(((nested(cells, positive, params)[0] > 0) == positive).mean())
    assert np.mean(best) > 0.68 and np.mean(honest) < 0.57
    assert sum(p <= 0.05 for p in p_values) <= 4 and np.mean(p_values) > 0.45


def test_a_planted_difference_is_found_where_it_is_in_any_row_order():
    outcome = analyse(MEANS, PEOPLE, QUICK)
    result, best = outcome.result, outcome.result.best
    assert (best.region, best.window, best.condition) == ("left-occipital", "500-750", "neutral")
    assert result.permutation_p == 1 / 40 and result.nested.accuracy.value > 0.85
    assert "left-occipital: group × condition" in result.group_effects
    cells = outcome.tables["cells"]
    assert (cells["corrected_p"] <= 0.05).sum() == 1 and cells["folds_won"].sum() == 5
    shuffled = analyse(MEANS.sample(frac=1, random_state=0), PEOPLE[::-1], QUICK)
    assert shuffled.result == result and shuffled.tables["participants"].equals(
        outcome.tables["participants"]
    )


def test_cohorts_without_a_difference_seldom_show_one():
    results = [analyse(*simulate.cohort(5, seed=seed), QUICK).result for seed in range(6)]
    assert sum(result.finding.startswith("No sign") for result in results) >= 5
    assert sum(len(result.group_effects) for result in results) <= 4  # Of 48 tests.


def test_the_linear_model_equals_a_regression_with_a_term_for_each_person():
    from statsmodels.formula.api import ols

    sample = choose_sample(MEANS, PEOPLE[3:], QUICK)
    logs = linear.amplitudes(sample)[:, 1:]
    found = (
        linear.effects(linear.amplitudes(sample), sample)
        .query("region == 'left-occipital'")
        .set_index("effect")
    )
    rows = pd.DataFrame(
        product(sample.people, sample.conditions, sample.windows), columns=["person", "c", "w"]
    )
    rows = rows.assign(y=logs[:, 0].ravel(), g=sample.positive.repeat(6))
    own = MEANS.query(
        "participant == 'M004' and region == 'left-occipital' and condition == 'happy' and window == '0-250'"
    )
    assert rows["y"][0] == pytest.approx(np.log((own["value"] ** 2).groupby(own["sensor"]).mean()).mean() / 2)

    overall = rows.groupby("person")["y"].mean()
    between = stats.f_oneway(overall[sample.positive], overall[~sample.positive])
    assert found.loc["group", ["f", "p_value"]].tolist() == pytest.approx([between.statistic, between.pvalue])
    by_window = rows.groupby(["person", "g", "w"], as_index=False)["y"].mean()
    rows = by_window.assign(
        early=by_window["g"] & (by_window["w"] == "0-250"),
        late=by_window["g"] & (by_window["w"] == "500-750"),
    )
    full, reduced = (ols(f"y ~ person + w{more}", rows).fit() for more in (" + early + late", ""))
    assert found.loc["group × window", "f"] == pytest.approx(full.compare_f_test(reduced)[0])
    spread = np.linalg.eigvalsh(np.cov(full.resid.to_numpy().reshape(-1, 3).T))
    assert found.loc["window", "epsilon"] == pytest.approx(spread.sum() ** 2 / (2 * (spread**2).sum()))

    welch = stats.ttest_ind(logs[sample.positive, 0, 1, 2], logs[~sample.positive, 0, 1, 2], equal_var=False)
    ratios = linear.differences(logs, sample.positive)
    assert np.log([ratios["ratio_low"][5], ratios["ratio_high"][5]]) == pytest.approx(
        welch.confidence_interval()
    )


def test_the_latest_days_runs_are_pooled_and_the_rest_are_listed():
    first = MEANS[MEANS["participant"] == "M001"]
    others = [
        first.assign(trials=20, value=first["value"] + 8),
        first.assign(date=pd.Timestamp("2020-01-01"), value=0.0),
    ]
    means = pd.concat(
        [MEANS.query("not (participant == 'M002' and condition == 'happy')"), *others], ignore_index=True
    )
    people = pd.concat([PEOPLE, pd.DataFrame({"participant": ["X", "Y"], "group": ["patient", None]})])
    sample, plain = choose_sample(means, people, QUICK), choose_sample(MEANS, PEOPLE, QUICK)
    assert sample.values[0] == pytest.approx(plain.values[0] + 2)
    assert {code: reason[:10] for code, reason in sample.excluded} == {
        "M002": "lacks a co",
        "X": "no MEG rec",
        "Y": "in neither",
    }
    uneven = MEANS.assign(trials=np.where(MEANS["participant"].isin(PEOPLE["participant"][::2]), 30, 60))
    assert "more trials" in choose_sample(uneven, PEOPLE, QUICK).warnings[0] and not plain.warnings


@pytest.mark.parametrize(
    ("people", "params", "message"),
    [
        (PEOPLE[:8], {}, "has 4 people with usable recordings"),
        (PEOPLE, {"conditions": ["sad"]}, "no one has sad. There are happy, neutral"),
        (PEOPLE.assign(group=["a", "b"] * 8), {}, "Name two groups"),
    ],
)
def test_a_cohort_that_cannot_be_used_says_why(people, params, message):
    with pytest.raises(InputError, match=message):
        analyse(MEANS, people, MegClassifierParams(**params))
