"""Cut a channel into sweeps, clean them, and say which cannot be used."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, signal

from neurocourse.emg.recording import Channel, Floats, Recording

Flags = NDArray[np.bool_]

CUT = "cut by a gap or an end of the recording"
BASELINE_END_MS = -2.0
BLANK_START_MS = -1.0
SMOOTH_MS = 1.0
LAG_MS = 1.0
_DECAYS_MS = np.geomspace(0.4, 5.0, 24)
_RECOVERIES_MS = np.array([3.0, 8.0, 20.0, 50.0])
_RECOVERY_EVIDENCE_MS = 6.0
"""A recovery must hold as much energy as this much rest does."""
_ROUGH_MS, _EARLY_MS = 4.0, 20.0


@dataclass(frozen=True)
class Timing:
    baseline_ms: float
    blank_ms: float
    """The stimulus artefact is ignored up to here."""
    needed_ms: float
    """A sweep must reach this far."""
    length_ms: float
    """A burst is followed this far, if the recording allows."""


@dataclass(frozen=True)
class Sweeps:
    """One channel's sweeps, a row each."""

    rate_hz: float
    time_ms: Floats
    shift_ms: Floats
    """How long after its stimulus each sweep's sample 0 fell."""
    band: Floats
    """Band-passed forwards only, for sizes and for display."""
    slope: Floats
    """For timing. Its filter spans 3 ms, so a large burst neither leaks backwards nor rings on."""
    noise: Floats
    """The RMS of `slope` at rest, for each sweep."""
    faults: list[str | None]
    measurable: Flags
    """False where samples are missing, so that not even a clinician can keep the sweep."""

    @property
    def baseline(self) -> Flags:
        return self.time_ms <= BASELINE_END_MS


def band_edges(band_hz: tuple[float, float], rate_hz: float) -> tuple[float, float]:
    return band_hz[0], min(band_hz[1], 0.45 * rate_hz)


def _without_hum(raw: Floats, time_ms: Floats, usable: Flags, mains_hz: float | None) -> Floats:
    """Fit the mains before each stimulus and subtract it throughout. A notch would ring after the artefact."""
    before = time_ms <= BASELINE_END_MS
    resting = raw[usable][:, before]
    if not resting.size:
        return raw

    def leftover(design: Floats) -> Floats:
        basis = np.linalg.qr(design[before])[0]
        return np.asarray(((resting - resting @ basis @ basis.T) ** 2).sum(axis=1) + 1e-300)

    def waves(hertz: float) -> Floats:
        phase = 2 * np.pi * hertz * time_ms / 1000
        return np.column_stack([np.sin(phase), np.cos(phase)])

    design = np.column_stack([np.ones_like(time_ms), time_ms])
    options = [mains_hz] if mains_hz else [50.0, 60.0]
    mains = min(options, key=lambda hertz: float(np.median(leftover(np.hstack([design, waves(hertz)])))))
    # Fitting a hum that is not there adds noise, so a harmonic must explain more than chance would.
    chance = min(0.5, 15 / -time_ms[0])
    for hertz in (mains, 3 * mains):
        wider = np.hstack([design, waves(hertz)])
        if np.median(1 - leftover(wider) / leftover(design)) > chance / (1 if hertz == mains else 2):
            design = wider
    weights = raw[:, before] @ np.linalg.pinv(design[before]).T
    weights[:, 1] = 0  # The trend only keeps drift out of the fit; it is not extended.
    return np.asarray(raw - weights @ design.T)


def _without_tail(sweeps: Floats, time_ms: Floats, blank_ms: float, usable: Flags) -> Floats:
    """Subtract the artefact's exponential tail, which would otherwise pass for an early R1."""
    fitted = (time_ms >= blank_ms / 4) & (time_ms <= blank_ms + 1)
    if fitted.sum() < 4 or not usable.any():
        return sweeps
    tails = np.exp(-np.maximum(time_ms - blank_ms, -blank_ms) / _DECAYS_MS[:, None]) * (time_ms > 0)
    shapes = tails[:, fitted] - tails[:, fitted].mean(axis=1, keepdims=True)
    norms = np.linalg.norm(shapes, axis=1)
    loads = sweeps[:, fitted] @ (shapes / norms[:, None]).T
    best = int((loads[usable] ** 2).sum(axis=0).argmax())
    return np.asarray(sweeps - np.outer(loads[:, best] / norms[best], tails[best]))


def _without_recovery(sweeps: Floats, time_ms: Floats, blank_ms: float, rate_hz: float) -> Floats:
    """Subtract the amplifier's slow return to rest, whose slope would pass for a response where there is none.

    It runs on under the responses, so it is fitted where the trace is smooth. A sweep without one is left alone.
    """
    per_ms, end = rate_hz / 1000, int(np.searchsorted(time_ms, blank_ms - 1e-9))
    resting, slope = _slope(sweeps[:, time_ms <= BASELINE_END_MS], rate_hz), _slope(sweeps[:, end:], rate_hz)
    # The filter's own start is no roughness.
    rough = _slope(slope, rate_hz) ** 2 * (time_ms[end:] >= blank_ms + SMOOTH_MS + LAG_MS)
    usual = (_slope(resting, rate_hz) ** 2).mean(axis=1, keepdims=True) + 1e-200
    weights = usual / np.maximum(ndimage.uniform_filter1d(rough, round(_ROUGH_MS * per_ms)), usual)
    shapes = np.exp(-(time_ms[end:] - blank_ms) / _RECOVERIES_MS[:, None])
    # It is steepest early, and the eye's own slow movement comes late.
    weights *= np.exp(-(time_ms[end:] - blank_ms) / _EARLY_MS)
    slopes = _slope(shapes, rate_hz)
    loads, grams = (weights * slope) @ slopes.T, np.tensordot(weights, slopes[:, None] * slopes, (1, 2))
    sizes = np.linalg.solve(grams + 1e-12 * np.eye(len(shapes)), loads[..., None])[..., 0]
    found = (sizes * loads).sum(axis=1) > _RECOVERY_EVIDENCE_MS * per_ms * (resting**2).mean(axis=1)
    clean, rest = sweeps.copy(), sweeps[found, end:] - sizes[found] @ shapes
    clean[found, end:] = rest - rest[:, :1]
    return clean


def _bridged(sweeps: Floats, time_ms: Floats, blank_ms: float) -> Floats:
    """Close the artefact's gap, and the step that it leaves, so that no filter sees either."""
    first, end = np.searchsorted(time_ms, [BLANK_START_MS, blank_ms - 1e-9])
    bridged = sweeps.copy()
    bridged[:, first:end] = np.linspace(sweeps[:, first - 1], sweeps[:, end], end - first + 2)[1:-1].T
    return bridged


def _slope(sweeps: Floats, rate_hz: float) -> Floats:
    width, lag = (max(1, round(ms * rate_hz / 1000)) for ms in (SMOOTH_MS, LAG_MS))
    sums = np.cumsum(np.pad(sweeps, ((0, 0), (width + lag, 0)), mode="edge"), axis=1)
    means = (sums[:, width:] - sums[:, :-width]) / width
    return np.asarray(means[:, lag:] - means[:, :-lag])


def _clipped(raw: Floats, samples: Floats, outside_blank: Flags) -> Flags:
    """Neighbouring samples that sit at the channel's extreme, far from its resting level."""
    level = np.median(raw[:, : outside_blank.argmin()], axis=1, keepdims=True)
    spread = raw[:, : outside_blank.argmin()].std(axis=1, keepdims=True)
    railed = (raw == np.fmax.reduce(samples)) | (raw == np.fmin.reduce(samples))
    railed &= outside_blank & (np.abs(raw - level) > 8 * spread)
    return np.asarray((railed[:, 1:] & railed[:, :-1]).sum(axis=1) >= 2)


def cut_sweeps(
    recording: Recording,
    channel: Channel,
    times_s: Floats,
    timing: Timing,
    band_hz: tuple[float, float],
    mains_hz: float | None,
) -> Sweeps:
    rate, samples = channel.sampling_rate_hz, channel.samples()
    steps = np.arange(-int(timing.baseline_ms * rate / 1000), int(timing.length_ms * rate / 1000) + 1)
    time_ms = steps * 1000 / rate
    exact, first, end = recording.locate(channel, times_s)
    zero = np.rint(exact)
    complete = (zero + steps[0] >= first) & (zero + timing.needed_ms * rate / 1000 < end)
    raw = samples[np.clip(zero[:, None] + steps, first[:, None], end[:, None] - 1).astype(np.intp)]
    finite = np.isfinite(raw).all(axis=1)
    measurable = complete & finite
    raw[~measurable] = 0.0

    before, after = time_ms <= BASELINE_END_MS, time_ms > timing.blank_ms
    still = np.ptp(raw[:, before], axis=1) == 0
    flat = (np.ptp(raw[:, after], axis=1) == 0) & ~still | still & (not still[measurable].all())
    flat |= not np.ptp(raw, axis=1).any()
    usable = measurable & ~flat
    clean = _without_tail(_without_hum(raw, time_ms, usable, mains_hz), time_ms, timing.blank_ms, usable)
    clean = _bridged(_without_recovery(clean, time_ms, timing.blank_ms, rate), time_ms, timing.blank_ms)
    band = signal.butter(2, band_edges(band_hz, rate), "bandpass", fs=rate, output="sos")
    slope = _slope(clean, rate)

    power = (slope[:, before & (time_ms > time_ms[0] + LAG_MS)] ** 2).mean(axis=1)
    usual = float(np.median(power[usable])) if usable.any() else 0.0
    checks = {
        CUT: ~complete,
        "missing samples": ~finite,
        "flat signal": flat,
        "clipped": _clipped(raw, samples, before | after),
        "active baseline": power > 9 * usual + 1e-24,
    }
    return Sweeps(
        rate,
        time_ms,
        np.where(measurable, (zero - exact) * 1000 / rate, 0.0),
        signal.sosfilt(band, clean - clean[:, :1], axis=1),
        slope,
        # One short baseline gives a rough estimate, so it is drawn towards the recording's.
        np.sqrt((power + usual) / 2),
        [next((fault for fault, found in checks.items() if found[i]), None) for i in range(len(raw))],
        measurable,
    )
