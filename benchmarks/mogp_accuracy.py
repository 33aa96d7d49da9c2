"""How well `als-mogp` recovers simulated clusters, beside the `mogp` package."""

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.mogp import our_search, peer_search, simulated_courses
from neurocourse.mogp.courses import Courses
from neurocourse.mogp.mixture import labels_of
from neurocourse.mogp.simulate import CURVES, likeliest_curves, simulate

PEER_PEOPLE, PEER_SWEEPS = 60, 10
"""The package takes seconds a sweep even at this size."""


def planted_curves() -> None:
    for n in (100, 1000):
        runs = []
        for seed in range(100, 120):
            planted = simulate(n, seed)
            clusters = our_search(Courses(*planted[:3])).clusters
            found, knowing = (
                adjusted_rand_score(planted.truth, labels)
                for labels in (labels_of(clusters), likeliest_curves(planted))
            )
            runs.append((len(clusters) == len(CURVES), found, knowing))
        right, found, knowing = np.mean(runs, axis=0)
        print(
            f"{n} people, 20 cohorts: right count in {right:.0%}; ARI {found:.2f}, knowing the curves {knowing:.2f}"
        )


def beside_the_package(seed: int) -> None:
    planted = simulate(PEER_PEOPLE, seed)
    courses = Courses(*planted[:3])
    for name, labels in (
        ("ours", labels_of(our_search(courses).clusters)),
        ("mogp", peer_search(courses, PEER_SWEEPS)["labels"]),
    ):
        print(
            f"Planted, {name}: {len(set(labels))} clusters, ARI {adjusted_rand_score(planted.truth, labels):.2f}"
        )
    courses = simulated_courses(PEER_PEOPLE, seed)
    ours = labels_of(our_search(courses).clusters)
    peer = peer_search(courses, PEER_SWEEPS, ours)
    for name, labels, score in zip(("ours", "mogp"), (ours, peer["labels"]), peer["scores"], strict=True):
        print(f"Clinic, {name}: {len(set(labels))} clusters, log posterior by the package {score:.0f}")


if __name__ == "__main__":
    planted_curves()
    for seed in (100, 101):
        beside_the_package(seed)
