"""`als-mogp` against the `mogp` package and through HTTP, on simulated cohorts."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.costs import ask_peer, cpu_seconds
from benchmarks.timing import compare, seconds
from neurocourse.als.simulate import simulate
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
    return dict(ask_peer("mogp", "mogp_sweeps.py", request))


def our_sweep_seconds(courses: Courses) -> float:
    """Processor time, as for the peer. Starting up, merging and splitting are all counted in."""
    return cpu_seconds(partial(our_search, courses), 1) / DEFAULTS.sweeps


def sweeps() -> None:
    for n, count in ((30, 2), (90, 1)):
        courses = simulated_courses(n, seed=n)
        peer = peer_search(courses, count)["seconds"]
        compare(f"One sweep, {len(courses)} patients", our_sweep_seconds(courses), "mogp", peer, target=10)


def through_http() -> None:
    cohort = simulate(983, seed=2)
    with running() as service:
        study = Client(service.url, service.admin_key).create_study("als", "Simulated", "UTC")
        study.import_table("participants", cohort.participants)
        study.import_table("alsfrs", cohort.visits)
        first, again = (seconds(partial(study.analyze, "als-mogp", seed=seed)) for seed in (0, 1))
    print(f"als-mogp through HTTP, 983 patients: {again:.3g} s; {first:.3g} s on a fresh worker")


if __name__ == "__main__":
    sweeps()
    through_http()
