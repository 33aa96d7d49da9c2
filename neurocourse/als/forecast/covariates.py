"""What the forecasts know about an occasion, as columns of numbers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurocourse.als.clustering import squared_distances
from neurocourse.als.forecast.occasions import Known
from neurocourse.als.scale import DAYS_PER_MONTH, FEATURE_MAXIMUM
from neurocourse.als.strata import Strata
from neurocourse.groups.extremes import far_limits

Array = NDArray[Any]


class Scaling(NamedTuple):
    """Keeps each column within the range seen in training, and standardises it. A gap becomes the mean."""

    low: Array
    high: Array
    mean: Array
    spread: Array

    def apply(self, columns: Array) -> Array:
        scaled: Array = (np.clip(columns, self.low, self.high) - self.mean) / self.spread
        return np.where(np.isnan(scaled), 0, scaled)


def fit_scaling(columns: Array, *, unbounded: bool) -> Scaling:
    """`unbounded` says that measurements are among the features, so one wild value could set a column's scale."""
    columns = np.where(np.isnan(columns).all(axis=0), 0, columns)
    low, high = np.nanquantile(columns, [0.002, 0.998], axis=0)
    if unbounded:
        least, most = np.transpose([far_limits(column[~np.isnan(column)]) for column in columns.T])
        low, high = np.maximum(low, least), np.minimum(high, most)
    clipped = np.clip(columns, low, high)
    return Scaling(
        low, high, np.nanmean(clipped, axis=0), np.where(high > low, np.nanstd(clipped, axis=0), 1)
    )


def covariates(known: Known, strata: Strata, *, with_onset: bool) -> Array:
    """Levels, recent and long-run slopes, nearness to each group, age, and rates of loss since onset."""
    now = known.latest
    followed = np.maximum(known.latest_day - known.entry_day, 30)[:, None] / DAYS_PER_MONTH
    slope = (known.window[:, -1] - known.window[:, 0]) / known.window_months[:, None]
    nearness = np.sqrt(squared_distances(strata.distances(known.window), strata.centres))
    lag = (known.day - known.latest_day)[:, None] / DAYS_PER_MONTH
    columns = [
        known.window[:, -1],
        known.window[:, -2],
        now,
        now**2,
        slope,
        (now - known.entry) / followed,
        slope * lag,
        lag,
        np.log(followed),
        known.is_first,
        known.made_on - known.birth_day,
        nearness - nearness.mean(axis=1, keepdims=True),
    ]
    if with_onset:
        columns += _since_onset(known, strata.method.features)
    return np.column_stack(columns)


def _since_onset(known: Known, features: list[str]) -> list[Array]:
    months = np.maximum(known.latest_day - known.onset_day, 30)[:, None] / DAYS_PER_MONTH
    columns = [np.log(months), 1 / months]
    scores = [at for at, name in enumerate(features) if name in FEATURE_MAXIMUM and name != "mitos"]
    if scores:
        left = known.latest[:, scores] / [FEATURE_MAXIMUM[features[at]] for at in scores]
        rate = (1 - left) / months
        overall = rate.mean(axis=1, keepdims=True)
        # Loss slows as there is less left to lose.
        columns += [rate, rate * left, overall * left]
    return columns
