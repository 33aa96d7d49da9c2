"""The forecast models of one set of progression groups, fitted to every past occasion of the training people."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurocourse.als.forecast.covariates import Scaling, covariates, fit_scaling
from neurocourse.als.forecast.hazard import Hazard, fit_hazard
from neurocourse.als.forecast.occasions import Future, Known, score_column, span_days
from neurocourse.als.forecast.score import FEWEST_PEOPLE, ScoreModel, fit_score
from neurocourse.als.scale import DAYS_PER_MONTH, FEATURE_MAXIMUM
from neurocourse.als.schema import CURVE_MONTHS, HORIZONS_MONTHS, Method
from neurocourse.als.strata import Strata
from neurocourse.groups.extremes import far_limits

Array = NDArray[Any]
MOST_PEOPLE = 3_000
"""Forecasts are fitted and validated on a seeded sample of a larger cohort, which bounds their cost."""
_STATE_PENALTY = 15.0


class Regressions(NamedTuple):
    """A part that had too few outcomes to learn from is None."""

    scaling: Scaling
    next_state: Array | None
    """Multinomial coefficients of the next state if alive: covariates, then the intercept, x states."""
    hazard: Hazard | None
    score_6: ScoreModel | None
    score_12: ScoreModel | None


class Forecasts(NamedTuple):
    """A row per occasion; NaN where no model could be fitted."""

    next_state: Array
    """The chance of each state, then of death. If that is NaN, the others are given survival."""
    score: Array
    """Occasions x horizons x (median, low, high)."""
    survival: Array
    """Occasions x CURVE_MONTHS x (chance, low, high)."""


class Prognosis(NamedTuple):
    """The time since onset says much, so people without an onset date have models of their own."""

    with_onset: Regressions | None
    without_onset: Regressions | None

    def forecast(self, known: Known, strata: Strata) -> Forecasts:
        count = len(known.person)
        shapes = (len(strata.names) + 1,), (len(HORIZONS_MONTHS), 3), (len(CURVE_MONTHS), 3)
        forecasts = Forecasts(*(np.full((count, *shape), np.nan) for shape in shapes))
        dated = ~np.isnan(known.onset_day) & (self.with_onset is not None)
        for models, rows, with_onset in ((self.with_onset, dated, True), (self.without_onset, ~dated, False)):
            if models is not None and rows.any():
                some = known.take(rows)
                columns = models.scaling.apply(covariates(some, strata, with_onset=with_onset))
                _fill(forecasts, rows, models, columns, some, strata.method)
        return forecasts


def _fill(
    out: Forecasts, rows: Array, models: Regressions, columns: Array, known: Known, method: Method
) -> None:
    if models.next_state is not None:
        logits = columns @ models.next_state[:-1] + models.next_state[-1]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        out.next_state[rows, :-1] = odds / odds.sum(axis=1, keepdims=True)
    if models.hazard is not None and models.next_state is not None:
        months = np.maximum(known.day + span_days(method) - known.made_on, 0) / DAYS_PER_MONTH
        out.next_state[rows, -1] = models.hazard.death_by(columns, months)
        out.next_state[rows, :-1] *= 1 - out.next_state[rows, -1:]
    if models.hazard is not None:
        out.survival[rows] = models.hazard.survival(columns)
    for horizon, model in enumerate((models.score_6, models.score_12)):
        if model is not None:
            out.score[rows, horizon] = model.predict(columns, known.window[:, -1, score_column(method)])


def sample_people(people: Array, seed: int) -> Array:
    return np.sort(np.random.default_rng(seed).permutation(people)[:MOST_PEOPLE])


def fit_prognosis(
    known: Known, future: Future, strata: Strata, *, needed_for: Known | None = None
) -> Prognosis:
    """`needed_for` spares fitting the models without onset if none of those occasions will use them."""
    dated = ~np.isnan(known.onset_day)
    with_onset = None
    # The onset is not worth having at the price of most of the cohort.
    if 2 * dated.sum() >= len(dated):
        with_onset = _fit(known.take(dated), future.take(dated), strata, with_onset=True)
    if with_onset is not None and needed_for is not None and not np.isnan(needed_for.onset_day).any():
        return Prognosis(with_onset, None)
    return Prognosis(with_onset, _fit(known, future, strata, with_onset=False))


def _fit(known: Known, future: Future, strata: Strata, *, with_onset: bool) -> Regressions | None:
    if len(np.unique(known.person)) < FEWEST_PEOPLE:
        return None
    raw = covariates(known, strata, with_onset=with_onset)
    scaling = fit_scaling(raw, unbounded=not FEATURE_MAXIMUM.keys() >= set(strata.method.features))
    columns = scaling.apply(raw)
    seen = future.observed
    next_state = None
    if len(np.unique(known.person[seen])) >= FEWEST_PEOPLE:
        next_state = _fit_states(columns[seen], strata.state(future.window[seen]), len(strata.names))
    months = np.maximum(future.end_day - known.made_on, 0) / DAYS_PER_MONTH
    hazard = fit_hazard(columns, months, future.died, known.person)
    scores = (_fit_horizon(columns, known, future, strata.method, at) for at in range(len(HORIZONS_MONTHS)))
    return Regressions(scaling, next_state, hazard, *scores)


def _fit_states(columns: Array, states: Array, count: int) -> Array:
    from sklearn.linear_model import LogisticRegression

    # Half an imagined average patient in each state, so that none is absent or held impossible.
    rows, labels = np.vstack([columns, np.zeros((count, columns.shape[1]))]), np.r_[states, np.arange(count)]
    weights = np.r_[np.ones(len(states)), np.full(count, 0.5)]
    fit = LogisticRegression(C=1 / _STATE_PENALTY, solver="newton-cholesky").fit(rows, labels, weights)
    coefficients = np.vstack([fit.coef_.T, fit.intercept_])
    return np.column_stack([np.zeros(len(coefficients)), coefficients]) if count == 2 else coefficients


def _fit_horizon(
    columns: Array, known: Known, future: Future, method: Method, horizon: int
) -> ScoreModel | None:
    column, rows = score_column(method), ~np.isnan(future.score[:, horizon])
    now, later = known.window[rows, -1, column], future.score[rows, horizon]
    name = method.features[column]
    if name not in FEATURE_MAXIMUM and rows.any():
        now, later = np.clip([now, later], *far_limits(later))
    # A measurement that was never negative is taken to be unable to be.
    floor = 0 if (later >= 0).all() else -np.inf
    return fit_score(
        columns[rows], now, later, known.person[rows], np.array([floor, FEATURE_MAXIMUM.get(name, np.inf)])
    )
