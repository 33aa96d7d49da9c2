"""Stimuli marked on a channel of their own."""

from collections.abc import Collection

import numpy as np

from neurocourse.emg.recording import MAX_MARKERS, Channel, Floats, Marker, Recording, check_count

REFRACTORY_S = 0.02
"""Edges closer than this belong to one stimulus: a bounce, a biphasic pulse or a short train."""
_MAX_CODES = 256


def _settled(codes: Floats) -> Floats:
    """A port's lines do not switch together, so a lone sample on the way to another code is no code."""
    at = np.flatnonzero(np.diff(codes[:-1])) + 1
    at = at[(codes[at + 1] != codes[at]) & (codes[at + 1] != codes[at - 1])]
    codes[at] = codes[at + 1]
    return codes


def trigger_events(
    recording: Recording, channel: Channel, codes: Collection[int] | None = None
) -> list[Marker]:
    """Where the channel leaves its resting level. A digital channel's events carry their code as text."""
    values = (channel.codes or channel.samples)()
    if not np.isfinite(values).any():
        return []
    # A sparse column of events is empty at rest.
    values = np.where(np.isfinite(values), values, 0.0)
    rest = np.median(values[:: 1 + values.size // 100_000])
    whole = _settled(np.rint(values))
    changes = np.flatnonzero(np.diff(whole)) + 1
    # EDF scales a code to the nearest of its digital steps.
    is_digital = (
        np.abs(values - np.rint(values)).max() < 0.05 and 0 < np.unique(whole[changes]).size <= _MAX_CODES
    )
    if codes is not None or channel.codes or (is_digital and changes.size < values.size / 20):
        idle = 0 if channel.codes else np.rint(rest)
        at = changes[whole[changes] != idle if codes is None else np.isin(whole[changes], list(codes))]
        coded = True
    else:
        swing = np.abs(values - rest)
        # Noise alone peaks at about 8 times its median size.
        if swing.max() <= 15 * np.median(swing[:: 1 + values.size // 100_000]):
            return []
        high = swing > swing.max() / 3
        at = np.flatnonzero(high[1:] & ~high[:-1]) + 1
        coded = False
    times = recording.times_of(channel, at)
    apart = np.diff(times, prepend=-np.inf) >= REFRACTORY_S
    check_count(int(apart.sum()), MAX_MARKERS, "events on a trigger channel")
    events = zip(times[apart].tolist(), whole[at[apart]].tolist(), strict=True)
    return [Marker(time, f"{code:.0f}" if coded else "", True) for time, code in events]
