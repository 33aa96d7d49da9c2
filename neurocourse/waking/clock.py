"""Instants as hours since 1970, and the usual hour of something that happens daily."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_BINS_PER_HOUR = 2
_QUIET_REACH_H = 6
_LIKELY_QUIET_HOUR = 4
_WEIGHT_OF_LIKELY_HOUR = 0.05


def utc_hours(instants: pd.Series) -> Floats:
    """Hours since 1970; NaN where missing."""
    stamps = instants.to_numpy(dtype="datetime64[us]")
    hours: Floats = (stamps - np.datetime64(0, "us")) / np.timedelta64(1, "h")
    return hours


def local_hours(frame: pd.DataFrame, field: str) -> Floats:
    """Hours since 1970 as the local clock read them, so the remainder by 24 is the time of day."""
    hours: Floats = utc_hours(frame[field]) + frame[f"{field}_offset"].to_numpy(dtype=float) / 60
    return hours


def wrapped(hours: Floats, period_h: float = 24) -> Floats:
    """The same phase, within half a period of zero."""
    return (hours + period_h / 2) % period_h - period_h / 2


def run_starts(*keys: NDArray[Any]) -> NDArray[np.bool_]:
    """True on each row where any key differs from the row before."""
    starts = np.ones(len(keys[0]), dtype=bool)
    starts[1:] = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return starts


def quantiles(group: Integers, values: Floats, groups: int, shares: float | list[float]) -> Floats:
    """Quantiles of the values in each of the groups 0, 1, ...; NaN for a group with none."""
    wanted = np.asarray(shares)
    found = np.full((groups, *wanted.shape), np.nan)
    if len(group):
        present = pd.Series(values).groupby(group).quantile(shares).to_numpy()
        found[np.bincount(group, minlength=groups) > 0] = present.reshape(-1, *wanted.shape)
    return found


def usual_hours(person: Integers, local: Floats, people: int) -> Floats:
    """Each person's median time of day, taken round the clock so that 23:50 and 00:10 give 00:00."""
    angle = local % 24 * (np.pi / 12)
    across, up = (np.bincount(person, part, people) for part in (np.cos(angle), np.sin(angle)))
    centre = np.arctan2(up, across) * (12 / np.pi)
    return _time_of_day(centre + quantiles(person, wrapped(local - centre[person]), people, 0.5))


def usual_first_hours(person: Integers, local: Floats, people: int) -> Floats:
    """When each person's first rating of the day usually comes. Rows are in order of person and time.

    It is the lower quartile, not the median, because a missed prompt only ever makes it later.
    """
    quiet = _quietest_hours(person, local, people)
    day, since_quiet = np.divmod(local - quiet[person], 24)
    first = run_starts(person, day)
    return _time_of_day(quiet + quantiles(person[first], since_quiet[first], people, 0.25))


def _time_of_day(hours: Floats) -> Floats:
    # Rounding first keeps midnight from coming out as 23.999... or 24.
    return np.round(hours, 8) % 24


def _quietest_hours(person: Integers, local: Floats, people: int) -> Floats:
    """Where each person's days divide: the hour with fewest ratings around it, the night if in doubt."""
    bins = 24 * _BINS_PER_HOUR
    hour = np.arange(bins) / _BINS_PER_HOUR
    slot = np.round(local * _BINS_PER_HOUR).astype(np.int64) % bins
    counts = np.bincount(person * bins + slot, minlength=people * bins).reshape(people, bins)
    nearness = np.maximum(0, _QUIET_REACH_H - np.abs(wrapped(hour[:, None] - hour)))
    doubt = _WEIGHT_OF_LIKELY_HOUR * np.abs(wrapped(hour - _LIKELY_QUIET_HOUR)) / 2
    quietest: Floats = hour[np.argmin(counts @ nearness + counts.sum(axis=1)[:, None] * doubt, axis=1)]
    return quietest
