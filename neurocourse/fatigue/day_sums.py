"""A cosinor from sums over ratings. Sums add, so a day, or any resample of days, is fitted without its rows."""

import numpy as np

from neurocourse.cosinor.curve import basis
from neurocourse.cosinor.series import Series
from neurocourse.waking.clock import Floats

_SINGULAR = 1e-10


def day_sums(series: Series) -> Floats:
    """[sum, day]. The first sum is the number of ratings."""
    hours, y = series.column("hours_awake"), series.column("value")
    one, c, s = basis(hours).T
    terms = (one, y, c, s, c * c, c * s, y * c, y * s, hours, hours * hours, y * hours)
    return np.stack([np.add.reduceat(term, series.day_starts[:-1]) for term in terms])


def cosinor_from(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """MESOR, cos and sin; NaN where the times do not fix them."""
    y, c, s, cc, cs, yc, ys = sums[1:8] / sums[0]
    cc, ss, cs, yc, ys = cc - c * c, 1 - cc - s * s, cs - c * s, yc - y * c, ys - y * s
    determinant = cc * ss - cs * cs
    determinant[determinant < _SINGULAR] = np.nan
    cos, sin = (ss * yc - cs * ys) / determinant, (cc * ys - cs * yc) / determinant
    return y - cos * c - sin * s, cos, sin


def slope_from(sums: Floats) -> Floats:
    """The straight line's slope per hour."""
    n, y, hours, squares, products = sums[0], sums[1], *sums[8:]
    slope: Floats = (n * products - y * hours) / np.maximum(n * squares - hours * hours, _SINGULAR)
    return slope
