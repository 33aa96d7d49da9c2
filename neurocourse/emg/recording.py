"""What every reader returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date

import numpy as np
from numpy.typing import NDArray

from neurocourse.errors import InputError

Floats = NDArray[np.float64]
Bytes = NDArray[np.uint8]

MAX_CHANNELS = 1024
MAX_SAMPLES = 100_000_000
"""In one channel."""
MAX_MARKERS = 100_000
MAX_VALUE = 1e30
"""Far above any signal or clock, and far below where sums of squares overflow."""

_MILLIVOLTS = {"v": 1e3, "volt": 1e3, "mv": 1.0, "millivolt": 1.0, "uv": 1e-3, "microvolt": 1e-3, "nv": 1e-6}


def millivolts_per(unit: str) -> float | None:
    # casefold turns the micro sign into the Greek letter.
    return _MILLIVOLTS.get(unit.strip().casefold().replace("μ", "u").removesuffix("s"))


def label(text: str) -> str:
    """A file's text, short and free of control characters."""
    text = text.partition("\0")[0][:200]
    return (text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)).strip()


def cut_short(detail: str) -> InputError:
    return InputError(f"The file is cut short: {detail}. Export or upload it again.")


def check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"The recording has more than {limit:,} {what}, which is the limit.")


@dataclass(frozen=True)
class Channel:
    name: str
    unit: str
    sampling_rate_hz: float
    sample_count: int
    samples: Callable[[], Floats]
    """Decodes the channel, so that only those in use take memory. The array may be read-only."""
    codes: Callable[[], Floats] | None = None
    """The event codes of a status channel, without its housekeeping bits."""


@dataclass(frozen=True)
class Marker:
    time_s: float
    text: str
    is_stimulus: bool = False
    """The format itself says that a stimulus was given."""


@dataclass(frozen=True)
class Recording:
    format: str
    channels: list[Channel]
    markers: list[Marker] = field(default_factory=list)
    day: date | None = None
    starts_s: Floats = field(default_factory=lambda: np.zeros(1))
    """When each unbroken stretch begins, on the recording's clock."""
    stored_s: Floats = field(default_factory=lambda: np.zeros(1))
    """How many seconds of samples come before each stretch."""
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not any(channel.sample_count for channel in self.channels):
            raise InputError("The recording holds no samples.")
        if not all(1e-6 <= channel.sampling_rate_hz <= 1e9 for channel in self.channels):
            raise InputError("The file gives an impossible sampling rate. Export it again.")
        check_count(len(self.channels), MAX_CHANNELS, "channels")
        check_count(max(each.sample_count for each in self.channels), MAX_SAMPLES, "samples in a channel")
        check_count(len(self.markers), MAX_MARKERS, "markers")

    @property
    def duration_s(self) -> float:
        """The length of the samples, without gaps."""
        return max(channel.sample_count / channel.sampling_rate_hz for channel in self.channels)

    def times_of(self, channel: Channel, indices: NDArray[np.intp]) -> Floats:
        rate = channel.sampling_rate_hz
        firsts = np.rint(self.stored_s * rate)
        stretch = np.searchsorted(firsts, indices, side="right") - 1
        return np.asarray(self.starts_s[stretch] + (indices - firsts[stretch]) / rate)

    def locate(self, channel: Channel, times_s: Floats) -> tuple[Floats, Floats, Floats]:
        """Each time as a fractional sample index, with the first and the end index of its stretch."""
        rate = channel.sampling_rate_hz
        edges = np.append(np.rint(self.stored_s * rate), channel.sample_count)
        stretch = np.maximum(np.searchsorted(self.starts_s, times_s, side="right") - 1, 0)
        return edges[stretch] + (times_s - self.starts_s[stretch]) * rate, edges[stretch], edges[stretch + 1]

    def find(self, name: str, option: str) -> Channel | None:
        """The channel with this label, in any case, or at this place (#2)."""
        found = [channel for channel in self.channels if channel.name == name] or [
            channel
            for place, channel in enumerate(self.channels, 1)
            if name.strip().casefold() in (channel.name.casefold(), f"#{place}")
        ]
        if len(found) > 1:
            raise InputError(f"`{option}`: several channels have that label. Give its place, like #2.")
        return found[0] if found else None

    def channel(self, name: str, option: str) -> Channel:
        """A channel by name, or the difference of two, written A-B."""
        if whole := self.find(name, option):
            return whole
        for at in (i for i, character in enumerate(name) if character == "-"):
            plus, minus = self.find(name[:at], option), self.find(name[at + 1 :], option)
            if plus and minus:
                return _difference(plus, minus, option)
        raise InputError(f"`{option}` names no channel. {self.channel_list()}")

    def channel_list(self) -> str:
        names = [channel.name for channel in self.channels]
        return f"The file has: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."


def _difference(plus: Channel, minus: Channel, option: str) -> Channel:
    shape = (plus.unit, plus.sampling_rate_hz, plus.sample_count)
    if shape != (minus.unit, minus.sampling_rate_hz, minus.sample_count):
        raise InputError(f"`{option}`: the two channels differ in unit, rate or length.")
    return Channel(f"{plus.name}-{minus.name}", *shape, lambda: plus.samples() - minus.samples())
