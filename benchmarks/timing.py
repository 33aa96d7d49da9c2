"""Paired timing and one way to print a comparison."""

import os
import re
import shutil
import statistics
import subprocess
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
    """The interpreter of a peer's own environment, installed on first use from benchmarks/peers/NAME.txt.

    A first line `# python 3.9` names the version that the peer needs, which must be on the PATH.
    """
    folder = Path(os.environ.get("NEUROCOURSE_PEERS", ".peers")) / name
    python, requirements = folder / "bin" / "python", Path(__file__).parent / "peers" / f"{name}.txt"
    if not python.exists():
        needs = re.match(r"# python (\S+)", requirements.read_text())
        try:
            subprocess.run(
                [f"python{needs[1]}" if needs else sys.executable, "-m", "venv", folder], check=True
            )
            subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", requirements], check=True)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    return python
