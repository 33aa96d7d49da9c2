"""Raw acceleration from Axivity .cwa and GENEActiv .bin, decoded by actfast and reduced to 5 s epochs.

actfast holds a whole file's samples in memory, gigabytes for a week. It is given the header with a few
megabytes of blocks at a time.
"""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import starmap
from pathlib import Path
from typing import Any, BinaryIO

import actfast
import numpy as np

from neurocourse.actigraphy.formats.timeline import EPOCH_ZERO
from neurocourse.actigraphy.recording import Acceleration, Floats, Integers, Recording, check_size, cut_short
from neurocourse.actigraphy.rests import SHORTEST_NIGHT_MINUTES
from neurocourse.errors import InputError
from neurocourse.tabular.panics import refusing

EPOCH_SECONDS = 5
PIECE_BYTES = 2**22
_CWA_BLOCK = 512
_LONGEST_HEADER = 2**14
_HEADER_LINES = 59
_PAGE = b"Recorded Data"
_PAGE_DIGITS = 3600
_PAGE_PARTS = re.compile(
    rb"\n(Page Time: *\d{4}-[-\d]{3,5} [:\d]{9,12}) *\r?\n(?:.{0,99}\n){4}"
    rb"(Measurement Frequency: *[1-9]\d{0,3})(?:[.,](\d{1,9}))? *(?:Hz *)?\r?\n([0-9A-Fa-f]{0,3601})"
)
_PAGE_COUNT = re.compile(rb"Number of Pages:(\d{1,9})")
_CALIBRATION = re.compile(rb"^([xyz] (?:gain|offset)): *(-?\d{1,9})\s*$", re.MULTILINE)
_ZONE = re.compile(rb"Time Zone:GMT ?([-+])([01]\d):([0-5]\d)")
_SKIPPED = "Some blocks of samples are damaged. Their epochs count as missing."
_DOWNLOAD = "Download it from the device again."
_DAMAGED = f"The raw file is damaged. {_DOWNLOAD}"


@dataclass
class _Tally:
    pages: int = 0
    sound_pages: int = 0
    ends_inside_page: bool = False


def read_cwa(path: Path) -> Recording:
    if path.stat().st_size % _CWA_BLOCK:
        raise cut_short("in the middle of a block of samples")
    with path.open("rb") as file:
        header = file.read(2 * _CWA_BLOCK)
        return _reduce("cwa", (header + blocks for blocks in iter(lambda: file.read(PIECE_BYTES), b"")))


def read_geneactiv(path: Path) -> Recording:
    tally = _Tally()
    with path.open("rb") as file:
        header = file.read(_LONGEST_HEADER).partition(_PAGE)[0]
        file.seek(len(header))
        recording = _reduce("geneactiv_bin", _geneactiv_pieces(file, header, tally))
    warnings = [_SKIPPED] if tally.sound_pages < tally.pages - tally.ends_inside_page else recording.warnings
    announced = int(found[1]) if (found := _PAGE_COUNT.search(header)) else 0
    if tally.pages < announced or tally.ends_inside_page:
        where = (
            f"at page {tally.pages:,} of {announced:,}" if tally.pages < announced else "inside its last page"
        )
        # A fragment too short to hold a night can be described, as nothing is stored from it.
        if len(recording.counts) * EPOCH_SECONDS >= 60 * SHORTEST_NIGHT_MINUTES:
            raise cut_short(where)
        warnings = [*warnings, f"The file is truncated: it ends {where}, too soon to hold a night."]
    zone = _ZONE.search(header)
    offset = int(zone[1] + zone[2]) * 60 + int(zone[1] + zone[3]) if zone else None
    return replace(recording, header_offset=offset, warnings=warnings)


def _calibration(header: bytes) -> bytes:
    """A header with nothing else in it, for actfast.

    It needs exactly 59 lines of UTF-8, which a typed note can break, takes a gain that it cannot read as 1,
    and reserves memory for as many pages as are announced.
    """
    terms = dict(_CALIBRATION.findall(header))
    if len(terms) < 6 or not all(int(value) > 0 for name, value in terms.items() if name.endswith(b"gain")):
        raise InputError(f"The GENEActiv header is truncated or has no calibration. {_DOWNLOAD}")
    lines = [b"Device Identity", b"Calibration Data", *map(b":".join, terms.items())]
    return b"\r\n".join(lines) + b"\r\n" * (_HEADER_LINES + 1 - len(lines))


def _clean_page(time: bytes, rate: bytes, decimals: bytes, digits: bytes) -> bytes:
    """Ten lines with nothing in them but what was checked.

    actfast loses its place after a missing line, takes a rate with a decimal comma as 1 Hz, and prints a
    page's samples on stderr if they hold a byte that is not ASCII.
    """
    return b"%b\n%b.%b\n\n\n\n\n\n\n\n%b\n" % (time, rate, decimals or b"0", digits)


def _geneactiv_pieces(file: BinaryIO, header: bytes, tally: _Tally) -> Iterator[bytes]:
    calibration, rest = _calibration(header), b""
    while piece := rest + (more := file.read(PIECE_BYTES)):
        cut = piece.rfind(_PAGE) if len(more) == PIECE_BYTES else len(piece)
        if cut <= 0:
            raise InputError(_DAMAGED)
        piece, rest = piece[:cut], piece[cut:]
        pages = _PAGE_PARTS.findall(piece)
        sound = [page for page in pages if len(page[-1]) == _PAGE_DIGITS]
        tally.pages += max(piece.count(_PAGE), len(pages))
        if not rest and not _ends_a_page(piece):
            tally.ends_inside_page = True
            sound += [
                page for page in pages[-1:] if len(page[-1]) < _PAGE_DIGITS and piece.endswith(page[-1])
            ]
        tally.sound_pages += len(sound)
        yield calibration + b"".join(starmap(_clean_page, sound))


def _ends_a_page(piece: bytes) -> bool:
    return len(piece.rstrip(b"\0\x1a \r\n").rpartition(b"\n")[2]) >= _PAGE_DIGITS


def _reduce(name: str, pieces: Iterator[bytes]) -> Recording:
    sums: list[tuple[Integers, Floats]] = []
    first_ns, rate, skipped = None, 0.0, False
    with tempfile.NamedTemporaryFile() as scratch:
        for piece in pieces:
            Path(scratch.name).write_bytes(piece)
            times, samples, damaged = _decode(scratch.name)
            skipped |= damaged
            if len(times) < 2:
                continue
            if first_ns is None:
                first_ns, rate = int(times[0]), 1e9 / max(float(np.median(np.diff(times[:1000]))), 1)
            sums.append(_epoch_sums((times - first_ns) // (EPOCH_SECONDS * 10**9), samples))
            check_size(sum(len(slots) for slots, _ in sums))
    if first_ns is None:
        raise InputError(f"The raw file is truncated or damaged: it holds no block of samples. {_DOWNLOAD}")
    slots, parts = (np.concatenate(each) for each in zip(*sums, strict=True))
    if slots.min() < 0:
        raise InputError("The device's clock was set back during the recording, so its times cannot be used.")
    check_size(int(slots.max()) + 1, EPOCH_SECONDS)
    size, enmo, *moments = (np.bincount(slots, column) for column in parts.T)
    size = np.where(size > 0, size, np.nan)
    mean, square = np.array(moments[:3]) / size, np.array(moments[3:]) / size
    return Recording(
        format=name,
        scale="acceleration",
        start=EPOCH_ZERO + timedelta(milliseconds=first_ns // 10**6),
        epoch_seconds=EPOCH_SECONDS,
        counts=np.round(1000 * enmo / size, 2),
        acceleration=Acceleration(
            sample_rate_hz=round(rate, 1),
            samples=int(np.nansum(size)),
            angle=np.degrees(np.arctan2(mean[2], np.hypot(mean[0], mean[1]))),
            spread=1000 * np.sqrt(np.sort(np.maximum(square - mean**2, 0), axis=0)[1]),
        ),
        warnings=[_SKIPPED] * skipped,
    )


def _decode(path: str) -> tuple[Integers, Any, bool]:
    with refusing(_DAMAGED, ValueError, OSError):
        decoded = actfast.read(path, lenient=True)
    series: Any = decoded["timeseries"].get("high_frequency", {})
    return (
        series.get("datetime", np.empty(0, np.int64)),
        series.get("acceleration"),
        bool(decoded["warnings"]),
    )


def _epoch_sums(slots: Integers, samples: Any) -> tuple[Integers, Floats]:
    """Per epoch: the samples, their norm above 1 g (ENMO), and each axis and its square, summed."""
    starts = np.flatnonzero(np.diff(slots, prepend=slots[0] - 1))
    axes = np.ascontiguousarray(samples.T)
    squares = axes * axes
    enmo = np.maximum(np.sqrt(squares.sum(axis=0)) - 1, 0)
    totals = [np.add.reduceat(each, starts) for each in (enmo, *axes, *squares)]
    return slots[starts], np.column_stack([np.diff(starts, append=len(slots)), *totals])
