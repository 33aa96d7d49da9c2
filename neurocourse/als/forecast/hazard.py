"""Survival from an occasion: proportional hazards on a piecewise constant baseline, with a ridge penalty."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurocourse.als.schema import CURVE_MONTHS

Array = NDArray[Any]
FEWEST_DEATHS = 10
FEWEST_AT_RISK = 10
_EDGES = np.array([0, *CURVE_MONTHS], float)
_Z = 1.959963984540054


class Hazard(NamedTuple):
    coefficients: Array
    """The log hazard per month in each interval, then a slope per covariate."""
    covariance: Array
    """Allows for each person giving several occasions."""
    reach: Array
    """The months for which enough people were followed."""

    def death_by(self, covariates: Array, months: Array) -> Array:
        """The chance of death within each row's months."""
        chance: Array = -np.expm1(-self._pieces(covariates, months).sum(axis=1))
        return chance

    def survival(self, covariates: Array, months: float) -> Array:
        """Rows of the chance of being alive and its 95% interval; NaN beyond the follow-up."""
        if months > self.reach:
            return np.full((len(covariates), 3), np.nan)
        pieces = self._pieces(covariates, np.full(len(covariates), months))
        cumulative = pieces.sum(axis=1, keepdims=True)
        gradient = np.hstack([pieces / cumulative, covariates])
        margin = _Z * np.sqrt(
            np.maximum(((gradient @ self.covariance) * gradient).sum(axis=1, keepdims=True), 0)
        )
        alive: Array = np.exp(-cumulative * np.exp(margin * [0, 1, -1]))
        return alive

    def _pieces(self, covariates: Array, months: Array) -> Array:
        baseline, slopes = np.split(self.coefficients, [len(CURVE_MONTHS)])
        pieces: Array = _exposure(months) * np.exp(baseline + (covariates @ slopes)[:, None])
        return pieces


def _exposure(months: Array) -> Array:
    """Rows x intervals: the months lived in each."""
    lived: Array = np.clip(months[:, None] - _EDGES[:-1], 0, np.diff(_EDGES))
    return lived


def fit_hazard(covariates: Array, months: Array, died: Array, person: Array, penalty: float) -> Hazard | None:
    """From standardised covariates and months to death or censoring. None if too few people died."""
    died = died & (months <= _EDGES[-1])
    if len(np.unique(person[died])) < FEWEST_DEATHS:
        return None
    count = len(CURVE_MONTHS)
    exposure = _exposure(np.maximum(months, 0.02 * died))  # a death on the day itself still takes time
    deaths = np.zeros(exposure.shape)
    deaths[died, np.maximum(np.searchsorted(_EDGES, months[died]) - 1, 0)] = 1
    # A weak pull towards the overall rate keeps an interval without deaths finite.
    prior = np.r_[np.full(count, np.log(deaths.sum() / exposure.sum())), np.zeros(covariates.shape[1])]
    pull = np.r_[np.ones(count), np.full(covariates.shape[1], penalty)]
    coefficients = prior
    for _ in range(100):
        expected = exposure * np.exp(coefficients[:count] + (covariates @ coefficients[count:])[:, None])
        residual = deaths - expected
        scores = np.hstack([residual, residual.sum(axis=1, keepdims=True) * covariates])
        mixed = expected.T @ covariates
        among_slopes = (covariates.T * expected.sum(axis=1)) @ covariates
        information = np.block([[np.diag(expected.sum(axis=0)), mixed], [mixed.T, among_slopes]]) + np.diag(
            pull
        )
        step = np.linalg.solve(information, scores.sum(axis=0) - pull * (coefficients - prior))
        # No log hazard moves by more than 2 at once, or Newton's method could overshoot.
        change = np.abs(step[:count]).max() + np.abs(covariates @ step[count:]).max()
        coefficients = coefficients + step / max(1, change / 2)
        if change < 1e-6:
            break
    _, owner = np.unique(person, return_inverse=True)
    by_person = np.column_stack([np.bincount(owner, column) for column in scores.T])
    inverse = np.linalg.inv(information)
    longest = np.zeros(len(by_person))
    np.maximum.at(longest, owner, months)
    covariance = inverse @ (by_person.T @ by_person + np.diag(pull)) @ inverse
    return Hazard(coefficients, covariance, np.array(np.sort(longest)[-FEWEST_AT_RISK]))
