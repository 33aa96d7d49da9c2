"""Frozen progression groups: all that is needed to place a new window."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurocourse.als.clustering import Clustering, centres_of, squared_distances
from neurocourse.als.forest import Forest, grow_forest
from neurocourse.als.patterns import Levels, Patterns
from neurocourse.als.schema import Method

Array = NDArray[Any]


class Strata(NamedTuple):
    method: Method
    levels: Levels
    patterns: Patterns
    n_triclusters: Array
    names: Array
    centres: Array
    forest: Forest

    def distances(self, windows: Array) -> Array:
        return self.patterns.distances(self.levels.filled(windows), self.method)

    def group(self, first_windows: Array) -> Array:
        """The progression group of each first window, as an index into `names`."""
        if self.method.clustering == "ward":  # Its groups are not the regions around their means.
            return self.state(first_windows)
        nearest: Array = squared_distances(self.distances(first_windows), self.centres).argmin(axis=1)
        return nearest

    def state(self, windows: Array) -> Array:
        """The group whose first window each later window resembles, by the paper's random forest."""
        elected: Array = self.forest.votes(self.distances(windows)).argmax(axis=1)
        return elected


def freeze(found: Clustering, method: Method, seed: int) -> Strata:
    assert found.labels is not None
    return Strata(
        method,
        found.levels,
        found.patterns,
        np.array(found.n_triclusters),
        np.array(found.names),
        centres_of(found.distances, found.labels),
        grow_forest(found.distances, found.labels, seed),
    )
