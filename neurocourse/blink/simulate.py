"""Simulated two-eye blink-reflex EMG with known timings, written as EDF+.

A burst is a sum of short motor-unit potentials. Its true onset is where the first one leaves zero.
Signals are built at a high rate, pass a causal amplifier and are then sampled. One seed is one subject,
the same for both reflexes. The numbers are plausible choices, not fitted to recorded blinks.
"""

import io
import math
from dataclasses import dataclass
from datetime import date
from itertools import product
from typing import Literal

import edfio
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import signal

from neurocourse.blink.conditions import MOVEMENTS, POSITIONS, SIDES

Floats = NDArray[np.float64]

RANGE_MV = 5.0


@dataclass(frozen=True)
class Quality:
    """Disturbances in a recording. Voltages are in mV."""

    noise_rms: float
    hum_peak: float
    artefact_peak: float
    artefact_decay_ms: float
    blinks_per_minute: float
    absent_tbr: float
    absent_hbr: float


QUALITIES = {
    "clean": Quality(0.002, 0.002, 0.5, 0.6, 0.0, 0.0, 0.0),
    "typical": Quality(0.005, 0.015, 1.5, 1.2, 12.0, 0.04, 0.15),
    "noisy": Quality(0.012, 0.060, 4.0, 2.5, 25.0, 0.10, 0.30),
}


@dataclass(frozen=True)
class Settings:
    """Everything that determines a recording."""

    reflex: Literal["tbr", "hbr"] = "tbr"
    seed: int = 0
    sampling_rate: int = 1000
    trials: int = 10
    """Stimuli per condition."""
    interval_s: float = 2.0
    """Short, to keep files small; laboratories wait 10 to 30 s."""
    quality: str = "typical"
    mains_hz: float = 50.0
    lesion: Literal["none", "afferent", "efferent", "pontine", "medullary"] = "none"
    lesion_side: str = "left"
    lesion_delay_ms: float = 12.0
    """R1 is delayed by 40% of this."""
    lesion_block: bool = False
    """Abolish the affected responses."""
    day: date | None = None


@dataclass(frozen=True)
class Simulated:
    edf: bytes
    truth: pd.DataFrame
    """A row per trial, eye and component, like the table `responses`."""


@dataclass(frozen=True)
class _Shape:
    latency_ms: float
    jitter_ms: float
    duration_ms: float
    rms_mv: float


def _subject(seed: int) -> dict[str, _Shape]:
    rng = np.random.default_rng([seed, 0])
    size = rng.lognormal(0.0, 0.3)
    r2 = float(np.clip(rng.normal(31.0, 2.5), 26.0, 36.0))
    r2_duration = rng.uniform(35.0, 55.0)
    return {
        "R1": _Shape(float(np.clip(rng.normal(10.5, 0.7), 9.0, 12.0)), 0.25, 8.0, 0.11 * size),
        "R2": _Shape(r2, 1.5, r2_duration, 0.12 * size),
        "R2c": _Shape(r2 + rng.uniform(0.0, 2.0), 1.5, r2_duration, 0.09 * size),
        "HBR": _Shape(rng.uniform(42.0, 52.0), 3.0, rng.uniform(40.0, 55.0), 0.05 * size),
    }


def _on_lesioned_path(settings: Settings, component: str, side: str, eye: str) -> bool:
    stimulated = side == settings.lesion_side
    return {
        "none": False,
        "afferent": stimulated and component != "HBR",
        "efferent": eye == settings.lesion_side,
        "pontine": stimulated and component == "R1",
        "medullary": stimulated and component in ("R2", "R2c"),
    }[settings.lesion]


def _burst(rng: np.random.Generator, rate: int, duration_ms: float, rms_mv: float, early: bool) -> Floats:
    """Biphasic potentials, dense at first and thinning out; R1's are nearly synchronous."""
    size = round(duration_ms * rate / 1000)
    count = 25 if early else round(2.5 * duration_ms)
    starts = 0.35 * rng.beta(2.0, 3.0, count) if early else rng.beta(1.5, 2.6, count)
    starts[0], starts[-1] = 0.0, 1.0
    widths = np.minimum(np.rint(rng.uniform(3.5, 8.0, count) * rate / 1000).astype(int), size)
    heights = rng.lognormal(0.0, 0.4, count) * (1.0 if early else rng.choice((-1.0, 1.0), count))
    unit = np.repeat(np.arange(count), widths)
    step = np.arange(unit.size) - (np.cumsum(widths) - widths)[unit]
    phase = (np.pi * step / (widths[unit] - 1)).astype(np.float32)
    potentials = heights[unit] * np.sin(2 * phase) * np.sqrt(np.abs(np.sin(phase)))
    wave = np.bincount(np.rint(starts * (size - widths)).astype(int)[unit] + step, potentials, size)
    return np.asarray(wave * rms_mv / np.sqrt(np.mean(wave**2)))


def _artefact(rate: int, decay_ms: float) -> Floats:
    """A 0.2 ms pulse and a decaying tail of the other sign."""
    time_ms = np.arange(round(0.04 * rate)) * 1000 / rate
    return np.where(time_ms < 0.2, 1.0, -0.3 * np.exp(-(time_ms - 0.2) / decay_ms))


def _add(trace: Floats, first: int, wave: Floats) -> None:
    piece = trace[first : first + wave.size]
    piece += wave[: piece.size]


def _background(rng: np.random.Generator, settings: Settings, count: int) -> Floats:
    """Resting muscle tone, amplifier noise, drift and hum of slowly changing size."""
    quality, rate = QUALITIES[settings.quality], settings.sampling_rate
    turns = 2 * np.pi * np.arange(count) / rate
    band = signal.butter(2, (30.0, min(300.0, 0.45 * rate)), "bandpass", fs=rate, output="sos")
    tone = signal.sosfilt(band, rng.normal(size=count))
    phase = rng.uniform(0.0, 2 * np.pi, 5)
    tone *= (1 + 0.3 * np.sin(0.07 * turns + phase[0])) / tone.std()
    noise = quality.noise_rms * (0.9 * tone + 0.4 * rng.normal(size=count))
    mains = (settings.mains_hz + rng.uniform(-0.05, 0.05)) * turns
    hum = np.sin(mains + phase[1]) + 0.2 * np.sin(3 * mains + phase[2])
    hum *= quality.hum_peak * (1 + 0.2 * np.sin(0.03 * turns + phase[3]))
    return np.asarray(noise + hum + 4 * quality.noise_rms * np.sin(0.3 * turns + phase[4]))


def _response(
    rng: np.random.Generator, shape: _Shape, condition: dict[str, str], eye: str, shift: float
) -> tuple[float, float, float]:
    """One trial's latency, duration and size."""
    latency = shape.latency_ms + shape.jitter_ms * (0.9 * shift + 0.4 * rng.normal())
    duration = shape.duration_ms * rng.lognormal(0.0, 0.1)
    size = shape.rms_mv * rng.lognormal(0.0, 0.15)
    if condition.get("position") != "near":
        return latency, duration, size
    gain = 0.3 if condition["movement"] == "down" else 1.0  # small while the hand moves away
    size *= 1 + (0.6 if eye == condition["side"] else 0.35) * gain
    return latency - 2.0 * gain, duration * (1 + 0.1 * gain), size


def _as_edf(
    rng: np.random.Generator,
    settings: Settings,
    traces: dict[str, Floats],
    rate: int,
    marks: dict[float, str],
) -> bytes:
    amplifier = signal.butter(2, (5.0, 0.45 * settings.sampling_rate), "bandpass", fs=rate, output="sos")
    signals = []
    for eye, trace in traces.items():
        # The offset keeps the filter's decaying state clear of slow subnormal numbers.
        sampled = signal.sosfilt(amplifier, trace + 1e-12)[:: rate // settings.sampling_rate]
        signals.append(
            edfio.EdfSignal(
                np.clip(sampled + _background(rng, settings, sampled.size), -RANGE_MV, RANGE_MV),
                settings.sampling_rate,
                label=f"EMG {eye}",
                physical_dimension="mV",
                physical_range=(-RANGE_MV, RANGE_MV),
            )
        )
    file = io.BytesIO()
    edfio.Edf(
        signals,
        annotations=[edfio.EdfAnnotation(time_s, None, text) for time_s, text in marks.items()],
        recording=edfio.Recording(startdate=settings.day, equipment_code="simulated"),
    ).write(file)
    return file.getvalue()


def simulate(settings: Settings) -> Simulated:
    hand = settings.reflex == "hbr"
    rng = np.random.default_rng([settings.seed, 1 + hand])
    quality, subject = QUALITIES[settings.quality], _subject(settings.seed)
    factor = max(8, math.ceil(20000 / settings.sampling_rate))
    rate = settings.sampling_rate * factor
    levels = {"side": SIDES, "position": POSITIONS, "movement": MOVEMENTS} if hand else {"side": SIDES}
    conditions = [dict(zip(levels, values, strict=True)) for values in product(*levels.values())]
    order = [conditions[i] for _ in range(settings.trials) for i in rng.permutation(len(conditions))]
    seconds = math.ceil(1 + (len(order) + 0.2) * settings.interval_s)
    traces = {eye: np.zeros(seconds * rate) for eye in SIDES}

    for start_s in rng.uniform(0.0, seconds - 0.3, rng.poisson(quality.blinks_per_minute * seconds / 60)):
        length_ms = rng.uniform(80.0, 180.0)
        for trace in traces.values():
            _add(trace, round(start_s * rate), _burst(rng, rate, length_ms, rng.uniform(0.03, 0.07), False))

    artefact = quality.artefact_peak * _artefact(rate, quality.artefact_decay_ms)
    marks, truth = {}, []
    for number, condition in enumerate(order):
        side = condition["side"]
        planned_s = 1 + (number + rng.uniform(0.0, 0.2)) * settings.interval_s
        stimulus = round(planned_s * settings.sampling_rate) * factor
        marks[stimulus / rate] = "stim " + " ".join(f"{key}={value}" for key, value in condition.items())
        absent_rate = quality.absent_hbr if hand else quality.absent_tbr
        late_absent = rng.random() < absent_rate * (0.6 if condition.get("position") == "near" else 1.0)
        drive = (0.55 + 0.45 * math.exp(-3.0 * number / len(order))) * rng.lognormal(0.0, 0.25)
        shift = rng.normal()  # shared by the two eyes
        for eye in SIDES:
            reach = 0.15 if hand else (1.0 if eye == side else 0.3)
            _add(traces[eye], stimulus, artefact * reach * rng.uniform(0.85, 1.15))
            for component in ("HBR",) if hand else ("R1", "R2") if eye == side else ("R2c",):
                early = component == "R1"
                latency, duration, size = _response(rng, subject[component], condition, eye, shift)
                size *= 1.0 if early else drive
                lesioned = _on_lesioned_path(settings, component, side, eye)
                if lesioned:
                    latency += settings.lesion_delay_ms * (0.4 if early else 1.0)
                    size *= 0.6
                present = not ((late_absent and not early) or (lesioned and settings.lesion_block))
                measures = [np.nan] * 3
                if present:
                    wave, lag = _burst(rng, rate, duration, size, early), round(latency * rate / 1000)
                    _add(traces[eye], stimulus + lag, wave)
                    measures = [1000 * samples / rate for samples in (lag, wave.size, np.abs(wave).sum())]
                truth.append((number + 1, stimulus / rate, side, eye, component, present, *measures))

    columns = [
        "trial",
        "time_s",
        "side",
        "eye",
        "component",
        "present",
        "onset_ms",
        "duration_ms",
        "area_mv_ms",
    ]
    return Simulated(_as_edf(rng, settings, traces, rate, marks), pd.DataFrame(truth, columns=columns))
