"""Processor time and memory of a call, and a JSON exchange with a peer's script."""

import json
import subprocess
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.timing import peer_python


def cpu_once(run: Callable[[], object]) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


def cpu_seconds(run: Callable[[], object], rounds: int = 3) -> float:
    """The median, after a first run that loads what is needed."""
    run()
    return median(cpu_once(run) for _ in range(rounds))


def peak_megabytes(run: Callable[[], object]) -> float:
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def print_growth(what: str, run: Callable[[], object]) -> None:
    megabytes = peak_megabytes(run)
    print(f"{what}: {cpu_once(run):.3g} s, {megabytes:.0f} MB", flush=True)


def ask_peer(name: str, script: str, request: object) -> Any:
    command = [peer_python(name), Path(__file__).parent / "peers" / script]
    done = subprocess.run(command, input=json.dumps(request), text=True, capture_output=True, check=True)
    return json.loads(done.stdout)
