"""A gamma regression of positive sizes on time, with errors that allow for repeated people."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from neurocourse.errors import InputError
from neurocourse.parkinson.schema import Estimate, Link

Floats = NDArray[np.float64]
# For each link: from the linear predictor to the mean, back, and d log(mean) / d predictor given the mean.
_LINKS: dict[str, tuple[Callable[[Floats], Floats], ...]] = {
    "log": (np.exp, np.log, np.ones_like),
    "identity": (np.positive, np.positive, np.reciprocal),
    "inverse": (np.reciprocal, np.reciprocal, np.negative),
}
_LONGEST_ONE_STEP = 0.1
"""A person who moves some log mean by more is left out in earnest, since one step falls short of a wild value."""
_MOST_REFITS = 10
_WIDEST = 1e6
"""With means further apart, a link that weighs rows by them leaves the equations all but singular."""


@dataclass(frozen=True)
class GammaFit:
    link: Link
    coefficients: Floats
    covariance: Floats
    dispersion: float
    freedom: int

    @property
    def _critical(self) -> float:
        return float(special.stdtrit(self.freedom, 0.975))

    def coefficient(self, place: int) -> Estimate:
        value, margin = self.coefficients[place], self._critical * np.sqrt(self.covariance[place, place])
        return Estimate(value=value, low=value - margin, high=value + margin)

    def p(self, place: int) -> float:
        error = np.sqrt(self.covariance[place, place])
        return (
            float(2 * special.stdtr(self.freedom, -abs(self.coefficients[place]) / error)) if error else 1.0
        )

    def predict(self, design: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean and its 95% interval. NaN where the link gives no positive mean."""
        centre = design @ self.coefficients
        margin = self._critical * np.sqrt(np.maximum(((design @ self.covariance) * design).sum(axis=1), 0))
        margin = -margin if self.link == "inverse" else margin
        with np.errstate(divide="ignore", over="ignore"):
            means = _LINKS[self.link][0](np.array([centre, centre - margin, centre + margin]))
        mean, low, high = np.where((means > 0) & np.isfinite(means), means, np.nan)
        return mean, low, high


def fit_gamma(design: Floats, sizes: Floats, person: NDArray[np.int64], link: Link = "log") -> GammaFit:
    """The first column of `design` is ones, and `person` numbers people from 0.

    The covariance is a jackknife over people. With one person, reports count as independent.
    """
    coefficients, scaled, relative = _maximise(design, sizes, link)
    information, freedom = scaled.T @ scaled, len(sizes) - design.shape[1]
    dispersion, people = float(relative @ relative / freedom), int(person.max()) + 1
    if people == 1:
        return GammaFit(link, coefficients, dispersion * np.linalg.inv(information), dispersion, freedom)
    scores = np.stack([np.bincount(person, column * relative) for column in scaled.T], axis=1)
    own = np.array([[np.bincount(person, a * b) for a in scaled.T] for b in scaled.T]).T
    shifts = np.linalg.solve(information - own, scores[:, :, None])[:, :, 0]
    reach = np.abs(shifts) @ np.abs(scaled).max(axis=0)
    for out in np.argsort(-reach)[:_MOST_REFITS]:
        if reach[out] > _LONGEST_ONE_STEP:
            shifts[out] = coefficients - _maximise(design[person != out], sizes[person != out], link)[0]
    return GammaFit(link, coefficients, shifts.T @ shifts * (people - 1) / people, dispersion, people - 1)


def _maximise(design: Floats, sizes: Floats, link: Link) -> tuple[Floats, Floats, Floats]:
    """The coefficients, the log mean's gradient at each row, and each size's relative residual."""
    to_mean, to_predictor, log_slope = _LINKS[link]

    def loss(coefficients: Floats) -> float:
        with np.errstate(all="ignore"):
            mean = to_mean(design @ coefficients)
            return float(np.mean(sizes / mean + np.log(mean))) if (mean > 0).all() else np.inf

    coefficients = np.zeros(design.shape[1])
    coefficients[0] = to_predictor(sizes.mean(keepdims=True))[0]
    for _ in range(200):
        mean = to_mean(design @ coefficients)
        if link != "log" and mean.max() > _WIDEST * mean.min():
            raise InputError(
                "The fluctuations differ too widely for this `link`. Look for a wild value, or use `log`."
            )
        scaled, relative = design * log_slope(mean)[:, None], sizes / mean - 1
        step = np.linalg.solve(scaled.T @ scaled, scaled.T @ relative)
        if np.abs(scaled @ step).max() < 1e-9:
            break
        before = loss(coefficients)
        while not loss(coefficients + step) <= before + 1e-13:
            step /= 2
        coefficients = coefficients + step
    return coefficients, scaled, relative
