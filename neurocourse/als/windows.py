"""Windows: a patient's features at three time points, taken by elapsed time or by visit rank."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurocourse.als.schema import Method
from neurocourse.als.snapshots import Snapshots

Array = NDArray[Any]
POINTS = 3
_DAYS_PER_PERSON = 1e6  # more than any calendar, so that one sorted key orders by person, then day


class Anchors(NamedTuple):
    """Places in people's follow-up, each at or near one of their usable snapshots."""

    person: Array
    rank: Array
    """The position of that snapshot in `Timeline.usable`; time by visit rank counts from it."""
    day: Array
    """Elapsed time counts from this day."""

    def take(self, chosen: Array) -> Anchors:
        return Anchors(*(column[chosen] for column in self))


class Window(NamedTuple):
    values: Array
    """Anchors x points x features; NaN where unknown."""
    day: Array
    """Anchors x points; NaN where there is no such visit."""
    usable: Array
    """Whether few enough values are missing at every point."""


@dataclass(frozen=True)
class Timeline:
    """Snapshots, with the rules by which time points are read from them."""

    snapshots: Snapshots
    method: Method

    @property
    def slack(self) -> float:
        """How far a time point may lie from the nearest visit, outside follow-up or in a long gap."""
        return self.method.step_days / 2

    @cached_property
    def usable(self) -> Array:
        """Rows of the snapshots that are complete, or as nearly so as the method tolerates."""
        return np.flatnonzero(self._complete_enough(self.snapshots.values))

    @cached_property
    def visits(self) -> Anchors:
        """An anchor at every usable snapshot."""
        rows = self.usable
        return Anchors(self.snapshots.person[rows], np.arange(len(rows)), self.snapshots.day[rows])

    @cached_property
    def starts(self) -> Anchors:
        """Time point 1 of everybody who has a usable snapshot."""
        return self.visits.take(np.flatnonzero(np.diff(self.visits.person, prepend=-1)))

    @cached_property
    def last_visit(self) -> Array:
        """The day of each person's last test of any kind; NaN if they have none."""
        last = np.full(len(self.snapshots.codes), np.nan)
        np.fmax.at(last, self.snapshots.person, np.fmax.reduce(self.snapshots.measured_on, axis=1))
        return last

    def completed_on(self, rank: Array) -> Array:
        """The day on which the last test of each of these usable snapshots was taken."""
        day: Array = np.fmax.reduce(self.snapshots.measured_on[self.usable[rank]], axis=1)
        return day

    def advance(self, anchors: Anchors, points: int) -> tuple[Anchors, Array]:
        """The anchors `points` time points on, and the day from which that point can be read.

        That day is the point's own, or that of the first visit near enough to it if this came later.
        Nobody had to live beyond it, so survival counted from it holds no immortal time.
        """
        if self.method.time_points == "rank":
            rank = np.minimum(anchors.rank + points, len(self.usable) - 1)
            day = self.visits.day[rank]
        else:
            day = anchors.day + points * self.method.step_days
            rank = np.searchsorted(self._visit_keys, _key(anchors.person, day - self.slack))
            rank = np.minimum(rank, len(self.usable) - 1)
            rank = np.where(self.visits.person[rank] == anchors.person, rank, rank - 1)
        return Anchors(anchors.person, rank, day), np.maximum(day, self.completed_on(rank))

    def latest_by(self, anchors: Anchors, day: Array) -> Array:
        """The rank of each person's last usable snapshot that was complete on `day`: at least the anchor's."""
        rank: Array = np.searchsorted(self._visit_keys, _key(anchors.person, day), side="right") - 1
        while (late := (rank > anchors.rank) & (self.completed_on(rank) > day)).any():
            rank = rank - late
        return rank

    def read(
        self, anchors: Anchors, first: int = 0, *, count: int = POINTS, until: Array | None = None
    ) -> Window:
        """`count` time points, starting `first` points from each anchor, from tests taken up to `until`."""
        offsets = np.arange(first, first + count)
        if self.method.time_points == "rank":
            values, day = self._by_rank(anchors, offsets)
        else:
            day = anchors.day[:, None] + offsets * self.method.step_days
            limit = np.full(len(day), np.inf) if until is None else until
            columns = range(len(self.snapshots.features))
            values = np.stack(
                [self._interpolate(column, anchors.person, day, limit) for column in columns], axis=2
            )
        return Window(values, day, np.asarray(self._complete_enough(values).all(axis=1)))

    def nearest(self, column: int, person: Array, day: Array, within: float) -> tuple[Array, Array]:
        """The value of a feature at the visit nearest to each day, and that visit's day; NaN if too far."""
        (before, before_day), (after, after_day) = self._neighbours(
            column, person, day, np.full(len(day), np.inf)
        )
        earlier = day - before_day <= after_day - day
        value, on = np.where(earlier, before, after), np.where(earlier, before_day, after_day)
        near = np.abs(on - day) <= within
        return np.where(near, value, np.nan), np.where(near, on, np.nan)

    @cached_property
    def _visit_keys(self) -> Array:
        return _key(self.visits.person, self.visits.day)

    def _complete_enough(self, values: Array) -> Array:
        enough: Array = np.isnan(values).mean(axis=-1) <= self.method.missing_tolerance
        return enough

    def _by_rank(self, anchors: Anchors, offsets: Array) -> tuple[Array, Array]:
        wanted = anchors.rank[:, None] + offsets
        rank = np.clip(wanted, 0, len(self.usable) - 1)
        exists = (rank == wanted) & (self.visits.person[rank] == anchors.person[:, None])
        values = np.where(exists[..., None], self.snapshots.values[self.usable[rank]], np.nan)
        return values, np.where(exists, self.visits.day[rank], np.nan)

    def _interpolate(self, column: int, person: Array, day: Array, until: Array) -> Array:
        (before, before_day), (after, after_day) = self._neighbours(
            column, person[:, None], day, until[:, None]
        )
        gap = after_day - before_day
        with np.errstate(invalid="ignore"):
            between = before + (after - before) * (day - before_day) / gap
        value = np.where(np.isnan(after), before, np.where(np.isnan(before), after, between))
        near = np.minimum(day - before_day, after_day - day) <= self.slack
        return np.where(near | (gap <= self.method.longest_gap), value, np.nan)

    @cached_property
    def _known(self) -> list[tuple[Array, ...]]:
        """For each feature, the snapshots that hold it, between two rows that belong to nobody."""
        source, known = self.snapshots, []
        for column in range(len(source.features)):
            rows = np.flatnonzero(~np.isnan(source.values[:, column]))
            person, day = source.person[rows], source.day[rows]
            available = np.maximum(day, source.measured_on[rows, column])
            padded = (np.r_[-1, part, -1] for part in (person, day, available, source.values[rows, column]))
            known.append((_key(person, day), *padded))
        return known

    def _neighbours(self, column: int, person: Array, day: Array, until: Array) -> list[tuple[Array, Array]]:
        """(value, day) of the last reading up to each day and of the next: (NaN, infinitely far) if none."""
        key, owner, taken, available, value = self._known[column]
        before = np.searchsorted(key, _key(person, day), side="right")
        after = before + 1
        while (late := (owner[before] == person) & (available[before] > until)).any():
            before = before - late
        sides = []
        for row, far in ((before, -np.inf), (after, np.inf)):
            exists = (owner[row] == person) & (available[row] <= until)
            sides.append((np.where(exists, value[row], np.nan), np.where(exists, taken[row], far)))
        return sides


def _key(person: Array, day: Array) -> Array:
    key: Array = person * _DAYS_PER_PERSON + day
    return key
