"""ClusTric (Amaral et al. 2024): mine triclusters, measure distances to their patterns, cluster those."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurocourse.als.mining import mine
from neurocourse.als.patterns import Levels, Patterns, fit_levels, summarise
from neurocourse.als.scale import FEATURE_MAXIMUM, SUBSCORES
from neurocourse.als.schema import GROUP_NAMES, Method

Array = NDArray[Any]
FEWEST_IN_TRICLUSTER = 3
MOST_FOR_WARD = 6_000
"""Ward's method needs every pairwise distance, so a larger cohort's tree is built on a sample."""
_KMEANS_STARTS = 10


class Clustering(NamedTuple):
    levels: Levels
    patterns: Patterns
    n_triclusters: int
    distances: Array
    labels: Array | None
    """Each patient's index into `names`. None if the patterns do not tell k kinds of patient apart."""
    names: tuple[str, ...]


def find_groups(windows: Array, method: Method, seed: int = 0) -> Clustering:
    """Cluster windows (patients x times x features, NaN where missing)."""
    levels = fit_levels(windows, method.features, method.bins)
    observed = levels.of(windows)
    # A feature that never varies would fit every pattern and say nothing.
    ignored = np.isnan(observed) | constant_features(observed)
    order = _content_order(observed)
    triclusters = mine(
        # Levels count from 0, and a measurement's lowest level must still have ratios.
        (observed + ~levels.rounded)[order],
        ignored[order],
        min_patients=max(FEWEST_IN_TRICLUSTER, int(method.min_support * len(windows))),
        coherence=method.coherence,
        missing_tolerance=method.missing_tolerance,
        ratio_tolerance=method.ratio_tolerance,
    )
    patterns = summarise(triclusters, observed[order])
    filled = levels.filled(windows)
    distances = patterns.distances(filled, method)
    labels, names = partition(distances, method.k, method, seed), ()
    if labels is None:
        return Clustering(levels, patterns, len(triclusters), distances, None, names)
    return Clustering(levels, patterns, len(triclusters), distances, *_name(labels, filled[:, -1], method))


def constant_features(levels: Array) -> Array:
    constant: Array = ~(np.fmax.reduce(levels, axis=(0, 1)) > np.fmin.reduce(levels, axis=(0, 1)))
    return constant


def partition(distances: Array, k: int, method: Method, seed: int) -> Array | None:
    """Labels from 0 to k - 1, or None if there are not k distinct patients."""
    if distances.shape[1] == 0:
        return None
    # Random starts and ties follow the order of the rows, so put them in an order set by their content.
    order = _content_order(distances)
    points = distances[order]
    if (points[1:] != points[:-1]).any(axis=1).sum() + 1 < k:
        return None
    labels = np.empty(len(points), int)
    labels[order] = _ward(points, k, seed) if method.clustering == "ward" else _kmeans(points, k, seed)
    return labels if len(np.unique(labels)) == k else None


def centres_of(points: Array, labels: Array) -> Array:
    return np.array([points[labels == label].mean(axis=0) for label in np.unique(labels)])


def squared_distances(points: Array, centres: Array) -> Array:
    return np.column_stack([((points - centre) ** 2).sum(axis=1) for centre in centres])


def _content_order(rows: Array) -> Array:
    flat = np.ascontiguousarray(rows, dtype=">f8").reshape(len(rows), -1)
    return np.argsort(flat.view(f"S{8 * flat.shape[1]}")[:, 0], kind="stable")


def _kmeans(points: Array, k: int, seed: int) -> Array:
    from sklearn.cluster import KMeans

    # With no tolerance it runs until everybody is nearest to their own group's mean, which is how a model assigns.
    labels: Array = KMeans(k, n_init=_KMEANS_STARTS, tol=0, random_state=seed).fit(points).labels_
    return labels


def _ward(points: Array, k: int, seed: int) -> Array:
    from scipy.cluster.hierarchy import fcluster, ward

    sample = np.sort(np.random.default_rng(seed).permutation(len(points))[:MOST_FOR_WARD])
    tree = ward(points[sample])
    # Cut by order of merging, as tied heights could otherwise leave fewer than k groups.
    tree[:, 2] = np.arange(len(tree))
    in_tree = fcluster(tree, k, criterion="maxclust") - 1
    labels: Array = squared_distances(points, centres_of(points[sample], in_tree)).argmin(axis=1)
    labels[sample] = in_tree
    return labels


def _name(labels: Array, last_point: Array, method: Method) -> tuple[Array, tuple[str, ...]]:
    """Renumber the groups from the best function at time point 3 to the worst, and name them."""
    means = dict(zip(method.features, centres_of(last_point, labels).T, strict=True))
    on_scale = [-mean if name == "mitos" else mean for name, mean in means.items() if name in FEATURE_MAXIMUM]
    # Which end of a measurement is the better one is not known, so those groups rise with the first feature.
    function = means.get("total", np.sum(on_scale, axis=0) if on_scale else -means[method.features[0]])
    ranked = np.argsort(-function, kind="stable")
    names = tuple(f"G{number + 1}" for number in range(method.k))
    spinal = "total" in means or any(name in means for name in SUBSCORES if name != "bulbar")
    if method.k == len(GROUP_NAMES) and "bulbar" in means and spinal:
        names = GROUP_NAMES
        ranked[1:3] = sorted(ranked[1:3], key=lambda group: means["bulbar"][group])
    return np.argsort(ranked)[labels], names
