from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.impute import SimpleImputer
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from neurocourse.boosting import nested, others
from neurocourse.boosting.classifier import analyse
from neurocourse.boosting.features import Features, from_measurements, from_visits
from neurocourse.boosting.figures import FIGURES
from neurocourse.boosting.metrics import compare_reflexes, measure
from neurocourse.boosting.schema import ClassifierParams
from neurocourse.boosting.scoring import score
from neurocourse.boosting.simulate import simulate
from neurocourse.errors import InputError
from neurocourse.plotting import Stored

PEOPLE, FEATURES = simulate(0, features=10, effect=2)
QUICK = {"features": "measurements", "permutations": 0, "repeats": 0, "leave_one_out": False}


def trained(people=PEOPLE, values=FEATURES, **params):
    return analyse(people, values, ClassifierParams(**QUICK | params))


@pytest.fixture(scope="module")
def outcome():
    return trained(permutations=99, repeats=3, leave_one_out=True)


def test_a_real_difference_is_found_and_credited_to_its_features(outcome):
    result = outcome.result
    assert (result.positive, result.negative, result.permutation_p) == ("ms", "control", 0.01)
    assert min(result.accuracy, result.leave_one_out.accuracy, result.repeated_accuracy.value) >= 0.75
    importances = outcome.tables["importances"]
    np.testing.assert_allclose(importances.groupby("fold")["importance"].sum(), [1] * 5)
    assert importances.groupby("feature")["importance"].mean().iloc[:3].sum() > 0.7
    assert outcome.tables["participants"].groupby("fold").size().tolist() == [6] * 5


def test_metrics_match_scikit_learn_and_scipy(outcome):
    people, metrics = outcome.tables["participants"], outcome.tables["metrics"]
    for fold, rows in [("pooled", people), *people.groupby("fold")]:
        expected = precision_recall_fscore_support(rows["group"], rows["predicted"], labels=["ms", "control"])
        ours = metrics[metrics["fold"] == str(fold)][["precision", "recall", "f1", "count"]]
        np.testing.assert_allclose(ours.T, expected)
    interval = stats.binomtest(2, 20).proportion_ci(method="wilson")
    tenth_right = measure(np.arange(30) < 3, np.ones(30, bool), ("ms", "control"))
    assert tenth_right.accuracy_interval == pytest.approx(tuple(interval))


def test_row_order_and_other_groups_change_nothing():
    extra = pd.DataFrame({"participant": ["X1", "X2", "X3"], "group": ["pd", None, "ms"]})
    wild = FEATURES.long.head(10).assign(participant="X1", value=99.0)
    long = pd.concat([FEATURES.long, wild]).sample(frac=1, random_state=0)
    mixed = trained(pd.concat([extra, PEOPLE[::-1]]), Features(long), positive="ms", negative="control")
    assert mixed.result == trained().result
    assert mixed.tables["excluded"]["reason"].tolist() == [
        "in neither group",
        "in neither group",
        "no features",
    ]


def test_a_feature_that_only_one_group_was_tested_for_is_left_out():
    people, noise = simulate(1, features=4)
    only_ms = (
        noise.long[noise.long["participant"] < "S00017"].query("name == 'feature_000'").assign(name="extra")
    )
    found = trained(people, Features(pd.concat([noise.long, only_ms])), features="tbr")
    assert found.result.feature_count == 4


def test_who_was_measured_does_not_tell_the_groups_apart():
    people, noise = simulate(1, positives=40, negatives=40, features=4)
    long = noise.long.query("participant < 'S00040' or name != 'feature_000'")
    found = trained(people, Features(long))
    assert found.result.feature_count == 4
    assert found.result.accuracy < 0.7
    assert np.isfinite(found.model["highest"]).all()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"positive": "typo"}, "group typo has 0 people"),
        ({"outer_folds": 14}, "group control has 13 people"),
        ({"names": ["nothing"]}, "no one has nothing"),
    ],
)
def test_what_cannot_be_trained_says_why(params, message):
    with pytest.raises(InputError, match=message):
        trained(**{"negative": "control", **params})


def test_too_much_work_is_refused_before_it_starts():
    with pytest.raises(InputError, match="Lower `permutations`"):
        trained(*simulate(0, positives=500, negatives=500), permutations=10_000)


def test_the_papers_comparison_is_not_significant():
    """Its counts: HBR alone is right for 6 people, TBR alone for 2, and neither for 2."""
    tbr, hbr = np.ones(30, bool), np.ones(30, bool)
    tbr[:8], hbr[6:10] = False, False
    found = compare_reflexes(tbr, hbr, list(np.arange(30).reshape(5, 6)))
    assert (found.only_tbr_right, found.only_hbr_right) == (2, 6)
    assert [found.mcnemar_p, found.fisher_p, found.fisher_odds_ratio] == pytest.approx(
        [0.29, 0.17, 0.167], abs=0.005
    )
    assert found.mann_whitney_p == pytest.approx(0.08, abs=0.01)
    assert compare_reflexes(tbr, tbr, [np.arange(30)]).mcnemar_p == 1


def test_reflexes_and_other_models_share_the_folds(monkeypatch):
    grids = {
        "svm": {"C": [1]},
        "random_forest": {"n_estimators": [10]},
        "neural_network": {"max_iter": [100]},
    }
    for name, grid in (grids | {"knn": {"n_neighbors": [3, 19]}}).items():
        monkeypatch.setitem(others.GRIDS, name, grid)
    long = FEATURES.long.assign(
        name=np.where(FEATURES.long["name"] < "feature_005", "hbr_", "r2_") + FEATURES.long["name"]
    )
    found = analyse(
        PEOPLE,
        Features(long),
        ClassifierParams(**QUICK | {"features": "both"}, preset="paper", inner_folds=2),
    )
    assert found.result.reflex_comparison.hbr_accuracy > found.result.reflex_comparison.tbr_accuracy + 0.2
    assert len(found.result.other_models) == 4
    assert all(model.accuracy > 0.7 for model in found.result.other_models.values())
    assert found.tables["metrics"].groupby(["fold", "group"])["count"].nunique().eq(1).all()


def test_other_models_match_a_scikit_learn_pipeline(monkeypatch):
    monkeypatch.setitem(others.GRIDS, "knn", {"n_neighbors": [1, 5, 9]})
    rng = np.random.default_rng(0)
    x, y = np.where(rng.random((40, 4)) < 0.1, np.nan, rng.normal(size=(40, 4))), np.arange(40) < 20
    folds = nested.make_folds(y, 2, 2, rng)
    ours = others.predict_nested("knn", x, y, folds, 0)
    steps = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True), StandardScaler(), KNeighborsClassifier()
    )
    for fold in folds:
        search = GridSearchCV(
            steps, {"kneighborsclassifier__n_neighbors": [1, 5, 9]}, cv=PredefinedSplit(fold.inner)
        )
        assert (search.fit(x[fold.train], y[fold.train]).predict(x[fold.test]) == ours[fold.test]).all()


def test_new_people_are_scored_explained_and_checked_against_the_range(outcome):
    people, features = simulate(5, features=10, effect=2)
    long = features.long[features.long["participant"] != "S00001"].copy()
    long.loc[long["participant"] == "S00000", "value"] = 50.0
    scored = score(people, Features(long), outcome.model, trained_on={"S00002"})
    table, drivers = scored.tables["participants"].set_index("participant"), scored.tables["drivers"]
    assert (table["predicted"] == table["group"]).mean() >= 0.8
    np.testing.assert_allclose(drivers.groupby("participant")["contribution"].sum(), table["score"])
    assert table["outside_training_range"]["S00000"]
    assert not table["outside_training_range"].all()
    assert table.index[table["in_training"]].tolist() == ["S00002"]
    assert scored.tables["excluded"]["participant"].tolist() == ["S00001"]
    nobody = score(people[:0], features, outcome.model)
    assert all(nobody.tables[name].dtypes.equals(scored.tables[name].dtypes) for name in scored.tables)


def test_a_model_refuses_another_unit():
    def in_unit(unit):
        return replace(FEATURES, units=dict.fromkeys(FEATURES.long["name"], unit))

    with pytest.raises(InputError, match="trained on ms"):
        score(PEOPLE, in_unit("s"), trained(values=in_unit("ms")).model)


def test_each_person_gives_their_latest_values():
    rows = [("A", "v1", 1, "tbr", "r", 1), ("A", "v0", 2, "tbr", "r", 2), ("A", "v1", 1, "hbr", "h", 3)]
    visits = pd.DataFrame(
        [*rows, ("B", "v1", 1, "tbr", "r", 4)],
        columns=["participant", "visit", "date", "protocol", "name", "value"],
    )
    chosen = [("tbr", None), ("tbr", "v1"), ("both", None)]
    assert [from_visits(visits, *each).long["value"].tolist() for each in chosen] == [[2, 4], [1, 4], [2, 3]]
    records = visits.rename(columns={"date": "time"}).assign(unit="ms")
    assert sorted(from_measurements(records).long["value"]) == [2, 3, 4]
    with pytest.raises(InputError, match="more than one unit"):
        from_measurements(records.assign(unit=["ms", "ms", "ms", "s"]))


def test_figures_draw_and_keep_users_text_inert():
    people = PEOPLE.replace({"group": {"ms": "<a href=x>ms</a>"}})
    found = trained(people, permutations=5)
    for each in (found, score(people, FEATURES, found.model)):
        stored = Stored({}, each.result.model_dump(mode="json"), each.tables.__getitem__)
        for name in each.figures:
            figure = FIGURES[name](stored)
            assert len(figure.data[0].x)
            assert "<a " not in str(figure.to_dict())
