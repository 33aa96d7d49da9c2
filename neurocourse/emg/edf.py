"""EDF, EDF+ and BDF.

Read here because edfio shortens a cut file with only a warning and stops at a Latin-1 annotation,
and pyedflib refuses gaps. The file is mapped, and a channel is decoded when it is asked for.
"""

import math
import struct
from contextlib import suppress
from datetime import date
from functools import partial

import numpy as np
from numpy.typing import NDArray

from neurocourse.emg.annotations import decoded, read_annotations
from neurocourse.emg.recording import MAX_VALUE, Bytes, Channel, Floats, Recording, cut_short
from neurocourse.errors import InputError

_BDF_MAGIC = b"\xffBIOSEMI"
_ANNOTATIONS = frozenset({"EDF Annotations", "BDF Annotations"})
_UNKNOWN_LENGTH = -1
_NEVER_CLOSED = (
    "The header gives no length, as when a recorder is not stopped in order. "
    "Every record is whole and was read; check that the last stimuli are there."
)
_SIGNAL_FIELDS = {
    "label": 16,
    "transducer": 80,
    "unit": 8,
    "physical minimum": 8,
    "physical maximum": 8,
    "digital minimum": 8,
    "digital maximum": 8,
    "prefiltering": 80,
    "samples per record": 8,
}


def is_edf(head: bytes) -> bool:
    return head.startswith(_BDF_MAGIC) or (head.startswith(b"0       ") and b"\n" not in head[:256])


def _damaged(what: str) -> InputError:
    return InputError(f"The EDF or BDF file is damaged: its {what} is not valid.")


def _number(raw: bytes, what: str) -> float:
    try:
        value = float(raw.replace(b",", b".").strip(b"\0 "))
    except ValueError:
        raise _damaged(what) from None
    if not abs(value) <= MAX_VALUE:
        raise _damaged(what)
    return value


def _digital(block: Bytes, width: int) -> NDArray[np.int16] | NDArray[np.int32]:
    if width == 2:
        return block.view("<i2")
    triples = block.reshape(len(block), -1, 3)
    return np.asarray(
        triples[..., 2].view(np.int8).astype(np.int32) << 16 | triples[..., :2].view("<u2")[..., 0]
    )


def _physical(block: Bytes, width: int, signal: dict[str, bytes]) -> Floats:
    low, high, digital_low, digital_high = (
        _number(signal[name], name)
        for name in ("physical minimum", "physical maximum", "digital minimum", "digital maximum")
    )
    if abs(digital_high - digital_low) < 1:
        raise _damaged("digital range")
    gain = (high - low) / (digital_high - digital_low)
    values = _digital(block, width).astype(np.float64).ravel()
    values *= gain
    values += low - gain * digital_low
    return values


def _status_codes(block: Bytes) -> Floats:
    """BioSemi's 16 trigger lines. Unplugged ones read high throughout."""
    lines = _digital(block, 3).ravel() & 0xFFFF
    return np.asarray(lines & ~(np.bitwise_and.reduce(lines) & 0xFF00), dtype=np.float64)


def _day(header: bytes) -> date | None:
    if header[88:100].startswith(b"Startdate X"):
        return None
    with suppress(ValueError):
        day, month, year = (int(header[at : at + 2]) for at in (168, 171, 174))
        started = date(year + (1900 if year >= 85 else 2000), month, day)
        # Anonymisers write the format's first day.
        return started if started != date(1985, 1, 1) else None
    return None


def _signals(content: Bytes, count: int) -> list[dict[str, bytes]]:
    if count < 1:
        raise _damaged("number of signals")
    if content.size < 256 * (count + 1):
        raise cut_short("it ends inside the header")
    # Each field is given for all the signals before the next.
    layout = "".join(f"{width}s" * count for width in _SIGNAL_FIELDS.values())
    cells = struct.Struct(layout).unpack_from(content.data, 256)
    return [dict(zip(_SIGNAL_FIELDS, cells[place::count], strict=True)) for place in range(count)]


def _records(body: Bytes, promised: int, record_bytes: int) -> Bytes:
    whole, spare = divmod(body.size, record_bytes)
    if promised == _UNKNOWN_LENGTH:
        if spare or not whole:
            raise cut_short("its header gives no length, and it ends inside a record")
    elif whole < promised:
        raise cut_short(f"it holds {whole:,} of the {promised:,} records that its header announces")
    elif whole > promised or promised < 1:
        raise _damaged("number of records")
    return body[: body.size - spare].reshape(whole, record_bytes)


def _after_gaps(starts: Floats, record_s: float, sample_s: float, *, announced: bool) -> list[int]:
    """The records that follow a gap. Stamps are rounded, so a jump of under half a sample is none."""
    jumps = (starts[1:] - starts[:-1] - record_s) / sample_s
    in_order = (jumps >= -0.5).all() and not math.isnan(starts[0])
    if announced and not in_order:
        raise _damaged("time-keeping annotation")
    later = jumps > 0.5
    # A file that is called continuous may hold a few pauses. Stamps that are astray throughout mean nothing.
    believed = announced or (in_order and 2 * np.count_nonzero(later) < later.size)
    return [at + 1 for at in later.nonzero()[0].tolist()] if believed else []


def read_edf(content: Bytes) -> Recording:
    header = content[:256].tobytes()
    if len(header) < 256:
        raise cut_short("it ends inside the header")
    width = 3 if header.startswith(_BDF_MAGIC) else 2
    signals = _signals(content, int(_number(header[252:256], "number of signals")))
    names = [decoded(signal["label"]) for signal in signals]
    if _ANNOTATIONS.issuperset(names):
        raise InputError("The file holds only annotations. Send the one with the signals.")
    lengths = [int(_number(signal["samples per record"], "record size")) for signal in signals]
    record_s = _number(header[244:252], "record duration")
    if min(lengths) < 1 or not 1e-6 <= record_s <= 1e6:
        raise _damaged("record size or duration")
    promised = int(_number(header[236:244], "number of records"))
    records = _records(content[256 * (len(signals) + 1) :], promised, width * sum(lengths))

    channels, annotation_blocks, at = [], [], 0
    for name, signal, length in zip(names, signals, lengths, strict=True):
        block = records[:, at : at + width * length]
        at += width * length
        if name in _ANNOTATIONS:
            annotation_blocks.append(block)
            continue
        samples = partial(_physical, block, width, signal)
        codes = partial(_status_codes, block) if width == 3 and name.lower() == "status" else None
        rate = round(length / record_s, 9)
        channels.append(Channel(name, decoded(signal["unit"]), rate, length * len(records), samples, codes))

    family = "BDF" if width == 3 else "EDF"
    has_gaps = header[195:197] == b"+D"
    warnings = [_NEVER_CLOSED] * (promised == _UNKNOWN_LENGTH)
    if not annotation_blocks:
        if has_gaps:
            raise _damaged("time-keeping annotation")
        return Recording(family, channels, day=_day(header), warnings=warnings)
    starts, markers = read_annotations(annotation_blocks, header[8:88])
    sample_s = 1 / max(channel.sampling_rate_hz for channel in channels)
    later = _after_gaps(starts, record_s, sample_s, announced=has_gaps)
    starts_s, stored_s = np.array([0.0, *starts[later]]), np.array([0, *later]) * record_s
    kind = f"{family}+{'D' if has_gaps else 'C'}"
    return Recording(kind, channels, markers, _day(header), starts_s, stored_s, warnings)
