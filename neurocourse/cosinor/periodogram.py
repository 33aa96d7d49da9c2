"""The least-squares periodogram: the share of a person's variance that a cosinor of each period explains."""

import numpy as np
import pandas as pd
from scipy import special

from neurocourse.compiled import compiled
from neurocourse.cosinor.fit import LEAST_SPREAD, fit_cosinors
from neurocourse.cosinor.inference import ALPHA
from neurocourse.waking.clock import Floats, Integers, quantiles

WEEK_H = 168
SHORTEST_H = 8
"""Twice the usual gap between prompts."""
LONGEST_H = 240
_OVERSAMPLING = 4
_FEWEST_WEEKS, _MOST_WEEKS = 4, 104
_SHORTEST_SPAN_H = 36
_FEWEST_RATINGS = 8


def periodogram(hours: Floats, values: Floats, starts: Integers) -> tuple[pd.DataFrame, Floats]:
    """The mean over series at each period, and each series' best period.

    Hours run on from day to day. A series is tried from twice its usual gap, below which periods
    mimic one another, up to its span, and not where its times bunch at one or two phases.
    """
    n, spans = np.diff(starts), hours[starts[1:] - 1] - hours[starts[:-1]]
    spans = np.where((spans >= _SHORTEST_SPAN_H) & (n >= _FEWEST_RATINGS), spans, 0.0)
    owner = np.repeat(np.arange(len(n)), n)
    within = owner[1:] == owner[:-1]
    shortest = 2 * quantiles(owner[1:][within], np.diff(hours)[within], len(n), 0.5)
    # Whole weeks put 8, 12, 24 and 168 hours exactly on the grid.
    weeks = np.clip(np.ceil(_OVERSAMPLING * np.median(spans) / WEEK_H), _FEWEST_WEEKS, _MOST_WEEKS)
    cycle = WEEK_H * weeks
    periods = cycle / np.arange(np.ceil(cycle / LONGEST_H), cycle / SHORTEST_H + 1)

    sums, best = np.zeros((4, len(periods))), np.full(len(n), np.nan)
    arrays = np.array(hours), np.array(values), np.array(starts)
    _scan(*arrays, shortest, spans, periods, 1 / cycle, LEAST_SPREAD[0], sums, best)
    people, total, squares, chance = sums[:, sums[0] > 0]
    mean = total / people
    variance = np.maximum(squares - people * mean**2, 0) / np.where(people > 1, people - 1, np.nan)
    table = {
        "period_h": periods[sums[0] > 0],
        "r2": mean,
        "r2_se": np.sqrt(variance / people),
        "chance_r2": chance / people,
        "people": people.astype(np.int64),
    }
    return pd.DataFrame(table)[::-1].reset_index(drop=True), best


def beyond_chance(
    hours: Floats,
    values: Floats,
    starts: Integers,
    day: Integers | None,
    spectrum: pd.DataFrame,
    best: Floats,
) -> tuple[Floats, float | None]:
    """Each series' best period and the cohort's, where a cosinor of that period passes Bonferroni's limit.

    Noise has a highest point too. For the cohort, people's p values are joined by Fisher's method.
    """
    if spectrum.empty:
        return best, None
    limit, common = ALPHA / len(spectrum), float(spectrum["period_h"][spectrum["r2"].idxmax()])
    cycles = hours / np.repeat(np.nan_to_num(best, nan=common), np.diff(starts))
    own, shared = (
        fit_cosinors(each, values, starts, day, period_h=1).columns["p_value"]
        for each in (cycles, hours / common)
    )
    shared = np.maximum(shared[~np.isnan(shared)], 1e-300)
    joint = special.chdtrc(2 * len(shared), -2 * np.log(shared).sum()) if len(shared) else 1
    return np.where(own < limit, best, np.nan), common if joint < limit else None


@compiled(fastmath={"reassoc"})
def _scan(
    hours: Floats,
    values: Floats,
    starts: Integers,
    shortest: Floats,
    spans: Floats,
    periods: Floats,
    step: float,
    least_spread: float,
    sums: Floats,
    best: Floats,
) -> None:
    """Frequencies rise by `step`, so each rating's phase is turned on, not worked out afresh."""
    for series in range(len(spans)):
        first, n = starts[series], starts[series + 1] - starts[series]
        cos, sin, turn_cos, turn_sin, y = np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(n)
        mean, total, highest = 0.0, 0.0, 0.0
        for i in range(n):
            mean += (values[first + i] - values[first]) / n
        for i in range(n):
            angle = 2 * np.pi * (hours[first + i] - hours[first])
            cos[i], sin[i] = np.cos(angle / periods[0]), np.sin(angle / periods[0])
            turn_cos[i], turn_sin[i] = np.cos(angle * step), np.sin(angle * step)
            y[i] = values[first + i] - values[first] - mean
        for i in range(n):
            total += y[i] * y[i]
        if not total > 1e-18:
            continue
        for k in range(len(periods)):
            c = s = cc = cs = yc = ys = 0.0
            for i in range(n):
                across, up = cos[i], sin[i]
                c, s, cc, cs = c + across, s + up, cc + across * across, cs + across * up
                yc, ys = yc + y[i] * across, ys + y[i] * up
            for i in range(n):
                across, up = cos[i], sin[i]
                cos[i] = across * turn_cos[i] - up * turn_sin[i]
                sin[i] = up * turn_cos[i] + across * turn_sin[i]
            cc, ss, cs = cc - c * c / n, n - cc - s * s / n, cs - c * s / n
            floor = n * least_spread
            if not shortest[series] <= periods[k] <= spans[series]:
                continue
            if cc <= floor or (cc - floor) * (ss - floor) <= cs * cs:
                continue
            r2 = (ss * yc * yc - 2 * cs * yc * ys + cc * ys * ys) / (cc * ss - cs * cs) / total
            sums[0, k] += 1
            sums[1, k] += r2
            sums[2, k] += r2 * r2
            sums[3, k] += 2 / (n - 1)
            if r2 > highest:
                highest, best[series] = r2, periods[k]
