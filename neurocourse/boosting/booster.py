"""Fit AdaBoost, and choose its settings by cross-validation."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from neurocourse.boosting.kernel import Flags, Floats, Places, boost, count_correct
from neurocourse.boosting.model import Stumps
from neurocourse.boosting.schema import Grid
from neurocourse.boosting.splits import BLOCK


class Setting(NamedTuple):
    algorithm: str
    learning_rate: float
    estimators: int


@dataclass(frozen=True)
class Training:
    """A training set, sorted once for every fit on it.

    Nothing is imputed. A feature with missing values gets two columns, one with them above every value
    and one with them below, so each stump learns their side from its own training rows.
    """

    values: Floats
    order: Places
    cuts: Flags
    positive: Flags
    features: Places
    """Each column's feature."""

    @classmethod
    def of(cls, x: Floats, positive: Flags, preference: Places) -> "Training":
        """Of equally good splits, that on the feature earliest in `preference` wins."""
        gappy = preference[np.isnan(x[:, preference]).any(axis=0)]
        features = np.concatenate([preference, gappy])
        values = np.ascontiguousarray(x.T[features])
        if gappy.size:
            ends = np.where(np.arange(features.size) < preference.size, np.inf, -np.inf)
            values = np.where(np.isnan(values), ends[:, None], values)
        order = values.argsort(axis=1, kind="stable")
        ordered, classes = np.take_along_axis(values, order, axis=1), positive[order]
        # Gini is convex along a run of one class, so the best split never lies inside one.
        tied = ordered[:, 1:] == ordered[:, :-1]
        cuts = classes[:, 1:] != classes[:, :-1]
        cuts[:, 1:] |= tied[:, :-1]
        cuts[:, :-1] |= tied[:, 1:]
        return cls(values, order, np.ascontiguousarray(cuts & ~tied), positive, features)

    def _boost(self, seen: Flags, algorithms: list[str], rates: list[float], rounds: int) -> Floats:
        stumps, real = np.zeros((len(rates), rounds, 6)), np.array(algorithms) == "SAMME.R"
        shares, steps = seen / seen.sum(axis=0), np.array(rates, dtype=float)
        for first in range(0, len(rates), BLOCK):
            lanes, weights = slice(first, first + BLOCK), np.zeros((len(seen), BLOCK))
            weights[:, : steps[lanes].size] = shares[:, lanes]
            boost(
                self.values,
                self.order,
                self.cuts,
                self.positive,
                weights,
                steps[lanes],
                real[lanes],
                stumps[lanes],
            )
        return stumps

    def fit(self, setting: Setting) -> Stumps:
        seen = np.ones((self.positive.size, 1), dtype=bool)
        stumps = self._boost(seen, [setting.algorithm], [setting.learning_rate], setting.estimators)[0]
        column, *fields = stumps[stumps[:, -1] > 0].T
        return Stumps(self.features[column.astype(np.intp)], *fields)

    def search(self, folds: Places, grid: Grid) -> Setting:
        """The setting with the best mean accuracy over the folds; the first such, as in GridSearchCV."""
        count, pairs = int(folds.max()) + 1, list(product(grid.algorithms, grid.learning_rates))
        held_out = (folds[:, None] == np.arange(count)).repeat(len(pairs), axis=1)
        algorithms, rates = map(list, zip(*pairs * count, strict=True))
        stumps = self._boost(~held_out, algorithms, rates, max(grid.estimators))
        correct = np.zeros((max(grid.estimators), len(rates)))
        count_correct(self.values, self.positive, held_out, stumps, correct)
        accuracy = correct[np.array(grid.estimators) - 1] / held_out.sum(axis=0)
        means = accuracy.reshape(len(grid.estimators), count, len(pairs)).mean(axis=1).T
        pair, size = divmod(int(means.round(12).argmax()), len(grid.estimators))
        return Setting(*pairs[pair], grid.estimators[size])
