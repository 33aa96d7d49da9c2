"""Which channels are the eyes, when the stimuli came, and what their conditions were."""

from bisect import bisect_right
from dataclasses import dataclass, replace

from neurocourse.blink.conditions import SIDES, STIMULUS_WORDS, Condition, is_plain, words
from neurocourse.blink.schema import MAX_STIMULI, EmgParams
from neurocourse.emg.recording import Channel, Marker, Recording, millivolts_per
from neurocourse.emg.triggers import REFRACTORY_S, trigger_events
from neurocourse.errors import InputError

_MUSCLE_WORDS = frozenset({"emg", "eye", "oo", "ooc", "orb", "orbicularis", "oculi", "blink"})
_LABEL_LAG_S = 0.05
_LEAST_RATE_HZ = 1000


@dataclass(frozen=True)
class Trial:
    time_s: float
    label: str
    condition: Condition


def _is_trigger(channel: Channel) -> bool:
    # As a channel, Pulse is the heart's.
    return not (STIMULUS_WORDS - {"pulse"}).isdisjoint(words(channel.name))


def _only(candidates: list[Channel]) -> Channel | None:
    muscles = [channel for channel in candidates if not _MUSCLE_WORDS.isdisjoint(words(channel.name))]
    best = muscles or candidates
    return best[0] if len(best) == 1 else None


def find_channels(recording: Recording, params: EmgParams) -> dict[str, Channel]:
    """The channels to score, by the option that names them."""
    signals = [
        c for c in recording.channels if not _is_trigger(c) and c.name != params.trigger and not c.codes
    ]
    found = {}
    for role in ("channel",) if params.protocol == "evoked" else SIDES:
        candidates = [c for c in signals if role == "channel" or Condition.named_in(c.name).side == role]
        if name := getattr(params, role):
            found[role] = recording.channel(name, role)
        elif channel := _only(candidates):
            found[role] = channel
        elif candidates:
            raise InputError(f"Several channels could be `{role}`; name one. {recording.channel_list()}")
    if not found:
        options = "`channel`" if params.protocol == "evoked" else "`left` and `right`"
        raise InputError(f"The labels do not say what to score; give {options}. {recording.channel_list()}")
    if len(found) == 2 and found["left"].samples is found["right"].samples:
        raise InputError("`left` and `right` name the same channel.")
    for role, channel in found.items():
        if not _LEAST_RATE_HZ <= channel.sampling_rate_hz <= 200_000:
            rate = f"{channel.sampling_rate_hz:g} Hz"
            raise InputError(f"`{role}` is sampled at {rate}; timing a response needs 1,000 to 200,000 Hz.")
        if params.unit and not millivolts_per(channel.unit):
            found[role] = replace(channel, unit=params.unit)
    return found


def _from_channels(
    recording: Recording, channels: list[Channel], params: EmgParams, warnings: list[str]
) -> list[Marker]:
    codes = params.trigger_codes
    if codes is None and params.conditions and all(key.isdecimal() for key in params.meanings):
        codes = [int(key) for key in params.meanings]
    events = []
    for channel in channels:
        # A stimulator for each side may have a line of its own, named after it.
        named = Condition.named_in(channel.name).text or channel.name.casefold() in params.meanings
        found = trigger_events(recording, channel, codes)
        if found and (rate := channel.sampling_rate_hz) < _LEAST_RATE_HZ:
            warnings.append(
                f"The trigger is sampled at {rate:g} Hz, so latencies may be up to {1000 / rate:.3g} ms too short."
            )
        events += [replace(event, text=channel.name) if named else event for event in found]
    return events


def _events(recording: Recording, params: EmgParams, warnings: list[str]) -> tuple[str | None, list[Marker]]:
    """The stimuli, from the first source that has any."""
    if params.stimuli:
        return "list", [Marker(stimulus.time_s, stimulus.label or "") for stimulus in params.stimuli]
    if params.trigger:
        if channel := recording.find(params.trigger, "trigger"):
            return "trigger channel", _from_channels(recording, [channel], params, warnings)
        if marked := [m for m in recording.markers if params.trigger.casefold() in m.text.casefold()]:
            return "markers", marked
        raise InputError(f"`trigger` names no channel and no marker. {recording.channel_list()}")
    # A status channel also carries events that are not stimuli, so it counts only once codes are chosen.
    chosen = bool(params.trigger_codes or params.conditions)
    lines = [channel for channel in recording.channels if _is_trigger(channel) or (chosen and channel.codes)]
    if events := _from_channels(recording, lines, params, warnings):
        return "trigger channel", events
    mapped = params.meanings
    markers = [
        m for m in recording.markers if m.is_stimulus or m.text.casefold() in mapped or is_plain(m.text)
    ]
    events = [
        m
        for m in markers
        if m.is_stimulus or m.text.casefold() in mapped or STIMULUS_WORDS & set(words(m.text))
    ]
    bare = [m for m in markers if Condition.named_in(m.text).text]
    # A condition's name alone marks a stimulus if it recurs; given once, it heads a block.
    if not events and len(bare) > len({m.text for m in bare}):
        events = bare
    return ("markers" if events else None), events


def find_trials(
    recording: Recording, params: EmgParams, warnings: list[str]
) -> tuple[str | None, list[Trial]]:
    """Where the stimuli came from, and each one's condition.

    What a stimulus's own label leaves open is taken from the markers before it, which may head a block of
    trials, and then from the options.
    """
    source, events = _events(recording, params, warnings)
    mapped = params.meanings

    def meaning(text: str) -> Condition:
        return Condition.named_in(mapped.get(text.casefold(), text))

    stimuli = set(events)
    headings = [
        marker
        for marker in recording.markers
        if marker not in stimuli and (marker.text.casefold() in mapped or is_plain(marker.text))
    ]
    headings.sort(key=lambda marker: marker.time_s)
    times = [marker.time_s for marker in headings]
    states = [Condition(params.side, params.position, params.movement)]
    for marker in headings:
        states.append(meaning(marker.text).completed_by(states[-1]))

    unread = {m.text for m in recording.markers} - {m.text for m in (*stimuli, *headings)}
    if any(meaning(text).side for text in unread) and not all(meaning(e.text).side for e in events):
        warnings.append(
            "A marker that names a side was taken for a remark. If it heads a block, map it with `conditions`."
        )

    trials: list[Trial] = []
    for event in sorted(events, key=lambda event: (event.time_s, event.text)):
        condition = meaning(event.text).completed_by(states[bisect_right(times, event.time_s + _LABEL_LAG_S)])
        if params.protocol != "hbr":
            condition = Condition(condition.side)
        if not trials or event.time_s - trials[-1].time_s >= REFRACTORY_S:
            trials.append(Trial(event.time_s, event.text, condition))
        elif condition != trials[-1].condition:
            raise InputError(
                f"Two stimuli at {event.time_s:.3f} s name different conditions. Give `trigger`."
            )
    if params.protocol and len(trials) > MAX_STIMULI:
        raise InputError(
            f"{len(trials):,} stimuli were found; the limit is {MAX_STIMULI:,}. Check `trigger`."
        )
    return source, trials
