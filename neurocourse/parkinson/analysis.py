"""`pd-dynamics`: each person's trend and events, and the cohort's fluctuation over the years."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from neurocourse.errors import InputError
from neurocourse.groups.extremes import far_limits
from neurocourse.groups.tables import count_reasons, dates, floats, typed_table
from neurocourse.outcome import Outcome, Progress, excluded_table, ignore_progress
from neurocourse.parkinson.events import beyond, find_events, grade
from neurocourse.parkinson.glm import GammaFit, fit_gamma
from neurocourse.parkinson.scale import IMPORTANT_DIFFERENCES
from neurocourse.parkinson.schema import (
    ABRUPT,
    ORIGINS,
    UNSTABLE,
    DynamicsParams,
    DynamicsResult,
    Estimate,
    FluctuationModel,
    ImportantDifference,
    Origin,
)
from neurocourse.parkinson.trend import cross_validate, fit_trend
from neurocourse.series.schema import YEAR_DAYS, source_of
from neurocourse.series.select import Series, by_person

Floats = NDArray[np.float64]
_FEW_PEOPLE = 10
_PEOPLE = {
    "participant": "str",
    **dict.fromkeys(("reports", "knots", "abrupt_changes", "unstable_spells"), "int64"),
    **floats("years_at_first", "years_at_last", "mean_gap_days", "penalty", "objective"),
    **floats("fitted_fluctuation", "share_important"),
}
_EVENTS = {"participant": "str", "kind": "str", "start": "int64", "end": "int64"} | {
    **floats("start_years", "end_years", "size"),
    "grade": "str",
}


def analyse(
    series: Series, participants: pd.DataFrame, params: DynamicsParams, progress: Progress = ignore_progress
) -> Outcome[DynamicsResult]:
    daily = series.rows.assign(day=series.local_days).groupby(["participant", "day"])["value"]
    reports, since, excluded = _eligible(
        daily.agg(value="mean", weight="size").reset_index(), participants, params
    )
    important = _important_difference(series, reports["value"], params)
    reports, people, events = _fit_people(reports, important, params, progress)

    measured = reports[reports["fluctuation"].notna()]
    # A gamma variable is positive. The floor is 0.01, or less for a measure whose values are small.
    floor = 0.01 * min(1, _spread(reports["value"]))
    sizes, person = (
        np.maximum(measured["fluctuation"].to_numpy(), floor),
        pd.factorize(measured["participant"])[0],
    )
    fit = fit_gamma(_design(measured["years"].to_numpy()), sizes, person, params.link)
    ones = np.ones((len(sizes), 1))
    mean, low, high = (each[0] for each in fit_gamma(ones, sizes, person).predict(ones[:1]))
    overall = Estimate(value=mean, low=low, high=high)
    result = DynamicsResult(
        finding=_finding(series, since, measured["years"], fit, overall, people, params)
        if sizes.max() > floor
        else f"{series.label} does not fluctuate: every report lies on its trend.",
        series=series.label,
        unit=series.unit,
        since=since,
        people=len(people),
        reports=len(reports),
        mean_fluctuation=overall,
        glm=FluctuationModel(
            link=params.link,
            intercept=fit.coefficient(0),
            slope=fit.coefficient(1),
            p=fit.p(1),
            dispersion=fit.dispersion,
        ),
        important_difference=important,
        people_with_abrupt_changes=(people["abrupt_changes"] > 0).sum(),
        people_with_unstable_spells=(people["unstable_spells"] > 0).sum(),
    )
    reports.insert(1, "date", dates(reports.pop("day")))
    tables = {
        "participants": people,
        "fluctuation": _curve(fit, reports["years"]),
        "events": events.assign(start=dates(events["start"]), end=dates(events["end"])),
        "reports": reports,
        "excluded": excluded_table(excluded.items()),
    }
    warnings = series.warnings + _warnings(since, len(people), params)
    return Outcome(result, tables, ["fluctuation", "trends", "courses"], warnings)


def _eligible(
    reports: pd.DataFrame, participants: pd.DataFrame, params: DynamicsParams
) -> tuple[pd.DataFrame, Origin, dict[str, str]]:
    """The reports that can be used, with their `years`; what those count from; and who is left out."""
    details = participants.set_index("participant")
    spans = reports.groupby("participant")["day"].agg(["min", "max", "size"]).reindex(details.index)
    reasons = pd.Series(None, details.index, dtype="str")
    too_sparse = (spans["max"] - spans["min"]) / (spans["size"] - 1) > params.max_mean_gap_days
    reasons[too_sparse] = f"reports more than {params.max_mean_gap_days:g} days apart on average"
    reasons[~(spans["size"] >= params.min_reports)] = f"fewer than {params.min_reports} days with a report"

    def days_of(column: str) -> pd.Series:
        when = pd.to_datetime(details.get(column, pd.Series(pd.NaT, details.index)))
        return (when - pd.Timestamp(0)).dt.days

    since = params.since or (
        "diagnosis" if days_of("diagnosis_date")[reasons.isna()].notna().any() else "first-report"
    )
    origin = spans["min"] if since == "first-report" else days_of(f"{since}_date")
    reasons[reasons.isna() & origin.isna()] = f"no {since}_date"
    if reasons.notna().all():
        raise InputError(
            f"Nobody can be analysed: {count_reasons(reasons.items())}. "
            "See `min_reports`, `max_mean_gap_days` and `since`."
        )
    reports = reports[reports["participant"].isin(reasons.index[reasons.isna()])].reset_index(drop=True)
    reports.insert(2, "years", (reports["day"] - reports["participant"].map(origin)) / YEAR_DAYS)
    return reports, since, reasons.dropna().to_dict()


def _spread(values: pd.Series) -> float:
    """Above 0, and above rounding, even if the values are all the same."""
    tame = values.clip(*far_limits(values.to_numpy()))
    return max(float(tame.std()), 1e-9 * min(float(tame.abs().max()), 1), 1e-50)


def _important_difference(series: Series, values: pd.Series, params: DynamicsParams) -> ImportantDifference:
    if given := params.important_difference:
        return ImportantDifference(rise=given, fall=given, source="the parameter important_difference")
    half_sd = _spread(values) / 2
    return IMPORTANT_DIFFERENCES.get(
        (series.variant.get("scale", ""), source_of(series.name)[1]),
        ImportantDifference(rise=half_sd, fall=half_sd, source="half the standard deviation of the reports"),
    )


def _fit_people(
    reports: pd.DataFrame, important: ImportantDifference, params: DynamicsParams, progress: Progress
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The tables `reports`, `participants` and `events`, with days for dates."""
    days, years, values, weights = (
        reports[name].to_numpy(float) for name in ("day", "years", "value", "weight")
    )
    trend, held_out, used = np.empty((3, len(reports)))
    knots = np.zeros(len(reports), dtype=bool)
    people: list[tuple[Any, ...]] = []
    events: list[tuple[Any, ...]] = []
    for code, own in by_person(reports):
        t, y, age = days[own], values[own], years[own]
        penalty, held_out[own] = cross_validate(t, y, weights[own], params.penalty)
        fit = fit_trend(t, y, penalty, weights[own])
        trend[own], knots[own] = fit.values, fit.knots
        used[own] = held_out[own] if params.residuals == "held-out" else y - fit.values
        found = find_events(t, y, used[own], important, params.noise_multiple)
        events += [
            (code, kind, t[first], t[last], age[first], age[last], size, grade(size, important))
            for kind, first, last, size in found
        ]
        kinds, known = [event.kind for event in found], used[own][~np.isnan(used[own])]
        people.append(
            (
                *(code, len(t), fit.knots.sum(), kinds.count(ABRUPT), kinds.count(UNSTABLE)),
                *(age[0], age[-1], (t[-1] - t[0]) / (len(t) - 1), penalty, fit.objective),
                *(np.abs(y - fit.values).mean(), beyond(known, important).mean()),
            )
        )
        progress(own.stop / len(reports))
    reports = reports.assign(
        trend=trend,
        knot=knots,
        fitted_residual=values - trend,
        held_out_residual=held_out,
        fluctuation=np.abs(used),
        important_residual=beyond(used, important),
    )
    reports["important_trend_change"] = beyond(
        reports.groupby("participant")["trend"].diff().to_numpy(), important
    )
    return reports, typed_table(people, _PEOPLE).join(_estimates(reports)), typed_table(events, _EVENTS)


def _estimates(reports: pd.DataFrame) -> pd.DataFrame:
    """Each person's slope and mean fluctuation, with 95% intervals for independent noise.

    A line costs the trend nothing, so the trend's least-squares slope is that of the reports themselves.
    """
    person, weight = pd.factorize(reports["participant"])[0], reports["weight"]

    def total(values: pd.Series) -> Floats:
        return np.asarray(np.bincount(person, values), dtype=float)

    years = reports["years"] - (total(weight * reports["years"]) / total(weight))[person]
    spread, sizes = total(weight * years**2), reports["fluctuation"].groupby(person)
    noise = (weight * reports["held_out_residual"] ** 2).groupby(person).mean().to_numpy()
    critical = special.stdtrit(sizes.count().to_numpy() - 1, 0.975)
    columns: dict[str, Floats] = {}
    for name, value, error, least in (
        (
            "slope_per_year",
            total(weight * years * reports["value"]) / spread,
            np.sqrt(noise / spread),
            -np.inf,
        ),
        ("fluctuation", sizes.mean().to_numpy(), sizes.sem().to_numpy(), 0),
    ):
        low, high = np.maximum(value - critical * error, least), value + critical * error
        columns |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return pd.DataFrame(columns)


def _design(years: Floats) -> Floats:
    return np.column_stack([np.ones(len(years)), years])


def _curve(fit: GammaFit, observed: pd.Series) -> pd.DataFrame:
    """From year 0, or the first report if that is earlier, to the last report."""
    first, last = min(0, observed.min()), max(0, observed.max())
    step = 0.25 if last - first > 4 else 2.0 ** math.floor(math.log2((last - first) / 16))
    end = math.ceil(last) if last - first > 4 else last
    years = step * np.arange(math.floor(first / step), math.ceil(end / step) + 1)
    mean, low, high = fit.predict(_design(years))
    outside = (years <= observed.min() - step) | (years >= observed.max() + step)
    return pd.DataFrame({"years": years, "mean": mean, "low": low, "high": high, "extrapolated": outside})


def _finding(
    series: Series,
    since: Origin,
    years: pd.Series,
    fit: GammaFit,
    overall: Estimate,
    people: pd.DataFrame,
    params: DynamicsParams,
) -> str:
    """Quotes the model at the two ends of the `years` that it was fitted to, if they differ."""
    ends = years.agg(["min", "max"]).to_numpy()
    first, last = fit.predict(_design(ends))[0]
    unit = f" {series.unit}".rstrip()
    size = (
        f"{first:.3g}{unit} at {ends[0]:.1f} years from {ORIGINS[since]} and by {last:.3g} at {ends[1]:.1f} "
        f"years ({'a rise' if last > first else 'a fall'})"
        if fit.p(1) < 0.05
        else f"{overall.value:.3g}{unit} (95% interval {overall.low:.3g} to {overall.high:.3g}), with no clear "
        f"change between {ends[0]:.1f} and {ends[1]:.1f} years from {ORIGINS[since]}"
    )
    flagged = int(((people["abrupt_changes"] + people["unstable_spells"]) > 0).sum())
    return (
        f"{series.label} fluctuates around its trend by {size}; "
        f"{flagged} of {len(people)} people had an abrupt change or an unstable spell"
        f"{' (noise alone flags up to one in ten)' * (params.noise_multiple is None and flagged > 0)}."
    )


def _warnings(since: Origin, people: int, params: DynamicsParams) -> list[str]:
    warnings = []
    if since == "first-report" and params.since is None:
        warnings.append("Nobody has a diagnosis_date, so years count from each person's first report.")
    if people == 1:
        warnings.append(
            "With one person, the intervals treat reports as independent and say nothing of other people."
        )
    elif people < _FEW_PEOPLE:
        warnings.append(f"With fewer than {_FEW_PEOPLE} people, the intervals are rough.")
    return warnings
