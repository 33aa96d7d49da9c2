"""EDF, EDF+ and BDF.

Read here because edfio shortens a cut file with only a warning and stops at a Latin-1 annotation,
and pyedflib refuses gaps. The file is mapped, and a channel is decoded when it is asked for.
"""

import math
import re
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from neurocourse.blink.conditions import names_a_trial
from neurocourse.emg.recording import (
    MAX_MARKERS,
    Channel,
    Floats,
    Marker,
    Recording,
    check_count,
    cut_short,
    label,
)
from neurocourse.errors import InputError

Bytes = NDArray[np.uint8]

_BDF_MAGIC = b"\xffBIOSEMI"
_MAX_ANNOTATED_RECORDS = 2_000_000
_MAX_ANNOTATION_BYTES = 2**23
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
_ANNOTATION = re.compile(rb"([+-]\d{1,12}(?:\.\d*)?)(?:\x15[\d.]*)?\x14([^\x00]*)")


def is_edf(head: bytes) -> bool:
    return head.startswith(_BDF_MAGIC) or (head.startswith(b"0       ") and b"\n" not in head[:256])


def _damaged(what: str) -> InputError:
    return InputError(f"The EDF or BDF file is damaged: its {what} is not valid.")


def _number(raw: bytes, what: str) -> float:
    with suppress(ValueError):
        if math.isfinite(value := float(raw.replace(b",", b".").strip(b"\0 "))):
            return value
    raise _damaged(what)


def _text(raw: bytes) -> str:
    # The format asks for ASCII, and UTF-8 in annotations; older devices write Latin-1.
    try:
        return label(raw.decode())
    except UnicodeDecodeError:
        return label(raw.decode("latin-1"))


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
    if digital_high == digital_low:
        raise _damaged("digital range")
    gain = (high - low) / (digital_high - digital_low)
    values: Floats = np.multiply(_digital(block, width), gain, dtype=np.float64).ravel()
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


def _identity(header: bytes) -> re.Pattern[str]:
    """Matches the patient field's words, which some systems repeat in annotations.

    Laboratories also write the condition there, as in P01_Left_near, and the annotations need those words.
    """
    parts = re.split(r"[\s_,^]+", _text(header[8:88]))
    words = {word for word in parts if len(word) > 2 and not names_a_trial(word)}
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, words)) or '(?!)'})(?![^\W_])", re.IGNORECASE)


def _annotations(blocks: list[Bytes], identity: re.Pattern[str]) -> tuple[Floats, list[Marker]]:
    """When each record starts, counted from the first, and the markers on that clock."""
    starts, notes = [], []
    check_count(len(blocks) * len(blocks[0]), _MAX_ANNOTATED_RECORDS, "records of annotations")
    check_count(
        max(block.shape[1] for block in blocks), _MAX_ANNOTATION_BYTES, "bytes of annotations a record"
    )
    for place, block in enumerate(blocks):
        data, width = block.tobytes(), block.shape[1]
        for first in range(0, len(data), width):
            found = _ANNOTATION.findall(data, first, first + width)
            if place == 0:
                if not found:
                    raise _damaged("time-keeping annotation")
                starts.append(float(found[0][0]))
            for onset, texts in found:
                if texts != b"\x14":
                    notes += [(float(onset), text) for text in texts.split(b"\x14") if text]
                    check_count(len(notes), MAX_MARKERS, "markers")
    shown = {text: identity.sub("[removed]", _text(text)) for text in {text for _, text in notes}}
    notes.sort(key=lambda note: note[0])
    return np.array(starts) - starts[0], [Marker(round(at - starts[0], 9), shown[text]) for at, text in notes]


def _signals(content: Bytes, count: int) -> list[dict[str, bytes]]:
    if count < 1:
        raise _damaged("number of signals")
    if content.size < 256 * (count + 1):
        raise cut_short("it ends inside the header")
    raw, at = content[256 : 256 * (count + 1)].tobytes(), 0
    columns = []
    for width in _SIGNAL_FIELDS.values():
        columns.append([raw[first : first + width] for first in range(at, at + count * width, width)])
        at += count * width
    return [dict(zip(_SIGNAL_FIELDS, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _records(body: Bytes, promised: int, record_bytes: int) -> Bytes:
    whole, spare = divmod(body.size, record_bytes)
    if promised == -1:
        raise cut_short("its header gives no length, so the recorder never closed it")
    if whole < promised:
        raise cut_short(f"it holds {whole:,} of the {promised:,} records that its header announces")
    if whole > promised or promised < 1:
        raise _damaged("number of records")
    return body[: body.size - spare].reshape(whole, record_bytes)


def read_edf(path: Path) -> Recording:
    content: Bytes = np.asarray(np.memmap(path, np.uint8, "r"))
    header = content[:256].tobytes()
    if len(header) < 256:
        raise cut_short("it ends inside the header")
    width = 3 if header.startswith(_BDF_MAGIC) else 2
    signals = _signals(content, int(_number(header[252:256], "number of signals")))
    lengths = [int(_number(signal["samples per record"], "record size")) for signal in signals]
    record_s = _number(header[244:252], "record duration")
    if min(lengths) < 1 or not 1e-6 <= record_s <= 1e6:
        raise _damaged("record size or duration")
    promised = int(_number(header[236:244], "number of records"))
    records = _records(content[256 * (len(signals) + 1) :], promised, width * sum(lengths))

    channels, annotation_blocks, at = [], [], 0
    for signal, length in zip(signals, lengths, strict=True):
        name, block = _text(signal["label"]), records[:, at : at + width * length]
        at += width * length
        if name in ("EDF Annotations", "BDF Annotations"):
            annotation_blocks.append(block)
            continue
        samples = partial(_physical, block, width, signal)
        codes = partial(_status_codes, block) if width == 3 and name == "Status" else None
        rate = round(length / record_s, 9)
        channels.append(Channel(name, _text(signal["unit"]), rate, length * promised, samples, codes))

    family = "BDF" if width == 3 else "EDF"
    has_gaps = header[195:197] == b"+D"
    if not annotation_blocks:
        if has_gaps:
            raise _damaged("time-keeping annotation")
        return Recording(family, channels, day=_day(header))
    starts, markers = _annotations(annotation_blocks, _identity(header))
    # Stamps are rounded, so a jump of under half a sample is no gap.
    jumps = (np.diff(starts) - record_s) * max(lengths) / record_s if has_gaps else np.zeros(0)
    if (jumps < -0.5).any():
        raise _damaged("order of records")
    firsts = np.append(0, np.flatnonzero(jumps > 0.5) + 1)
    kind = f"{family}+{'D' if has_gaps else 'C'}"
    return Recording(kind, channels, markers, _day(header), starts[firsts], firsts * record_s)
