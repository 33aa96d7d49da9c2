"""Damaged device files. A reader may give a result or an InputError, soon and in bounded memory."""

import io
import json
import re
import signal
import struct
import tempfile
import tracemalloc
import warnings
import zipfile
from contextlib import contextmanager
from datetime import datetime
from functools import cache, partial
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import strategies as st

from neurocourse.actigraphy import simulated_files as files
from neurocourse.actigraphy.analysis import analyse
from neurocourse.actigraphy.clock import Clock
from neurocourse.actigraphy.schema import ActigraphyParams
from neurocourse.actigraphy.simulate import simulate
from neurocourse.blink.schema import EmgParams
from neurocourse.blink.scoring import score
from neurocourse.emg.read import read_recording
from neurocourse.errors import InputError
from tests.science.emg import files as emg_files

# Far above what a small file needs, and counted in processor time, so that a busy machine changes nothing.
RUNAWAY_SECONDS = 20
MOST_BYTES = 500e6

START = datetime.fromisoformat("2026-03-14 23:48")
WORN = simulate(START, 0.02)
SHAKING = np.random.default_rng(0).normal(0.6, 0.1, (900, 3))
_PRIVATE = re.compile(f"{files.NAME}|{emg_files.NAME}|{files.BIRTH_YEAR}-|/{files.BIRTH_YEAR}", re.IGNORECASE)


def _workbook():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["UserID", files.NAME])
    book.active.append(["Date", "Time", "Activity (MW counts)"])
    for time, count in zip(WORN.times(), WORN.counts.tolist(), strict=True):
        book.active.append([time.date(), time.time(), count])
    book.save(saved)
    # Without the time of saving, which would make each run's file another.
    return repacked(saved.getvalue(), lambda name, xml: re.sub(rb"\d{4}-\d\d-\d\dT[\d:]+Z", b"", xml))


def repacked(archive, change):
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as source, zipfile.ZipFile(saved, "w") as target:
        for name in source.namelist():
            target.writestr(zipfile.ZipInfo(name), change(name, source.read(name)), zipfile.ZIP_DEFLATED)
    return saved.getvalue()


def _muscles(count):
    """Two eyes that answer a shock every half second."""
    since = np.arange(count) % 500 - 200
    left, right = np.random.default_rng(0).normal(size=(2, count)) * np.where(abs(since - 50) < 20, 400, 10)
    return {"left": left.round(), "right": right.round(), "trigger": 1.0 * (since == 0)}


def _emg_csv(count):
    rows = zip(range(count), *_muscles(count).values(), strict=True)
    lines = (f"{ms},{left / 100},{right / 100},{trigger:g}\n" for ms, left, right, trigger in rows)
    return f"Patient,{emg_files.NAME}\ntime_ms,left_mV,right_mV,trigger\n{''.join(lines)}".encode()


def _acq(compressed):
    channels = [(name, values.astype(int).tolist(), 1) for name, values in _muscles(1000).items()]
    return emg_files.acq_bytes([*channels, ("slow", [1] * 250, 4)], [(40, "left")], compressed)


def _edf(**options):
    return emg_files.edf_bytes(_muscles(3000), notes=[(0.1, "left"), (2.1, emg_files.NAME)], **options)


ACTIGRAPHY = {
    "mtn": partial(files.mtn, WORN, files.mtn_sleep(1, "2026-03-15", "23:50", "23:55", "00:10", "00:12")),
    "awd": partial(files.awd, WORN, frozenset({3})),
    "actiware": partial(files.actiware, WORN),
    "actilife": partial(files.actilife, WORN),
    "agd": partial(files.agd, WORN),
    "condor": partial(files.condor, WORN),
    "table": partial(files.plain_csv, WORN),
    "workbook": _workbook,
    "cwa": partial(files.cwa, START, SHAKING),
    "geneactiv": partial(files.geneactiv, START, SHAKING),
}
EMG = {
    "edf": _edf,
    "edf with a gap": lambda: emg_files.without_records(_edf(), {1}),
    "bdf": partial(_edf, bdf=True),
    "acq": partial(_acq, False),
    "compressed acq": partial(_acq, True),
    "acqknowledge text": lambda: emg_files.acqknowledge_text(_muscles(1000)),
    "csv": partial(_emg_csv, 1000),
    "long csv": partial(_emg_csv, 5000),
}
FORMATS = ACTIGRAPHY | EMG


def _outcome(name, content):
    with tempfile.NamedTemporaryFile() as file:
        path = Path(file.name)
        path.write_bytes(content)
        if name in ACTIGRAPHY:
            return analyse(path, Clock.always("Europe/Lisbon"), ActigraphyParams())
        return score(read_recording(path), EmgParams(protocol="tbr", side="left"))


@cache
def intact(name):
    """It must be read, or damaging it would show nothing. This also loads and compiles the reader."""
    content = FORMATS[name]()
    _outcome(name, content)
    return content


@contextmanager
def _bounded():
    before = signal.signal(signal.SIGPROF, lambda *_: pytest.fail("The reader ran away."))
    signal.setitimer(signal.ITIMER_PROF, RUNAWAY_SECONDS)
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    finally:
        tracemalloc.stop()
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def answer(name, content):
    """What the caller is told: the error, or the result and warnings, which must be valid JSON."""
    with _bounded(), warnings.catch_warnings(action="error", category=RuntimeWarning):
        try:
            outcome = _outcome(name, content)
        except InputError as error:
            return str(error)
        return json.dumps([outcome.result.model_dump(mode="json"), outcome.warnings], allow_nan=False)


_WRITTEN = [
    "0",
    "-1",
    "1",
    "9999",
    "99999999",
    "9" * 20,
    "1e308",
    "-1e308",
    "1e-300",
    "1e150",
    "nan",
    "inf",
    "",
]
_PACKED = [
    struct.pack(f"<{code}", value)
    for code, values in {
        "h": (0, -1, -12, 2**15 - 1, -(2**15)),
        "i": (0, -1, 10**6, 2**31 - 1, -(2**31)),
        "d": (0, -1, 1e308, 1e-308, 1e150, np.nan, np.inf),
    }.items()
    for value in values
]
_JUNK = [b"\n", b"\r", b'"', b",", b";", b"\t", b"\0", b"\xff", b"-", b".", b"<", "é".encode()]


def _place(draw, places):
    """Half of the damage goes to the start, where the headers are."""
    random = draw(st.randoms(use_true_random=True))
    return places[random.randrange(min(len(places), random.choice((100, 3000, 2**30, 2**30))))]


def _cut(draw, content):
    return content[: _place(draw, range(len(content)))]


def _flip(draw, content):
    at = _place(draw, range(len(content)))
    return content[:at] + bytes([content[at] ^ draw(st.integers(1, 255))]) + content[at + 1 :]


def _splice(draw, content):
    at, lost = _place(draw, range(len(content))), draw(st.sampled_from([0, 1, 9, 300]))
    patch = draw(st.sampled_from([*_JUNK, b"", content[at : at + 300] * 2]))
    return content[:at] + patch + content[at + lost :]


def _absurd_text(draw, content):
    """Another number in the place of one. Where spaces pad it, the fields after it stay where they are."""
    found = _place(draw, list(re.finditer(rb"-?\d+(\.\d+)?( *)|\Z", content)))
    number = draw(st.sampled_from(_WRITTEN)).encode()
    width = len(found[0]) if found[2] else len(number)
    return content[: found.start()] + number.ljust(width)[:width] + content[found.end() :]


def _absurd_binary(draw, content):
    """Beside a byte in use, since most of a binary header is empty."""
    used = np.flatnonzero(np.frombuffer(content, np.uint8)).tolist() or [0]
    at = max(_place(draw, used) - draw(st.sampled_from([0, 0, 1, 2, 4, 6])), 0)
    number = draw(st.sampled_from(_PACKED))
    return content[:at] + number + content[at + len(number) :]


def _with_checksums(cwa):
    blocks = np.frombuffer(cwa[: len(cwa) // 512 * 512], "<u2").reshape(-1, 256).copy()
    blocks[2:, -1] -= blocks[2:].sum(axis=1, dtype="<u2")
    return blocks.tobytes()


@st.composite
def damaged(draw, name):
    def spoil(content):
        for _ in range(draw(st.sampled_from([1, 1, 2, 4]))):
            harm = draw(st.sampled_from([_absurd_text, _absurd_binary, _flip, _splice, _cut]))
            content = harm(draw, content) if content else content
        return content

    # Damage that a checksum catches never reaches the code behind it.
    if name == "workbook" and draw(st.booleans()):
        return repacked(intact(name), lambda part, xml: spoil(xml) if "sheet1" in part else xml)
    if name == "cwa" and draw(st.booleans()):
        return _with_checksums(spoil(intact(name)))
    return spoil(intact(name))


def check(name, data):
    assert not _PRIVATE.search(answer(name, data.draw(damaged(name))))
