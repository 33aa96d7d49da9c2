"""A fitted ensemble, as plain arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Stumps(NamedTuple):
    feature: NDArray[np.intp]
    threshold: Floats
    below: Floats
    """The vote of a value up to the threshold. Positive votes are for the positive class."""
    above: Floats
    missing: Floats
    """Zero if no one in the training set lacked the feature: the stump then abstains."""
    weight: Floats

    def votes(self, x: Floats) -> Floats:
        """(person, stump)"""
        values = x[:, self.feature]
        return np.where(
            np.isnan(values), self.missing, np.where(values <= self.threshold, self.below, self.above)
        )

    def contributions(self, x: Floats) -> Floats:
        """(person, feature): each feature's part of the score."""
        owner = self.feature[:, None] == np.arange(x.shape[1])
        return np.asarray(self.votes(x) @ owner / self._largest_total)

    def scores(self, x: Floats) -> Floats:
        """From -1 to 1; above 0 predicts the positive class."""
        return np.asarray(self.votes(x).sum(axis=1) / self._largest_total)

    @property
    def _largest_total(self) -> float:
        return float(np.maximum(np.abs(self.below), np.abs(self.above)).sum()) or 1.0

    def importances(self, features: int) -> Floats:
        """As in scikit-learn: the share of the stumps' weight that splits on each feature."""
        return np.asarray(np.bincount(self.feature, self.weight, features) / (self.weight.sum() or 1.0))
