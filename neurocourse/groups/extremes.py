"""Limits beyond which one slip of the keyboard would set the scale for everybody."""

import numpy as np

from neurocourse.groups.tables import Floats

_REACH = 3


def far_limits(values: Floats) -> tuple[float, float]:
    low, high = limits_around(
        np.quantile(values, 0.1, method="higher"), np.quantile(values, 0.9, method="lower")
    )
    return float(low), float(high)


def limits_around(low: Floats | np.floating, high: Floats | np.floating) -> tuple[Floats, Floats]:
    """Three times the range of the middle 80% beyond its ends: 9 SDs out, if values are normal.

    If that range is empty, nothing is known of the spread, and there are no limits.
    """
    reach = np.where(high > low, _REACH * (high - low), np.inf)
    return low - reach, high + reach
