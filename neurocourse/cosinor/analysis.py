"""The `cosinor` analysis: each person's rhythm, the population's, and the differences between groups."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from neurocourse.cosinor.curve import coefficients_in
from neurocourse.cosinor.groups import compare_groups
from neurocourse.cosinor.inference import ALPHA
from neurocourse.cosinor.periodogram import WEEK_H, beyond_chance, periodogram
from neurocourse.cosinor.population import population_mean
from neurocourse.cosinor.schema import CosinorParams, CosinorResult, Population
from neurocourse.cosinor.series import (
    Series,
    fit_series,
    no_one_left,
    ratings_table,
    split_series,
    unrated,
    wake_columns,
    wake_sources,
    wake_warnings,
    with_discoveries,
)
from neurocourse.errors import InputError
from neurocourse.outcome import Outcome, Progress, excluded_table, ignore_progress
from neurocourse.waking.axis import place_ratings
from neurocourse.waking.clock import Floats, local_hours

_EPOCH = date(1970, 1, 1)


def analyse(
    participants: pd.DataFrame,
    checkins: pd.DataFrame,
    wakes: pd.DataFrame,
    params: CosinorParams,
    progress: Progress = ignore_progress,
) -> Outcome[CosinorResult]:
    by_wave = params.compare == "wave"
    if by_wave and len(checkins) and ("wave" not in checkins or checkins["wave"].isna().all()):
        raise InputError("compare is wave, but no rating falls in a wave. Name the study's waves first.")
    series = split_series(place_ratings(checkins, wakes), params.symptom, by_wave=by_wave)
    if not len(series):
        raise no_one_left(unrated(participants, series.ratings["participant"], params.symptom))
    progress(0.3)

    waking = wake_columns(series, wakes)
    has_wakes = (waking["first_rating_days"] == 0).any()
    on_wake = params.time_base == "wake" or (
        params.time_base == "auto" and has_wakes and params.period_h <= 24
    )
    hours, origin = (series.column("hours_awake"), None) if on_wake else _clock_hours(series, params.period_h)
    fits, _ = fit_series(series, hours, params.errors, period_h=params.period_h, harmonics=params.harmonics)
    reason = fits.pop("reason").mask(fits["days"] < params.min_days, f"fewer than {params.min_days} days")
    kept = reason.isna().to_numpy()
    reason = "wave " + fits["wave"] + ": " + reason if by_wave else reason
    excluded = unrated(participants, fits["participant"], params.symptom)
    excluded += zip(fits["participant"][~kept], reason[~kept], strict=True)
    if not kept.any():
        raise no_one_left(excluded)
    people = with_discoveries(pd.concat([fits, waking], axis=1)[kept])
    series, hours = series.keeping(kept[series.number]), hours[kept[series.number]]
    progress(0.6)

    ratings = local_hours(series.ratings, "time"), series.column("value"), series.starts
    spectrum, highest = periodogram(*ratings)
    day = series.column("day") if params.errors == "clustered" else None
    people["best_period_h"], best_period = beyond_chance(*ratings, day, spectrum, highest)
    compared = compare_groups(people, series, participants, params)
    population = None
    if len(people) > 1 and not by_wave:
        coefficients = coefficients_in(people)[:, : 1 + 2 * params.harmonics]
        population = Population.model_validate(population_mean(coefficients, params.period_h))
    progress(0.9)

    # One person's spectrum is theirs alone, so it is stored under their code and stays out of the result.
    alone = people["participant"].nunique() == 1
    spectrum.insert(
        0, "participant", pd.Series(people["participant"][0] if alone else None, spectrum.index, "str")
    )
    excluded_rows = excluded_table(excluded + compared.excluded)
    result = CosinorResult(
        finding="",
        time_base="wake" if on_wake else "clock",
        origin=origin,
        participants=people["participant"].nunique(),
        excluded=len({code for code, _ in excluded} - set(people["participant"].array)),
        rhythmic=people["rhythmic"].sum(),
        beats_line=people["beats_line"].sum(),
        wake_sources=wake_sources(people) if on_wake else None,
        population=population,
        comparison=compared.summary,
        best_period_h=None if alone else best_period,
    )
    result.finding = _finding(result, params, len(people), int(people["p_value"].count()))
    tables = {"participants": people, "excluded": excluded_rows, **compared.tables()}
    tables |= {"periodogram": spectrum, "ratings": ratings_table(series, hours)}
    figures = {"population": not alone, "people": True, "peaks": not alone, "periodogram": len(spectrum) > 0}
    warnings = (wake_warnings(people) if on_wake else []) + _untested(people)
    return Outcome(result, tables, [name for name, drawn in figures.items() if drawn], warnings)


def _clock_hours(series: Series, period_h: float) -> tuple[Floats, date | None]:
    """Hours on the local clock, and the date they count from if that matters."""
    local = local_hours(series.ratings, "time")
    if (24 / period_h).is_integer():
        # Past midnight they run on from 24, so that a late evening stays at the end of its day's line.
        return local - 24 * series.column("date"), None
    origin = _EPOCH + timedelta(days=local.min() // 24)
    if period_h % WEEK_H == 0:
        origin -= timedelta(days=origin.weekday())
    return (local - 24 * (origin - _EPOCH).days) % period_h, origin


def _untested(people: pd.DataFrame) -> list[str]:
    count = people["p_value"].isna().sum()
    if not count:
        return []
    return [
        f"{count} of {len(people)} curves rest on too few days to show how days differ, so they have no "
        "intervals or test. With errors set to independent they would."
    ]


def _finding(result: CosinorResult, params: CosinorParams, curves: int, tested: int) -> str:
    noun = "curves" if curves > result.participants else "person" if tested == 1 else "people"
    verb = "shows" if 1 in (result.rhythmic, tested) else "show"
    rhythm = f"a {params.period_h:g} h rhythm in {params.symptom}"
    parts = [
        f"{result.rhythmic} of {tested} {noun}{' with enough days' * (tested < curves)} {verb} {rhythm}"
        if tested
        else f"No one rated on enough days to be tested for {rhythm}"
    ]
    if (mean := result.population) and mean.p_value is not None and np.isfinite(mean.p_value):
        if mean.p_value < ALPHA and mean.peak_hour is not None:
            start = "waking" if result.time_base == "wake" else f"midnight {result.origin or ''}".strip()
            parts.append(
                f"the mean curve has amplitude {mean.amplitude:.2f} and peaks {mean.peak_hour:.1f} h "
                f"after {start} ({stated_p(mean.p_value)})"
            )
        else:
            parts.append(f"the mean curve shows no rhythm ({stated_p(mean.p_value)})")
    if (test := result.comparison) and test.curve_p_value is not None:
        if np.isfinite(test.curve_p_value):
            verdict = "differ" if test.curve_p_value < ALPHA else "show no clear difference"
            parts.append(f"the {test.by}s {verdict} ({stated_p(test.curve_p_value)})")
        else:
            parts.append(f"the {test.by}s have too few people to compare whole curves")
    return "; ".join(parts) + "."


def stated_p(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
