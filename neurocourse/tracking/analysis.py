"""`tracking`: each person's one-step forecasts, scored beside honest baselines."""

import math
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from neurocourse.errors import InputError
from neurocourse.groups.tables import floats, typed_table
from neurocourse.outcome import Outcome, Progress, excluded_table, ignore_progress
from neurocourse.series.select import Series, by_person
from neurocourse.tracking.departures import find_departures
from neurocourse.tracking.schema import ModelScore, TrackingParams, TrackingResult
from neurocourse.tracking.tracker import Forecasts, Tracker, models_run

Floats = NDArray[np.float64]
_FEWEST_SCORED = 5
_FEWEST_BLOCKS = 20
_SWEEP_ERRORS, _SWEEP_DISTANCES = (1, 2, 3), (0.25, 0.5, 1, 2)
_SWEEP_PEOPLE, _SWEEP_VALUES = 10, 5000
_PEOPLE = {"participant": "str", "values": "int64", "forecasts": "int64"} | {
    **floats(
        "rmse", "mae", "persistence_rmse", "ar_rmse", "kalman_rmse", "ran_rmse", "coverage", "units", "drift"
    ),
    "next_model": "str",
    **floats("next_expected", "next_low", "next_high"),
    "departures": "int64",
}
_SWEEP = {"participant": "str", **floats("error", "distance", "units", "rmse", "kalman_rmse")}
_DEPARTURES = {
    "row": "int64",
    "direction": "str",
    **floats("usual", "level"),
    "values": "int64",
    "ongoing": "bool",
}


def analyse(
    series: Series, participants: pd.DataFrame, params: TrackingParams, progress: Progress = ignore_progress
) -> Outcome[TrackingResult]:
    times, values, models = series.seconds, series.rows["value"].to_numpy(), models_run(params)
    needed = (params.warmup or params.least_warmup) + _FEWEST_SCORED
    tracked = {code: own for code, own in by_person(series.rows) if own.stop - own.start >= needed}
    if not tracked:
        raise InputError(f"Nobody has the {needed} values that these `lags` and this `warmup` need.")

    people: list[tuple[Any, ...]] = []
    departures: list[tuple[Any, ...]] = []
    scored, parts, blocks = [], [], []
    for code, own in tracked.items():
        t, y = times[own], values[own]
        tracker, forecasts, warmup = _track(t, y, params, series.limits)
        chosen, later = forecasts.chosen(), y[warmup:]
        errors = later - np.vstack([chosen[0], forecasts.mean])
        inside = (np.vstack([chosen[1], forecasts.low]) <= later) & (
            later <= np.vstack([chosen[2], forecasts.high])
        )
        losses = np.array([errors**2, np.abs(errors), inside, np.ones_like(errors)])
        # People are independent. A small cohort's series are also cut into stretches, which nearly are.
        cuts = min(math.ceil(_FEWEST_BLOCKS / len(tracked)), len(later))
        blocks.append(np.add.reduceat(losses, np.arange(cuts) * len(later) // cuts, axis=2))
        squared, absolute, coverage, _ = blocks[-1].sum(axis=2) / len(later)
        rmse = dict(zip(models, np.sqrt(squared[1:]), strict=True))
        found, coming = find_departures(y, params.alerts, series.limits), tracker.next()
        people.append(
            (
                *(code, len(y), len(later), np.sqrt(squared[0]), absolute[0]),
                *(rmse.get(name, np.nan) for name in ("persistence", "ar", "kalman", "ran")),
                *(coverage[0], coming.units[0], tracker.state["drifts"][int(params.model == "ran")]),
                *(models[coming.used[0]], *(each[0] for each in coming.chosen()), len(found)),
            )
        )
        departures += [
            (own.start + raised, direction, usual, level, (ended or len(y)) - first, ended is None)
            for first, raised, ended, direction, usual, level in found
        ]
        scored.append(np.arange(own.start + warmup, own.stop))
        parts.append(np.array([*chosen, forecasts.units, forecasts.used]))
        progress(0.9 * own.stop / len(values))

    expected, low, high, units, used = np.hstack(parts)
    scores = _scores(["chosen", *models], np.concatenate(blocks, axis=2))
    scores = [scores[0].model_copy(update={"model": params.model})] + [
        score for score in scores[1:] if score.model != params.model
    ]
    raised_at = typed_table(departures, _DEPARTURES)
    tables = {
        "participants": typed_table(people, _PEOPLE),
        "models": pd.DataFrame([score.model_dump() for score in scores]),
        "forecasts": series.rows.take(np.concatenate(scored))
        .reset_index(drop=True)
        .assign(expected=expected, low=low, high=high, units=units.astype(int))
        .assign(model=pd.array(models, dtype="str").take(used.astype(int))),
        "departures": series.rows.take(raised_at.pop("row"))
        .drop(columns="value")
        .reset_index(drop=True)
        .join(raised_at),
        "sensitivity": _sensitivity(
            series, tracked if params.sensitivity and "ran" in models else {}, params
        ),
        "excluded": excluded_table(
            (code, f"fewer than {needed} values")
            for code in participants["participant"]
            if code not in tracked
        ),
    }
    figures = ["forecasts", "errors", "coverage", *["units"] * ("ran" in models)]
    figures += ["sensitivity"] * (len(tables["sensitivity"]) > 0)
    return Outcome(_result(series, params, scores, tables), tables, figures, series.warnings)


def _track(
    times: Floats, values: Floats, params: TrackingParams, limits: tuple[float, float]
) -> tuple[Tracker, Forecasts, int]:
    warmup = params.warmup or max(len(values) // 4, params.least_warmup)
    tracker = Tracker.start(times[:warmup], values[:warmup], params, limits)
    return tracker, tracker.advance(times[warmup:], values[warmup:]), warmup


def _scores(models: list[str], blocks: Floats) -> list[ModelScore]:
    """`blocks` has sums of squared errors, absolute errors, hits and ones, by model and block."""
    squared, absolute, coverage, _ = blocks.sum(axis=2) / blocks[3, 0].sum()
    baseline, count = models.index("persistence"), blocks.shape[2]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.sqrt(squared / squared[baseline])
        shares = blocks[0] / blocks[0].sum(axis=1, keepdims=True)
    # By the delta method, a block's pull on the ratio's logarithm is half the difference of its shares.
    error = np.sqrt(((shares - shares[baseline]) ** 2).sum(axis=1) * count / (count - 1)) / 2
    factor = np.exp(special.stdtrit(count - 1, 0.975) * error)
    return [
        ModelScore(
            model=model,
            rmse=np.sqrt(squared[row]),
            mae=absolute[row],
            ratio=ratio[row],
            ratio_low=ratio[row] / factor[row],
            ratio_high=ratio[row] * factor[row],
            coverage=coverage[row],
        )
        for row, model in enumerate(models)
    ]


def _sensitivity(series: Series, tracked: dict[str, slice], params: TrackingParams) -> pd.DataFrame:
    """The network under other novelty settings, on a seeded sample of people, each cut to a bounded length."""
    codes, times, values = list(tracked), series.seconds, series.rows["value"].to_numpy()
    rows = []
    for place in sorted(np.random.default_rng(params.seed).permutation(len(codes))[:_SWEEP_PEOPLE]):
        own, longest = tracked[codes[place]], _SWEEP_VALUES + (params.warmup or params.least_warmup)
        t, y = times[own][:longest], values[own][:longest]
        for error, distance in product(_SWEEP_ERRORS, _SWEEP_DISTANCES):
            novelty = params.novelty.model_copy(update={"error": error, "distance": distance})
            _, forecasts, warmup = _track(t, y, params.model_copy(update={"novelty": novelty}), series.limits)
            rmse = dict(
                zip(forecasts.models, np.sqrt(((forecasts.mean - y[warmup:]) ** 2).mean(axis=1)), strict=True)
            )
            rows.append((codes[place], error, distance, forecasts.units[-1], rmse["ran"], rmse["kalman"]))
    return typed_table(rows, _SWEEP)


def _result(
    series: Series, params: TrackingParams, scores: list[ModelScore], tables: dict[str, pd.DataFrame]
) -> TrackingResult:
    own, baseline = scores[0], next(score for score in scores if score.model == "persistence")
    verdict = (
        "better than" if own.ratio_high < 1 else "worse than" if own.ratio_low > 1 else "about the same as"
    )
    unit = f" {series.unit}".rstrip()
    return TrackingResult(
        finding=(
            f"The model {params.model} forecasts {series.label} with an RMSE of {own.rmse:.3g}{unit}, "
            f"{verdict} repeating the last value "
            f"({baseline.rmse:.3g}); its 95% intervals held {own.coverage:.1%} of {len(tables['forecasts']):,} values."
        ),
        series=series.label,
        unit=series.unit,
        model=params.model,
        people=len(tables["participants"]),
        forecasts=len(tables["forecasts"]),
        rmse=own.rmse,
        persistence_rmse=baseline.rmse,
        coverage=own.coverage,
        models=scores,
        departures=len(tables["departures"]),
    )
