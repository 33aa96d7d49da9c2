"""One symptom's ratings as a series for each person, which is how both fatigue analyses start."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.cosinor.curve import coefficient_columns
from neurocourse.cosinor.fit import can_fix_a_cosinor, fit_cosinors, fit_lines
from neurocourse.cosinor.inference import ALPHA, false_discovery_rates
from neurocourse.cosinor.least_squares import Regressions
from neurocourse.cosinor.schema import Errors, WakeSources
from neurocourse.errors import InputError
from neurocourse.groups.tables import count_reasons, dates, text
from neurocourse.waking.axis import SOURCES
from neurocourse.waking.clock import Floats, Integers, local_hours, quantiles, run_starts
from neurocourse.waking.wakings import agreement

SOURCE_COLUMNS = tuple(f"{source.replace('-', '_')}_days" for source in SOURCES)
_STRAY_SHARE = 0.025

TOO_FEW_RATINGS = "too few ratings to fit a curve"
TOO_FEW_TIMES = "rated at too few different times of the cycle to fix a curve"


@dataclass(frozen=True)
class Series:
    ratings: pd.DataFrame
    """Rows of `place_ratings` with a `value`, a `wave` and a `series` number that counts up from 0."""

    @cached_property
    def number(self) -> Integers:
        return self.column("series")

    @cached_property
    def starts(self) -> Integers:
        """Each series' first row, then the number of rows."""
        return np.append(np.flatnonzero(run_starts(self.number)), len(self.number))

    @cached_property
    def day_starts(self) -> Integers:
        """Each day's first row, then the number of rows."""
        return np.append(np.flatnonzero(run_starts(self.number, self.column("day"))), len(self.number))

    @cached_property
    def days(self) -> Integers:
        return np.bincount(self.number[self.day_starts[:-1]], minlength=len(self))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def column(self, name: str) -> np.ndarray:
        values: np.ndarray = self.ratings[name].to_numpy()
        return values

    def keeping(self, rows: NDArray[np.bool_]) -> "Series":
        if rows.all():
            return self
        ratings = self.ratings[rows].reset_index(drop=True)
        return Series(ratings.assign(series=np.cumsum(run_starts(self.number[rows])) - 1))


def split_series(placed: pd.DataFrame, symptom: str, *, by_wave: bool = False) -> Series:
    """From the output of `place_ratings`. With `by_wave`, a person has a series in each wave."""
    ratings = placed.assign(value=placed[symptom].astype(float))
    if by_wave:
        wave, names = pd.factorize(ratings["wave"], sort=True)
        key = np.where(wave < 0, -1, ratings["person"] * len(names) + wave)
        ratings = ratings.assign(series=key).sort_values("series", kind="stable")
    else:
        ratings = ratings.assign(series=ratings["person"], wave=pd.Series(index=ratings.index, dtype="str"))
    ratings = ratings[np.isfinite(ratings["value"]) & (ratings["series"] >= 0)].reset_index(drop=True)
    return Series(ratings.assign(series=np.cumsum(run_starts(ratings["series"].to_numpy())) - 1))


def fit_series(
    series: Series, hours: Floats, errors: Errors, *, period_h: float = 24, harmonics: int = 1
) -> tuple[pd.DataFrame, Regressions]:
    """A row for each series, with its cosinor and its straight line; `reason` says why there is no fit."""
    values, starts = series.column("value"), series.starts
    day = series.column("day") if errors == "clustered" else None
    # Two clock times stay two, even if uneven wakings smear them on the axis of hours since waking.
    varied = can_fix_a_cosinor(local_hours(series.ratings, "time"), starts, period_h)
    usable = np.where(varied[series.number], values, np.nan)
    fits = fit_cosinors(hours, usable, starts, day, period_h=period_h, harmonics=harmonics)
    line = fit_lines(hours, values, starts, day)
    n, found = fits.regressions.n, fits.columns

    earliest, latest = rated_span(series, hours)
    notes = {
        "ratings never vary": np.isnan(found["r2"]),
        "too few days for intervals or a test": np.isnan(found["p_value"]),
    }
    reasons = {TOO_FEW_RATINGS: n <= 1 + 2 * harmonics, TOO_FEW_TIMES: ~fits.fitted}
    table = pd.DataFrame(
        {
            "participant": series.ratings["participant"].array[starts[:-1]].astype("str"),
            "wave": series.ratings["wave"].array[starts[:-1]].astype("str"),
            "n": n,
            "days": series.days,
            **found,
            "peak_extrapolated": (found["peak_hour"] - earliest) % period_h > latest - earliest,
            **line,
            "beats_line": found["adjusted_r2"] > line["line_adjusted_r2"],
            **coefficient_columns(fits.regressions.coefficients),
            "note": first_that_holds(notes),
            "reason": first_that_holds(reasons),
        }
    )
    return table, fits.regressions


def rated_span(series: Series, hours: Floats) -> Floats:
    """Two rows: where the central 95% of each series' hours begin and end."""
    return quantiles(series.number, hours, len(series), [_STRAY_SHARE, 1 - _STRAY_SHARE]).T


def with_discoveries(fits: pd.DataFrame) -> pd.DataFrame:
    """Control the false discovery rate over exactly these rows."""
    q_values = false_discovery_rates(fits["p_value"].to_numpy())
    marked = fits.assign(q_value=q_values).reset_index(drop=True)
    marked.insert(marked.columns.get_loc("q_value") + 1, "rhythmic", q_values < ALPHA)
    return marked


def first_that_holds(conditions: dict[str, NDArray[np.bool_]]) -> pd.api.extensions.ExtensionArray:
    """For each row, the first label whose condition is true, or missing."""
    return text(tuple(conditions), np.select(list(conditions.values()), range(len(conditions)), -1))


def wake_columns(series: Series, wakes: pd.DataFrame) -> pd.DataFrame:
    """For each series, where its wakings came from and how the person's diary and actigraphy agree."""
    first, days = series.starts[:-1], series.day_starts[:-1]
    source = series.ratings["wake_source"].cat.codes.to_numpy()[days]
    counts = np.bincount(series.number[days] * len(SOURCES) + source, minlength=len(series) * len(SOURCES))
    counts = counts.reshape(-1, len(SOURCES))
    agreed = agreement(wakes).reindex(series.ratings["participant"].array[first]).reset_index(drop=True)
    agreed["paired_wakings"] = agreed["paired_wakings"].fillna(0).astype(np.int64)
    sources = {
        "wake_source": text(SOURCES, counts.argmax(axis=1)),
        "usual_wake_hour": series.column("usual_wake_hour")[first],
        **dict(zip(SOURCE_COLUMNS, counts.T, strict=True)),
    }
    return pd.concat([pd.DataFrame(sources), agreed], axis=1)


def wake_sources(people: pd.DataFrame) -> WakeSources:
    fallback = people["usual_wake_days"] + people["first_rating_days"] > 0
    days = {name: people[name].sum() for name in SOURCE_COLUMNS}
    return WakeSources(**days, people_on_fallback=people["participant"][fallback].nunique())


def wake_warnings(people: pd.DataFrame) -> list[str]:
    unknown = people["participant"][people["first_rating_days"] > 0].nunique()
    if not unknown:
        return []
    return [
        f"No diary or actigraphy for {unknown} of {people['participant'].nunique()} people: "
        "their hours count from their usual first rating, not from waking."
    ]


def ratings_table(series: Series, hours: Floats) -> pd.DataFrame:
    """Each rating where the fit saw it."""
    return series.ratings[["participant", "wave", "time", "time_offset"]].assign(
        date=dates(series.column("date")),
        hour=hours,
        value=series.column("value"),
        wake_source=text(SOURCES, series.ratings["wake_source"].cat.codes.to_numpy()),
    )


def unrated(participants: pd.DataFrame, rated: pd.Series, symptom: str) -> list[tuple[str, str]]:
    """Rows of the table `excluded` for those who never gave this rating."""
    return [
        (code, f"no {symptom} ratings") for code in set(participants["participant"].array) - set(rated.array)
    ]


def no_one_left(excluded: list[tuple[str, str]]) -> InputError:
    if not excluded:
        return InputError("The cohort has no participants. Enrol people or widen the filter.")
    return InputError(f"No one in the cohort can be analysed: {count_reasons(excluded)}.")
