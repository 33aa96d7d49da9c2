"""Paired timing and one way to print a comparison."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path


def seconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def paired(ours: Callable[[], float], peer: Callable[[], float], *, rounds: int = 5) -> tuple[float, float]:
    """Median of each side's own measure, taken in turns so that both meet the same machine."""
    pairs = [(ours(), peer()) for _ in range(rounds)]
    return statistics.median(a for a, _ in pairs), statistics.median(b for _, b in pairs)


def compare(what: str, ours_s: float, peer_name: str, peer_s: float, *, target: float = 2) -> None:
    ratio = peer_s / ours_s
    verdict = "met" if ratio >= target else "MISSED"
    print(f"{what}: {ours_s:.4g} s; {peer_name} {peer_s:.4g} s; {ratio:.1f}x (target {target:g}x, {verdict})")
    sys.stdout.flush()


def peer_python(name: str) -> Path:
    """The interpreter of an environment that `make bench` builds from benchmarks/peers/NAME.txt."""
    return Path(os.environ.get("NEUROCOURSE_PEERS", ".peers")) / name / "bin" / "python"
