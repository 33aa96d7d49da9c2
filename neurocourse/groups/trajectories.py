"""Each group's mean course over the time points, anchored at full function at onset."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from neurocourse.groups.schema import FEWEST_TO_DESCRIBE
from neurocourse.groups.tables import Floats, floats, typed_table

_COLUMNS = {
    "measure": "str",
    "group": "str",
    "point": "int64",
    "n": "int64",
    **floats("months", "mean", "low", "high", "slope", "slope_low", "slope_high"),
}


def trajectories(
    points: pd.DataFrame,
    order: Sequence[str],
    measures: Sequence[str],
    *,
    at_onset: Mapping[str, float] | None = None,
) -> dict[str, pd.DataFrame]:
    """The table `trajectories`, from a row per person and time point.

    `points` has `participant, group, point` (from 1), `months` since point 1, the measures and, if
    known, `onset_months` (negative). A measure in `at_onset` starts with that value at point 0.
    A slope is the mean of people's own changes per month, so those who leave do not bend it.
    """
    at_onset = at_onset or {}
    person, codes = pd.factorize(points["participant"], sort=True)
    point = points["point"].to_numpy(int)

    def by_person(column: str) -> Floats:
        grid = np.full((len(codes), point.max(initial=1) + 1), np.nan)
        if column in points:
            grid[person, point] = points[column].to_numpy(float, na_value=np.nan)
        return grid

    group_of = np.full(len(codes), -1)
    group_of[person] = pd.Index(order).get_indexer(points["group"])
    months = by_person("months")
    onset = np.fmin.reduce(by_person("onset_months"), axis=1)
    months[:, 0] = np.where(onset < 0, onset, np.nan)
    rows: list[tuple[object, ...]] = []
    for measure in measures:
        values = by_person(measure)
        values[np.isfinite(months[:, 0]), 0] = at_onset.get(measure, np.nan)
        for index, group in enumerate(order):
            members = group_of == index
            rows += [(measure, group, *row) for row in _course(months[members], values[members])]
    return {"trajectories": typed_table(rows, _COLUMNS)}


def _course(months: Floats, values: Floats) -> list[tuple[float, ...]]:
    gaps = np.diff(months, prepend=np.nan)
    slopes = np.diff(values, prepend=np.nan) / np.where(gaps > 0, gaps, np.nan)
    seen = np.isfinite(values) & np.isfinite(months)
    return [
        (
            point,
            here.sum(),
            months[here, point].mean(),
            *_mean_with_interval(values[here, point]),
            *_mean_with_interval(slopes[np.isfinite(slopes[:, point]), point]),
        )
        for point, here in enumerate(seen.T)
        if here.sum() >= FEWEST_TO_DESCRIBE
    ]


def _mean_with_interval(values: Floats) -> tuple[float, float, float]:
    n = len(values)
    if n < FEWEST_TO_DESCRIBE:
        return np.nan, np.nan, np.nan
    mean, margin = float(values.mean()), stdtrit(n - 1, 0.975) * values.std(ddof=1) / np.sqrt(n)
    return mean, mean - margin, mean + margin
