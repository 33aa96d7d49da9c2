"""From rests to nights and naps: their times, settled by markers where there are any, and their measures."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from neurocourse.actigraphy.minutes import Minutes
from neurocourse.actigraphy.recording import Flags, Floats, Recording
from neurocourse.actigraphy.rests import Rest

Source = Literal["detected", "button", "vendor"]

_SETTLED_MINUTES = 10
_WAKE_PRESS_SECONDS = (-15 * 60, 45 * 60)
_BED_PRESS_SECONDS = (-60 * 60, 180 * 60)


@dataclass(frozen=True)
class Sleep:
    """Times are seconds from the start of the recording."""

    bedtime: float
    onset: float
    wake: float
    got_up: float
    complete: bool
    source: Source = "detected"


def detected(rest: Rest, minutes: Minutes) -> Sleep:
    onset = _onset(minutes, rest.start, rest.stop)
    return Sleep(60 * rest.start, 60 * onset, 60 * rest.stop, 60 * rest.stop, rest.complete)


def _onset(minutes: Minutes, start: int, stop: int) -> int:
    """The first quiet minute that opens ten with at most one of movement, much as Actiware has it."""
    quiet = minutes.quiet[start:stop] & minutes.worn[start:stop]
    total = np.concatenate([[0], np.cumsum(quiet)])
    settled = total[_SETTLED_MINUTES:] - total[:-_SETTLED_MINUTES] >= _SETTLED_MINUTES - 1
    settled &= quiet[: len(settled)]
    return start + int(settled.argmax()) if settled.any() else start


def with_markers(nights: list[Sleep], recording: Recording, minutes: Minutes) -> list[Sleep]:
    """Markers move the ends of a night that the counts show. They never make one: many mark other things."""
    presses = np.flatnonzero(recording.buttons if recording.buttons is not None else [])
    scored = [
        [(time - recording.start).total_seconds() for time in (s.bedtime, s.onset, s.wake, s.got_up)]
        for s in recording.vendor_sleeps
    ]
    end = len(recording.counts) * recording.epoch_seconds
    within = [
        Sleep(bedtime, onset, wake, got_up, True, "vendor")
        for bedtime, onset, wake, got_up in scored
        if 0 <= bedtime <= onset < wake <= got_up <= end
    ]
    seconds = presses.astype(float) * recording.epoch_seconds
    return [_as_scored(night, within) or _as_pressed(night, seconds, minutes) for night in nights]


def _as_scored(night: Sleep, scored: list[Sleep]) -> Sleep | None:
    def shared(other: Sleep) -> float:
        return min(night.wake, other.wake) - max(night.onset, other.onset)

    # A broken night may be scored in parts. A window set by hand for some other purpose fits badly.
    parts = [part for part in scored if shared(part) > 0.7 * (part.wake - part.onset)]
    if sum(map(shared, parts)) < 0.5 * (night.wake - night.onset):
        return None
    first, last = min(parts, key=lambda part: part.onset), max(parts, key=lambda part: part.wake)
    return replace(first, wake=last.wake, got_up=last.got_up, complete=night.complete)


def _as_pressed(night: Sleep, presses: Floats, minutes: Minutes) -> Sleep:
    if (wake := _nearest(presses, night.wake, _WAKE_PRESS_SECONDS)) is not None:
        night = replace(night, wake=wake, got_up=wake, source="button")
    bedtime = _nearest(presses[presses < (night.bedtime + night.wake) / 2], night.bedtime, _BED_PRESS_SECONDS)
    if bedtime is not None:
        onset = 60 * _onset(minutes, int(np.ceil(bedtime / 60)), int(night.wake // 60))
        night = replace(night, bedtime=bedtime, onset=onset)
    return night


def _nearest(presses: Floats, to: float, reach: tuple[int, int]) -> float | None:
    near = presses[(presses >= to + reach[0]) & (presses <= to + reach[1])]
    return float(near[np.abs(near - to).argmin()]) if len(near) else None


def epoch_span(sleep: Sleep, epoch_seconds: int) -> tuple[int, int]:
    return round(sleep.onset / epoch_seconds), round(sleep.wake / epoch_seconds)


def measures(sleeps: list[Sleep], asleep: Flags, worn: Flags, epoch_seconds: int) -> dict[str, Floats]:
    """Unworn time counts as neither sleep nor wake, and is left out of the time in bed."""
    found = np.zeros((len(sleeps), 4))
    for row, sleep in zip(found, sleeps, strict=True):
        span = slice(*epoch_span(sleep, epoch_seconds))
        awake = worn[span] & ~asleep[span]
        wakings = asleep[span][:-1] & awake[1:]
        row[:] = [np.count_nonzero(flags) for flags in (asleep[span], awake, ~worn[span], wakings)]
    slept, lay_awake, unworn = found[:, :3].T * epoch_seconds / 60
    in_bed = np.array([(sleep.got_up - sleep.bedtime) / 60 for sleep in sleeps]) - unworn
    return {
        "sleep_minutes": slept,
        "efficiency": np.round(100 * slept / np.maximum(in_bed, np.maximum(slept, 1)), 2),
        "wake_after_onset_minutes": lay_awake,
        "awakenings": found[:, 3].astype(np.int64),
    }
