"""Dated tests, gathered into snapshots of each patient (Carreiro et al., as used by Amaral et al. 2024)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.als import scale
from neurocourse.compiled import compiled
from neurocourse.errors import InputError

Array = NDArray[Any]


@dataclass(frozen=True)
class Snapshots:
    """A row per snapshot, in order of person and day. Days count from 1970."""

    codes: Array
    """Everybody in the cohort, sorted, whether or not they have a snapshot."""
    features: tuple[str, ...]
    person: Array
    """An index into `codes`."""
    day: Array
    values: Array
    """Snapshots x features; NaN where missing."""
    measured_on: Array
    """Snapshots x features: the day of the test itself, which may be after the snapshot's day."""


def days(dates: pd.Series) -> Array:
    """Dates as days since 1970; NaN where missing."""
    elapsed: Array = (
        pd.to_datetime(dates).to_numpy("datetime64[D]") - np.datetime64(0, "D")
    ) / np.timedelta64(1, "D")
    return elapsed


def units_of(measurements: pd.DataFrame | None, names: Sequence[str]) -> dict[str, list[str]]:
    """The units in which each of these measurements is stated."""
    if measurements is None or "unit" not in measurements:
        return {name: [] for name in names}
    stated = measurements[["name", "unit"]].dropna().drop_duplicates()
    return {name: sorted(stated.loc[stated["name"] == name, "unit"]) for name in names}


def check_units(measurements: pd.DataFrame | None, expected: Mapping[str, str]) -> dict[str, str]:
    """Each measurement's one unit, which must be the expected one unless that is empty."""
    units = {}
    for name, stated in units_of(measurements, list(expected)).items():
        distinct = sorted({*stated, expected[name]} - {""})
        if len(distinct) > 1:
            raise InputError(
                f"The measurement '{name}' comes in several units ({', '.join(distinct)}), in the records "
                "or between them and the model. Correct the records to one unit."
            )
        units[name] = distinct[0] if distinct else ""
    return units


def take_snapshots(
    codes: Array,
    visits: pd.DataFrame,
    measurements: pd.DataFrame | None,
    features: Sequence[str],
    window_days: int,
) -> Snapshots:
    """Snapshots of `features`: ALSFRS-R scores from `visits`, and any other name from `measurements`."""
    from_forms = tuple(name for name in features if name in scale.FEATURE_MAXIMUM)
    person = (
        pd.Index(codes).get_indexer(visits["participant"]) if from_forms and len(visits) else np.zeros(0, int)
    )
    day, values = np.zeros(0), np.zeros((0, len(from_forms)))
    if len(person):
        day, values = days(visits["date"]), scale.feature_values(visits, from_forms)
    rows = np.flatnonzero((person >= 0) & ~np.isnan(day) & ~np.isnan(values).all(axis=1))
    rows = rows[np.lexsort((day[rows], person[rows]))]
    person, day, values = person[rows], day[rows], values[rows]
    if ((np.diff(person) == 0) & (np.diff(day) == 0)).any():
        raise InputError("A participant has two ALSFRS-R forms on one date. Keep one form per date.")
    forms = Snapshots(codes, from_forms, person, day, values, np.broadcast_to(day[:, None], values.shape))
    joined = join(forms, measurements, [name for name in features if name not in from_forms], window_days)
    if joined.features == tuple(features):
        return joined
    order = [joined.features.index(name) for name in features]
    return Snapshots(
        codes,
        tuple(features),
        joined.person,
        joined.day,
        joined.values[:, order],
        joined.measured_on[:, order],
    )


def join(
    forms: Snapshots, measurements: pd.DataFrame | None, names: Sequence[str], window_days: int
) -> Snapshots:
    """Add measurements to `forms`. A snapshot is dated by its form, or else by the median of its tests."""
    if not names:
        return forms
    names, count = sorted(names), len(forms.day)
    tests = _daily_values(forms.codes, measurements, names)
    person = np.concatenate([forms.person, tests["person"]])
    day = np.concatenate([forms.day, tests["day"]])
    test = np.concatenate([np.zeros(count, int), tests["test"] + 1])
    order = np.lexsort((test, day, person))
    leader = np.empty(len(order), int)
    leader[order] = _merge_nearest(person[order], day[order].astype(np.int64), 1 << test[order], window_days)

    _, first, snapshot = np.unique(leader, return_index=True, return_inverse=True)
    dated = np.floor(pd.Series(day).groupby(snapshot).median().to_numpy())
    dated[snapshot[:count]] = forms.day
    width = len(forms.features)
    values, measured_on = np.full((2, len(first), width + len(names)), np.nan)
    values[snapshot[:count], :width], measured_on[snapshot[:count], :width] = forms.values, forms.measured_on
    cells = snapshot[count:], width + test[count:] - 1
    values[cells], measured_on[cells] = tests["value"], tests["day"]
    rows = np.lexsort((dated, person[first]))
    return Snapshots(
        forms.codes,
        (*forms.features, *names),
        person[first][rows],
        dated[rows],
        values[rows],
        measured_on[rows],
    )


def _daily_values(codes: Array, measurements: pd.DataFrame | None, names: Sequence[str]) -> pd.DataFrame:
    """The mean of each measurement on each day of the person's own calendar."""
    if measurements is None or measurements.empty:
        return pd.DataFrame(np.zeros((0, 4), int), columns=["person", "test", "day", "value"])
    local = measurements["time"].dt.tz_localize(None)
    if "time_offset" in measurements:
        local = local + pd.to_timedelta(measurements["time_offset"], unit="min")
    rows = pd.DataFrame(
        {
            "person": pd.Index(codes).get_indexer(measurements["participant"]),
            "test": pd.Index(names).get_indexer(measurements["name"]),
            "day": days(local),
            "value": measurements["value"].to_numpy(float),
        }
    ).dropna()
    # Sorted, so that the last bit of a mean does not depend on the order of the rows.
    rows = rows[(rows["person"] >= 0) & (rows["test"] >= 0)].sort_values("value")
    return rows.groupby(["person", "test", "day"], as_index=False).mean()


@compiled()
def _merge_nearest(person: Array, day: Array, tests: Array, window: int) -> Array:
    """For each test, the first test of its snapshot. `tests` holds one bit a test, and is overwritten.

    Merging never shrinks a span, so taking the spans in rising order always merges the closest pair.
    """
    leader, last = np.arange(len(day)), day.copy()
    start = 0
    while start < len(day):
        stop = start
        while stop < len(day) and person[stop] == person[start]:
            stop += 1
        span = 0
        while span <= window:
            next_span = window + 1
            for one in range(start, stop):
                other = one + 1
                while leader[one] == one and other < stop and day[other] - day[one] < next_span:
                    if leader[other] == other and tests[one] & tests[other] == 0:
                        end = max(last[one], last[other])
                        if end - day[one] <= span:
                            leader[other], last[one] = one, end
                            tests[one] |= tests[other]
                        else:
                            next_span = min(next_span, end - day[one])
                    other += 1
            span = next_span
        start = stop
    for test in range(len(day)):
        leader[test] = leader[leader[test]]
    return leader
