"""Survival from an occasion: a piecewise constant hazard with a ridge penalty.

Each covariate has a lasting effect on the log hazard and one that fades, since today's state says
more about the next months than about later years.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurocourse.als.schema import CURVE_MONTHS
from neurocourse.groups.tables import Z_95

Array = NDArray[Any]
FEWEST_DEATHS = 10
FEWEST_AT_RISK = 10
_PENALTY = 100.0
_FADE_MONTHS = 9
_INTERVALS = len(CURVE_MONTHS)
_EDGES = np.array([0, *CURVE_MONTHS], float)
_EFFECTS = np.array([np.ones(_INTERVALS), np.exp(-_EDGES[:-1] / _FADE_MONTHS)])


class Hazard(NamedTuple):
    coefficients: Array
    """The log hazard per month in each interval, then the lasting slopes, then the fading ones."""
    covariance: Array
    """Allows for each person giving several occasions."""
    reach: Array
    """The months for which enough people were followed."""

    def death_by(self, covariates: Array, months: Array) -> Array:
        """The chance of death within each row's months."""
        hazards = _exposure(months) * np.exp(_log_hazard(covariates, self.coefficients))
        chance: Array = -np.expm1(-hazards.sum(axis=1))
        return chance

    def survival(self, covariates: Array) -> Array:
        """Rows x CURVE_MONTHS x (chance of being alive, low, high); NaN beyond the follow-up."""
        hazards = np.diff(_EDGES) * np.exp(_log_hazard(covariates, self.coefficients))
        curves = np.full((len(covariates), _INTERVALS, 3), np.nan)
        for last in np.flatnonzero(_EDGES[1:] <= self.reach):
            so_far = hazards * (np.arange(_INTERVALS) <= last)
            cumulative = so_far.sum(axis=1, keepdims=True)
            gradient = _by_coefficient(so_far / cumulative, covariates)
            variance = ((gradient @ self.covariance) * gradient).sum(axis=1, keepdims=True)
            curves[:, last] = np.exp(-cumulative * np.exp(Z_95 * np.sqrt(np.abs(variance)) * [0, 1, -1]))
        return curves


def _exposure(months: Array) -> Array:
    """Rows x intervals: the months lived in each."""
    lived: Array = np.clip(months[:, None] - _EDGES[:-1], 0, np.diff(_EDGES))
    return lived


def _log_hazard(covariates: Array, coefficients: Array) -> Array:
    slopes = coefficients[_INTERVALS:].reshape(len(_EFFECTS), -1)
    by_interval: Array = coefficients[:_INTERVALS] + covariates @ slopes.T @ _EFFECTS
    return by_interval


def _by_coefficient(by_interval: Array, covariates: Array) -> Array:
    """The chain rule, from each row's derivatives by its log hazards to those by the coefficients."""
    return np.hstack([by_interval, *((by_interval @ effect)[:, None] * covariates for effect in _EFFECTS)])


def _information(expected: Array, covariates: Array) -> Array:
    mixed = [(expected * effect).T @ covariates for effect in _EFFECTS]
    rows = [[np.diag(expected.sum(axis=0)), *mixed]]
    for effect, block in zip(_EFFECTS, mixed, strict=True):
        rows.append(
            [block.T, *((covariates.T * (expected @ (effect * other))) @ covariates for other in _EFFECTS)]
        )
    return np.block(rows)


def fit_hazard(covariates: Array, months: Array, died: Array, person: Array) -> Hazard | None:
    """From standardised covariates and months to death or censoring. None if too few people died."""
    died = died & (months <= _EDGES[-1])
    if len(np.unique(person[died])) < FEWEST_DEATHS:
        return None
    exposure = _exposure(np.maximum(months, 0.02 * died))  # a death on the day itself still takes time
    deaths = np.zeros(exposure.shape)
    deaths[died, np.maximum(np.searchsorted(_EDGES, months[died]) - 1, 0)] = 1
    # A weak pull towards the overall rate keeps an interval without deaths finite.
    slopes = len(_EFFECTS) * covariates.shape[1]
    prior = np.r_[np.full(_INTERVALS, np.log(deaths.sum() / exposure.sum())), np.zeros(slopes)]
    pull = np.r_[np.ones(_INTERVALS), np.full(slopes, _PENALTY)]
    coefficients = prior
    for _ in range(100):
        expected = exposure * np.exp(_log_hazard(covariates, coefficients))
        scores = _by_coefficient(deaths - expected, covariates)
        information = _information(expected, covariates) + np.diag(pull)
        step = np.linalg.solve(information, scores.sum(axis=0) - pull * (coefficients - prior))
        # No log hazard moves by more than 2 at once, or Newton's method could overshoot.
        change = np.abs(_log_hazard(covariates, step)).max()
        coefficients = coefficients + step / max(1, change / 2)
        if change < 1e-3:
            break
    _, owner = np.unique(person, return_inverse=True)
    by_person = np.column_stack([np.bincount(owner, column) for column in scores.T])
    inverse = np.linalg.inv(information)
    longest = np.zeros(len(by_person))
    np.maximum.at(longest, owner, months)
    covariance = inverse @ (by_person.T @ by_person + np.diag(pull)) @ inverse
    return Hazard(coefficients, covariance, np.array(np.sort(longest)[-FEWEST_AT_RISK]))
