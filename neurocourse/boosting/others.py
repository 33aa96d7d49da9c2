"""The paper's other four models, from scikit-learn, searched and tested on AdaBoost's folds."""

import warnings
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import ParameterGrid
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from neurocourse.boosting.kernel import Flags, Floats
from neurocourse.boosting.nested import Fold, completed
from neurocourse.boosting.schema import OtherModel

MAX_PARTICIPANTS = 1000

_COSTS = [0.1, 1, 10, 100]
GRIDS: dict[OtherModel, Any] = {
    "knn": {"n_neighbors": list(range(3, 20, 2)), "metric": ["euclidean", "manhattan"]},
    "svm": [
        {"kernel": ["linear"], "C": _COSTS},
        {"kernel": ["poly", "rbf", "sigmoid"], "C": _COSTS, "gamma": [0.001, 0.01, 0.1, 1]},
    ],
    "random_forest": {"n_estimators": [30, 100], "min_samples_leaf": [3, 5], "min_samples_split": [8, 12]},
    "neural_network": {"solver": ["adam", "sgd"], "batch_size": [10, 100], "max_iter": [10, 50, 200]},
}


def _candidates(name: OtherModel, fewest_rows: int, seed: int) -> list[Any]:
    model = {
        "knn": KNeighborsClassifier(),
        "svm": SVC(max_iter=100_000),
        "random_forest": RandomForestClassifier(max_depth=50, random_state=seed),
        "neural_network": MLPClassifier(hidden_layer_sizes=(32,), random_state=seed),
    }[name]
    # A vote or a batch cannot take more rows than there are.
    capped = (
        {
            key: min(value, fewest_rows) if key in ("n_neighbors", "batch_size") else value
            for key, value in each.items()
        }
        for each in ParameterGrid(GRIDS[name])
    )
    return [clone(model).set_params(**settings) for settings in capped]


def _prepared(train: Floats, test: Floats) -> tuple[Floats, Floats]:
    """Imputed and scaled by the training rows alone, with a flag for each feature that was missing."""
    steps = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True), StandardScaler()
    )
    return steps.fit_transform(train), steps.transform(test)


def predict_nested(name: OtherModel, x: Floats, positive: Flags, folds: list[Fold], seed: int) -> Flags:
    predicted = np.zeros(positive.size, dtype=bool)
    with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
        warnings.simplefilter("ignore", ConvergenceWarning)  # The number of epochs is one of the settings.
        for fold in folds:
            known = completed(x, fold)
            rows, labels, sizes = known[fold.train], positive[fold.train], np.bincount(fold.inner)
            candidates = _candidates(name, int(len(rows) - sizes.max()), seed)
            accuracy = np.zeros(len(candidates))
            for held in (fold.inner == number for number in range(sizes.size)):
                train, test = _prepared(rows[~held], rows[held])
                accuracy += [
                    (model.fit(train, labels[~held]).predict(test) == labels[held]).mean()
                    for model in candidates
                ]
            train, test = _prepared(rows, known[fold.test])
            predicted[fold.test] = (
                candidates[int(accuracy.round(12).argmax())].fit(train, labels).predict(test)
            )
    return predicted
