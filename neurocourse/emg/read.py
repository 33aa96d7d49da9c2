"""Recognise a recording's format by its content."""

import mmap
from pathlib import Path

import numpy as np

from neurocourse.emg.acq import is_acq, read_acq
from neurocourse.emg.edf import is_edf, read_edf
from neurocourse.emg.recording import Bytes, Recording
from neurocourse.errors import InputError


def _mapped(path: Path) -> Bytes:
    with path.open("rb", buffering=0) as file:
        if not file.read(1):
            raise InputError("The file is empty.")
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


def read_recording(path: Path, *, sampling_rate_hz: float | None = None) -> Recording:
    """`sampling_rate_hz` is for a CSV file with no usable time column; the other formats state their own."""
    content = _mapped(path)
    head = content[:256].tobytes()
    if is_edf(head):
        return read_edf(content)
    if is_acq(head):
        return read_acq(path, content)
    from neurocourse.emg.text import read_text

    return read_text(content, sampling_rate_hz)
