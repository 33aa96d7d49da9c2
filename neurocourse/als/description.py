"""The tables that describe progression groups: time points, courses, characteristics and patterns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.als.cohort import Cohort
from neurocourse.als.patterns import Levels, Patterns
from neurocourse.als.scale import DAYS_PER_MONTH, FEATURE_MAXIMUM, points_lost_per_month
from neurocourse.als.snapshots import Snapshots, join, units_of
from neurocourse.als.windows import POINTS
from neurocourse.als.wording import describe_pattern
from neurocourse.groups.characteristics import baseline_traits, characteristics
from neurocourse.groups.tables import dates, text, typed_table
from neurocourse.groups.trajectories import trajectories

Array = NDArray[Any]
TRAJECTORY_POINTS = 5
_DESCRIBED_BY_DEFAULT = 8


def commonest_measurements(measurements: pd.DataFrame | None, cohort: Cohort) -> list[str]:
    """The measurements that most of these people have, leaving out any stated in several units."""
    if measurements is None or measurements.empty:
        return []
    theirs = measurements[measurements["participant"].isin(cohort.codes)]
    people = theirs.groupby("name")["participant"].nunique().sort_values(ascending=False, kind="stable")
    taken = {*cohort.timeline.method.features, *FEATURE_MAXIMUM}
    names = [name for name in people.index if name not in taken][:_DESCRIBED_BY_DEFAULT]
    return [name for name, units in units_of(measurements, names).items() if len(units) <= 1]


def with_measurements(cohort: Cohort, measurements: pd.DataFrame | None, names: Sequence[str]) -> Snapshots:
    """The cohort's own snapshots, row for row, with these measurements joined to them."""
    joined = join(cohort.timeline.snapshots, measurements, names, cohort.timeline.method.snapshot_days)
    own = ~np.isnan(joined.values[:, : len(cohort.timeline.snapshots.features)]).all(axis=1)
    return Snapshots(
        joined.codes,
        joined.features,
        joined.person[own],
        joined.day[own],
        joined.values[own],
        joined.measured_on[own],
    )


def joined_table(snapshots: Snapshots) -> pd.DataFrame:
    """Which snapshot each measurement went into."""
    measured = np.array([name not in FEATURE_MAXIMUM for name in snapshots.features])
    row, column = np.nonzero(~np.isnan(snapshots.values) & measured)
    return pd.DataFrame(
        {
            "participant": text(snapshots.codes, snapshots.person[row]),
            "date": dates(snapshots.day[row]),
            "name": text(snapshots.features, column),
            "value": snapshots.values[row, column],
            "measured_on": dates(snapshots.measured_on[row, column]),
        }
    )


def time_points_table(cohort: Cohort, levels: Levels) -> pd.DataFrame:
    """What was clustered. `value` is missing where `level` had to be estimated."""
    first = cohort.first
    row, point, feature = np.indices(first.values.shape).reshape(3, -1)
    return pd.DataFrame(
        {
            "participant": text(cohort.codes, first.person[row]),
            "point": point + 1,
            "feature": text(cohort.timeline.method.features, feature),
            "value": first.values.ravel(),
            "level": levels.filled(first.values).ravel(),
        }
    )


def pattern_tables(
    cohort: Cohort, levels: Levels, patterns: Patterns, group: Array, names: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """The patterns in words, and the share of each group that follows each one exactly."""
    matches = patterns.matches(levels.of(cohort.first.values))
    words = [describe_pattern(shape, cohort.timeline.method.features, levels) for shape in patterns.shapes]
    numbers = range(1, len(words) + 1)
    shares = [
        (number, name, share)
        for label, name in enumerate(names)
        if (group == label).any()
        for number, share in zip(numbers, matches[group == label].mean(axis=0), strict=True)
    ]
    return {
        "patterns": typed_table(
            zip(numbers, words, patterns.support, matches.sum(axis=0), strict=True),
            {"pattern": "int64", "description": "str", "support": "int64", "matching": "int64"},
        ),
        "pattern_groups": typed_table(shares, {"pattern": "int64", "group": "str", "share": "float64"}),
    }


def course_tables(cohort: Cohort, group: Array, names: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Each feature's mean over five time points, after a point at onset with full function."""
    start, features = cohort.first.start, cohort.timeline.method.features
    window = cohort.timeline.read(start, count=TRAJECTORY_POINTS)
    alive = ~(window.day > cohort.death[start.person, None]) | (np.arange(TRAJECTORY_POINTS) < POINTS)
    row, point = np.nonzero(alive & ~np.isnan(window.day))
    points = pd.DataFrame(
        {
            **dict(zip(features, window.values[row, point].T, strict=True)),
            "participant": text(cohort.codes, start.person[row]),
            "group": text(names, group[row]),
            "point": point + 1,
            "months": (window.day[row, point] - start.day[row]) / DAYS_PER_MONTH,
            "onset_months": (cohort.onset[start.person] - start.day)[row] / DAYS_PER_MONTH,
        }
    )
    healthy = {
        name: 0 if name == "mitos" else FEATURE_MAXIMUM[name] for name in features if name in FEATURE_MAXIMUM
    }
    return trajectories(points, names, features, at_onset=healthy)


def characteristic_tables(
    cohort: Cohort, described: Snapshots, group: Array, names: Sequence[str], *, test_all: bool
) -> dict[str, pd.DataFrame]:
    """Traits, the total's level and slope, and each measurement in the first snapshot, compared by group."""
    first, features = cohort.first, cohort.timeline.method.features
    people = baseline_traits(cohort.participants.iloc[first.person]).drop(columns="participant")
    traits = set(people)
    if "total" in features:
        totals = first.values[..., features.index("total")]
        people["total at first visit"] = totals[:, 0]
        people["total slope"] = (
            (totals[:, -1] - totals[:, 0]) * DAYS_PER_MONTH / (first.third.day - first.start.day)
        )
        people["delta_frs"] = points_lost_per_month(
            totals[:, 0], first.start.day - cohort.onset[first.person]
        )
    at_entry = described.values[cohort.timeline.usable[first.start.rank]]
    for name, values in zip(described.features, at_entry.T, strict=True):
        if name not in FEATURE_MAXIMUM:
            people[f"{name} at first visit"] = values
    variables = [name for name in people if people[name].notna().any()]
    independent = traits | {f"{name} at first visit" for name in described.features if name not in features}
    formed = () if test_all else set(variables) - independent
    return characteristics(people.assign(group=text(names, group)), names, variables, formed_groups=formed)
