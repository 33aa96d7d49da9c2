"""Score a recording: a pure function of the file, the options and the clinicians' edits."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from neurocourse.blink import tables
from neurocourse.blink.assessment import assess, recorded_features
from neurocourse.blink.gain import is_responder, near_far_gains
from neurocourse.blink.mapping import Trial, find_channels, find_trials
from neurocourse.blink.responses import Columns, Measurer, timing_of
from neurocourse.blink.schema import ChannelInfo, Edit, EmgParams, EmgResult, Limits, span
from neurocourse.blink.sweeps import CUT, Timing, band_edges, cut_sweeps
from neurocourse.emg.recording import Channel, Floats, Recording, millivolts_per
from neurocourse.errors import InputError
from neurocourse.outcome import Outcome

FEW_TRIALS = 5
_MAX_SWEEP_SAMPLES = 20_000_000
_END_MS = 3.0


def _scorable(trials: list[Trial], protocol: str, warnings: list[str]) -> list[Trial]:
    if not trials:
        raise InputError(
            "No stimuli were found. Name their channel or marker with `trigger` (and `trigger_codes`), "
            "or list their times in `stimuli`."
        )
    for need in {"tbr": ("side",), "hbr": ("side", "position"), "evoked": ()}[protocol]:
        known = [trial for trial in trials if getattr(trial.condition, need)]
        remedy = f"Give `{need}`, or say what their labels mean with `conditions`."
        if not known:
            raise InputError(f"The stimuli's labels do not give their {need}. {remedy}")
        if len(known) < len(trials):
            warnings.append(f"{len(trials) - len(known)} stimuli of unknown {need} were left out. {remedy}")
        trials = known
    return trials


def _frame(parts: list[Columns], order: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    frame = frame[frame["component"].notna()].sort_values([*order, "eye", "component"], ignore_index=True)
    return frame.round({name: 4 for name in frame if name.endswith(("_ms", "_mv"))})


def _band(params: EmgParams, channel: Channel) -> tuple[float, float]:
    asked = span(params.band_hz or ("10-1000" if params.protocol == "evoked" else "28-500"))
    low, high = band_edges(asked, channel.sampling_rate_hz)
    if low >= high:
        raise InputError(f"`band_hz` must start below {high:g} Hz at this sampling rate.")
    return low, high


def _lack_of_room(
    recording: Recording, channel: Channel, times_s: Floats, timing: Timing, responses: pd.DataFrame
) -> list[str]:
    """Warnings for sweeps that the next stimulus or the end of the samples runs into, as in a file of epochs."""
    exact, _, end = recording.locate(channel, times_s)
    room_ms = ((end - exact) * 1000 / channel.sampling_rate_hz)[responses["trial"] - 1]
    warnings = []
    if (responses["reason"] == CUT).all():
        warnings.append(
            f"A sweep needs {timing.baseline_ms:g} ms before its stimulus and {timing.needed_ms:g} ms after. "
            "For shorter ones, lower `baseline_ms` or the end of `window_ms`."
        )
    if cut := (responses["onset_ms"] + responses["duration_ms"] > room_ms - _END_MS).sum():
        warnings.append(
            f"{cut} responses last until the samples end, so their durations and areas fall short."
        )
    if close := (np.diff(times_s) * 1000 < timing.length_ms).sum():
        warnings.append(
            f"{close} stimuli fall within the sweep of the one before, as paired shocks or a trigger's two edges "
            "do. Each was scored as a trial; `stimuli` can list the first ones alone."
        )
    return warnings


def _measure(
    recording: Recording,
    channels: dict[str, Channel],
    trials: list[Trial],
    params: EmgParams,
    edits: Sequence[Edit],
    warnings: list[str],
) -> dict[str, pd.DataFrame]:
    times_s, timing = np.array([trial.time_s for trial in trials]), timing_of(params)
    responses, averages, sweep_points, average_points = [], [], [], []
    used: set[int] = set()
    for role, channel in channels.items():
        if (
            len(trials) * (timing.baseline_ms + timing.length_ms) * channel.sampling_rate_hz
            > 1000 * _MAX_SWEEP_SAMPLES
        ):
            raise InputError(
                f"The sweeps would hold over {_MAX_SWEEP_SAMPLES:,} samples. Score fewer stimuli."
            )
        eye, millivolts = None if role == "channel" else role, millivolts_per(channel.unit)
        if millivolts is None:
            warnings.append(
                f"The unit of `{role}` is not a known voltage, so its sizes are null. Give `unit`."
            )
        sweeps = cut_sweeps(recording, channel, times_s, timing, _band(params, channel), params.mains_hz)
        single, average, traces = Measurer(
            sweeps, eye, millivolts or np.nan, trials, params, edits, used
        ).measure()
        responses += single
        averages += average
        numbers = np.flatnonzero(sweeps.measurable)
        drawn = sweeps.band[numbers] * (millivolts or 1)
        sweep_points.append(tables.traces("sweeps", (numbers + 1).tolist(), eye, sweeps.time_ms, drawn))
        drawn = np.reshape(list(traces.values()), (-1, sweeps.time_ms.size)) * (millivolts or 1)
        average_points.append(
            tables.traces("average_traces", [c.text for c in traces], eye, sweeps.time_ms, drawn)
        )
    if len(used) < len(edits):
        warnings.append(
            f"{len(edits) - len(used)} edits match no response under this mapping and have no effect."
        )
    scored = _frame(responses, ["trial"])
    warnings += _lack_of_room(recording, channel, times_s, timing, scored)
    return {
        "responses": scored,
        "averages": _frame(averages, ["side", "position", "movement"]),
        "sweeps": pd.concat(sweep_points, ignore_index=True),
        "average_traces": pd.concat(average_points, ignore_index=True),
    }


def _cautions(found: dict[str, pd.DataFrame], channels: dict[str, Channel], protocol: str) -> list[str]:
    responses, warnings = found["responses"], []
    if protocol != "evoked" and len(channels) == 1:
        warnings.append("Only one eye's channel was found. Name both with `left` and `right`.")
    if protocol == "tbr" and min(channel.sampling_rate_hz for channel in channels.values()) < 2000:
        warnings.append(
            "Below 2 kHz, one sample is most of the limit for R1's side difference; read it with care."
        )
    if responses["rejected"].any():
        reasons = Counter(responses["reason"][responses["rejected"]])
        counts = "; ".join(f"{reason}: {count}" for reason, count in sorted(reasons.items()))
        warnings.append(f"{reasons.total()} of {len(responses)} responses were rejected ({counts}).")
    if few := int((found["averages"]["kept"] < FEW_TRIALS).sum()):
        warnings.append(f"{few} of {len(found['averages'])} averages rest on fewer than {FEW_TRIALS} trials.")
    return warnings


def _evoked_finding(responses: pd.DataFrame) -> str:
    finding = f"A response is present in {responses['present'].sum()} of {(~responses['rejected']).sum()} kept trials"
    return finding + (
        f", with a median onset of {responses['onset_ms'].median():.1f} ms."
        if responses["present"].any()
        else "."
    )


def _interpret(found: dict[str, pd.DataFrame], protocol: str, limits: Limits, seed: int) -> dict[str, Any]:
    """The result's fields; the tables behind them are added to `found`."""
    if protocol == "evoked":
        return {"finding": _evoked_finding(found["responses"])}
    averages = found["averages"].to_dict("records")
    assessment, checks = assess(protocol, averages, limits)
    recorded = recorded_features(averages)
    features = [(name, value, name in recorded) for name, value in assessment.features.items()]
    found |= {
        "features": tables.from_rows("features", features),
        "latencies": tables.from_rows("latencies", checks),
    }
    fields: dict[str, Any] = dict(assessment, limits=limits)
    if protocol == "hbr":
        gains = near_far_gains(found["responses"], seed)
        rows = [(movement, gain.value, gain.low, gain.high) for movement, gain in gains.items() if gain]
        found["gains"] = tables.from_rows("gains", rows)
        fields |= {"near_far_gain": gains["all"], "hbr_responder": is_responder(found["responses"])}
        if gains["all"]:
            fields["finding"] += f" Near the face it is {gains['all'].value:.2f} times its size far from it."
    return fields


def score(
    recording: Recording,
    params: EmgParams,
    edits: Sequence[Edit] = (),
    limits: Limits | None = None,
    *,
    received: date | None = None,
) -> Outcome[EmgResult]:
    """Describe the recording and, given a protocol, score it. `received` dates a file that has no date."""
    warnings = list(recording.warnings)
    source, trials = find_trials(recording, params, warnings)
    fields: dict[str, Any] = {
        "finding": f"Read {len(recording.channels)} channels of {recording.duration_s:.1f} s "
        f"with {len(trials)} stimuli. Give a protocol to score them."
    }
    found, figures = {}, []
    if params.protocol:
        channels = find_channels(recording, params)
        trials = _scorable(trials, params.protocol, warnings)
        found = _measure(recording, channels, trials, params, edits, warnings)
        warnings += _cautions(found, channels, params.protocol)
        fields = _interpret(found, params.protocol, limits or Limits(), params.seed) | {
            "edits": len(edits),
            "scored_channels": {role: channel.name for role, channel in channels.items()},
            "band_hz": min(_band(params, channel) for channel in channels.values()),
        }
        found |= {name: tables.from_columns(name, found[name]) for name in ("responses", "averages")}
        figures = ["sweeps", "averages", *["latencies"] * (params.protocol == "tbr")]
        figures += ["gains"] * bool(fields.get("near_far_gain"))
    found["stimuli"] = tables.from_rows(
        "stimuli", ((number, t.time_s, t.label or None, *t.condition) for number, t in enumerate(trials, 1))
    )
    found["markers"] = tables.from_rows(
        "markers", ((marker.time_s, marker.text) for marker in recording.markers)
    )
    day = params.date or recording.day or received
    result = EmgResult(
        format=recording.format,
        date=day,
        visit=params.visit or (day.isoformat() if day else None),
        duration_s=recording.duration_s,
        gaps=len(recording.starts_s) - 1,
        channels=[
            ChannelInfo.model_validate(channel, from_attributes=True) for channel in recording.channels
        ],
        protocol=params.protocol,
        stimulus_source=source,
        stimulus_count=len(trials),
        **fields,
    )
    return Outcome(result, found, figures, warnings)
