"""From coefficients and their covariance to MESOR, amplitude and peak, with 95% intervals and tests."""

import numpy as np
from scipy import special

from neurocourse.cosinor.curve import basis, peak_hours, turned
from neurocourse.waking.clock import Floats

ALPHA = 0.05
FLAT = 1e-9
"""An amplitude or slope below this is rounding error."""
_ROUNDING_VARIANCE = 1e-26


def t_quantile(degrees: Floats) -> Floats:
    """The multiplier of a 95% interval."""
    distinct, position = np.unique(degrees, return_inverse=True)
    quantile: Floats = special.stdtrit(distinct, 1 - ALPHA / 2)[position]
    return quantile


def joint_test(
    estimates: Floats, covariance: Floats, degrees: Floats, *, hotelling: bool
) -> dict[str, Floats]:
    """The F test that a whole row of estimates is zero.

    Hotelling's form is for a covariance estimated entry by entry, from days or people.
    """
    size = estimates.shape[1]
    # Noise-free data have a singular covariance, and must still give a clear yes or no.
    ridge = _ROUNDING_VARIANCE + 1e-14 * np.trace(covariance, axis1=1, axis2=2)
    solved = np.linalg.solve(covariance + ridge[:, None, None] * np.eye(size), estimates[..., None])
    residual = degrees - size + 1 if hotelling else degrees
    residual = np.where(residual > 0, residual, np.nan)
    f = np.maximum((estimates * solved[..., 0]).sum(axis=1), 0) / size * residual / degrees
    return {"f": f, "df": residual, "p_value": special.fdtrc(size, residual, f)}


def covariances(left: Floats, covariance: Floats, right: Floats) -> Floats:
    """Row by row, the covariance of two linear combinations of the coefficients."""
    found: Floats = np.einsum("ni,nij,nj->n", left, covariance, right)
    return found


def standard_errors(gradient: Floats, covariance: Floats) -> Floats:
    return np.sqrt(np.maximum(covariances(gradient, covariance, gradient), 0))


class Shape:
    """The peak and the half range of each curve, with their gradients by the coefficients."""

    def __init__(self, coefficients: Floats, period_h: float) -> None:
        harmonics = coefficients.shape[1] // 2
        peak = peak_hours(coefficients, period_h)
        at_peak = basis(peak, period_h, harmonics)
        at_trough = basis(peak_hours(-coefficients, period_h), period_h, harmonics)
        self.amplitude_gradient = (at_peak - at_trough) / 2
        amplitude = (self.amplitude_gradient * coefficients).sum(axis=1)
        self.flat = amplitude < FLAT
        self.amplitude = np.where(self.flat, 0.0, amplitude)
        self.peak_hour = np.where(self.flat, np.nan, peak)
        self.hours_per_radian = period_h / (2 * np.pi)
        self.slope_gradient = turned(at_peak)
        self.bend_gradient = -turned(self.slope_gradient)
        self.bend = np.where(self.flat, np.nan, (self.bend_gradient * coefficients).sum(axis=1))
        self.peak_gradient = self.slope_gradient * (self.hours_per_radian / self.bend[:, None])

    def fieller_reach(self, covariance: Floats, t: Floats) -> tuple[Floats, Floats]:
        """How far before and after the peak the curve's slope could still be zero (Bingham et al. 1982).

        Exact for one harmonic; with more, the curve is taken as a cosine near its peak.
        """
        here = -(t**2) * covariances(self.slope_gradient, covariance, self.slope_gradient)
        cross = t**2 * covariances(self.slope_gradient, covariance, self.bend_gradient)
        away = self.bend**2 - t**2 * covariances(self.bend_gradient, covariance, self.bend_gradient)
        centre = np.arctan2(cross, (here - away) / 2) % (2 * np.pi)
        level = -(here + away) / 2 / np.hypot((here - away) / 2, cross)
        width = np.arccos(np.where(level < 1, np.maximum(level, -1), np.nan))
        return (
            ((centre + width) / 2 - np.pi) * self.hours_per_radian,
            (centre - width) / 2 * self.hours_per_radian,
        )


def mesor_errors(coefficients: Floats, covariance: Floats, t: Floats) -> dict[str, Floats]:
    mesor, error = coefficients[:, 0], np.sqrt(covariance[:, 0, 0])
    return {"mesor_se": error, "mesor_low": mesor - t * error, "mesor_high": mesor + t * error}


def describe(
    coefficients: Floats, covariance: Floats, degrees: Floats, period_h: float, *, textbook: bool = False
) -> dict[str, Floats]:
    """Columns of estimates, standard errors, intervals and the zero-amplitude test.

    `textbook` gives the classical F test and symmetric delta-method intervals. Those cover too seldom
    when a rhythm is weak, so otherwise the peak gets Fieller's interval, and a rhythm that the test
    cannot tell from none has an amplitude interval from 0 and no interval for its peak.
    """
    shape, t = Shape(coefficients, period_h), t_quantile(degrees)
    rhythm = np.where(shape.flat[:, None], 0.0, coefficients[:, 1:])
    test = joint_test(rhythm, covariance[:, 1:, 1:], degrees, hotelling=not textbook)
    amplitude_se = standard_errors(shape.amplitude_gradient, covariance)
    peak_se = standard_errors(shape.peak_gradient, covariance)
    amplitude_low = np.maximum(shape.amplitude - t * amplitude_se, 0)
    if textbook:
        before, after = -t * peak_se, t * peak_se
    else:
        amplitude_low[test["p_value"] >= ALPHA] = 0
        before, after = shape.fieller_reach(covariance, np.where(test["p_value"] < ALPHA, t, np.nan))
    return {
        "mesor": coefficients[:, 0],
        "amplitude": shape.amplitude,
        "peak_hour": shape.peak_hour,
        **test,
        **mesor_errors(coefficients, covariance, t),
        "amplitude_se": amplitude_se,
        "amplitude_low": amplitude_low,
        "amplitude_high": shape.amplitude + t * amplitude_se,
        "peak_hour_se": peak_se,
        "peak_hour_low": shape.peak_hour + before,
        "peak_hour_high": shape.peak_hour + after,
    }


def false_discovery_rates(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's adjusted p values; a NaN is not counted as a test."""
    tests = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:tests]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum.accumulate((p_values[order] * tests / np.arange(1, tests + 1))[::-1])[::-1]
    return adjusted
