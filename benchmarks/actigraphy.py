"""Reading, scoring and summarising a recording, beside pyActigraphy."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.timing import compare, paired, peer_python, seconds
from neurocourse.actigraphy import simulated_files as files
from neurocourse.actigraphy.analysis import analyse
from neurocourse.actigraphy.clock import Clock
from neurocourse.actigraphy.schema import ActigraphyParams
from neurocourse.actigraphy.simulate import simulate
from tests.service.driver import StudyDriver, new_study
from tests.stack import running

START = datetime.fromisoformat("2025-01-14 10:00")
# What is timed, its writer, pyActigraphy's name for the format, and the epoch in seconds.
FILES = [
    (".AWD", files.awd, "awd", 60),
    (".AWD", files.awd, "awd", 15),
    (".mtn", files.mtn, "mtn", 30),
    (".agd", files.agd, "agd", 10),
    ("Condor", files.condor, "atr", 60),
]


@contextmanager
def pyactigraphy() -> Iterator[Callable[..., Any]]:
    """Ask one warm process to run the functions of peers/pyactigraphy_run.py."""
    command = [peer_python("pyactigraphy"), Path(__file__).parent / "peers" / "pyactigraphy_run.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(*task: object) -> Any:
            assert process.stdin and process.stdout
            print(json.dumps(task, default=str), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def summarise(path: Path) -> None:
    analyse(path, Clock.always("Europe/Lisbon"), ActigraphyParams())


def upload(study: StudyDriver, content: bytes) -> None:
    job = study.send("participants/A/actigraphy", content)
    assert job["status"] == "succeeded", job["error"]


def beside_peer(folder: Path, study: StudyDriver) -> None:
    cases = []
    for days, target in ((15, 10), (3, 2), (90, 2)):
        for name, write, kind, epoch in FILES if days == 15 else FILES[:1]:
            path = folder / f"{days}-{epoch}.{kind}"
            path.write_bytes(write(simulate(START, days, epoch_seconds=epoch, seed=days)))
            cases.append((f"{name}, {days} days of {epoch} s, simulated", path, kind, target))
    if reference := os.environ.get("NEUROCOURSE_REFERENCE_DATA"):
        real = Path(reference) / "actigraphy"
        cases += [
            (".AWD, 13 days of 60 s, real", real / "example_01.AWD", "awd", 10),
            ("Actiware, 7 days of 30 s, real", real / "test_sample_rpx_eng.csv", "rpx-ENG_UK", 10),
        ]
    else:
        print("Real files skipped: NEUROCOURSE_REFERENCE_DATA is not set.")
    with pyactigraphy() as ask:
        for what, path, kind, target in cases:
            ours, peer = partial(seconds, partial(summarise, path)), partial(ask, "summarise", path, kind)
            ours(), peer()
            ours_s, peer_s = paired(ours, peer, rounds=7)
            compare(what, ours_s, "pyActigraphy", peer_s, target=target)
            if target == 10 and kind in ("mtn", "rpx-ENG_UK"):
                ours = partial(seconds, partial(upload, study, path.read_bytes()))
                ours()
                ours_s, peer_s = paired(ours, peer, rounds=7)
                compare(f"{what}, uploaded and stored", ours_s, "pyActigraphy", peer_s)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, running(refresh_seconds=3600) as service:
        wearers = new_study(service)
        wearers.enrol("A")
        beside_peer(Path(scratch), wearers)
