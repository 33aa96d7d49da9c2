"""The blink classifier's nested search, beside GridSearchCV."""

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit

from benchmarks.blink import best, finished, peak_mb
from benchmarks.timing import compare, seconds
from neurocourse.boosting import nested
from neurocourse.boosting.schema import Grid
from neurocourse.boosting.simulate import simulate as simulate_features
from tests import stack
from tests.service.driver import new_study


def search(study):
    rng, grid = np.random.default_rng(11), Grid()
    x, positive = rng.normal(size=(30, 72)), np.arange(30) < 17
    folds = nested.make_folds(positive, 5, 4, rng)

    def grid_search():
        settings = {"n_estimators": grid.estimators, "learning_rate": grid.learning_rates}
        for fold in folds:
            found = GridSearchCV(AdaBoostClassifier(random_state=0), settings, cv=PredefinedSplit(fold.inner))
            found.fit(x[fold.train], positive[fold.train]).predict(x[fold.test])

    ours, theirs = best(lambda: nested.validate(x, positive, folds, grid), 10), seconds(grid_search)
    compare(
        "Nested 5 x 4 search, 30 x 72, both algorithms",
        ours,
        "GridSearchCV, SAMME alone",
        theirs,
        target=1000,
    )
    for people in (300, 3000):
        large, classes = rng.normal(size=(people, 72)), rng.random(people) < 0.55

        def run(large=large, classes=classes):
            return nested.validate(large, classes, nested.make_folds(classes, 5, 4, rng), grid)

        print(f"Nested search, {people:,} x 72: {seconds(run):.3g} s; peak memory {peak_mb(run):.1f} MB")

    people, features = simulate_features(12)
    finished(study.send("imports/participants", people.to_csv(index=False)))
    finished(
        study.send("imports/measurements", features.long.assign(time="2024-01-01T10:00Z").to_csv(index=False))
    )
    for permutations in (0, 1000):
        params = {"features": "measurements", "permutations": permutations}
        took = best(
            lambda params=params: finished(study.analyse("blink-classifier", **params)),
            1 if permutations else 2,
        )
        print(f"blink-classifier through HTTP, 30 x 72, {permutations:,} permutations: {took:.3g} s")


if __name__ == "__main__":
    with stack.running() as service:
        search(new_study(service))
