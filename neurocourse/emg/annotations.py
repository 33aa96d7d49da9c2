"""EDF+ annotations: the markers, and the stamps that say when each record of samples starts."""

import re
from itertools import chain

import numpy as np

from neurocourse.blink.conditions import names_a_trial
from neurocourse.emg.recording import MAX_MARKERS, Bytes, Floats, Marker, check_count, label

_MAX_RECORDS = 2_000_000
_MAX_RECORD_BYTES = 2**23
_ONSET = rb"([+-]\d{1,12}(?:\.\d*)?)(?:\x15[\d.]*)?\x14"
_LIST = re.compile(_ONSET + rb"([^\x00]*)")
_STAMP = re.compile(_ONSET + rb"(?:\x14|\x00|\Z)")
"""A record's first list begins with an empty text."""
# Nihon Kohden leaves out the zero byte that ends a stamp, and types the patient's name after REC START.
_NEXT_LIST = re.compile(rb"\+\d+\.\d+(?:\x15[\d.]*)?\x14[^\x00]")
_NAMED_SEGMENT = r"(?<=^Segment: REC START ).+"


def decoded(raw: bytes) -> str:
    # The format asks for ASCII, and UTF-8 in annotations; older devices write Latin-1.
    try:
        return label(raw.decode())
    except UnicodeDecodeError:
        return label(raw.decode("latin-1"))


def _identity(patient: bytes) -> re.Pattern[str]:
    """Matches the patient field's words, which some systems repeat in annotations.

    Laboratories also write the condition there, as in P01_Left_near, and the annotations need those words.
    """
    parts = re.split(r"[\s_,^]+", decoded(patient))
    words = {word for word in parts if len(word) > 2 and not names_a_trial(word)}
    names = "|".join(map(re.escape, words)) or "(?!)"
    return re.compile(rf"{_NAMED_SEGMENT}|(?<![^\W_])(?:{names})(?![^\W_])", re.IGNORECASE)


def _records(block: Bytes) -> list[bytes]:
    """Without the zeros that pad them."""
    records: list[bytes] = block.view(f"S{block.shape[1]}")[:, 0].tolist()
    return records


def read_annotations(blocks: list[Bytes], patient: bytes) -> tuple[Floats, list[Marker]]:
    """When each record starts (NaN if it has no stamp), and the markers. Both count from the first record."""
    check_count(len(blocks) * len(blocks[0]), _MAX_RECORDS, "records of annotations")
    check_count(max(block.shape[1] for block in blocks), _MAX_RECORD_BYTES, "bytes of annotations a record")
    stamps, annotated = [], []
    for record in _records(blocks[0]):
        stamp = _STAMP.match(record)
        stamps.append(float(stamp[1]) if stamp else np.nan)
        end = stamp.end() if stamp else 0
        if end < len(record):
            annotated.append(record[end:] if _NEXT_LIST.match(record, end) else record)
    notes = []
    for record in chain(annotated, *map(_records, blocks[1:])):
        for onset, texts in _LIST.findall(record):
            notes += [(float(onset), text) for text in texts.split(b"\x14") if text]
            check_count(len(notes), MAX_MARKERS, "markers")
    first = 0.0 if np.isnan(stamps[0]) else stamps[0]
    return np.array(stamps) - first, _markers(notes, first, patient) if notes else []


def _markers(notes: list[tuple[float, bytes]], first: float, patient: bytes) -> list[Marker]:
    identity = _identity(patient)
    shown = {text: identity.sub("[removed]", decoded(text)) for text in {text for _, text in notes}}
    return [Marker(round(at - first, 9), shown[text]) for at, text in sorted(notes, key=lambda note: note[0])]
