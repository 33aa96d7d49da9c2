"""Find where a burst starts and ends, in single sweeps and in their rectified average."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from neurocourse.blink.sweeps import Flags, Sweeps
from neurocourse.emg.recording import Floats

# Energies and variances are in units of the resting variance.
_GAINS = (3.0, 10.0, 40.0)
_MOST_ENERGY = 50.0
_ACTIVE_ENERGY = 5.0
_MOST_EVIDENCE_PER_MS = 4.0
_DETECTED = 11.0
_PEAK_SHARE = 0.012
_BACK_MS, _AHEAD_MS = 20.0, 6.0
_FINEST_MS = 0.2


@dataclass(frozen=True)
class Window:
    """Where a component may begin, in ms after the stimulus."""

    start_ms: float
    end_ms: float
    longest_ms: float
    """Its end is looked for this long after its onset."""
    quiet_ms: float
    """This much rest ends it."""
    rises_ms: tuple[float, ...]
    """How long it may take to reach full strength."""
    independent_per_ms: float = 1.0
    """Neighbouring samples are alike, so a millisecond counts as this many observations."""


def energies(sweeps: Sweeps, blank_ms: float) -> Floats:
    """Each sample's energy. It is capped, so that no lone spike makes a burst."""
    peak = np.abs(sweeps.slope[:, sweeps.time_ms > blank_ms]).max(axis=1)
    # Beside a very large response, the amplifier's own settling would otherwise count as activity.
    noise = np.maximum(sweeps.noise, _PEAK_SHARE * peak) + 1e-300
    return np.asarray(np.minimum((sweeps.slope / noise[:, None]) ** 2, _MOST_ENERGY))


def _detections(energy: Floats, searched: Flags, step_ms: float) -> Flags:
    """Page's cumulative sum of the log-likelihood ratio of activity against rest."""
    ratio = sum(np.exp(energy * gain / (1 + gain) / 2) / np.sqrt(1 + gain) for gain in _GAINS) / len(_GAINS)
    total = np.cumsum(np.minimum(np.log(ratio), _MOST_EVIDENCE_PER_MS) * step_ms * searched, axis=1)
    return np.asarray(total - np.minimum.accumulate(total, axis=1) >= _DETECTED)


def find_onsets(energy: Floats, time_ms: Floats, start_ms: Floats, window: Window) -> Floats:
    """The onset of each sweep's first burst after its `start_ms`, or NaN.

    A burst is detected some way into its rise. Its onset is then the median of the posterior over the
    moment at which the variance began to ramp up, whatever the ramp's height and length.
    """
    near = (time_ms >= window.start_ms - 1) & (time_ms <= window.end_ms + 10 + _AHEAD_MS)
    energy, time_ms = energy[:, near], time_ms[near]
    step_ms = float(time_ms[1] - time_ms[0])
    detected = _detections(energy, time_ms >= start_ms[:, None], step_ms)

    stride = max(1, int(_FINEST_MS / step_ms))
    step_ms *= stride
    back, ahead = round(_BACK_MS / step_ms), round(_AHEAD_MS / step_ms)
    since_ms = (np.arange(back + ahead + 1) - np.arange(back + 1)[:, None] + 0.5) * step_ms
    variances = np.array([1 + g * np.clip(since_ms / rise, 0, 1) for g in _GAINS for rise in window.rises_ms])
    around = detected.argmax(axis=1)[:, None] + stride * np.arange(-back, ahead + 1)
    around = np.clip(around, 0, time_ms.size - 1)
    fit = (1 - 1 / variances) @ np.take_along_axis(energy, around, axis=1).T
    log_odds = (
        (fit - np.log(variances).sum(axis=2, keepdims=True)).T / 2 * step_ms * window.independent_per_ms
    )
    log_odds[time_ms[around[:, : back + 1]] < start_ms[:, None]] = -1e9
    posterior = np.exp(log_odds - log_odds.max(axis=(1, 2), keepdims=True)).sum(axis=2)
    posterior /= posterior.sum(axis=1, keepdims=True)
    below = np.cumsum(posterior, axis=1)
    rows, middle = np.arange(len(energy)), (below >= 0.5).argmax(axis=1)
    # The burst began at some moment between the last resting sample and the first active one.
    onsets = time_ms[around[rows, middle]] - (below[rows, middle] - 0.5) / posterior[rows, middle] * step_ms
    return np.where(detected.any(axis=1) & (onsets <= window.end_ms), onsets, np.nan)


def began_earlier(
    energy: Floats, time_ms: Floats, start_ms: Floats, onsets: Floats, blank_ms: float
) -> Flags:
    """Whether the muscle was already active when the window opened, so that the onset is not the burst's."""
    before = (time_ms > np.maximum(start_ms[:, None] - 3, blank_ms)) & (time_ms <= start_ms[:, None])
    return np.asarray(((energy * before).sum(axis=1) > 12 * before.sum(axis=1)) & (onsets < start_ms + 1))


def _samples(ms: float, time_ms: Floats) -> int:
    return max(1, round(ms / float(time_ms[1] - time_ms[0])))


def activity(energy: Floats, time_ms: Floats) -> Flags:
    return np.asarray(uniform_filter1d(energy, _samples(3, time_ms), axis=1) > _ACTIVE_ENERGY)


def find_offsets(active: Flags, time_ms: Floats, onsets: Floats, window: Window) -> Floats:
    """The last activity before the first long enough rest after each onset, or NaN."""
    active = active & (time_ms > onsets[:, None]) & (time_ms <= onsets[:, None] + window.longest_ms)
    latest = np.maximum.accumulate(np.where(active, time_ms, -np.inf), axis=1)
    # A weak start may be followed by a lull, which is not yet the end.
    ended = (time_ms - latest >= window.quiet_ms) & (latest > onsets[:, None] + window.quiet_ms / 2)
    ended[:, -1] = True
    offsets = latest[np.arange(len(latest)), ended.argmax(axis=1)]
    return np.where(np.isfinite(offsets), offsets, np.nan)


def average_activity(rectified: Floats, sweeps: Sweeps, blank_ms: float) -> Flags:
    """Where rectified averages exceed their baseline's mean by 3 SD, and by a twentieth of their peak."""
    resting = rectified[:, sweeps.baseline]
    excess = rectified - resting.mean(axis=1, keepdims=True)
    least = np.maximum(3 * resting.std(axis=1), excess[:, sweeps.time_ms > blank_ms].max(axis=1) / 20)
    return np.asarray(excess > least[:, None])


def find_average_onsets(active: Flags, time_ms: Floats, start_ms: Floats, window: Window) -> Floats:
    """The first activity that holds for two thirds of the next 6 ms (3 ms for a brief component)."""
    span = _samples(min(6.0, window.quiet_ms), time_ms)
    counts = np.cumsum(np.pad(active, ((0, 0), (1, span - 1))), axis=1)
    held = active & (3 * (counts[:, span:] - counts[:, :-span]) >= 2 * span)
    held &= (time_ms >= start_ms[:, None]) & (time_ms <= window.end_ms)
    return np.where(held.any(axis=1), time_ms[held.argmax(axis=1)] - (time_ms[1] - time_ms[0]) / 2, np.nan)


def areas(rectified: Floats, sweeps: Sweeps, onsets: Floats, offsets: Floats) -> Floats:
    """The integral from onset to offset, less the baseline's mean."""
    inside = (sweeps.time_ms >= onsets[:, None]) & (sweeps.time_ms <= offsets[:, None])
    excess = rectified - rectified[:, sweeps.baseline].mean(axis=1, keepdims=True)
    return np.asarray((excess * inside).sum(axis=1) * 1000 / sweeps.rate_hz)
