"""Occasions on which a forecast is made: what was known then, and what happened afterwards."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurocourse.als.cohort import Cohort
from neurocourse.als.scale import DAYS_PER_MONTH
from neurocourse.als.schema import HORIZONS_MONTHS, Method
from neurocourse.als.windows import POINTS, Anchors

Array = NDArray[Any]
VISIT_WITHIN_DAYS = 45
"""How near to 6 or 12 months a later visit must be to count as the outcome."""


class Known(NamedTuple):
    """A row per occasion. Nothing here is dated after `made_on`."""

    person: Array
    made_on: Array
    day: Array
    """Of the window's last time point, from which the next window runs."""
    is_first: Array
    """Whether the window is time points 1 to 3."""
    window: Array
    window_months: Array
    latest: Array
    """The features at the last visit."""
    latest_day: Array
    entry: Array
    """The features at time point 1."""
    entry_day: Array
    onset_day: Array
    birth_day: Array

    def take(self, chosen: Array) -> Known:
        return Known(*(column[chosen] for column in self))


class Future(NamedTuple):
    """What followed each occasion."""

    window: Array
    """The next window, which starts at the last time point of this one."""
    observed: Array
    """Whether the person was alive and assessed at its end."""
    died_first: Array
    """Whether they died before its end."""
    end_day: Array
    """Of death, or of the last sign of life."""
    died: Array
    score: Array
    """Occasions x horizons: the score at the nearest visit; NaN if there was none."""
    score_day: Array

    def take(self, chosen: Array) -> Future:
        return Future(*(column[chosen] for column in self))


def score_column(method: Method) -> int:
    """The feature that is forecast: the total if it was selected, or else the first."""
    return method.features.index("total") if "total" in method.features else 0


def span_days(method: Method) -> int:
    return (POINTS - 1) * method.step_days


def known_at(cohort: Cohort, anchors: Anchors, made_on: Array, *, is_first: bool) -> tuple[Known, Array]:
    """The occasions whose window, ending at the anchor, could be read on `made_on`; and which those are."""
    timeline = cohort.timeline
    window = timeline.read(anchors, 1 - POINTS, until=made_on)
    start = timeline.starts.take(np.searchsorted(timeline.starts.person, anchors.person))
    latest = timeline.latest_by(anchors, made_on)
    onset = cohort.onset[anchors.person]
    known = Known(
        person=anchors.person,
        made_on=made_on,
        day=anchors.day,
        is_first=np.full(len(made_on), is_first),
        window=window.values,
        window_months=np.maximum(window.day[:, -1] - window.day[:, 0], 1) / DAYS_PER_MONTH,
        latest=timeline.snapshots.values[timeline.usable[latest]],
        latest_day=timeline.visits.day[latest],
        entry=timeline.snapshots.values[timeline.usable[start.rank]],
        entry_day=start.day,
        onset_day=np.where(onset < made_on, onset, np.nan),
        birth_day=cohort.birth[anchors.person],
    )
    return known.take(window.usable), window.usable


def what_followed(cohort: Cohort, anchors: Anchors, made_on: Array) -> Future:
    timeline, method = cohort.timeline, cohort.timeline.method
    window = timeline.read(anchors)
    death = cohort.death[anchors.person]
    by_rank = window.usable & (method.time_points == "rank")
    died_first = death <= np.where(by_rank, window.day[:, -1] - 1, anchors.day + span_days(method))
    visits = [
        timeline.nearest(
            score_column(method), anchors.person, made_on + months * DAYS_PER_MONTH, VISIT_WITHIN_DAYS
        )
        for months in HORIZONS_MONTHS
    ]
    score, score_day = np.transpose(visits, (1, 2, 0))
    end = cohort.end[anchors.person]
    return Future(
        window.values, window.usable & ~died_first, died_first, end, ~np.isnan(death), score, score_day
    )


def history(cohort: Cohort, people: Array) -> tuple[Known, Future]:
    """These people's past occasions: their first window, and each visit that ends a window."""
    timeline, first = cohort.timeline, cohort.first
    visits = timeline.visits
    parts = []
    for anchors, made_on, is_first in (
        (first.third, first.ready, True),
        (visits, timeline.completed_on(visits.rank), False),
    ):
        # A window that could not be read until the next had ended leaves nothing to forecast.
        timely = made_on < anchors.day + span_days(timeline.method)
        chosen = np.isin(anchors.person, people) & timely & ~(cohort.death[anchors.person] < made_on)
        known, usable = known_at(cohort, anchors.take(chosen), made_on[chosen], is_first=is_first)
        parts.append((known, what_followed(cohort, anchors.take(chosen).take(usable), known.made_on)))
    (first_known, first_future), (later_known, later_future) = parts
    return (
        Known(*map(np.concatenate, zip(first_known, later_known, strict=True))),
        Future(*map(np.concatenate, zip(first_future, later_future, strict=True))),
    )
