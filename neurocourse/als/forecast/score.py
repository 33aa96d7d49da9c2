"""A score some months ahead, with a 90% interval that widens where past forecasts erred more."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
COVERAGE = 0.9
FEWEST_PEOPLE = 30
_FOLDS = 5
_PENALTY = 10.0


class ScoreModel(NamedTuple):
    change: Array
    """Coefficients, the intercept last."""
    spread: Array
    """The same for the typical size of an error."""
    least_spread: Array
    quantiles: Array
    """Of held-out errors, in units of the spread."""
    bounds: Array
    """The lowest and highest score that can occur."""

    def predict(self, covariates: Array, now: Array) -> Array:
        """Rows of the median, low and high."""
        design = _with_intercept(covariates)
        spread = np.maximum(design @ self.spread, self.least_spread)
        scores = (now + design @ self.change)[:, None] + spread[:, None] * self.quantiles
        bounded: Array = np.clip(scores, *self.bounds)
        return bounded


def fit_score(covariates: Array, now: Array, later: Array, person: Array, bounds: Array) -> ScoreModel | None:
    """Ridge regressions of the change and of its error. None if too few people have a later score.

    The interval's quantiles come from people held out of both regressions, so a small cohort's
    intervals are wide rather than wrong.
    """
    people, owner = np.unique(person, return_inverse=True)
    if len(people) < FEWEST_PEOPLE:
        return None
    design, fold = _with_intercept(covariates), owner % _FOLDS
    change, expected = _ridge(design, later - now, fold, _PENALTY)
    errors = later - now - expected
    spread, typical = _ridge(design, np.abs(errors), fold, 10 * _PENALTY)
    least = max(0.3 * np.abs(errors).mean(), 1e-9)
    # With n people, the conformal rank lies this much further out than the plain quantile.
    tail = max((1 - COVERAGE) / 2 - 0.5 / len(people), 0)
    quantiles = np.quantile(errors / np.maximum(typical, least), [0.5, tail, 1 - tail])
    return ScoreModel(change, spread, np.array(least), quantiles, bounds)


def _with_intercept(covariates: Array) -> Array:
    return np.column_stack([covariates, np.ones(len(covariates))])


def _ridge(design: Array, target: Array, fold: Array, penalty: float) -> tuple[Array, Array]:
    """The coefficients from all rows, and each row's prediction from the other folds."""
    parts = [fold == number for number in range(_FOLDS)]
    grams = np.array([design[rows].T @ design[rows] for rows in parts])
    moments = np.array([design[rows].T @ target[rows] for rows in parts])
    gram = grams.sum(axis=0) + np.diag([*[penalty] * (design.shape[1] - 1), 0])
    held_out = np.empty(len(target))
    for rows, own_gram, own_moment in zip(parts, grams, moments, strict=True):
        held_out[rows] = design[rows] @ np.linalg.solve(gram - own_gram, moments.sum(axis=0) - own_moment)
    return np.linalg.solve(gram, moments.sum(axis=0)), held_out
