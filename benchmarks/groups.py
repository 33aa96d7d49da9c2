"""The cluster indices against scikit-learn."""

from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics

from benchmarks.costs import cpu_once, peak_megabytes
from benchmarks.timing import compare, paired
from neurocourse.groups.indices import cluster_indices


def indices() -> None:
    scores = (metrics.silhouette_score, metrics.calinski_harabasz_score, metrics.davies_bouldin_score)
    for n in (983, 20_000):
        rng = np.random.default_rng(n)
        labels = rng.integers(4, size=n)
        points = rng.normal(size=(4, 45))[labels] + rng.normal(size=(n, 45))
        ours = partial(cluster_indices, points, [labels])

        def peer(points: Any = points, labels: Any = labels) -> float:
            return cpu_once(lambda: [score(points, labels) for score in scores])

        ours_s, peer_s = paired(partial(cpu_once, ours), peer, rounds=9 if n < 1000 else 1)
        compare(
            f"Three indices, {n:,} people ({peak_megabytes(ours):.0f} MB)", ours_s, "scikit-learn", peer_s
        )


if __name__ == "__main__":
    indices()
