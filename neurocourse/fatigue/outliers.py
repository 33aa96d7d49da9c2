"""Days unlike a person's other days, by the Wasserstein distance between them."""

import numpy as np
import pandas as pd
from scipy import special

from neurocourse.compiled import compiled
from neurocourse.cosinor.curve import curve
from neurocourse.cosinor.inference import FLAT
from neurocourse.cosinor.series import Series
from neurocourse.fatigue.day_sums import cosinor_from, day_sums
from neurocourse.fatigue.schema import Outliers, PhenotypeParams
from neurocourse.groups.tables import dates, text
from neurocourse.waking.axis import SOURCES
from neurocourse.waking.clock import Floats, Integers, quantiles

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WEEKDAY_OF_DAY_0 = 3
_FEWEST_DAYS = 4
_FENCE = 1.5
_CURVE_HOURS = np.arange(0, 24, 0.5)


def judge_days(series: Series, params: PhenotypeParams) -> pd.DataFrame:
    """A row for each day. `distance` is its mean distance to the person's other days, if it can be judged."""
    first, counts = series.day_starts[:-1], np.diff(series.day_starts)
    owner = series.number[first]
    if params.outlier_distance == "ratings":
        usable, values, starts = np.ones(len(first), dtype=bool), series.column("value"), series.day_starts
    else:
        curves = curve(np.column_stack(cosinor_from(day_sums(series))), _CURVE_HOURS)
        usable = ~np.isnan(curves[:, 0])
        values, starts = np.sort(curves[usable]).ravel(), np.arange(usable.sum() + 1) * len(_CURVE_HOURS)
    distance = np.full(len(first), np.nan)
    person_starts = np.searchsorted(owner[usable], np.arange(len(series) + 1))
    distance[usable] = mean_distances(np.array(values), starts, person_starts)

    lower, upper = quantiles(owner, distance, len(series), [0.25, 0.75])[owner].T
    reach = _FENCE * (upper - lower) + FLAT
    outlier = distance > upper + reach
    if params.outlier_fences == "both":
        outlier |= distance < lower - reach
    date = series.column("date")[first]
    return pd.DataFrame(
        {
            "participant": series.ratings["participant"].array[first].astype("str"),
            "date": dates(date),
            "weekday": text(WEEKDAYS, (date + _WEEKDAY_OF_DAY_0) % 7),
            "wake_source": text(SOURCES, series.ratings["wake_source"].cat.codes.to_numpy()[first]),
            "n": counts,
            "distance": distance,
            "outlier": outlier,
        }
    )


def by_weekday(days: pd.DataFrame) -> pd.DataFrame:
    counts = days[days["distance"].notna()].groupby("weekday")["outlier"].agg(days="size", outlier_days="sum")
    table = counts.reindex(pd.Index(WEEKDAYS, name="weekday"), fill_value=0).astype(np.int64).reset_index()
    return table.assign(share=table["outlier_days"] / table["days"])


def summarise(days: pd.DataFrame) -> Outliers:
    judged = days[days["distance"].notna()]
    weekend, flagged = judged["weekday"].isin(WEEKDAYS[5:]).to_numpy(), judged["outlier"].to_numpy()
    shares = [flagged[part].mean() if part.any() else None for part in (~weekend, weekend)]
    person, codes = pd.factorize(judged["participant"])
    p_value = None
    if shares[0] is not None and shares[1] is not None and len(codes) > 2:
        pull = np.where(
            weekend, (flagged - shares[1]) / weekend.sum(), (shares[0] - flagged) / (~weekend).sum()
        )
        error = np.sqrt(np.sum(np.bincount(person, pull) ** 2) * len(codes) / (len(codes) - 1))
        if error > FLAT:
            p_value = 2 * special.stdtr(len(codes) - 1, -abs(shares[1] - shares[0]) / error)
    return Outliers(
        days=len(judged),
        flagged=flagged.sum(),
        weekday_share=shares[0],
        weekend_share=shares[1],
        p_value=p_value,
    )


@compiled()
def mean_distances(values: Floats, day_starts: Integers, person_starts: Integers) -> Floats:
    """For each day, the mean 1-Wasserstein distance to that person's other days. Sorts each day in place."""
    means = np.empty(len(day_starts) - 1)
    for day in range(len(means)):
        means[day] = 0.0
        for placed in range(day_starts[day] + 1, day_starts[day + 1]):
            at = placed
            while at > day_starts[day] and values[at - 1] > values[at]:
                values[at - 1], values[at] = values[at], values[at - 1]
                at -= 1
    for person in range(len(person_starts) - 1):
        first, last = person_starts[person], person_starts[person + 1]
        for a in range(first, last):
            for b in range(a + 1, last):
                # Walk both quantile functions in steps of 1 / (size_a * size_b).
                i, j, size_a, size_b = (
                    0,
                    0,
                    day_starts[a + 1] - day_starts[a],
                    day_starts[b + 1] - day_starts[b],
                )
                reached, area = 0, 0.0
                while i < size_a:
                    end_a, end_b = (i + 1) * size_b, (j + 1) * size_a
                    end = end_a if end_a < end_b else end_b
                    area += (end - reached) * abs(values[day_starts[a] + i] - values[day_starts[b] + j])
                    reached, i, j = end, i + (end == end_a), j + (end == end_b)
                means[a] += area / reached
                means[b] += area / reached
            means[a] = means[a] / (last - first - 1) if last - first >= _FEWEST_DAYS else np.nan
    return means
