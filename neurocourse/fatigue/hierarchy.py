"""Hierarchical clusters of curves under DTW, the top of their tree, and their typical curves."""

import warnings

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial import KDTree

from neurocourse.fatigue.dtw import dtw_distances
from neurocourse.fatigue.schema import PhenotypeParams
from neurocourse.outcome import Progress
from neurocourse.waking.clock import Floats, Integers

MOST_IN_TREE = 10_000
"""The distances of this many take 400 MB, and the linkage needs a copy."""
MOST_LEAVES = 60
_MOST_AVERAGED = 100
_BARYCENTRE_ROUNDS = 10


def dtw_clusters(
    curves: Floats, params: PhenotypeParams, progress: Progress
) -> tuple[Integers, Integers, pd.DataFrame]:
    """Each curve's cluster and its leaf of the dendrogram, and the dendrogram's merges.

    Past MOST_IN_TREE curves the tree is built on a sample, and the rest follow their nearest curve in it.
    """
    sample, nearest = np.arange(len(curves)), np.arange(len(curves))
    if len(curves) > MOST_IN_TREE:
        sample = np.sort(np.random.default_rng(params.seed).choice(sample, MOST_IN_TREE, replace=False))
        nearest = KDTree(curves[sample]).query(curves)[1]
        nearest[sample] = np.arange(MOST_IN_TREE)
    distances = dtw_distances(curves[sample], absolute=params.dtw_cost == "absolute", progress=progress)
    merges = hierarchy.linkage(distances, params.linkage)
    del distances

    heights = merges[:, 2]
    if params.cut_height is None:
        count = min(params.clusters, 1 + int(np.sum(heights > 0)))
    else:
        count = 1 + int(np.sum(heights > params.cut_height))
    cluster = by_rising_mean(_branches(merges, count)[nearest], curves.mean(axis=1))
    nodes = _branches(merges, min(MOST_LEAVES, len(sample)))[nearest]
    leaf, table = _dendrogram(merges, nodes, cluster)
    return cluster, leaf, table


def by_rising_mean(cluster: Integers, values: Floats) -> Integers:
    """Number clusters from 1, lowest first, so that a number means the same in any run."""
    position = np.unique(cluster, return_inverse=True)[1]
    means = np.bincount(position, values) / np.bincount(position)
    return np.argsort(np.argsort(means, kind="stable"))[position] + 1


def barycentre(curves: Floats, *, warped: bool) -> Floats:
    """The mean or the DTW average, for which a large cluster sends members spread evenly over its levels."""
    with warnings.catch_warnings():
        # tslearn announces missing optional packages when imported, and a last step that gained nothing.
        warnings.simplefilter("ignore")
        from tslearn.barycenters import dtw_barycenter_averaging, euclidean_barycenter

        if not warped:
            return np.ravel(euclidean_barycenter(curves))
        spread = (np.arange(min(len(curves), _MOST_AVERAGED)) + 0.5) / min(len(curves), _MOST_AVERAGED)
        members = np.argsort(curves.mean(axis=1), kind="stable")[(spread * len(curves)).astype(np.int64)]
        # Free warping piles every member's peak onto one point, and draws a spike that no one has.
        band = {"global_constraint": "sakoe_chiba", "sakoe_chiba_radius": 1}
        average: Floats = dtw_barycenter_averaging(
            curves[members], max_iter=_BARYCENTRE_ROUNDS, metric_params=band
        )
    return average.ravel()


def _branches(merges: Floats, count: int) -> Integers:
    """For each curve, the node that holds it when the tree is cut into `count` branches."""
    curves = len(merges) + 1
    top = list(range(2 * curves - 1))
    for step, (left, right) in reversed(list(enumerate(merges[: curves - count, :2].astype(int).tolist()))):
        top[left] = top[right] = top[curves + step]
    return np.array(top[:curves])


def _dendrogram(merges: Floats, nodes: Integers, cluster: Integers) -> tuple[Integers, pd.DataFrame]:
    """Lay out the tree above `nodes`. A merge's `cluster` is 0 if it joins different clusters."""
    curves, leaves = len(merges) + 1, set(nodes.tolist())
    leaf, rows = np.zeros(len(nodes), dtype=np.int64), []

    def place(node: int) -> tuple[float, float, int]:
        if node in leaves:
            leaf[nodes == node] = position = leaf.max() + 1
            within = np.unique(cluster[nodes == node])
            return position, 0.0, within[0] if len(within) == 1 else 0
        left, right, height, _ = merges[node - curves]
        (left_x, left_y, one), (right_x, right_y, other) = place(int(left)), place(int(right))
        rows.append((left_x, left_y, right_x, right_y, height, one if one == other else 0))
        return (left_x + right_x) / 2, height, rows[-1][-1]

    place(2 * curves - 2)
    return leaf, pd.DataFrame(
        rows, columns=["left", "left_height", "right", "right_height", "height", "cluster"]
    )
