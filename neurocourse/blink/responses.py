"""Measure one channel's responses, trial by trial and in each condition's average."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import bdtr

from neurocourse.blink import bursts
from neurocourse.blink.bursts import Window
from neurocourse.blink.conditions import Condition
from neurocourse.blink.mapping import Trial
from neurocourse.blink.schema import SAME_STIMULUS_S, Edit, EmgParams, span
from neurocourse.blink.sweeps import Flags, Sweeps, Timing
from neurocourse.emg.recording import Floats

Columns = dict[str, Any]

_ABRUPT, _GRADUAL = (0.5, 2.0), (1.0, 4.0, 8.0, 16.0)
# The windows reach well past the normal limits, so that a delayed response reads as late and not as absent.
_R1 = Window(7.0, 20.0, 13.0, 3.0, _ABRUPT)
_LATE = {
    "tbr": Window(24.0, 70.0, 170.0, 10.0, _GRADUAL, 0.7),
    "hbr": Window(30.0, 90.0, 170.0, 10.0, _GRADUAL, 0.7),
}
_HBR_SIZE_MS = 100.0


def late_window(params: EmgParams) -> Window:
    window = _LATE.get(params.protocol or "", Window(0.0, 0.0, 100.0, 10.0, _ABRUPT))
    if not params.window_ms:
        return window
    start, end = span(params.window_ms)
    return replace(window, start_ms=start, end_ms=end)


def timing_of(params: EmgParams) -> Timing:
    window = late_window(params)
    needed_ms = window.end_ms + 20
    if params.protocol == "evoked":
        return Timing(
            params.baseline_ms or 45.0, min(10.0, window.start_ms * 2 / 3), needed_ms, needed_ms + 30
        )
    return Timing(params.baseline_ms or 100.0, 6.0, needed_ms, max(200.0, needed_ms + 50))


@dataclass(frozen=True)
class Subject:
    """The rows being measured: trials, or the averages of conditions."""

    eye: str | None
    conditions: list[Condition]
    times_s: Floats | None
    """Of the trials; averages have none."""

    def components(self, protocol: str | None, early: bool) -> list[str | None]:
        same_side = [condition.side == self.eye for condition in self.conditions]
        if protocol == "tbr":
            return [("R1" if early else "R2") if same else (None if early else "R2c") for same in same_side]
        return [None if early else "HBR" if protocol == "hbr" else "evoked"] * len(same_side)

    def addressed(self, edit: Edit, components: list[str | None]) -> Flags:
        if self.times_s is None:
            hit = np.array([condition.text == edit.condition for condition in self.conditions])
        else:
            hit = np.abs(self.times_s - (np.inf if edit.time_s is None else edit.time_s)) < SAME_STIMULUS_S
        named = [name is not None and edit.component in (None, name) for name in components]
        return np.asarray(hit & named & (edit.eye in (None, self.eye)))


def _edited(
    subject: Subject, components: list[str | None], found: Floats, edits: Sequence[Edit], used: set[int]
) -> tuple[Floats, Flags, list[str | None]]:
    """The onsets after the edits, which of them a clinician set, and each row's last `reject` or `keep`."""
    onsets, set_by_hand = found.copy(), np.zeros(found.size, dtype=bool)
    verdicts: list[str | None] = [None] * found.size
    for number, edit in enumerate(edits):
        for row in np.flatnonzero(subject.addressed(edit, components)):
            used.add(number)
            if edit.action in ("reject", "keep"):
                verdicts[row] = edit.action
            elif edit.action == "reset":
                onsets[row], set_by_hand[row], verdicts[row] = found[row], False, None
            else:
                onsets[row], set_by_hand[row] = edit.onset_ms or np.nan, True
    return onsets, set_by_hand, verdicts


def _positive(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)


@dataclass(frozen=True)
class Measurer:
    sweeps: Sweeps
    eye: str | None
    millivolts: float
    """In one of the channel's units; NaN if that is unknown."""
    trials: list[Trial]
    params: EmgParams
    edits: Sequence[Edit]
    used: set[int]
    """Gains the place of each edit that found its response."""

    def measure(self) -> tuple[list[Columns], list[Columns], dict[Condition, Floats]]:
        """The responses and the averages, as columns for each component, and the averaged traces."""
        late = late_window(self.params)
        conditions = sorted({trial.condition for trial in self.trials}, key=lambda condition: condition.text)
        responses, averages = [], []
        trial_starts, average_starts = np.zeros(len(self.trials)), np.zeros(len(conditions))
        energy = bursts.energies(self.sweeps, timing_of(self.params).blank_ms)
        for window in (_R1, late) if self.params.protocol == "tbr" else (late,):
            single = self._single(energy, window, np.fmax(window.start_ms, trial_starts))
            average, traces = self._average(
                single, conditions, window, np.fmax(window.start_ms, average_starts)
            )
            # A late R1 may run into R2's window.
            trial_starts = single["onset_ms"] + single["duration_ms"]
            average_starts = average["onset_ms"] + average["duration_ms"]
            responses.append(single)
            averages.append(average)
        kept = average["kept"] > 0
        return (
            responses,
            averages,
            {c: trace for c, trace, any_ in zip(conditions, traces, kept, strict=True) if any_},
        )

    def _labels(self, subject: Subject, components: list[str | None]) -> Columns:
        labels = dict(zip(Condition._fields, map(list, zip(*subject.conditions, strict=True)), strict=True))
        return labels | {"eye": [self.eye] * len(components), "component": components}

    def _single(self, energy: Floats, window: Window, starts: Floats) -> Columns:
        sweeps, time_ms = self.sweeps, self.sweeps.time_ms
        times_s = np.array([trial.time_s for trial in self.trials])
        subject = Subject(self.eye, [trial.condition for trial in self.trials], times_s)
        components = subject.components(self.params.protocol, window is _R1)
        found = bursts.find_onsets(energy, time_ms, starts, window)
        found[[name is None for name in components]] = np.nan
        early = bursts.began_earlier(energy, time_ms, starts, found, timing_of(self.params).blank_ms)
        onsets, moved, verdicts = _edited(subject, components, found + sweeps.shift_ms, self.edits, self.used)

        reasons = []
        unsettled = "the artefact had not settled" if window is _R1 else "a burst began before the window"
        for row, verdict in enumerate(verdicts):
            reason = sweeps.faults[row] or (unsettled if early[row] else None)
            if (verdict == "keep" or moved[row]) and sweeps.measurable[row]:
                reason = None
            reasons.append("rejected by a clinician" if verdict == "reject" else reason)
        rejected = np.array([reason is not None for reason in reasons])
        onsets[rejected] = np.nan

        firsts = onsets - sweeps.shift_ms
        lasts = bursts.find_offsets(bursts.activity(energy, time_ms), time_ms, firsts, window)
        inside = np.where((time_ms >= firsts[:, None]) & (time_ms <= lasts[:, None]), sweeps.band, np.nan)
        rectified, fixed = np.abs(sweeps.band), np.full(len(onsets), window.start_ms)
        return self._labels(subject, components) | {
            "trial": np.arange(1, len(onsets) + 1),
            "time_s": times_s,
            "present": ~np.isnan(onsets),
            "rejected": rejected,
            "reason": reasons,
            "onset_ms": onsets,
            "duration_ms": lasts - firsts,
            "area_mv_ms": _positive(bursts.areas(rectified, sweeps, firsts, lasts)) * self.millivolts,
            "peak_to_peak_mv": _positive(np.fmax.reduce(inside, 1) - np.fmin.reduce(inside, 1))
            * self.millivolts,
            "edited": moved | [verdict is not None for verdict in verdicts],
            "size": bursts.areas(rectified, sweeps, fixed, fixed + _HBR_SIZE_MS),
        }

    def _average(
        self, single: Columns, conditions: list[Condition], window: Window, starts: Floats
    ) -> tuple[Columns, Floats]:
        """Trials are rectified first: averaged as they are, the late responses would cancel."""
        sweeps, time_ms = self.sweeps, self.sweeps.time_ms
        subject = Subject(self.eye, conditions, None)
        components = subject.components(self.params.protocol, window is _R1)
        member = np.array(
            [[trial.condition == condition for trial in self.trials] for condition in conditions]
        )
        kept = member & ~single["rejected"]
        shares = kept / np.maximum(kept.sum(axis=1, keepdims=True), 1)
        rectified = shares @ np.abs(sweeps.band)
        active = bursts.average_activity(
            shares @ np.abs(sweeps.slope), sweeps, timing_of(self.params).blank_ms
        )
        latencies = [single["onset_ms"][row & single["present"]] for row in kept]
        found = bursts.find_average_onsets(active, time_ms, starts, window)
        found[[not values.size for values in latencies]] = np.nan
        onsets, moved, _ = _edited(subject, components, found, self.edits, self.used)
        onsets[~kept.any(axis=1)] = np.nan
        offsets = bursts.find_offsets(active, time_ms, onsets, window)
        summary = np.array([_median_with_interval(values) for values in latencies])
        columns = self._labels(subject, components) | {
            "trials": member.sum(axis=1),
            "kept": kept.sum(axis=1),
            "responded": np.array([values.size for values in latencies]),
            **dict(
                zip(("shortest_ms", "median_ms", "median_low_ms", "median_high_ms"), summary.T, strict=True)
            ),
            "onset_ms": onsets,
            "duration_ms": offsets - onsets,
            "area_mv_ms": _positive(bursts.areas(rectified, sweeps, onsets, offsets)) * self.millivolts,
            "edited": moved,
        }
        return columns, rectified


def _median_with_interval(values: Floats) -> tuple[float, float, float, float]:
    """The least value, the median, and its 95% interval by the sign test, which needs six values."""
    if not values.size:
        return np.nan, np.nan, np.nan, np.nan
    ordered = np.sort(values)
    outside = int((bdtr(np.arange(values.size), values.size, 0.5) <= 0.025).sum())
    low, high = (ordered[outside - 1], ordered[-outside]) if outside else (np.nan, np.nan)
    return ordered[0], (ordered[(values.size - 1) // 2] + ordered[values.size // 2]) / 2, low, high
