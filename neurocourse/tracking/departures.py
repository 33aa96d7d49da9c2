"""Sustained departures: runs of values far from a person's usual level.

A tracker follows a new level within a few values, so its own errors cannot show that a change has lasted.
The yardstick here is how much the means of earlier runs varied, which allows for good and bad days.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from neurocourse.groups.extremes import limits_around
from neurocourse.tracking.schema import AlertRule

Floats = NDArray[np.float64]
_LEAST_RUNS, _MOST_RUNS = 4, 30
"""The length of the past that sets what is usual."""


class Departure(NamedTuple):
    """`first`, `raised` and `ended` are positions in the series."""

    first: int
    raised: int
    ended: int | None
    direction: Literal["rise", "fall"]
    usual: float
    level: float


def find_departures(values: Floats, rule: AlertRule, limits: tuple[float, float]) -> list[Departure]:
    """Whether one is raised at a value depends on that value and earlier ones alone."""
    run = rule.run
    # The run before the newest is skipped, as a change may have begun in it.
    ends = np.arange(run * (_LEAST_RUNS + 2), len(values) + 1)
    if not len(ends):
        return []
    span = limits[1] - limits[0]
    least = rule.min_change if rule.min_change is not None else span / 10 if np.isfinite(span) else 0
    # A slip of the keyboard must not raise the bar for months. A rating scale refuses one.
    past = values if np.isfinite(span) else _tamed(values, run)
    origin = past[0]
    runs, past = sliding_window_view(values - origin, run), past - origin
    means, past_means = runs.mean(axis=1), sliding_window_view(past, run).mean(axis=1)
    stop = ends - 2 * run
    start = np.maximum(stop - run * _MOST_RUNS, 0)
    usual, variance = _moments(past, start, stop)
    run_variance = np.maximum(_moments(past_means, start, stop - run + 1)[1], variance / run)
    # A short past gives an unsure yardstick, so the bar is raised as Student's t would raise it.
    bar = rule.threshold * (1 + (rule.threshold**2 + 5) * run / (4 * (stop - start))) * np.sqrt(run_variance)
    change = means[ends - run] - usual
    rounding = 1e-6 * np.maximum.accumulate(np.abs(past))[stop - 1]
    far = np.flatnonzero(np.abs(change) > np.maximum(np.maximum(bar, least), rounding))
    # Every value must take part, so that one or two wild ones raise nothing.
    shares = (runs[ends[far] - run] - usual[far, None]) / change[far, None]
    far = far[(shares > 0).all(axis=1) & (np.sort(shares, axis=1)[:, (run - 1) // 2] > 0.5)]

    departures: list[Departure] = []
    free_from = 0
    for place in far.tolist():
        raised = int(ends[place]) - 1
        if raised < free_from:
            continue
        later = means[raised - run + 2 :][: run * _MOST_RUNS]
        back = np.flatnonzero((later - usual[place]) / change[place] < 1 / 3)
        free_from = raised + (int(back[0]) + 1 if len(back) else run * _MOST_RUNS)
        departures.append(
            Departure(
                raised - run + 1,
                raised,
                free_from if free_from < len(values) else None,
                "rise" if change[place] > 0 else "fall",
                float(usual[place] + origin),
                float(means[raised - run + 1] + origin),
            )
        )
    return departures


def _tamed(values: Floats, run: int) -> Floats:
    """Wild values moved to limits. A run's limits come from the runs up to the next, so are known when it is past."""
    length = run * (_LEAST_RUNS + 2)
    windows = np.sort(sliding_window_view(values, length)[::run], axis=1)
    low, high = limits_around(windows[:, length // 10], windows[:, -1 - length // 10])
    own = np.clip(np.arange(len(values)) // run - _LEAST_RUNS, 0, len(windows) - 1)
    return np.asarray(values.clip(low[own], high[own]))


def _moments(values: Floats, start: NDArray[np.int64], stop: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """The mean and variance of each stretch."""
    sums, squares = (np.concatenate([[0], each.cumsum()]) for each in (values, values**2))
    mean = (sums[stop] - sums[start]) / (stop - start)
    return mean, np.maximum((squares[stop] - squares[start]) / (stop - start) - mean**2, 0)
