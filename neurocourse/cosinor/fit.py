"""Cosinors and straight lines for many series at once, from plain arrays."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from neurocourse.cosinor.curve import basis
from neurocourse.cosinor.inference import FLAT, describe, false_discovery_rates, mesor_errors, t_quantile
from neurocourse.cosinor.least_squares import Regressions, regress
from neurocourse.waking.clock import Floats, Integers

LEAST_SPREAD = (1e-2, 1e-3, 1e-4)
"""By number of harmonics. Times spread evenly give 0.5; two times of day, give or take 15 minutes, 0.004."""


@dataclass(frozen=True)
class Cosinors:
    regressions: Regressions
    columns: dict[str, Floats]
    """`mesor, amplitude, peak_hour`, each with `_se, _low, _high`; `f, df, p_value, q_value, r2` and more."""

    @property
    def fitted(self) -> np.typing.NDArray[np.bool_]:
        """False where the times are too few or too bunched to fix the curve."""
        return ~np.isnan(self.regressions.rss)


def fit_cosinors(
    hours: Floats,
    values: Floats,
    starts: Integers | None = None,
    day: Integers | None = None,
    *,
    period_h: float = 24,
    harmonics: int = 1,
) -> Cosinors:
    """Fit a cosinor to rows starts[i] to starts[i + 1] for each i, or to all rows as one series.

    A series with a NaN is not fitted. With `day`, a label for each row with equal labels adjacent, errors are
    clustered by day; without it they are taken as independent.
    """
    if starts is None:
        starts = np.array([0, len(values)])
    fits = regress(basis(hours, period_h, harmonics), values, starts, day, LEAST_SPREAD[harmonics - 1])
    # Drift between days barely touches a rhythm within the day, but it mimics a slower one and moves the MESOR.
    errors = (fits.drift_covariance, fits.drift_degrees) if period_h > 24 else (fits.covariance, fits.degrees)
    columns = describe(fits.coefficients, *errors, period_h, textbook=day is None)
    columns |= mesor_errors(fits.coefficients, fits.drift_covariance, t_quantile(fits.drift_degrees))
    columns["q_value"] = false_discovery_rates(columns["p_value"])
    return Cosinors(fits, columns | {"r2": fits.r2, "adjusted_r2": fits.adjusted_r2, "rss": fits.rss})


def can_fix_a_cosinor(hours: Floats, starts: Integers, period_h: float) -> np.typing.NDArray[np.bool_]:
    """Whether each series has enough different times."""
    return ~np.isnan(regress(basis(hours, period_h), np.zeros(len(hours)), starts, None, LEAST_SPREAD[0]).rss)


def fit_lines(hours: Floats, values: Floats, starts: Integers, day: Integers | None) -> dict[str, Floats]:
    """Columns for a straight line through each series: its slope per hour, and how well it fits."""
    fits = regress(np.column_stack([np.ones(len(hours)), hours]), values, starts, day, FLAT)
    slope = np.where(np.abs(fits.coefficients[:, 1]) < FLAT, 0.0, fits.coefficients[:, 1])
    error = np.sqrt(fits.covariance[:, 1, 1])
    reach = t_quantile(fits.degrees) * error
    return {
        "slope": slope,
        "slope_low": slope - reach,
        "slope_high": slope + reach,
        "slope_p_value": 2 * special.stdtr(fits.degrees, -np.abs(slope) / np.maximum(error, FLAT**2)),
        "line_r2": fits.r2,
        "line_adjusted_r2": fits.adjusted_r2,
        "line_rss": fits.rss,
    }
