"""One FIF file to its window means."""

from datetime import UTC, date, datetime, tzinfo
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocourse.errors import InputError
from neurocourse.meg.cleaning import from_raw
from neurocourse.meg.fif import Content, opened, without_identity
from neurocourse.meg.responses import Average, Floats, Responses, from_averages, from_epochs, pooled
from neurocourse.meg.schema import DEFAULT_WINDOWS, MegParams, MegResult, spans
from neurocourse.meg.sensors import PER_TESLA, describe_channels
from neurocourse.outcome import Outcome, Progress, ignore_progress
from neurocourse.records.base import EARLIEST_YEAR

_SLACK = 1e-3
"""Of a sample. FIF keeps times in single precision, which must not move a sample across a window's edge."""
_MOST_DRAWN = 250
_LARGEST = 1e12
_ANONYMISED = datetime(2000, 1, 1, tzinfo=UTC)
"""What mne dates every file that it anonymises."""


def _windows(times: Floats, rate: float, params: MegParams, notes: list[str]) -> dict[str, slice]:
    """Half-open. One that overruns the epoch is never cut to fit."""
    found = {}
    for start, end in spans(params.windows_ms or DEFAULT_WINDOWS):
        first, stop = (int(np.ceil((edge / 1000 - times[0]) * rate - _SLACK)) for edge in (start, end))
        if 0 <= first < stop <= len(times):
            found[f"{start}-{end}"] = slice(first, stop)
            continue
        cause = (
            f"epochs from {times[0] * 1000:.0f} to {times[-1] * 1000:.0f} ms do not cover {start}-{end} ms"
        )
        if params.windows_ms or not found:
            raise InputError(f"windows_ms: {cause}.")
        notes.append(f"A window was left out: {cause}.")
    return found


def _less_baseline(data: Floats, times: Floats, rate: float, params: MegParams, notes: list[str]) -> Floats:
    earliest = -params.baseline_ms / 1000 if params.baseline_ms else times[0]
    if earliest < times[0] - 1 / rate:
        raise InputError(f"baseline_ms: the epochs start at {times[0] * 1000:.0f} ms.")
    before = (times >= earliest - _SLACK / rate) & (times <= _SLACK / rate)
    if before.sum() < 2:
        notes.append("The epochs have no time before the stimulus, so no baseline was subtracted.")
        return data
    return np.asarray(data - data[..., before].mean(axis=-1, keepdims=True))


def _texts(names: Any, places: Any) -> Any:
    """Quicker than having pandas convert every row's text."""
    return pd.array(names, "str").take(places)


def _by_region(
    channels: pd.DataFrame, data: Floats, names: list[str], axis: dict[str, list[object]]
) -> pd.DataFrame:
    """The root mean square over each region's sensors of one kind. A plain mean would cancel a field's two poles."""
    groups = channels.groupby(["region", "sensor"]).indices
    rms = np.stack([np.sqrt((data[:, rows] ** 2).mean(axis=1)) for rows in groups.values()])
    ((name, values),) = axis.items()
    place, condition, step = (each.ravel() for each in np.indices(rms.shape))
    regions, sensors = np.array(list(groups)).T
    columns = {
        "region": _texts(regions, place),
        "sensor": _texts(sensors, place),
        "condition": _texts(names, condition),
    }
    return pd.DataFrame(columns | {name: np.array(values)[step], "rms": rms.ravel()})


def _tables(
    channels: pd.DataFrame, averages: list[Average], data: Floats, times: Floats, windows: dict[str, slice]
) -> dict[str, pd.DataFrame]:
    means = np.stack([data[..., window].mean(axis=-1) for window in windows.values()], axis=-1)
    names, every = [average.label for average in averages], -(-len(times) // _MOST_DRAWN)
    condition, channel, window = (each.ravel() for each in np.indices(means.shape))
    columns = {
        "condition": _texts(names, condition),
        "window": _texts(list(windows), window),
        **{name: channels[name].array.take(channel) for name in ("channel", "sensor", "region")},
        "trials": np.array([average.trials for average in averages])[condition],
        "value": means.ravel(),
    }
    return {
        "regions": _by_region(channels, means, names, {"window": list(windows)}),
        "means": pd.DataFrame(columns),
        "waveforms": _by_region(
            channels, data[..., ::every], names, {"time_ms": list(1000 * times[::every].round(5))}
        ),
    }


def _read(path: Path, params: MegParams, progress: Progress) -> tuple[Content, Responses, pd.DataFrame]:
    with opened(path) as (content, recording):
        if content == "raw":
            describe_channels(recording.info)  # Refuses a file without MEG before the long work.
            responses = from_raw(recording, params, progress)
        else:
            responses = (from_epochs if content == "epochs" else from_averages)(recording, params)
        return content, responses, describe_channels(responses.info)


def read_recording(
    path: Path,
    params: MegParams,
    *,
    received: date | None = None,
    zone: tzinfo = UTC,
    progress: Progress = ignore_progress,
) -> Outcome[MegResult]:
    """`received` dates a file whose own date is missing or was shifted out of range to hide it."""
    content, responses, channels = _read(path, params, progress)
    info, times, notes = responses.info, responses.times, list(responses.warnings)
    if info.get("maxshield") and not (responses.cleaning and responses.cleaning.sss == "applied"):
        raise InputError(
            "The data were recorded with active shielding, so they need signal space separation first."
        )
    if any(not each["active"] and "EEG" not in each["desc"] for each in info["projs"]):
        notes.append("The file lists projections that were not applied. `projections=true` applies them.")
    averages = pooled(responses, params)
    if not averages:
        raise InputError("The file has no trials.")
    channels["channel"] = [
        name if without_identity(name, info) == name else f"channel{at}"
        for at, name in channels["channel"].items()
    ]
    if any(without_identity(each.label, info) != each.label for each in responses.averages):
        notes.append(
            "A condition's label repeats a name or date of the header, shown as *. `conditions` renames it."
        )

    data = np.stack([average.data[channels.index] for average in averages])
    data *= channels["sensor"].map(PER_TESLA).to_numpy()[:, None]
    channels["bad"] |= ~(np.abs(data) < _LARGEST).all(axis=(0, 2)) | (np.ptp(data, axis=2) == 0).all(axis=0)
    good = ~channels["bad"].to_numpy()
    if good.mean() < 0.5:
        raise InputError("Over half of the MEG channels are marked bad, are flat or have missing values.")
    windows = _windows(times, info["sfreq"], params, notes)
    data = _less_baseline(data[:, good], times, info["sfreq"], params, notes)

    received = received or datetime.now(zone).date()
    is_dated = info["meas_date"] not in (None, _ANONYMISED)
    own_date = info["meas_date"].astimezone(zone).date() if is_dated else received
    trials = {average.label: average.trials for average in averages}
    result = MegResult(
        finding=(
            f"{good.sum()} MEG channels, {len(trials)} condition(s) and {sum(trials.values()):,} trials "
            f"give means over {', '.join(windows)} ms."
        ),
        content=content,
        date=params.date
        or (own_date if own_date.year >= EARLIEST_YEAR and own_date < received else received),
        channels=good.sum(),
        bad_channels=channels["channel"][~good].tolist(),
        trials=trials,
        windows=list(windows),
        cleaning=responses.cleaning,
    )
    return Outcome(result, _tables(channels[good], averages, data, times, windows), ["waveforms"], notes)
