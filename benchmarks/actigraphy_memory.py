"""The worker's memory on the longest recordings. Linux only."""

import re
from functools import partial
from pathlib import Path

from benchmarks.actigraphy import START, upload
from benchmarks.timing import seconds
from neurocourse.actigraphy import simulated_files as files
from neurocourse.actigraphy.simulate import simulate
from tests.service.driver import StudyDriver, new_study
from tests.stack import running


def memory(study: StudyDriver) -> None:
    year, week = simulate(START, 365, epoch_seconds=15), simulate(START, 7)
    worker = Path("/proc") / str(study.service.computing_process("short").pid)
    for what, write in (
        ("A year of 15 s epochs, .mtn", partial(files.mtn, year)),
        ("A year of 15 s epochs, .agd", partial(files.agd, year)),
        ("A year of 15 s epochs, Actiware", partial(files.actiware, year)),
        ("A week of raw samples at 25 Hz, .cwa", lambda: files.cwa(START, files.acceleration(week))),
    ):
        content = write()
        (worker / "clear_refs").write_text("5")  # Starts the peak afresh.
        before = megabytes(worker, "VmRSS")
        took = seconds(partial(upload, study, content))
        print(
            f"{what} ({len(content) / 1e6:.0f} MB), uploaded and stored: {took:.1f} s; the worker grew from "
            f"{before:.0f} MB to a peak of {megabytes(worker, 'VmHWM'):.0f} MB (target 500 MB)",
            flush=True,
        )


def megabytes(process: Path, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", (process / "status").read_text())[0]) * 1024 / 1e6


if __name__ == "__main__":
    with running(refresh_seconds=3600) as service:
        wearers = new_study(service)
        wearers.enrol("A")
        memory(wearers)
