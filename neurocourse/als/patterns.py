"""From windows to distances: discrete levels, the patterns of triclusters, and each patient's distance to them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurocourse.als.mining import Tricluster
from neurocourse.als.scale import FEATURE_MAXIMUM
from neurocourse.als.schema import Method
from neurocourse.errors import InputError

Array = NDArray[Any]
MOST_GRADES = 13
"""A measurement in whole or half steps that takes no more values than this is a grade, and is not binned."""
MOST_DISTANCES = 15_000_000


class Levels(NamedTuple):
    """How values become whole-numbered levels. ALSFRS-R scores are rounded; measurements are cut."""

    rounded: Array
    cuts: Array
    """Features x cuts, padded with infinity. A level is the number of cuts below the value."""
    grades: Array
    """Features x levels: the value that a level stands for, if the measurement is a grade; else NaN."""
    mean: Array
    covariance: Array
    """Of the training windows' levels, to estimate a missing one from the rest."""

    def of(self, values: Array) -> Array:
        """The level of each value; NaN stays NaN."""
        levels = np.floor(values + 0.5)
        for feature in np.flatnonzero(~self.rounded):
            levels[..., feature] = np.searchsorted(self.cuts[feature], values[..., feature])
        return np.where(np.isnan(values), np.nan, levels)

    def filled(self, values: Array) -> Array:
        """Levels in which each gap holds its regression on the same window's known levels."""
        flat = self.of(values).reshape(len(values), len(self.mean))
        gaps = np.isnan(flat)
        incomplete = np.flatnonzero(gaps.any(axis=1))
        layouts, layout = np.unique(gaps[incomplete], axis=0, return_inverse=True)
        for number, gap in enumerate(layouts):
            rows = incomplete[layout == number]
            # The ridge keeps the solution stable, as the total is a sum of other features.
            among_known = self.covariance[np.ix_(~gap, ~gap)] + 0.1 * np.eye((~gap).sum())
            slopes = np.linalg.solve(among_known, self.covariance[np.ix_(~gap, gap)])
            estimate = self.mean[gap] + (flat[np.ix_(rows, ~gap)] - self.mean[~gap]) @ slopes
            flat[np.ix_(rows, gap)] = np.maximum(np.rint(estimate), 0)
        return flat.reshape(values.shape)


def fit_levels(values: Array, features: Sequence[str], bins: int) -> Levels:
    """Learn the cuts from windows (patients x times x features)."""
    rounded = np.array([name in FEATURE_MAXIMUM for name in features])
    cuts, grades = (
        np.full((len(features), MOST_GRADES), np.inf),
        np.full((len(features), MOST_GRADES), np.nan),
    )
    for feature in np.flatnonzero(~rounded):
        known = values[..., feature][~np.isnan(values[..., feature])]
        # Time point 1 is a visit, so its values are as measured rather than interpolated.
        distinct = np.unique(values[:, 0, feature][~np.isnan(values[:, 0, feature])])
        if len(distinct) <= MOST_GRADES and (distinct % 0.5 == 0).all() and 2 * len(distinct) <= len(values):
            edges = (distinct[1:] + distinct[:-1]) / 2
            grades[feature, : len(distinct)] = distinct
            if len(distinct) == 1 and np.ptp(known) > 0:
                edges, grades[feature] = _quantile_cuts(known, bins), np.nan
        else:
            edges = _quantile_cuts(known, bins)
        cuts[feature, : len(edges)] = edges
    levels = Levels(rounded, cuts, grades, np.zeros(0), np.zeros(0))
    flat = levels.of(values).reshape(len(values), -1)
    mean = np.nansum(flat, axis=0) / np.maximum((~np.isnan(flat)).sum(axis=0), 1)
    centred = np.nan_to_num(flat - mean)
    return levels._replace(mean=mean, covariance=centred.T @ centred / len(flat))


def _quantile_cuts(known: Array, bins: int) -> Array:
    edges: Array = np.unique(np.quantile(known, np.arange(1, bins) / bins))
    return edges


class Patterns(NamedTuple):
    shapes: Array
    """Patterns x times x features: the levels, and NaN outside the pattern."""
    support: Array
    """The patients in the largest tricluster with each pattern."""

    def distances(self, levels: Array, method: Method) -> Array:
        """Patients x slices: the weighted distance to each pattern at each of its own time points."""
        columns = []
        for time in range(self.shapes.shape[1]):
            slices = self.shapes[:, time]
            slices, repeats = np.unique(np.nan_to_num(slices, nan=-1), axis=0, return_counts=True)
            real = (slices >= 0).any(axis=1)
            used, target = (slices[real] >= 0).astype(float), np.maximum(slices[real], 0)
            if len(levels) * len(target) > MOST_DISTANCES:
                raise InputError("There are too many patterns for a cohort of this size. Raise min_support.")
            # Equal slices share a column; weighted by their number, they count as if each had its own.
            weights = repeats[real]
            if method.weighting == "feature":
                weights = (used / np.maximum(used.sum(axis=0), 1)).sum(axis=1) / used.sum(axis=1)
            plane = levels[:, time]
            # Whole numbers throughout, so the expanded square is exact.
            squares = plane**2 @ used.T - 2 * plane @ target.T + (target**2).sum(axis=1)
            columns.append(squares ** (method.distance_power / 2) * np.sqrt(weights))
        return np.hstack(columns)

    def matches(self, levels: Array) -> Array:
        """Patients x patterns: who has exactly the pattern's levels."""
        found = np.zeros((len(levels), len(self.shapes)), bool)
        for number, shape in enumerate(self.shapes):
            inside = ~np.isnan(shape)
            found[:, number] = (levels[:, inside] == shape[inside]).all(axis=1)
        return found


def summarise(triclusters: Sequence[Tricluster], levels: Array) -> Patterns:
    """The distinct patterns, best supported first: each cell's commonest level, the lowest if tied."""
    support: dict[bytes, int] = {}
    for times, features, members in triclusters:
        shape = np.full(levels.shape[1:], np.nan)
        for time in times:
            for feature in features:
                cells = levels[members, time, feature]
                shape[time, feature] = np.bincount(cells[~np.isnan(cells)].astype(int), minlength=1).argmax()
        support[shape.tobytes()] = max(len(members), support.get(shape.tobytes(), 0))
    ordered = sorted(support, key=lambda shape: (-support[shape], shape))
    shapes = np.frombuffer(b"".join(ordered)).reshape(-1, *levels.shape[1:])
    return Patterns(shapes, np.array([support[shape] for shape in ordered], int))
