import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.tree import DecisionTreeClassifier

from neurocourse.boosting import nested
from neurocourse.boosting.booster import Setting, Training
from neurocourse.boosting.schema import Grid

SMALL = Grid(learning_rates=[0.1, 0.7], estimators=[3, 10])


def problem(seed, rows=300, features=4):
    rng = np.random.default_rng(seed)
    # scikit-learn's trees use float32.
    x = rng.normal(size=(rows, features)).astype(np.float32).astype(float)
    return x, x[:, 0] + x[:, 1] * x[:, 2] + rng.normal(size=rows) > 0


def training(x, y):
    return Training.of(x, y, np.arange(x.shape[1]))


@pytest.mark.parametrize("rate", [0.001, 0.1, 0.7])
def test_samme_matches_scikit_learn(rate):
    (x, y), (new, _) = problem(0), problem(1)
    ours = training(x, y).fit(Setting("SAMME", rate, 70))
    theirs = AdaBoostClassifier(n_estimators=70, learning_rate=rate, random_state=0).fit(x, y)
    assert ((ours.scores(new) > 0) == theirs.predict(new)).all()
    np.testing.assert_allclose(2 * ours.scores(new), theirs.decision_function(new), atol=1e-9)
    np.testing.assert_allclose(ours.importances(4), theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("rate", [0.01, 0.5])
def test_samme_r_matches_its_definition(rate):
    (x, y), (new, _) = problem(2), problem(3)
    weights, total = np.ones(len(x)), np.zeros(len(new))
    for _ in range(20):
        tree = DecisionTreeClassifier(max_depth=1).fit(x, y, sample_weight=weights / weights.sum())
        seen, unseen = (
            np.log(tree.predict_proba(rows).clip(np.finfo(float).eps)) @ [-1, 1] for rows in (x, new)
        )
        weights, total = weights * np.exp(-rate / 2 * np.where(y, seen, -seen)), total + unseen
    np.testing.assert_allclose(
        training(x, y).fit(Setting("SAMME.R", rate, 20)).votes(new).sum(axis=1), total, 1e-6
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_search_chooses_what_grid_search_does(seed):
    x, y = problem(seed + 10)
    folds = nested.stratified(y, 4, np.random.default_rng(seed))
    grid = {"learning_rate": [0.1, 0.7], "n_estimators": [3, 10]}
    best = (
        GridSearchCV(AdaBoostClassifier(), grid, cv=PredefinedSplit(folds), refit=False)
        .fit(x, y)
        .best_params_
    )
    ours = training(x, y).search(folds, SMALL.model_copy(update={"algorithms": ["SAMME"]}))
    assert ours == ("SAMME", best["learning_rate"], best["n_estimators"])


@given(st.integers(0, 10_000))
def test_the_first_stump_has_the_least_gini_with_ties_and_missing_values(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(5, size=(25, 3)).astype(float), rng.permutation(25) < 12
    x[rng.random(x.shape) < 0.15] = np.nan

    def impurity(side):
        return sum(part.sum() * (1 - part.mean()) for part in (y[side], y[~side]) if part.size)

    splits = [
        (column <= cut) | (np.isnan(column) & low) for column in x.T for cut in range(-1, 5) for low in (0, 1)
    ]
    model = training(x, y).fit(Setting("SAMME.R", 0.1, 1))
    assert impurity(model.votes(x)[:, 0] == model.below[0]) == pytest.approx(
        min(impurity(s > 0) for s in splits)
    )


@given(st.integers(0, 10_000))
def test_a_held_out_row_has_no_effect_on_its_model(seed):
    rng = np.random.default_rng(seed)
    x, y = problem(seed, 24)
    x[rng.random(x.shape) < 0.1] = np.nan
    fold = nested.make_folds(y, 4, 3, rng)[0]
    other_x, other_y = x.copy(), y.copy()
    other_x[fold.test], other_y[fold.test] = np.nan, ~y[fold.test]
    (setting, model), (other_setting, other) = (
        nested.tune_and_fit(*d, fold, SMALL) for d in ((x, y), (other_x, other_y))
    )
    assert setting == other_setting
    np.testing.assert_array_equal(model, other)


@given(st.integers(0, 10_000))
def test_lanes_that_share_rows_match_separate_fits(seed):
    x, y = problem(seed, 24)
    x, grid = x.round(1), Grid(estimators=[2, 9])
    folds = nested.stratified(y, 3, np.random.default_rng(seed))
    settings = [
        Setting(a, r, n) for a in grid.algorithms for r in grid.learning_rates for n in grid.estimators
    ]
    parts = [(training(x[folds != k], y[folds != k]), x[folds == k], y[folds == k]) for k in range(3)]
    accuracies = [
        np.mean([nested.accuracy(train.fit(setting).scores(rows), labels) for train, rows, labels in parts])
        for setting in settings
    ]
    assert training(x, y).search(folds, grid) == settings[np.round(accuracies, 12).argmax()]


def test_absence_is_learnt_and_unseen_absence_abstains():
    y = np.arange(20) < 10
    x = np.where(y, np.nan, np.arange(20))[:, None]
    assert list(training(x, y).fit(Setting("SAMME", 0.1, 10)).scores(np.array([[np.nan], [1e9]]))) == [1, -1]
    complete = training(np.arange(20.0)[:, None], y).fit(Setting("SAMME", 0.1, 10))
    assert complete.scores(np.array([[np.nan]])) == 0


def test_the_p_value_counts_ties_and_the_observation():
    assert nested.permutation_p(0.7, np.array([0.5, 0.7, 0.7, 0.9])) == 4 / 5
    assert nested.permutation_p(1.0, np.full(999, 0.5)) == 1 / 1000


def test_noise_is_seldom_significant():
    y, rng, grid = np.arange(16) < 9, np.random.default_rng(0), Grid(learning_rates=[0.5], estimators=[5])
    found = []
    for _ in range(100):
        x, folds = rng.normal(size=(16, 6)), nested.make_folds(y, 2, 2, rng)
        observed = nested.accuracy(nested.validate(x, y, folds, grid).scores, y)
        found.append(nested.permutation_p(observed, nested.null_accuracies(x, y, folds, grid, 19, rng)))
    assert np.mean(np.array(found) <= 0.05) <= 0.05
    assert 0.45 < np.mean(found) < 0.7
