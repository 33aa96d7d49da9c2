"""Speed and memory of reading EMG, scoring it, and the classifier's nested search."""

import subprocess
import tempfile
import tracemalloc
from pathlib import Path

import bioread
import edfio
import numpy as np
import pandas as pd
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit

from benchmarks.timing import compare, paired, peer_python, seconds
from neurocourse.blink.schema import EmgParams
from neurocourse.blink.scoring import score
from neurocourse.blink.simulate import Settings, simulate
from neurocourse.boosting import nested
from neurocourse.boosting.schema import Grid
from neurocourse.boosting.simulate import simulate as simulate_features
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


def readers(path):
    for count in (30_000, 600_000):
        signals = dict(zip("abcd", np.random.default_rng(0).normal(size=(4, count)), strict=True))
        counts = [(name, (1000 * values).astype(int).tolist(), 1) for name, values in signals.items()]
        table = pd.DataFrame({"time_ms": np.arange(count)} | signals).round(4)
        formats = {
            "EDF+": (edf_bytes(signals), "edfio", lambda: [s.data for s in edfio.read_edf(path).signals]),
            "BDF+": (
                edf_bytes(signals, bdf=True),
                "edfio",
                lambda: [s.data for s in edfio.read_bdf(path).signals],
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


def search(study):
    rng, grid = np.random.default_rng(11), Grid()
    x, positive = rng.normal(size=(30, 72)), np.arange(30) < 17
    folds = nested.make_folds(positive, 5, 4, rng)

    def grid_search():
        settings = {"n_estimators": grid.estimators, "learning_rate": grid.learning_rates}
        for fold in folds:
            found = GridSearchCV(AdaBoostClassifier(random_state=0), settings, cv=PredefinedSplit(fold.inner))
            found.fit(x[fold.train], positive[fold.train]).predict(x[fold.test])

    ours, theirs = best(lambda: nested.validate(x, positive, folds, grid), 10), seconds(grid_search)
    compare(
        "Nested 5 x 4 search, 30 x 72, both algorithms",
        ours,
        "GridSearchCV, SAMME alone",
        theirs,
        target=1000,
    )
    for people in (300, 3000):
        large, classes = rng.normal(size=(people, 72)), rng.random(people) < 0.55

        def run(large=large, classes=classes):
            return nested.validate(large, classes, nested.make_folds(classes, 5, 4, rng), grid)

        print(f"Nested search, {people:,} x 72: {best(run, 2):.3g} s; peak memory {peak_mb(run):.1f} MB")

    people, features = simulate_features(12)
    finished(study.send("imports/participants", people.to_csv(index=False)))
    finished(
        study.send("imports/measurements", features.long.assign(time="2024-01-01T10:00Z").to_csv(index=False))
    )
    for permutations in (0, 1000):
        params = {"features": "measurements", "permutations": permutations}
        took = best(lambda params=params: finished(study.analyse("blink-classifier", **params)), 2)
        print(f"blink-classifier through HTTP, 30 x 72, {permutations:,} permutations: {took:.3g} s")


def main():
    with tempfile.TemporaryDirectory() as folder:
        readers(Path(folder) / "recording")
        with stack.running() as service:
            study = new_study(service)
            study.enrol("P1")
            scoring(Path(folder) / "recording.edf", study)
            search(study)


if __name__ == "__main__":
    main()
