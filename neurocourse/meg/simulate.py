"""Simulated Neuromag recordings: magnetic dipoles in the head, seen through the real helmet's geometry."""

import tempfile
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd

from neurocourse.meg.responses import Floats
from neurocourse.meg.sensors import PER_TESLA, describe_channels

CONDITIONS = ("neutral", "happy")
_VISUAL = ((-0.025, -0.055, 0.0), (0.025, -0.055, 0.0))
_MARKER = (-0.035, -0.065, -0.02)
EYE, _HEART, _ROOM = (0.0, 0.075, -0.02), (0.03, 0.02, -0.25), (2.0, 3.0, 1.0)
_NOISE = {"mag": 10e-15, "grad": 5e-13}


@cache
def helmet() -> Any:
    return mne.channels.read_meg_canonical_info("neuromag")


@cache
def _sensors() -> tuple[Floats, Floats]:
    """Each one's place and axes, and its noise in an average."""
    info = helmet()
    return np.array([each["loc"] for each in info["chs"]]), np.array(
        [_NOISE[kind] for kind in info.get_channel_types()]
    )


def pattern(place: Any, moment: Any, peak_ft: float) -> Floats:
    """A dipole's field at each sensor, scaled to this peak on the magnetometers."""
    (frames, noise), moment = _sensors(), np.asarray(moment, float)

    def normal_field(shift: float) -> Floats:
        apart = frames[:, :3] + shift * frames[:, 3:6] - place
        distance = np.linalg.norm(apart, axis=1, keepdims=True)
        field = 3 * apart * (apart @ moment)[:, None] / distance**5 - moment / distance**3
        return np.asarray((field * frames[:, 9:]).sum(axis=1))

    is_mag = noise == _NOISE["mag"]
    field = np.where(is_mag, normal_field(0), (normal_field(0.0084) - normal_field(-0.0084)) / 0.0168)
    return np.asarray(field * peak_ft * 1e-15 / np.abs(field[is_mag]).max())


def _bump(times: Floats, peak: float, width: float) -> Floats:
    return np.asarray(np.exp(-(((times - peak) / width) ** 2) / 2))


def responses(times: Floats, seed: int, marker_ft: float = 0) -> Floats:
    """By condition, channel and time. The marker is a late left occipital response to the first condition."""
    random = np.random.default_rng(seed)
    data = np.zeros((len(CONDITIONS), len(helmet()["chs"]), len(times)))
    for peak, width in ((0.12, 0.04), (0.36, 0.07), (0.62, 0.07)):
        for place in _VISUAL:
            source = pattern(place + random.normal(0, 0.003, 3), random.normal([1, 0, 0], 0.3), 150)
            data += random.lognormal(0, 0.2, (len(data), 1, 1)) * np.outer(source, _bump(times, peak, width))
    marker = pattern(_MARKER + random.normal(0, 0.002, 3), [0, 0, 1], marker_ft * random.lognormal(0, 0.2))
    data[0] += np.outer(marker, _bump(times, 0.62, 0.07))
    return data


def _noisy_responses(times: Floats, seed: int, marker_ft: float) -> Floats:
    data = responses(times, seed, marker_ft)
    return np.asarray(
        data + np.random.default_rng([seed, 1]).normal(size=data.shape) * _sensors()[1][:, None]
    )


def _info(rate: float, others: dict[str, str]) -> Any:
    standard = helmet()
    info = mne.create_info(
        [*standard["ch_names"], *others], rate, [*standard.get_channel_types(), *others.values()]
    )
    for channel, model in zip(info["chs"], standard["chs"], strict=False):
        channel.update(loc=model["loc"], coil_type=model["coil_type"])
    return info


def averages(seed: int, marker_ft: float = 0, rate: float = 50) -> list[Any]:
    times = np.arange(-0.2 * rate, 0.8 * rate) / rate
    info = _info(rate, {})
    return [
        mne.EvokedArray(data, info, times[0], name, nave=60, verbose="error")
        for name, data in zip(CONDITIONS, _noisy_responses(times, seed, marker_ft), strict=True)
    ]


def raw(seed: int, seconds: int = 30, rate: float = 200) -> Any:
    """A stimulus every 1.1 s, with triggers 1 and 2, under heartbeats, blinks and interference from the room."""
    random, times = np.random.default_rng([seed, 2]), np.arange(int(seconds * rate)) / rate
    data = 3 * random.normal(size=(len(helmet()["chs"]), len(times))) * _sensors()[1][:, None]
    trigger, evoked = np.zeros(len(times)), responses(times[: int(rate)], seed)
    for trial, start in enumerate(np.round(np.arange(1, seconds - 1.5, 1.1) * rate).astype(int)):
        trigger[start : start + 5] = 1 + trial % 2
        data[:, start : start + int(rate)] += evoked[trial % 2]
    beats = sum(_bump(times, peak, 0.012) for peak in np.cumsum(random.uniform(0.8, 0.95, 2 * seconds)))
    blinks = sum(_bump(times, peak, 0.06) for peak in np.cumsum(random.uniform(2, 4, seconds // 2)))
    hum = np.sin(2 * np.pi * 0.37 * times) + 0.2 * np.sin(2 * np.pi * 50 * times)
    sources = [
        pattern(_HEART, [1, 0, 1], 1500),
        pattern(EYE, [1, 0, 0], 2000),
        pattern(_ROOM, [0, 1, 1], 20_000),
    ]
    data += np.array(sources).T @ np.array([beats, blinks, hum])
    electrodes = np.array([2e-4 * blinks, 1e-3 * beats]) + random.normal(0, 2e-6, (2, len(times)))
    info = _info(rate, {"EOG061": "eog", "ECG063": "ecg", "STI101": "stim"})
    return mne.io.RawArray(np.vstack([data, electrodes, trigger]), info, verbose="error")


def as_file(recording: Any) -> bytes:
    """Of raw data, epochs or a list of averages."""
    with tempfile.TemporaryDirectory() as folder, mne.use_log_level("error"):
        path = Path(folder) / "simulated.fif"
        if isinstance(recording, list):
            mne.write_evokeds(path, recording)
        else:
            recording.save(path)
        return path.read_bytes()


def cohort(each: int, *, seed: int = 0, marker_ft: float = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Window means and participants, for so many patients, who have the marker, and as many controls."""
    people = pd.DataFrame({"participant": [f"M{at + 1:03}" for at in range(2 * each)]})
    people["group"] = ["patient", "control"] * each
    channels, windows = describe_channels(helmet()).drop(columns="bad"), ["0-250", "250-500", "500-750"]
    rows = people[["participant"]].merge(pd.DataFrame({"condition": CONDITIONS}), how="cross")
    rows = rows.merge(channels, how="cross").merge(pd.DataFrame({"window": windows}), how="cross")
    times = np.arange(0.025, 0.75, 0.05)
    data = np.array(
        [_noisy_responses(times, 1000 * seed + at, marker_ft * (at % 2 == 0)) for at in range(2 * each)]
    )
    values = data.reshape(-1, 5).mean(axis=1) * rows["sensor"].map(PER_TESLA)
    return rows.assign(date=pd.Timestamp(date(2025, 3, 3)), trials=60, value=values), people
