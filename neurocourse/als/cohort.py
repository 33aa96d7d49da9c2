"""A study's frames as one object: everybody's timeline, life dates and first window."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.als.scale import DAYS_PER_MONTH, FEATURE_MAXIMUM
from neurocourse.als.schema import Method
from neurocourse.als.snapshots import check_units, days, take_snapshots
from neurocourse.als.windows import POINTS, Anchors, Timeline
from neurocourse.errors import InputError

Array = NDArray[Any]


@dataclass(frozen=True)
class FirstWindows:
    """Time points 1 to 3 of the people who have them."""

    start: Anchors
    third: Anchors
    ready: Array
    """The day from which each window could be read."""
    values: Array

    @property
    def person(self) -> Array:
        return self.start.person


@dataclass(frozen=True)
class Cohort:
    participants: pd.DataFrame
    """In the order of `codes`."""
    timeline: Timeline
    units: dict[str, str]

    @property
    def codes(self) -> Array:
        return self.timeline.snapshots.codes

    @cached_property
    def onset(self) -> Array:
        return self._days("onset_date")

    @cached_property
    def death(self) -> Array:
        return self._days("death_date")

    @cached_property
    def end(self) -> Array:
        """The day of death, or else the last on which the person was known to be alive."""
        seen = np.fmax(self._days("last_seen_date"), self.timeline.last_visit)
        return np.where(np.isnan(self.death), seen, self.death)

    @cached_property
    def birth(self) -> Array:
        """The middle of the year of birth, as a day."""
        years = self.participants.get("birth_year", pd.Series(np.nan, self.participants.index))
        day: Array = (years.to_numpy(float, na_value=np.nan) - 1969.5) * 365.25
        return day

    @cached_property
    def first(self) -> FirstWindows:
        window = self.timeline.read(self.timeline.starts)
        start = self.timeline.starts.take(window.usable)
        return FirstWindows(start, *self.timeline.advance(start, POINTS - 1), window.values[window.usable])

    def follow_up(self, person: Array, origin: Array) -> pd.DataFrame:
        """`months` from each origin to death or censoring (NaN if death came first), and `died`."""
        died, months = ~np.isnan(self.death[person]), (self.end[person] - origin) / DAYS_PER_MONTH
        return pd.DataFrame({"months": np.where(months < 0, np.where(died, np.nan, 0), months), "died": died})

    def left_out(self) -> list[tuple[str, str]]:
        """(code, reason) for everybody without a first window."""
        timeline, method = self.timeline, self.timeline.method
        reasons = np.full(len(self.codes), "no visit with the selected features", dtype=object)
        reasons[timeline.snapshots.person] = "no complete visit"
        starts = timeline.starts
        if method.time_points == "rank":
            reasons[starts.person] = "fewer than three complete visits"
        else:
            needed = (POINTS - 1) * method.step_days - timeline.slack
            reasons[starts.person] = np.where(
                timeline.last_visit[starts.person] - starts.day < needed,
                f"followed for less than {needed:g} days after the first complete visit",
                "a feature is missing around a time point, or the visits are too far apart",
            )
        out = np.setdiff1d(np.arange(len(self.codes)), self.first.person)
        return list(zip(self.codes[out].tolist(), reasons[out].tolist(), strict=True))

    def warnings(self) -> list[str]:
        after_death = int((self.timeline.last_visit > self.death).sum())
        if not after_death:
            return []
        return [f"{after_death} participants have a test dated after their death. Check those dates."]

    def _days(self, column: str) -> Array:
        if column not in self.participants:
            return np.full(len(self.participants), np.nan)
        return days(self.participants[column])


def seen_at(participants: pd.DataFrame, visits: pd.DataFrame) -> pd.DataFrame:
    """Move `last_seen_date` up to each person's last visit.

    Deaths count whenever they fell, so the living must not be censored where an analysis stops reading.
    """
    if visits.empty:
        return participants
    last = pd.to_datetime(visits["date"]).groupby(visits["participant"]).max()
    stated = pd.to_datetime(participants.reindex(columns=["last_seen_date"])["last_seen_date"])
    seen = np.fmax(
        stated.to_numpy("datetime64[s]"), last.reindex(participants["participant"]).to_numpy("datetime64[s]")
    )
    return participants.assign(last_seen_date=seen)


def gather(
    visits: pd.DataFrame,
    participants: pd.DataFrame,
    measurements: pd.DataFrame | None,
    method: Method,
    units: Mapping[str, str] | None = None,
) -> Cohort:
    """The cohort of `participants`. `units` are those that a model was trained with."""
    if participants["participant"].duplicated().any():
        raise InputError("A participant is listed twice. Keep one row per participant.")
    participants = participants.sort_values("participant", ignore_index=True)
    if FEATURE_MAXIMUM.keys().isdisjoint(method.features):
        participants = seen_at(participants, visits)
    measured = {name: (units or {}).get(name, "") for name in method.features if name not in FEATURE_MAXIMUM}
    codes = participants["participant"].to_numpy(object)
    snapshots = take_snapshots(codes, visits, measurements, method.features, method.snapshot_days)
    return Cohort(participants, Timeline(snapshots, method), check_units(measurements, measured))
