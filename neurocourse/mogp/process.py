"""One cluster's Gaussian process: y = -slope * t + f(t) + noise, for standardised scores and years.

f has a squared-exponential kernel of variance 1. That kernel is the overlap of two Gaussian bumps, so f is
a sum of evenly spaced bumps with independent normal weights. At half a lengthscale apart they give the
kernel to 1e-8, and a fit costs time linear in the visits where the textbook formula is cubic.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

LENGTHSCALES = 0.5 * 2 ** (np.arange(21) / 4)
"""Six months to 16 years."""
FIRST_GUESS = 10
_NOISES = np.geomspace(1e-3, 3, 161)[:, None]
_MARGIN = 6  # Bumps beyond each end of the data.


@dataclass(frozen=True)
class Gamma:
    """A gamma prior, given by its moments."""

    mean: float
    variance: float

    @property
    def shape(self) -> float:
        return self.mean**2 / self.variance

    @property
    def rate(self) -> float:
        return self.mean / self.variance

    def log_density(self, x: Any) -> Any:
        scale = self.shape * math.log(self.rate) - math.lgamma(self.shape)
        return scale + (self.shape - 1) * np.log(x) - self.rate * x


# The published priors. A positive slope is the model's bias towards decline.
LENGTHSCALE_PRIOR = Gamma(4, 9)
SLOPE_PRIOR = Gamma(2 / 3, 0.2)
NOISE_PRIOR = Gamma(0.75, 0.25**2)
_NOISE_LOG_PRIOR = NOISE_PRIOR.log_density(_NOISES[:, 0])


def _bump_count(years: float, lengthscale: float) -> int:
    return math.ceil(2 * years / lengthscale) + 2 * _MARGIN + 1


def bumps(years: Floats, lengthscale: float) -> Floats:
    """A row a time, such that the product of two rows is the kernel."""
    centres = (np.arange(_bump_count(years.max(), lengthscale)) - _MARGIN) / 2
    offsets = years[:, None] / lengthscale - centres
    # Far tails become zero, because arithmetic on denormal numbers is very slow.
    return np.where(np.abs(offsets) < 6, np.exp(-(offsets**2)) / (2 * math.pi) ** 0.25, 0)


class Timeline:
    """Times since onset, with the bumps of each lengthscale at them, computed once."""

    def __init__(self, years: Floats) -> None:
        self.years = years
        self._bumps: dict[int, Floats] = {}

    def bumps(self, scale: int) -> Floats:
        if scale not in self._bumps:
            self._bumps[scale] = bumps(self.years, LENGTHSCALES[scale])
        return self._bumps[scale]


@dataclass(frozen=True)
class Process:
    """A fitted process: its most probable hyperparameters, and the posterior of the bumps' weights."""

    scale: int
    """The lengthscale's place in LENGTHSCALES."""
    slope: float
    noise: float
    """A variance."""
    log_likelihood: float
    """With f integrated out."""
    log_posterior: float
    weights: Floats
    weights_root: Floats
    """Times its own transpose, the covariance of the weights."""

    def curve(self, timeline: Timeline, rng: np.random.Generator | None = None) -> Floats:
        """The posterior mean or, given `rng`, a draw from the posterior."""
        basis, fitted = timeline.bumps(self.scale), len(self.weights)
        size = max(fitted, basis.shape[1])
        weights = np.zeros(size) if rng is None else rng.standard_normal(size)
        weights[:fitted] = self.weights + self.weights_root @ weights[:fitted]
        return basis @ weights[: basis.shape[1]] - self.slope * timeline.years

    def variance(self, timeline: Timeline) -> Floats:
        """Of the curve, without the noise. Bumps beyond the data keep their prior."""
        basis = timeline.bumps(self.scale)
        fitted = min(len(self.weights), basis.shape[1])
        known = basis[:, :fitted] @ self.weights_root[:fitted]
        return np.asarray((known**2).sum(axis=1) + (basis[:, fitted:] ** 2).sum(axis=1))


def fit(timeline: Timeline, times: Rows, values: Floats, scale: int) -> Process:
    """The best slope and noise at one lengthscale, for `values` seen at these places on the timeline."""
    years = timeline.years[times]
    basis = timeline.bumps(scale)[times, : _bump_count(years.max(), LENGTHSCALES[scale])]
    spectrum, axes = np.linalg.eigh(basis.T @ basis)
    on_values, on_years = values @ basis @ axes, years @ basis @ axes
    # One decomposition serves every noise level. Below, ab stands for a' inverse(covariance) b.
    noises, inverse = _NOISES[:, 0], 1 / (spectrum + _NOISES)
    vv = (values @ values - inverse @ on_values**2) / noises
    vt = (values @ years - inverse @ (on_values * on_years)) / noises
    tt = (years @ years - inverse @ on_years**2) / noises
    # The log posterior's derivative in the slope is zero at the positive root of a quadratic.
    linear, pull = vt + SLOPE_PRIOR.rate, SLOPE_PRIOR.shape - 1
    slopes = 2 * pull / (linear + np.sqrt(linear**2 + 4 * tt * pull))
    log_determinant = (len(values) - len(spectrum)) * np.log(noises) - np.log(inverse).sum(axis=1)
    misfit = vv + 2 * slopes * vt + slopes**2 * tt
    likelihood = -0.5 * (misfit + log_determinant + len(values) * math.log(2 * math.pi))
    posterior = likelihood + SLOPE_PRIOR.log_density(slopes) + _NOISE_LOG_PRIOR
    best = posterior.argmax()
    return Process(
        scale=scale,
        slope=slopes[best],
        noise=noises[best],
        log_likelihood=likelihood[best],
        log_posterior=posterior[best] + LENGTHSCALE_PRIOR.log_density(LENGTHSCALES[scale]),
        weights=axes @ (inverse[best] * (on_values + slopes[best] * on_years)),
        # The symmetric root does not depend on how the library signs or turns the axes, so nor do draws.
        weights_root=(axes * np.sqrt(noises[best] * inverse[best])) @ axes.T,
    )


def tune(timeline: Timeline, times: Rows, values: Floats, scale: int = FIRST_GUESS) -> Process:
    """Fit the lengthscale too, by climbing from `scale`."""
    best = fit(timeline, times, values, scale)
    for step in (-1, 1):
        while 0 <= best.scale + step < len(LENGTHSCALES):
            neighbour = fit(timeline, times, values, best.scale + step)
            if neighbour.log_posterior <= best.log_posterior:
                break
            best = neighbour
        if best.scale != scale:
            break
    return best
