"""Each person's curve, level, direction and phenotype. A person's phenotype never depends on anyone else."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.cosinor.curve import basis
from neurocourse.cosinor.inference import ALPHA, FLAT, standard_errors, t_quantile
from neurocourse.cosinor.series import (
    Series,
    first_that_holds,
    fit_series,
    rated_span,
    split_series,
    wake_columns,
)
from neurocourse.fatigue.day_sums import cosinor_from, day_sums, slope_from
from neurocourse.fatigue.outliers import judge_days
from neurocourse.fatigue.rule import BANDS, PHENOTYPES, band_numbers, phenotype_numbers, probability_column
from neurocourse.fatigue.schema import PhenotypeParams
from neurocourse.groups.tables import text
from neurocourse.waking.axis import place_ratings
from neurocourse.waking.clock import Floats

NO_DIRECTION = "fatigue is in a middle band but neither rises nor falls"
_RESAMPLED_AT_ONCE = 20_000
_LEAST_RATED_SHARE = 2 / 3
"""Of the waking hours. Fitted to less, a cosinor can swing off the scale in the rest."""


@dataclass(frozen=True)
class Phenotypes:
    people: pd.DataFrame
    """A row for everyone with a fatigue rating. Where `phenotype` is missing, `reason` says why; the
    curve (`mesor, cos, sin`) is still there whenever the ratings fix one."""
    days: pd.DataFrame
    series: Series
    """All ratings, in the order of `people`, with a column `outlier`."""


def phenotype_people(
    checkins: pd.DataFrame, wakes: pd.DataFrame, params: PhenotypeParams | None = None
) -> Phenotypes:
    params = params or PhenotypeParams()
    rated = split_series(place_ratings(checkins, wakes), "fatigue")
    days = judge_days(rated, params)
    outlier = np.repeat(days["outlier"].to_numpy(), days["n"])
    series = rated.keeping(~outlier) if params.drop_outliers else rated
    fits, regressions = fit_series(series, series.column("hours_awake"), params.errors)
    fits = fits.drop(columns=["wave", "cos2", "sin2", "cos3", "sin3"]).assign(days=rated.days)

    opens, closes = _level_hours(series, params)
    weights = _level_weights(opens, closes)
    level = (regressions.coefficients * weights).sum(axis=1)
    level_error = standard_errors(weights, regressions.drift_covariance)
    reach = t_quantile(regressions.drift_degrees) * level_error
    trend = _trend(fits["sin"].to_numpy(), fits["slope"].to_numpy(), params)
    trend[np.isnan(level)] = np.nan
    band, kind = band_numbers(level), phenotype_numbers(level, trend >= FLAT)
    reasons = {
        f"fewer than {params.min_days} days": rated.days < params.min_days,
        **{why: (fits["reason"] == why).to_numpy() for why in fits["reason"].dropna().unique()},
        NO_DIRECTION: (np.abs(trend) < FLAT) & (band > 0) & (band < len(BANDS) - 1),
    }
    reason = first_that_holds(reasons)
    named = pd.isna(reason)
    chances = _resample(series, named, weights, params)

    found = {
        "participant": fits["participant"],
        "phenotype": text(PHENOTYPES, np.where(named, kind, -1)),
        "stability": chances[np.arange(len(kind)), kind],
        "level": level,
        "level_low": level - reach,
        "level_high": level + reach,
        "level_from_hour": opens,
        "level_to_hour": closes,
        "band": text(BANDS, np.where(np.isnan(level), -1, band)),
        "direction": first_that_holds(
            {"rising": trend >= FLAT, "falling": trend <= -FLAT, "flat": ~np.isnan(trend)}
        ),
        "direction_certain": _certain(fits, params) & ~np.isnan(trend),
        **{probability_column(name): chances[:, at] for at, name in enumerate(PHENOTYPES)},
        "outlier_days": np.bincount(
            rated.number[rated.day_starts[:-1]][days["outlier"]], minlength=len(rated)
        ),
    }
    parts = [pd.DataFrame(found), fits.drop(columns=["participant", "reason"]), wake_columns(rated, wakes)]
    people = pd.concat(parts, axis=1).assign(reason=reason)
    return Phenotypes(people, days, Series(rated.ratings.assign(outlier=outlier)))


def _level_hours(series: Series, params: PhenotypeParams) -> Floats:
    """Two rows: the hours between which each person's curve is averaged."""
    if params.level == "mesor":
        return np.outer([0.0, 24], np.ones(len(series)))
    rated = rated_span(series, series.column("hours_awake"))
    earliest, latest = rated.clip(0, params.waking_hours)
    narrow = latest - earliest < _LEAST_RATED_SHARE * params.waking_hours
    return np.where(narrow, rated, np.array([[0], [params.waking_hours]]))


def _level_weights(opens: Floats, closes: Floats) -> Floats:
    """Each person's level is this combination of MESOR, cos and sin."""
    weights = basis((opens + closes) / 2)
    weights[:, 1:] *= np.sinc((closes - opens) / 24)[:, None]
    return weights


def _trend(sin: Floats, slope: Floats, params: PhenotypeParams) -> Floats:
    """Positive is rising. The acrophase of cos(ωt + φ) has the sign of minus the sine's coefficient."""
    return slope.copy() if params.direction == "slope" else -sin


def _certain(fits: pd.DataFrame, params: PhenotypeParams) -> pd.Series:
    if params.direction == "slope":
        return fits["slope_p_value"] < ALPHA
    return fits["peak_hour_low"] // 12 == fits["peak_hour_high"] // 12


def _resample(series: Series, wanted: NDArray[np.bool_], weights: Floats, params: PhenotypeParams) -> Floats:
    """Under resampled days, each person's share of each phenotype."""
    chances = np.full((len(series), len(PHENOTYPES)), np.nan)
    sums, first_day = day_sums(series), np.cumsum(series.days) - series.days
    for days in np.unique(series.days[wanted]):
        # Seeded by the number of days, so a person gets the same draws alone as in any cohort.
        rng = np.random.default_rng([params.seed, days])
        draws = rng.multinomial(days, np.full(days, 1 / days), params.resamples).T.astype(float)
        alike = np.flatnonzero(wanted & (series.days == days))
        for batch in np.array_split(alike, -(-len(alike) * params.resamples // _RESAMPLED_AT_ONCE)):
            resampled = sums[:, first_day[batch, None] + np.arange(days)] @ draws
            mesor, cos, sin = cosinor_from(resampled)
            level = mesor + weights[batch, 1:2] * cos + weights[batch, 2:] * sin
            kind = phenotype_numbers(level, _trend(sin, slope_from(resampled), params) >= FLAT)
            valid = ~np.isnan(level)
            cell = (np.arange(len(batch))[:, None] * len(PHENOTYPES) + kind)[valid]
            counts = np.bincount(cell, minlength=len(batch) * len(PHENOTYPES)).reshape(len(batch), -1)
            chances[batch] = counts / np.maximum(valid.sum(axis=1, keepdims=True), 1)
    return chances
