"""Cosinor beside CosinorPy, DTW beside dtaidistance, and 10,000 people through the service.

Library timings are CPU seconds on one core for both sides. Each answer is checked against the peer's.
"""

import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil

from benchmarks.timing import compare, paired, peer_python, seconds
from neurocourse.cosinor import analysis as rhythm
from neurocourse.cosinor.curve import curve
from neurocourse.cosinor.fit import fit_cosinors
from neurocourse.cosinor.schema import CosinorParams
from neurocourse.fatigue.dtw import dtw_distances
from neurocourse.fatigue.simulate import as_sent, simulate_study
from neurocourse.waking.axis import place_ratings
from neurocourse.waking.clock import run_starts
from neurocourse_client import Client
from tests import stack

COHORT = 10_000
MOST_MB = 2000


def cpu_seconds(run: Callable[[], object]) -> float:
    """The mean over a tenth of a second or more, once warm."""
    run()
    start, runs = time.process_time(), 0
    while (spent := time.process_time() - start) < 0.1:
        run()
        runs += 1
    return spent / runs


def peer_seconds(name: str, source: Path) -> float:
    script = Path(__file__).parent / "peers/fatigue_run.py"
    command = [peer_python(name), script, name, source, source.with_name("answer.npy")]
    return float(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def cosinor(folder: Path, people: int, days: int) -> float:
    """Gives CosinorPy's seconds a person."""
    study = simulate_study(people, days, seed=people)
    ratings, source = place_ratings(study.checkins, study.wakes), folder / "ratings.csv"
    ratings.assign(hour=ratings["hours_awake"])[["participant", "hour", "fatigue"]].to_csv(
        source, index=False
    )

    def fit(*, clustered: bool = True) -> dict[str, np.ndarray]:
        starts = np.append(np.flatnonzero(run_starts(ratings["person"].to_numpy())), len(ratings))
        day = ratings["day"].to_numpy() if clustered else None
        return fit_cosinors(
            ratings["hours_awake"].to_numpy(), ratings["fatigue"].to_numpy(), starts, day
        ).columns

    ours, peer = paired(lambda: cpu_seconds(fit), lambda: peer_seconds("cosinorpy", source), rounds=3)
    classical = fit(clustered=False)
    assert np.allclose(np.load(folder / "answer.npy").T, [classical["p_value"], classical["amplitude"]])
    size = f"{people:,} people x {days} days"
    compare(f"cosinor with clustered inference, {size}", ours, "CosinorPy", peer, target=100)
    frames = study.participants, study.checkins, study.wakes
    whole = cpu_seconds(lambda: rhythm.analyse(*frames, CosinorParams()))
    compare(f"whole cosinor analysis, with wakings and periodogram, {size}", whole, "CosinorPy's fits", peer)
    return peer / people


def dtw(folder: Path, count: int, points: int) -> None:
    coefficients = np.random.default_rng(count).normal([5, 0, 0], [2, 1, 1], (count, 3))
    curves, source = curve(coefficients, np.linspace(0, 16, points)), folder / "curves.npy"
    np.save(source, curves)
    ours, peer = paired(
        lambda: cpu_seconds(lambda: dtw_distances(curves)),
        lambda: peer_seconds("dtaidistance", source),
        rounds=3,
    )
    assert np.allclose(np.load(folder / "answer.npy"), dtw_distances(curves))
    compare(f"DTW matrix, {count:,} curves x {points} points", ours, "dtaidistance (C)", peer, target=10)


def through_http(peer_s_a_person: float) -> None:
    simulated = simulate_study(COHORT, 14, seed=1)
    with stack.running() as service:
        study = Client(service.url, service.admin_key).create_study("big", "Simulated", "Europe/Lisbon")
        tables = {"participants": simulated.participants, "sleep-diary": simulated.diary}
        for kind, frame in (tables | {"checkins": simulated.checkins}).items():
            study.import_table(kind, as_sent(frame))
        few = simulated.participants["participant"][:60].tolist()
        first = seconds(lambda: study.analyze("fatigue-phenotypes", participants=few))
        again = seconds(lambda: study.analyze("fatigue-phenotypes", participants=few, seed=1))
        print(
            f"fatigue-phenotypes over HTTP, 60 people: {again:.2f} s ({first:.1f} s as a worker's first job)"
        )
        study.analyze("cosinor", participants=few)
        compare(
            f"cosinor over HTTP, {COHORT:,} people",
            seconds(lambda: study.analyze("cosinor")),
            "CosinorPy's fits alone, scaled from 1,000 people,",
            peer_s_a_person * COHORT,
        )

        start, peak = time.perf_counter(), 0
        job = study.analyze("fatigue-phenotypes", wait=False)
        processes = psutil.Process().children(recursive=True)
        while study.client.job(job.id).state["status"] in ("queued", "running"):
            peak = max(peak, *(process.memory_info().rss for process in processes if process.is_running()))
            time.sleep(0.05)
        spent, found = time.perf_counter() - start, job.wait().table("participants")
        right = np.mean(found["phenotype"].to_numpy() == simulated.truth["phenotype"].to_numpy())
        verdict = "met" if peak / 1e6 <= MOST_MB else "MISSED"
        print(
            f"fatigue-phenotypes over HTTP, {COHORT:,} people x 14 days: {spent:.1f} s, {right:.1%} as planted; "
            f"largest process {peak / 1e6:.0f} MB, sampled (target {MOST_MB} MB, {verdict})"
        )
        with service.http() as http:
            start, figures = time.perf_counter(), http.get(f"/v1/jobs/{job.id}/report").raise_for_status()
        print(f"its report: {time.perf_counter() - start:.1f} s, {len(figures.content) / 1e6:.1f} MB")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        cosinor(Path(name), 40, 28)
        peer_s_a_person = cosinor(Path(name), 1000, 14)
        for count, points in ((40, 100), (1000, 17), (200, 100)):
            dtw(Path(name), count, points)
    through_http(peer_s_a_person)


if __name__ == "__main__":
    main()
