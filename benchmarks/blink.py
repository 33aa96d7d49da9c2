"""Speed and memory of reading EMG and scoring it."""

import subprocess
import tempfile
import tracemalloc
from pathlib import Path

import bioread
import edfio
import numpy as np
import pandas as pd

from benchmarks.timing import compare, paired, peer_python, seconds
from neurocourse.blink.schema import EmgParams
from neurocourse.blink.scoring import score
from neurocourse.blink.simulate import Settings, simulate
from neurocourse.emg.read import read_recording
from tests import stack
from tests.science.emg.files import acq_bytes, edf_bytes
from tests.service.driver import new_study

RECORDINGS = {
    "TBR, 20 shocks in 42 s, 1 kHz": Settings("tbr", seed=901),
    "TBR, 20 shocks in 42 s, 5 kHz": Settings("tbr", seed=902, sampling_rate=5000),
    "HBR, 120 shocks in 242 s, 1 kHz": Settings("hbr", seed=903),
}


def best(run, rounds=3):
    return min(seconds(run) for _ in range(rounds))


def peak_mb(run):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def read_all(path):
    return [channel.samples() for channel in read_recording(path).channels]


def with_edfio(file):
    """Samples and annotations, as ours gives."""
    return [signal.data for signal in file.signals], file.annotations


def readers(path):
    for count in (30_000, 600_000):
        signals = dict(zip("abcd", np.random.default_rng(0).normal(size=(4, count)), strict=True))
        counts = [(name, (1000 * values).astype(int).tolist(), 1) for name, values in signals.items()]
        table = pd.DataFrame({"time_ms": np.arange(count)} | signals).round(4)
        formats = {
            "EDF+": (edf_bytes(signals), "edfio", lambda: with_edfio(edfio.read_edf(path))),
            "BDF+": (
                edf_bytes(signals, bdf=True),
                "edfio",
                lambda: with_edfio(edfio.read_bdf(path)),
            ),
            "acq": (acq_bytes(counts), "bioread", lambda: [c.data for c in bioread.read(str(path)).channels]),
            "CSV": (table.to_csv(index=False).encode(), "pandas", lambda: pd.read_csv(path)),
        }
        for name, (content, peer_name, peer) in formats.items():
            path.write_bytes(content)
            ours, theirs = paired(
                lambda: best(lambda: read_all(path)), lambda peer=peer: best(peer), rounds=3
            )
            compare(f"Read {name}, 4 x {count:,} samples", ours, peer_name, theirs)


def scoring(path, study):
    script = Path(__file__).parent / "peers" / "neurokit_run.py"
    for name, settings in RECORDINGS.items():
        path.write_bytes(simulate(settings).edf)

        def run(protocol=settings.reflex):
            return score(read_recording(path), EmgParams(protocol=protocol))

        theirs = float(subprocess.check_output([peer_python("neurokit"), script, path]))
        compare(f"File to onsets, {name}", best(run), "NeuroKit2", theirs)
        through_http = best(
            lambda s=settings: finished(
                study.send("participants/P1/emg", path.read_bytes(), protocol=s.reflex)
            )
        )
        print(f"  through HTTP {through_http:.3g} s; peak memory {peak_mb(run):.0f} MB")


def finished(job):
    assert job["status"] == "succeeded", job["error"]


def main():
    with tempfile.TemporaryDirectory() as folder:
        readers(Path(folder) / "recording")
        with stack.running() as service:
            study = new_study(service)
            study.enrol("P1")
            scoring(Path(folder) / "recording.edf", study)


if __name__ == "__main__":
    main()
