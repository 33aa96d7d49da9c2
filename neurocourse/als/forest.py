"""A random forest, grown by scikit-learn and kept and evaluated as plain arrays."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurocourse.compiled import compiled

Array = NDArray[Any]
TREES = 100
MOST_PATIENTS = 6_000


class Forest(NamedTuple):
    """The nodes of all trees, end to end."""

    roots: Array
    left: Array
    """-1 at a leaf."""
    right: Array
    column: Array
    threshold: Array
    shares: Array
    """Nodes x classes."""
    accuracy: Array
    """Out of bag."""

    def votes(self, points: Array) -> Array:
        """Patients x classes: the mean of the trees' class shares."""
        # The thresholds were chosen between single-precision values.
        rows = np.ascontiguousarray(points, dtype=np.float32)
        summed = _walk(rows, self.roots, self.left, self.right, self.column, self.threshold, self.shares)
        return summed / len(self.roots)


def grow_forest(points: Array, labels: Array, seed: int) -> Forest:
    """Labels run from 0, and each occurs."""
    from sklearn.ensemble import RandomForestClassifier

    sample = MOST_PATIENTS if len(points) > MOST_PATIENTS else None
    grown = RandomForestClassifier(TREES, max_samples=sample, oob_score=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes", UserWarning)
        grown.fit(points, labels)
    trees = [estimator.tree_ for estimator in grown.estimators_]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])

    def joined(name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in trees])

    left, right = (
        np.where(children < 0, -1, children + np.repeat(roots, sizes))
        for children in (joined("children_left"), joined("children_right"))
    )
    shares = np.ascontiguousarray(joined("value")[:, 0])
    return Forest(
        roots, left, right, joined("feature"), joined("threshold"), shares, np.array(grown.oob_score_)
    )


@compiled()
def _walk(
    rows: Array, roots: Array, left: Array, right: Array, column: Array, threshold: Array, shares: Array
) -> Array:
    votes = np.zeros((len(rows), shares.shape[1]))
    for root in roots:  # A tree at a time, so that its nodes stay in the cache.
        for row in range(len(rows)):
            node = root
            while left[node] >= 0:
                node = left[node] if rows[row, column[node]] <= threshold[node] else right[node]
            for label in range(shares.shape[1]):
                votes[row, label] += shares[node, label]
    return votes
