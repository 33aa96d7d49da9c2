"""Recognise a recording's format by its content."""

from pathlib import Path

from neurocourse.emg.acq import is_acq, read_acq
from neurocourse.emg.edf import is_edf, read_edf
from neurocourse.emg.recording import Recording
from neurocourse.errors import InputError


def read_recording(path: Path, *, sampling_rate_hz: float | None = None) -> Recording:
    """`sampling_rate_hz` is for a CSV file with no usable time column; the other formats state their own."""
    with path.open("rb", buffering=0) as file:
        head = file.read(256)
    if not head:
        raise InputError("The file is empty.")
    if is_edf(head):
        return read_edf(path)
    if is_acq(head):
        return read_acq(path)
    from neurocourse.emg.text import read_text

    return read_text(path, sampling_rate_hz)
