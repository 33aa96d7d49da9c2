"""`als-mogp` against the `mogp` package, and the group statistics against scikit-learn, on simulated cohorts."""

import json
import subprocess
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import metrics

from benchmarks.timing import compare, paired, peer_python, seconds
from neurocourse.als.simulate import simulate
from neurocourse.groups.indices import cluster_indices
from neurocourse.mogp.analysis import analyse
from neurocourse.mogp.cohort import select
from neurocourse.mogp.courses import Courses
from neurocourse.mogp.mixture import Mixture, published_alpha, search
from neurocourse.mogp.process import Rows
from neurocourse.mogp.schema import MogpParams
from neurocourse_client import Client
from tests.stack import running

DEFAULTS = MogpParams()


def simulated_courses(n: int, seed: int) -> Courses:
    cohort = simulate(n, seed)
    return select(cohort.visits, cohort.participants, DEFAULTS)[0].courses()


def our_search(courses: Courses) -> Mixture:
    alpha = published_alpha(len(courses))
    return search(courses, alpha=alpha, sweeps=DEFAULTS.sweeps, threshold=DEFAULTS.threshold, seed=0)


def peer_search(courses: Courses, sweeps: int, rival: Rows | None = None) -> dict[str, Any]:
    """The package's `seconds` a sweep and `labels`; given `rival` labels, its `scores` of those and its own."""
    ends = courses.starts[1:]
    request = {
        "years": [years.tolist() for years in np.split(courses.timeline.years[courses.times], ends)],
        "values": [values.tolist() for values in np.split(courses.values, ends)],
        "alpha": published_alpha(len(courses)),
        "sweeps": sweeps,
        "rival": None if rival is None else rival.tolist(),
    }
    command = [peer_python("mogp"), Path(__file__).parent / "peers" / "mogp_sweeps.py"]
    done = subprocess.run(command, input=json.dumps(request), text=True, capture_output=True, check=True)
    answer: dict[str, Any] = json.loads(done.stdout)
    return answer


def our_sweep_seconds(courses: Courses) -> float:
    """Processor time, as for the peer. Starting up, merging and splitting are all counted in."""
    start = time.process_time()
    our_search(courses)
    return (time.process_time() - start) / DEFAULTS.sweeps


def peak_megabytes(run: Callable[[], object]) -> float:
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def sweeps() -> None:
    for n, count in ((60, 3), (200, 1)):
        courses = simulated_courses(n, seed=n)
        peer = peer_search(courses, count)["seconds"]
        compare(f"One sweep, {len(courses)} patients", our_sweep_seconds(courses), "mogp", peer, target=10)


def growth() -> None:
    for n in (983, 9830):
        cohort = simulate(n, seed=n)
        run = partial(analyse, cohort.visits, cohort.participants, DEFAULTS)
        megabytes = peak_megabytes(run)
        sweep = our_sweep_seconds(simulated_courses(n, seed=n))
        print(f"als-mogp, {n} patients: {seconds(run):.3g} s, {megabytes:.0f} MB; {sweep:.3g} s a sweep")


def through_http() -> None:
    cohort = simulate(983, seed=2)
    with running() as service:
        study = Client(service.url, service.admin_key).create_study("als", "Simulated", "UTC")
        study.import_table("participants", cohort.participants)
        study.import_table("alsfrs", cohort.visits)
        first, again = (seconds(partial(study.analyze, "als-mogp", seed=seed)) for seed in (0, 1))
    print(f"als-mogp through HTTP, 983 patients: {again:.3g} s; {first:.3g} s on a fresh worker")


def indices() -> None:
    scores = (metrics.silhouette_score, metrics.calinski_harabasz_score, metrics.davies_bouldin_score)
    for n in (983, 40_000):
        rng = np.random.default_rng(n)
        labels = rng.integers(4, size=n)
        points = rng.normal(size=(4, 45))[labels] + rng.normal(size=(n, 45))
        ours = partial(cluster_indices, points, [labels])

        def peer(points: Any = points, labels: Any = labels) -> float:
            return seconds(lambda: [score(points, labels) for score in scores])

        ours_s, peer_s = paired(partial(seconds, ours), peer, rounds=9 if n < 1000 else 1)
        compare(f"Three indices, {n} people ({peak_megabytes(ours):.0f} MB)", ours_s, "scikit-learn", peer_s)


if __name__ == "__main__":
    sweeps()
    growth()
    through_http()
    indices()
