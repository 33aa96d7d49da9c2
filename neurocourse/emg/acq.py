"""BIOPAC AcqKnowledge files. bioread reads the headers; samples are decoded here, a channel at a time."""

import io
import logging
import math
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from neurocourse.emg.recording import (
    MAX_SAMPLES,
    MAX_VALUE,
    Bytes,
    Channel,
    Floats,
    Marker,
    Recording,
    cut_short,
    label,
)
from neurocourse.errors import InputError
from neurocourse.records.base import LATEST_YEAR

_REVISIONS = range(30, 256)
_MAX_CYCLE_SAMPLES = 2**18
_MAX_READS = 30_000
"""A marker takes up to three."""
_MAX_SAMPLES_A_BYTE = 50
"""A recorded sample compresses to about a byte. This leaves room for dozens of idle digital lines beside it."""


def is_acq(head: bytes) -> bool:
    return len(head) >= 6 and any(
        int.from_bytes(head[2:6], order) in _REVISIONS for order in ("little", "big")
    )


def _unreadable() -> InputError:
    return InputError("The AcqKnowledge file is cut short or damaged. Save or upload it again.")


class _Rationed(io.BufferedReader):
    """bioread follows a header's counts and lengths wherever they lead, also round in circles."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self._size = path.stat().st_size
        self._reads_left, self._bytes_left = min(_MAX_READS, 500 + self._size // 8), 2 * self._size + 2**16

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(min(size or 0, self._size))
        self._reads_left -= 1
        self._bytes_left -= len(data)
        if min(self._reads_left, self._bytes_left) < 0:
            raise _unreadable()
        return data


def _headers(path: Path) -> Any:
    from bioread.reader import Reader

    logging.getLogger("bioread").disabled = True  # It would print pieces of a damaged header.
    try:
        with _Rationed(path) as rationed:
            reader = Reader.read_headers(rationed)
    except Exception:  # bioread has no error of its own; a bad header raises whatever it trips.
        raise _unreadable() from None
    file = reader.datafile
    # bioread swallows most errors and hands back what it had read by then.
    if file is None or file.event_markers is None or reader.read_errors:
        raise _unreadable()
    if reader.is_compressed and file.channel_compression_headers is None:
        raise _unreadable()
    if not all(
        channel.frequency_divider >= 1 and 0 <= channel.point_count <= MAX_SAMPLES
        for channel in file.channels
    ):
        raise _unreadable()
    if sum(channel.point_count for channel in file.channels) > _MAX_SAMPLES_A_BYTE * path.stat().st_size:
        raise InputError(
            "The AcqKnowledge file announces far more samples than its size allows. "
            "If it is whole, save it again without compression."
        )
    return reader


def _inflated(packed: Bytes, size: int) -> Bytes:
    stream = zlib.decompressobj()
    try:
        data = stream.decompress(packed.data, size + 1)
    except zlib.error:
        raise _unreadable() from None
    if len(data) != size or not stream.eof:
        raise _unreadable()
    return np.frombuffer(data, np.uint8)


def _deinterleaved(body: Bytes, channels: list[Any], wanted: int) -> Bytes:
    """Channels take turns in a repeating cycle, and each drops out when it has no samples left."""
    dividers = np.array([channel.frequency_divider for channel in channels])
    ticks = math.lcm(*dividers.tolist())
    if ticks * len(channels) > _MAX_CYCLE_SAMPLES:
        raise _unreadable()
    turns = np.nonzero(np.arange(ticks)[:, None] % dividers == 0)[1]
    cycle = turns.repeat(np.array([channel.sample_size for channel in channels])[turns])
    left = np.array([channel.data_length for channel in channels])
    pieces = [body[:0]]
    while left[wanted]:
        share = np.bincount(cycle, minlength=len(channels))
        repeats = int((left[share > 0] // share[share > 0]).min())
        layout = cycle
        if not repeats:
            keep = np.ones(cycle.size, dtype=bool)
            for ending in np.flatnonzero(left < share):
                keep[np.flatnonzero(cycle == ending)[left[ending] :]] = False
            layout, repeats = cycle[keep], 1
        rows, body = body[: repeats * layout.size].reshape(repeats, -1), body[repeats * layout.size :]
        pieces.append(rows.take(np.flatnonzero(layout == wanted), axis=1).ravel())
        left -= repeats * np.bincount(layout, minlength=len(channels))
        cycle = cycle[left[cycle] > 0]
    return np.concatenate(pieces)


def _scaled(raw: Callable[[], Bytes], channel: Any) -> Floats:
    stored, gain, offset = raw().view(channel.dtype), channel.raw_scale_factor, channel.raw_offset
    if not all(abs(each) <= MAX_VALUE for each in (gain, offset)):
        raise _unreadable()
    with np.errstate(invalid="ignore"):  # Damage can make the kind of NaN that signals.
        values: Floats = np.multiply(stored, gain, dtype=np.float64)
    if stored.dtype.kind == "f" and (np.isfinite(values) & (np.abs(values) > MAX_VALUE)).any():
        raise InputError(
            f"A sample is beyond {MAX_VALUE:g}, so the AcqKnowledge file is damaged. Save it again."
        )
    values += offset
    return values


def _time_s(marker: Any, rate_hz: float) -> float:
    """bioread reads a marker's sample as unsigned, which puts one before the start weeks after it."""
    return float(((marker.sample_index + 2**31) % 2**32 - 2**31) / rate_hz)


def _warnings(markers: list[Marker], duration_s: float) -> list[str]:
    astray = sum(not 0 <= marker.time_s <= duration_s for marker in markers)
    warning = (
        f"{astray} of {len(markers)} markers lie outside the recording. If it was edited, "
        "the others may have moved too; a trigger channel is safer."
    )
    return [warning] if astray else []


def read_acq(path: Path, content: Bytes) -> Recording:
    reader = _headers(path)
    file = reader.datafile
    channels = []
    for place, channel in enumerate(file.channels):
        if reader.is_compressed:
            packing = file.channel_compression_headers[place]
            first, size = packing.compressed_data_offset, packing.compressed_data_len
            raw = partial(_inflated, content[first : first + size], channel.data_length)
        else:
            first, size = reader.data_start_offset, reader.data_length
            raw = partial(_deinterleaved, content[first : first + size], file.channels, place)
        if first + size > content.size:
            raise cut_short("it ends inside the samples")
        name, unit, samples = label(channel.name), label(channel.units), partial(_scaled, raw, channel)
        channels.append(Channel(name, unit, channel.samples_per_second, channel.point_count, samples))
    rate_hz, events = file.samples_per_second, file.event_markers
    if not 0 < rate_hz < math.inf:
        raise _unreadable()
    markers = [Marker(_time_s(m, rate_hz), label(m.text), m.type_code == "stim") for m in events]
    duration_s = max(each.point_count * each.frequency_divider for each in file.channels) / rate_hz
    # Appended segments are joined without a gap in time, but no sweep may run across a join.
    joins = {_time_s(m, rate_hz) for m in events if m.type_code == "apnd"}
    starts_s = np.array([0.0, *sorted(at for at in joins if 0 < at < duration_s)])
    # Where the field is zero or junk, the year shows it.
    days = [m.date_created_utc.date() for m in events if m.date_created_utc]
    day = min((day for day in days if 1970 < day.year <= LATEST_YEAR), default=None)
    warnings = _warnings(markers, duration_s)
    return Recording("BIOPAC acq", channels, markers, day, starts_s, starts_s, warnings)
