"""Weights that let people with a known outcome stand in for those who were lost to follow-up."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurocourse.als.forecast.occasions import Future

Array = NDArray[Any]


def censoring_weights(duration: Array, died: Array, horizon: float, stratum: Array) -> Array:
    """The inverse of the chance of being followed to death or the horizon; 0 for those who were not.

    Within a stratum, the weighted share who died by the horizon is the Kaplan-Meier estimate.
    """
    weights = np.zeros(len(duration))
    for label in np.unique(stratum):
        rows = np.flatnonzero(stratum == label)
        exit_day = np.minimum(duration[rows], horizon)
        lost = ~died[rows] & (duration[rows] < horizon)
        # On a tie the death comes first.
        order = np.lexsort((lost, exit_day))
        still_followed = np.cumprod(1 - lost[order] / np.arange(len(rows), 0, -1))
        weights[rows[order]] = np.divide(1, still_followed, out=np.zeros(len(rows)), where=~lost[order])
    return weights


def outcome_weights(future: Future, day: Array, span: float, stratum: Array) -> Array:
    """Weights for the end of the next window, which runs for `span` days from `day`.

    A death is usually known even of someone who stopped attending, and a survivor's state is not.
    Counting only known outcomes would overstate death, so assessed survivors stand in for the others.
    """
    duration = np.where(future.observed, span, future.end_day - day)
    weights = censoring_weights(duration, future.died_first, span, stratum)
    for label in np.unique(stratum):
        alive = (stratum == label) & ~future.died_first
        assessed = alive & future.observed
        weights[alive] = np.where(assessed[alive], weights[alive].sum() / max(assessed.sum(), 1), 0)
    return weights


def shares_by(stratum: Array, outcome: Array, weights: Array, shape: tuple[int, int]) -> Array:
    """Strata x outcomes: weighted shares that sum to 1 in each row; NaN in a row without weight."""
    totals = np.zeros(shape)
    np.add.at(totals, (stratum, outcome), weights)
    with np.errstate(invalid="ignore"):
        shares: Array = totals / totals.sum(axis=1, keepdims=True)
    return shares
