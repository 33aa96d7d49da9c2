"""Bringing a stored tracker up to a person's newest value."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
from numpy.typing import NDArray

from neurocourse.series.select import Series
from neurocourse.tracking.departures import find_departures
from neurocourse.tracking.schema import Alert, Expected, LiveTracking, TrackerOptions
from neurocourse.tracking.tracker import State, Tracker

Floats = NDArray[np.float64]
_WARMUP = 40
_STATE_VERSION = b"1"  # Raise it when the state's meaning changes, and every tracker is replayed.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Checkpoint:
    seen: int
    """How many values the tracker has taken in."""
    digest: str
    """Of those values, their times, and the options."""
    state: State


@dataclass(frozen=True)
class Update:
    expected: Expected
    alerts: list[Alert]
    """All of the series' alerts, old and new."""
    checkpoint: Checkpoint | None
    """None during the warm-up."""
    resumed: bool


def updater(series: Series, setting: LiveTracking) -> Callable[[slice, Checkpoint | None], Update]:
    """A function from one person's rows of the series, and their checkpoint, to their update.

    A filter cannot take a value out of order. So if anything before the checkpoint has changed, the person
    is replayed from the start, and the result never depends on the order in which values arrived.
    """
    seconds, values = series.seconds, series.rows["value"].to_numpy()
    micros, offsets = series.rows["time"].array.asi8, series.rows["time_offset"].to_numpy()
    options = setting.model_dump_json(include=set(TrackerOptions.model_fields)).encode()
    warmup = setting.warmup or max(_WARMUP, setting.least_warmup)

    def update(own: slice, stored: Checkpoint | None) -> Update:
        t, y = seconds[own], values[own]

        def time_at(place: int) -> datetime:
            clock = timezone(timedelta(minutes=int(offsets[own][place])))
            return (_EPOCH + timedelta(microseconds=int(micros[own][place]))).astimezone(clock)

        def digest(seen: int) -> str:
            return hashlib.sha256(
                _STATE_VERSION + options + t[:seen].tobytes() + y[:seen].tobytes()
            ).hexdigest()

        alerts = [
            Alert(
                time=time_at(raised),
                series=series.label,
                direction=direction,
                since=time_at(first),
                ended=None if ended is None else time_at(ended),
                usual=usual,
                level=level,
            )
            for first, raised, ended, direction, usual, level in find_departures(
                y, setting.alerts, series.limits
            )
        ]
        ongoing = alerts[-1].direction if alerts and alerts[-1].ended is None else None
        expected = Expected(values=len(y), last_time=time_at(-1), last_value=y[-1], alert=ongoing)
        if len(y) < warmup:
            expected.reason = f"Forecasts start after {warmup} values."
            return Update(expected, alerts, None, resumed=False)

        if stored and stored.seen <= len(y) and stored.digest == digest(stored.seen):
            tracker, seen, resumed = Tracker(setting, series.limits, stored.state), stored.seen, True
        else:
            tracker, seen, resumed = (
                Tracker.start(t[:warmup], y[:warmup], setting, series.limits),
                warmup,
                False,
            )
        tracker.advance(t[seen:], y[seen:])
        coming = tracker.next()
        expected.expected, expected.low, expected.high = (float(each[0]) for each in coming.chosen())
        expected.model = coming.models[coming.used[0]]
        return Update(expected, alerts, Checkpoint(len(y), digest(len(y)), tracker.state), resumed)

    return update
