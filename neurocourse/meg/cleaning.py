"""From raw data to averages, by mne: signal space separation, a filter, blinks and heartbeats, epochs."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import mne
import numpy as np

from neurocourse.errors import InputError
from neurocourse.meg.fif import quietly, without_identity
from neurocourse.meg.responses import Responses, condition_names, from_epochs
from neurocourse.meg.schema import DEFAULT_WINDOWS, Cleaning, MegParams, spans
from neurocourse.meg.sensors import PER_TESLA
from neurocourse.outcome import Progress

MOST_SAMPLES = 1_200_000_000
"""Over all channels: an hour of a Neuromag system at 1 kHz, or 9.6 GB. Epochs may add half as many."""
_NOISY = 6
"""Times the median channel's noise."""
_LEAST_ARTEFACTS, _MOST_ARTEFACTS = 4, 200
_STANDS_OUT = 2
_SAMPLES_AT_ONCE = 2000
_HEAD_CENTRE = (0, 0, 0.04)


def _rises(raw: Any, name: str) -> tuple[Any, float]:
    """One channel's events, and the level at which it rests."""
    # mne would truncate an analogue line's 4.99 V, and take each wobble for a trigger.
    levels = np.rint(np.nan_to_num(raw.get_data([raw.ch_names.index(name)])))
    line = mne.io.RawArray(levels, mne.create_info([name], raw.info["sfreq"], "stim"), raw.first_samp)
    # Neuromag may write its highest bit as a sign. CTF's codes go beyond 16 bits.
    find = partial(mne.find_events, line, name, shortest_event=1, uint_cast=bool(levels.min() < 0))
    events = find(min_duration=1.5 / raw.info["sfreq"])
    # Some systems write triggers of one sample, which are otherwise taken for glitches.
    return events if len(events) else find(), float(np.median(levels))


def _triggers(raw: Any, params: MegParams, notes: list[str]) -> Any:
    asked = [params.stim_channel] if params.stim_channel else ["STI101", "STI 014"]
    names = [name for name in asked if name in raw.ch_names][:1]
    names = names or [raw.ch_names[at] for at in mne.pick_types(raw.info, stim=True)]
    found = {name: rises for name in names if len((rises := _rises(raw, name))[0])}
    if len(found) > 1:  # Such as stimuli and buttons, whose equal codes would be pooled.
        listed = ", ".join(without_identity(name, raw.info) for name in found)
        raise InputError(f"Several channels have triggers: {listed}. Name one with `stim_channel`.")
    events, rest = next(iter(found.values()), (np.empty((0, 3), int), 0))
    if rest:
        notes.append(
            "The trigger channel does not rest at 0, and only its rises count. If it is inverted, or holds "
            "each code until the next, the trials are wrong: send epochs."
        )
    return events


def _events(raw: Any, params: MegParams, notes: list[str]) -> tuple[Any, dict[str, int]]:
    """From the trigger channel, or else from annotations."""
    events = _triggers(raw, params, notes)
    codes = {str(code): code for code in np.unique(events[:, 2]).tolist()}
    if not codes and len(raw.annotations):
        events, codes = mne.events_from_annotations(raw)
    if not codes:
        raise InputError(
            "The recording has no triggers or annotations. Name their channel with `stim_channel`."
        )
    codes = {str(label): codes[label] for label in condition_names(set(codes), raw.info, params)}
    return events[np.isin(events[:, 2], list(codes.values()))], codes


def _mark_bad_channels(raw: Any) -> None:
    """Flat or noisy ones, which the separation would spread over their neighbours."""
    length = min(int(raw.info["sfreq"]), raw.n_times)
    for sensor in PER_TESLA:
        picks = mne.pick_types(raw.info, meg=sensor, ref_meg=False)
        if len(picks):
            starts = np.linspace(0, raw.n_times - length, 7).astype(int)
            # Interference is mostly slow, so the second difference shows a sensor's own noise.
            noise = np.median(
                [np.diff(raw.get_data(picks, at, at + length), 2).std(axis=1) for at in starts], axis=0
            )
            sound = (noise > np.nanmedian(noise) / 100) & (noise < _NOISY * np.nanmedian(noise))
            raw.info["bads"] += [raw.ch_names[at] for at in picks[~sound]]


def _separate(
    raw: Any, params: MegParams, notes: list[str]
) -> Literal["applied", "done before", "not applied"]:
    info = raw.info
    if any(step["max_info"].get("sss_info") for step in info["proc_history"] if "max_info" in step):
        return "done before"
    if not params.sss:
        return "not applied"
    if not ("mag" in raw and "grad" in raw) or any(each["active"] for each in info["projs"]):
        notes.append(
            "Signal space separation was left out: it needs Neuromag's two kinds of sensor, unprojected."
        )
        return "not applied"
    with quietly("Signal space separation failed, as it does with too few good sensors. Try `sss=false`."):
        keep_inner_signals(raw)
    return "applied"


def keep_inner_signals(raw: Any) -> None:
    """What `maxwell_filter` gives, from mne's own basis, but in place and without working out what is removed."""
    info = raw.info
    frame = {"origin": _HEAD_CENTRE} if info["dev_head_t"] else {"origin": (0, 0, 0), "coord_frame": "meg"}
    basis, inverse, _, inner = mne.preprocessing.compute_maxwell_basis(info, **frame)
    every, good = (mne.pick_types(info, meg=True, ref_meg=False, exclude=bad) for bad in ((), "bads"))
    for start in range(0, raw.n_times, _SAMPLES_AT_ONCE):
        stretch = slice(start, min(start + _SAMPLES_AT_ONCE, raw.n_times))
        raw[every, stretch] = basis[:, :inner] @ (inverse[:inner] @ raw[good, stretch][0])
    names = {raw.ch_names[at] for at in every}
    info["bads"] = [name for name in info["bads"] if name not in names]
    raw.del_proj(
        [at for at, each in enumerate(info["projs"]) if names.intersection(each["data"]["col_names"])]
    )


def _summed(raw: Any, centres: Any, half: int) -> Any:
    total: Any = sum(raw[:, centre - half : centre + half][0] for centre in centres)
    return total - total.mean(axis=1, keepdims=True)


def _learn_artefact(raw: Any, events: Any, seconds: float, name: str) -> bool:
    """Add a projection of the average artefact's main pattern, for each kind of sensor in which it stands out.

    Where it does not, the main pattern is the brain's own, and must stay.
    """
    half, centres = int(seconds * raw.info["sfreq"]), events[:, 0] - raw.first_samp
    centres = centres[(centres >= half) & (centres < raw.n_times - half)]
    if len(centres) < _LEAST_ARTEFACTS:
        return False
    centres = centres[:: -(-len(centres) // _MOST_ARTEFACTS)]
    anywhere = np.random.default_rng(0).integers(half, raw.n_times - half, len(centres))
    average, background = (_summed(raw, each, half) for each in (centres, anywhere))
    counts = {}
    for sensor in PER_TESLA:
        own = mne.pick_types(raw.info, meg=sensor, ref_meg=False)
        stands_out = len(own) and np.linalg.norm(average[own], 2) > _STANDS_OUT * np.linalg.norm(
            background[own], 2
        )
        counts[f"n_{sensor}"] = int(stands_out)
    if any(counts.values()):
        raw.add_proj(
            mne.compute_proj_evoked(mne.EvokedArray(average, raw.info), **counts, n_eeg=0, desc_prefix=name)
        )
    return any(counts.values())


def _eye_channels(raw: Any, named: str | None) -> list[str]:
    """The channel that was named, or else the EOG channels, unless their electrodes were not connected."""
    names = [named] if named else [raw.ch_names[at] for at in mne.pick_types(raw.info, eog=True)]
    return [name for name in names if np.ptp(raw[raw.ch_names.index(name)][0]) > 0]


def _remove_artefacts(raw: Any, params: MegParams, notes: list[str]) -> list[str]:
    found = {}
    if eyes := _eye_channels(raw, params.eog_channel):
        found["blinks"] = mne.preprocessing.find_eog_events(raw, ch_name=eyes), 0.2
    else:
        notes.append("There is no EOG signal, so blinks were not removed. `eog_channel` names one.")
    # Without an ECG channel, mne makes one from the MEG sensors.
    found["heartbeats"] = mne.preprocessing.find_ecg_events(raw, ch_name=params.ecg_channel)[0], 0.1
    return [name for name, (events, seconds) in found.items() if _learn_artefact(raw, events, seconds, name)]


def from_raw(raw: Any, params: MegParams, progress: Progress) -> Responses:
    named = {option: getattr(params, option) for option in ("stim_channel", "eog_channel", "ecg_channel")}
    for option, name in named.items():
        if name and name not in raw.ch_names:
            raise InputError(f"{option}: the recording has no such channel.")
    raw.pick(
        mne.pick_types(
            raw.info,
            meg=True,
            stim=True,
            eog=True,
            ecg=True,
            include=[*filter(None, named.values())],
            exclude=[],
        )
    )
    if len(raw.ch_names) * int(raw.n_times) > MOST_SAMPLES:
        raise InputError(
            f"The recording has over {MOST_SAMPLES:,} samples. Send its epochs, or lower its rate."
        )
    rate, notes = raw.info["sfreq"], list[str]()
    start, end = (
        -(params.baseline_ms or 200) / 1000,
        max(end for _, end in spans(params.windows_ms or DEFAULT_WINDOWS)) / 1000,
    )

    raw.load_data()
    events, codes = _events(raw, params, notes)
    if len(events) * (end - start) * rate * len(raw.ch_names) > MOST_SAMPLES / 2:
        raise InputError(
            "The recording has too many triggers for its windows. Choose some with `conditions`."
        )
    _mark_bad_channels(raw)
    bad = len(raw.info["bads"])
    sss = _separate(raw, params, notes)
    progress(0.4)
    if params.lowpass_hz < min(raw.info["lowpass"], rate / 2):
        raw.filter(None, params.lowpass_hz, picks="meg", method="iir")
    progress(0.7)
    if not params.projections:
        raw.del_proj([at for at, each in enumerate(raw.info["projs"]) if not each["active"]])
    removed = _remove_artefacts(raw, params, notes) if params.artefacts else []

    limits = {"mag": params.reject_mag_ft, "grad": params.reject_grad_ft_cm}
    reject = {sensor: limit / PER_TESLA[sensor] for sensor, limit in limits.items() if sensor in raw}
    epochs = mne.Epochs(
        raw,
        events,
        codes,
        start,
        end,
        None,
        "meg",
        preload=True,
        reject=reject,
        event_repeated="drop",
        on_missing="ignore",
    )
    if not len(epochs):
        raise InputError(
            "Every trial was rejected. Raise `reject_mag_ft` and `reject_grad_ft_cm`, or clean the file."
        )
    cleaning = Cleaning(
        sss=sss,
        removed=removed,
        rejected_trials=len(events) - len(epochs),
        rebuilt_channels=bad - len(raw.info["bads"]),
    )
    return replace(from_epochs(epochs, params), cleaning=cleaning, warnings=notes)
