"""Do groups or waves differ? A regression of each person's coefficients on the level and covariates.

People who recur get a random intercept, so they serve as their own controls and those who drop out
do not bias the change. The covariance is a jackknife over people, which assumes nothing about equal
variances. With no covariates, two groups reduce to Welch's test and two full waves to the paired test.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neurocourse.cosinor.inference import ALPHA, Shape, joint_test, t_quantile
from neurocourse.errors import InputError
from neurocourse.waking.clock import Floats, Integers, wrapped

_MOST_LEVERAGE = 1 - 1e-8


@dataclass(frozen=True)
class LevelMeans:
    """Each level's coefficients at the mean of the covariates, and what each person does to them."""

    means: Floats
    """[level, coefficient]"""
    influence: Floats
    """[person, level, coefficient], scaled so that sums of products are the covariance."""
    stratum: Integers
    stratum_degrees: Floats

    def test(self, estimates: Floats, influence: Floats) -> tuple[float, float]:
        """The p value for all estimates being zero, and its degrees of freedom.

        Those are Krishnamoorthy and Yu's (2004) extension of Welch's to several estimates.
        """
        size, covariance = len(estimates), influence.T @ influence
        inverse, load = np.linalg.pinv(covariance), 0.0
        for stratum, degrees in enumerate(self.stratum_degrees):
            own = influence[self.stratum == stratum]
            share = own.T @ own @ inverse
            load += (np.trace(share @ share) + np.trace(share) ** 2) / degrees
        degrees = min((size + size**2) / max(load, 1e-12), self.stratum_degrees.sum())
        test = joint_test(estimates[None], covariance[None], np.array([degrees]), hotelling=True)
        return float(test["p_value"][0]), degrees


def level_means(coefficients: Floats, level: Integers, person: Integers, covariates: Floats) -> LevelMeans:
    """A row for each fitted series. Levels and people are numbered from 0."""
    sizes, visits = np.bincount(level), np.bincount(person)
    spread = covariates.std(axis=0)
    design = np.column_stack([np.eye(len(sizes))[level], (covariates - covariates.mean(axis=0)) / spread])
    if np.linalg.matrix_rank(design) < design.shape[1] or len(visits) <= design.shape[1]:
        raise InputError(
            "The covariates cannot be told apart from each other or from what is compared. Drop a covariate."
        )
    recurring = visits.max() > 1
    stratum = np.zeros(len(visits), dtype=np.int64)
    if not recurring:
        stratum[person] = level
    members = np.bincount(stratum)[stratum]

    means, influence = [], []
    for values in coefficients.T:
        shrink = _shrinkage(design, values, person, visits)[person]
        x = design - shrink[:, None] * _person_means(design, person)
        y = values - shrink * _person_means(values[:, None], person)[:, 0]
        estimate, changes = _jackknife(x, y, person)
        means.append(estimate[: len(sizes)])
        influence.append(changes[:, : len(sizes)] * np.sqrt((members - 1) / members)[:, None])
    degrees = np.array([sizes.min()] if recurring else sizes) - 1.0
    degrees *= 1 - covariates.shape[1] / (len(level) - len(sizes))
    return LevelMeans(np.stack(means, axis=-1), np.stack(influence, axis=-1), stratum, degrees)


def compare_levels(
    fit: LevelMeans, period_h: float, names: list[str]
) -> tuple[dict[str, float], list[dict[str, Any]]]:
    """The p values across all levels, and each later level's difference from the first."""
    change, pull = fit.means[1:] - fit.means[0], fit.influence[:, 1:] - fit.influence[:, :1]
    people = len(pull)
    p_values = {
        "curve": fit.test(change.ravel(), pull.reshape(people, -1))[0],
        "rhythm": fit.test(change[:, 1:].ravel(), pull[..., 1:].reshape(people, -1))[0],
    }
    shape = Shape(fit.means, period_h)
    # With no rhythm, a peak is undefined and the delta method does not hold for an amplitude.
    rhythmic = np.array(
        [fit.test(mean[1:], fit.influence[:, at, 1:])[0] < ALPHA for at, mean in enumerate(fit.means)]
    )
    usable = np.where(rhythmic & ~shape.flat, 1.0, np.nan)
    quantities = {
        "mesor": (fit.means[:, 0], fit.influence[..., 0]),
        "amplitude": (shape.amplitude, (fit.influence * shape.amplitude_gradient).sum(axis=2) * usable),
        "peak_hour": (shape.peak_hour * usable, (fit.influence * shape.peak_gradient).sum(axis=2) * usable),
    }
    rows: list[dict[str, Any]] = []
    for name, (values, influence) in quantities.items():
        gaps, pulls = values[1:] - values[0], influence[:, 1:] - influence[:, :1]
        gaps = wrapped(gaps, period_h) if name == "peak_hour" else gaps
        p_values[name] = fit.test(gaps, pulls)[0] if np.isfinite(pulls).all() else np.nan
        for at, gap in enumerate(gaps):
            label = {"level": names[at + 1], "reference": names[0], "quantity": name}
            rows.append({**label, **_difference(fit, gap, pulls[:, at])})
    return p_values, rows


def _difference(fit: LevelMeans, gap: float, influence: Floats) -> dict[str, float]:
    p_value, degrees = np.nan, np.nan
    if np.isfinite(influence).all():
        p_value, degrees = fit.test(np.array([gap]), influence[:, None])
    reach = t_quantile(np.array([degrees]))[0] * np.linalg.norm(influence)
    return {"difference": gap, "low": gap - reach, "high": gap + reach, "p_value": p_value}


def _person_means(columns: Floats, person: Integers) -> Floats:
    sums = np.column_stack([np.bincount(person, column) for column in columns.T])
    means: Floats = (sums / np.bincount(person)[:, None])[person]
    return means


def _shrinkage(design: Floats, values: Floats, person: Integers, visits: Integers) -> Floats:
    """How much of each person's mean to take out for random-effects least squares."""
    within_x = design - _person_means(design, person)
    within_y = values - _person_means(values[:, None], person)[:, 0]
    within, within_rank = _residual_squares(within_x, within_y)
    if len(values) - len(visits) - within_rank < 2:
        return np.zeros(len(visits))
    noise = within / (len(values) - len(visits) - within_rank)
    total, rank = _residual_squares(design, values)
    between = max(total / (len(values) - rank) - noise, 0)
    kept: Floats = np.sqrt(noise / np.maximum(noise + visits * between, 1e-300))
    return 1 - np.maximum(kept, 1e-3)


def _residual_squares(x: Floats, y: Floats) -> tuple[float, int]:
    solution, _, rank, _ = np.linalg.lstsq(x, y, rcond=1e-10)
    return float(np.sum((y - x @ solution) ** 2)), int(rank)


def _jackknife(x: Floats, y: Floats, person: Integers) -> tuple[Floats, Floats]:
    """The least-squares estimate, and how it changes when each person is left out."""
    inverse = np.linalg.inv(x.T @ x)
    estimate = inverse @ (x.T @ y)
    residuals, visits = y - x @ estimate, np.bincount(person)
    by_person, ends = np.argsort(person, kind="stable"), np.cumsum(visits)
    changes = np.empty((len(visits), x.shape[1]))
    for count in np.unique(visits):
        rows = by_person[ends[visits == count, None] - count + np.arange(count)]
        weights = x[rows] @ inverse
        leverage = weights @ x[rows].transpose(0, 2, 1)
        # A person who alone decides a covariate's effect has a residual of zero, and so no influence.
        unfitted = np.linalg.solve(np.eye(count) - _MOST_LEVERAGE * leverage, residuals[rows][..., None])
        changes[visits == count] = (weights * unfitted).sum(axis=1)
    return estimate, changes
