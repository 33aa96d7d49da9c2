"""Held-out forecasts, scored against what happened and against simple baselines."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.als.clustering import find_groups
from neurocourse.als.cohort import Cohort
from neurocourse.als.forecast.occasions import Future, Known, history, score_column, span_days
from neurocourse.als.forecast.prognosis import Forecasts, Prognosis, fit_prognosis, sample_people
from neurocourse.als.forecast.weights import censoring_weights, outcome_weights, shares_by
from neurocourse.als.scale import DAYS_PER_MONTH
from neurocourse.als.schema import (
    CURVE_MONTHS,
    HORIZONS_MONTHS,
    Accuracy,
    Method,
    ScoreAccuracy,
    StateForecast,
    SurvivalAccuracy,
    Validation,
)
from neurocourse.als.strata import Strata, freeze
from neurocourse.groups.tables import floats, typed_table
from neurocourse.outcome import Progress, ignore_progress

Array = NDArray[Any]
FEWEST_PEOPLE = 60
CHECKED_MONTHS = (12, 24)
_FEWEST_OUTCOMES = 20
_BOOTSTRAPS = 400
_CALIBRATION = {"n": "int64", **floats("predicted", "observed")}


class Baselines(NamedTuple):
    """Forecasts from the current state alone. The first axis is later visits, then first windows."""

    table: Array
    """2 x states x (states, then death)."""
    survival: Array
    """2 x states x CHECKED_MONTHS."""


class HeldOut(NamedTuple):
    """A row per occasion, forecast by models that never saw the person."""

    known: Known
    future: Future
    forecasts: Forecasts
    state: Array
    outcome: Array
    """The next state, or one past the last for death. Meaningless if neither is known."""
    table: Array
    state_survival: Array


def current_and_next(known: Known, future: Future, strata: Strata) -> tuple[Array, Array]:
    state = strata.state(known.window)
    state[known.is_first] = strata.group(known.window[known.is_first])
    outcome = np.full(len(state), len(strata.names))
    outcome[future.observed] = strata.state(future.window[future.observed])
    return state, outcome


def fit_baselines(known: Known, future: Future, strata: Strata) -> Baselines:
    count = len(strata.names)
    state, outcome = current_and_next(known, future, strata)
    stratum = known.is_first * count + state

    def shares(outcomes: Array, weights: Array, kinds: int) -> Array:
        found = shares_by(stratum, outcomes, weights, (2 * count, kinds))
        overall = shares_by(np.zeros_like(stratum), outcomes, weights, (1, kinds))
        return np.where(np.isnan(found), overall, found).reshape(2, count, kinds)

    table = shares(outcome, outcome_weights(future, known.day, span_days(strata.method), stratum), count + 1)
    survival = [shares(*_alive_at(months, known, future, stratum), 2)[..., 1] for months in CHECKED_MONTHS]
    return Baselines(table, np.stack(survival, axis=2))


def hold_out(
    known: Known, future: Future, strata: Strata, prognosis: Prognosis, baselines: Baselines
) -> HeldOut:
    state, outcome = current_and_next(known, future, strata)
    cell = known.is_first.astype(int), state
    forecasts = prognosis.forecast(known, strata)
    return HeldOut(known, future, forecasts, state, outcome, baselines.table[cell], baselines.survival[cell])


def cross_validate(
    cohort: Cohort, folds: int, seed: int, progress: Progress = ignore_progress
) -> HeldOut | None:
    """Refit everything in each fold: cuts, patterns, groups, forest, forecasts and baselines."""
    first, method = cohort.first, cohort.timeline.method
    people = sample_people(first.person, seed)
    if len(people) < FEWEST_PEOPLE:
        return None
    fold = np.full(len(cohort.codes), -1)
    fold[people] = np.random.default_rng(seed).permutation(len(people)) % folds
    known, future = history(cohort, people)
    parts = []
    for number in range(folds):
        found = find_groups(first.values[~np.isin(fold[first.person], (-1, number))], method, seed)
        if found.labels is None:
            return None
        strata, test = freeze(found, method, seed), fold[known.person] == number
        training = known.take(~test), future.take(~test), strata
        prognosis = fit_prognosis(*training, needed_for=known.take(test))
        parts.append(
            hold_out(known.take(test), future.take(test), strata, prognosis, fit_baselines(*training))
        )
        progress((number + 1) / folds)
    joined: HeldOut = _rowwise(lambda *columns: np.concatenate(columns), *parts)
    return joined


def first_windows(held: HeldOut) -> HeldOut:
    chosen: HeldOut = _rowwise(lambda column: column[held.known.is_first], held)
    return chosen


def later_visits(held: HeldOut) -> HeldOut:
    chosen: HeldOut = _rowwise(lambda column: column[~held.known.is_first], held)
    return chosen


def _rowwise(change: Any, *parts: Any) -> Any:
    """Apply `change` to the corresponding arrays of nested tuples."""
    if isinstance(parts[0], tuple):
        return type(parts[0])(*(_rowwise(change, *fields) for fields in zip(*parts, strict=True)))
    return change(*parts)


def validation(held: HeldOut, method: Method, seed: int) -> Validation:
    first, later = (
        Accuracy(
            n_people=len(np.unique(part.known.person)),
            next_state=state_accuracy(part, method, seed)[0],
            score=_score_accuracy(part, method),
            survival=_survival_accuracy(part),
        )
        for part in (first_windows(held), later_visits(held))
    )
    return Validation(first_window=first, later_visits=later)


def state_accuracy(
    held: HeldOut | None, method: Method, seed: int
) -> tuple[StateForecast | None, pd.DataFrame]:
    """Brier scores with dropout as censoring, and the table of calibration."""
    unknown = None, typed_table([], _CALIBRATION)
    if held is None:
        return unknown
    weights = outcome_weights(held.future, held.known.day, span_days(method), held.state)
    rows = (weights > 0) & ~np.isnan(held.forecasts.next_state[:, 0])
    if rows.sum() < _FEWEST_OUTCOMES:
        return unknown
    weights, certain = weights[rows], np.eye(method.k + 1)
    happened, stay = certain[held.outcome[rows]], certain[held.state[rows]]
    forecast = np.nan_to_num(held.forecasts.next_state[rows])
    ours, table, stays = (
        ((chances - happened) ** 2).sum(axis=1) for chances in (forecast, held.table[rows], stay)
    )

    _, owner = np.unique(held.known.person[rows], return_inverse=True)
    by_person = np.array([np.bincount(owner, weights * errors) for errors in (ours, table)])
    draws = np.random.default_rng(seed).integers(by_person.shape[1], size=(_BOOTSTRAPS, by_person.shape[1]))
    with np.errstate(invalid="ignore", divide="ignore"):
        ratio = np.divide(*by_person.sum(axis=1))
        low, high = np.quantile(np.divide(*by_person[:, draws].sum(axis=2)), [0.025, 0.975])
    calibration, error = _calibration(forecast.ravel(), happened.ravel(), np.repeat(weights, method.k + 1))
    summary = StateForecast(
        n=len(weights),
        brier=np.average(ours, weights=weights),
        baseline_brier=np.average(table, weights=weights),
        stay_brier=np.average(stays, weights=weights),
        brier_ratio=ratio,
        brier_ratio_low=low,
        brier_ratio_high=high,
        accuracy=np.average(forecast.argmax(axis=1) == held.outcome[rows], weights=weights),
        stay_accuracy=np.average(stays == 0, weights=weights),
        calibration_error=error,
    )
    return summary, calibration


def _calibration(chance: Array, happened: Array, weights: Array) -> tuple[pd.DataFrame, float]:
    _, tenth, counts = np.unique(
        np.minimum(chance * 10, 9).astype(int), return_inverse=True, return_counts=True
    )
    weight = np.bincount(tenth, weights)
    predicted, observed = (np.bincount(tenth, weights * column) / weight for column in (chance, happened))
    error = float(np.average(np.abs(predicted - observed), weights=weight))
    return typed_table(zip(counts, predicted, observed, strict=True), _CALIBRATION), error


def _score_accuracy(held: HeldOut, method: Method) -> list[ScoreAccuracy]:
    found = []
    for horizon, months in enumerate(HORIZONS_MONTHS):
        rows = ~np.isnan(held.future.score[:, horizon] + held.forecasts.score[:, horizon, 0])
        if rows.sum() < _FEWEST_OUTCOMES:
            continue
        known, actual = held.known.take(rows), held.future.score[rows, horizon]
        median, low, high = held.forecasts.score[rows, horizon].T
        start, now = known.window[:, [0, -1], score_column(method)].T
        extended = np.clip(now + (now - start) / known.window_months * months, actual.min(), actual.max())
        found.append(
            ScoreAccuracy(
                months=months,
                n=len(actual),
                coverage=((low <= actual) & (actual <= high)).mean(),
                mean_width=(high - low).mean(),
                mean_error=np.abs(median - actual).mean(),
                carried_forward_error=np.nanmean(np.abs(now - actual)),
                linear_error=np.nanmean(np.abs(extended - actual)),
            )
        )
    return found


def _alive_at(months: int, known: Known, future: Future, stratum: Array) -> tuple[Array, Array]:
    """Whether each person was alive that long after the occasion, and the weight of that answer."""
    followed = (future.end_day - known.made_on) / DAYS_PER_MONTH
    alive = ~(future.died & (followed <= months))
    return alive.astype(int), censoring_weights(followed, future.died, months, stratum)


def _survival_accuracy(held: HeldOut) -> list[SurvivalAccuracy]:
    found = []
    for column, months in enumerate(CHECKED_MONTHS):
        alive, weights = _alive_at(months, held.known, held.future, held.state)
        chance = held.forecasts.survival[:, CURVE_MONTHS.index(months), 0]
        rows = (weights > 0) & ~np.isnan(chance)
        if rows.sum() < _FEWEST_OUTCOMES:
            continue
        measures = chance, alive, (chance - alive) ** 2, (held.state_survival[:, column] - alive) ** 2
        predicted, observed, brier, baseline = (
            np.average(one[rows], weights=weights[rows]) for one in measures
        )
        found.append(
            SurvivalAccuracy(
                months=months,
                n=rows.sum(),
                predicted=predicted,
                observed=observed,
                brier=brier,
                baseline_brier=baseline,
            )
        )
    return found
