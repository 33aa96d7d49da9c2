"""The paper's data-driven route: DTW clusters crossed with k-means, described by a decision tree."""

import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from neurocourse.cosinor.curve import coefficients_in
from neurocourse.fatigue.hierarchy import barycentre, by_rising_mean, dtw_clusters
from neurocourse.fatigue.rule import PHENOTYPES, compared_curves
from neurocourse.fatigue.schema import Clustering, PhenotypeParams
from neurocourse.groups.indices import cluster_indices
from neurocourse.outcome import Progress
from neurocourse.waking.clock import Floats, Integers

FEWEST_CURVES = 5
_LARGEST_K = 8
_MOST_TYPICAL_CURVES = 12
_FOLDS = 5

PERSON_COLUMNS = ("dtw_cluster", "kmeans_cluster", "crossed_cluster", "tree_cluster", "dendrogram_leaf")
_TABLES: dict[str, dict[str, object]] = {
    "typical_curves": {"cluster": "int64", "people": "int64", "hour": float, "fatigue": float},
    "dendrogram": dict.fromkeys(["left", "left_height", "right", "right_height", "height"], float)
    | {"cluster": "int64"},
    "kmeans": {"k": "int64"}
    | dict.fromkeys(["silhouette", "calinski_harabasz", "davies_bouldin"], float)
    | {"chosen": bool},
    "tree": {
        **dict.fromkeys(["node", "people", "cluster"], "int64"),
        "share": float,
        "feature": "str",
        "threshold": float,
        "at_most": "Int64",
        "above": "Int64",
    },
}


@dataclass(frozen=True)
class Clusters:
    """Empty when there are too few curves."""

    summary: Clustering | None = None
    people: dict[str, Integers] = field(default_factory=dict)
    found: dict[str, pd.DataFrame] = field(default_factory=dict)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            name: self.found.get(name, pd.DataFrame()).reindex(columns=list(types)).astype(types)
            for name, types in _TABLES.items()
        }


def cluster_people(people: pd.DataFrame, params: PhenotypeParams, progress: Progress) -> Clusters:
    hours = np.linspace(0, params.waking_hours if params.curve_span == "waking" else 24, params.curve_points)
    coefficients = coefficients_in(people).round(10)
    distinct = len(np.unique(coefficients, axis=0))
    if distinct < FEWEST_CURVES:
        return Clusters()
    curves, level = compared_curves(people, hours, params.curve_span), people["level"].to_numpy()
    dtw, leaf, dendrogram = dtw_clusters(curves, params, progress)

    acrophase = -np.arctan2(coefficients[:, 2], coefficients[:, 1])
    parameters = np.column_stack([people["mesor"], people["amplitude"], acrophase])
    # These few columns are as far apart as the whole curves, and that is all that k-means sees.
    _, sizes, axes = np.linalg.svd(curves, full_matrices=False)
    shapes = (curves @ axes[sizes > 1e-9 * sizes[0]].T).round(10)
    # One thread, because the order of summation would otherwise vary from run to run.
    with threadpool_limits(1):
        kmeans, indices = _kmeans(shapes if params.kmeans_on == "curve" else parameters, distinct, params)
    kmeans = by_rising_mean(kmeans, level)
    crossed = by_rising_mean(dtw * (kmeans.max() + 1) + kmeans, level)

    direction = people["slope"].to_numpy() if params.direction == "slope" else acrophase
    features, names = np.column_stack([level, direction]), ["level", params.direction]
    tree = _tree(features, crossed, params.seed)
    described = tree.predict(features)

    summary = Clustering(
        dtw_clusters=dtw.max(),
        kmeans_k=kmeans.max(),
        crossed_clusters=crossed.max(),
        agreement_with_phenotypes=metrics.adjusted_rand_score(pd.factorize(people["phenotype"])[0], crossed),
        tree_accuracy=np.mean(described == crossed),
        tree_held_out_accuracy=_held_out_accuracy(features, crossed, params.seed),
        tree_baseline=np.bincount(crossed).max() / len(crossed),
    )
    found = {"dendrogram": dendrogram, "kmeans": indices, "tree": _tree_table(tree, names)}
    found["typical_curves"] = _typical_curves(curves, hours, dtw, warped=params.typical_curve == "dtw")
    return Clusters(
        summary, dict(zip(PERSON_COLUMNS, (dtw, kmeans, crossed, described, leaf), strict=True)), found
    )


def _kmeans(points: Floats, distinct: int, params: PhenotypeParams) -> tuple[Integers, pd.DataFrame]:
    wanted = min(params.kmeans_k or 0, distinct - 1)
    # Near one cluster a person, every index looks perfect.
    candidates = sorted({*range(2, min(_LARGEST_K, distinct // 2) + 1), wanted} - {0})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        found = {k: KMeans(k, n_init=10, random_state=params.seed).fit_predict(points) for k in candidates}
    indices = cluster_indices(points, list(found.values()), seed=params.seed)
    table = pd.DataFrame([{"k": k, **dict(each)} for k, each in zip(found, indices, strict=True)])
    table = table[["k", "silhouette", "calinski_harabasz", "davies_bouldin"]]
    ranks = (table.set_index("k") * [-1, -1, 1]).rank(na_option="bottom").sum(axis=1)
    chosen = wanted or ranks.idxmin()
    return found[chosen], table.assign(chosen=table["k"] == chosen)


def _tree(features: Floats, cluster: Integers, seed: int) -> DecisionTreeClassifier:
    with warnings.catch_warnings():
        # scikit-learn suspects a regression target when a small cohort has many clusters.
        warnings.simplefilter("ignore", UserWarning)
        return DecisionTreeClassifier(max_leaf_nodes=len(PHENOTYPES), random_state=seed).fit(
            features, cluster
        )


def _held_out_accuracy(features: Floats, cluster: Integers, seed: int) -> float:
    right = 0
    for train, test in KFold(_FOLDS, shuffle=True, random_state=seed).split(features):
        right += np.sum(_tree(features[train], cluster[train], seed).predict(features[test]) == cluster[test])

    return right / len(cluster)


def _tree_table(tree: DecisionTreeClassifier, names: list[str]) -> pd.DataFrame:
    nodes = tree.tree_
    splits = {
        "feature": np.array(names)[np.maximum(nodes.feature, 0)],
        "threshold": nodes.threshold,
        "at_most": nodes.children_left,
        "above": nodes.children_right,
    }
    return pd.DataFrame(
        {
            "node": np.arange(nodes.node_count),
            "people": nodes.n_node_samples,
            "cluster": tree.classes_[nodes.value[:, 0].argmax(axis=1)],
            "share": nodes.value[:, 0].max(axis=1),
            **{name: pd.Series(column).where(nodes.children_left >= 0) for name, column in splits.items()},
        }
    )


def _typical_curves(curves: Floats, hours: Floats, cluster: Integers, *, warped: bool) -> pd.DataFrame:
    """For the largest clusters. The curve of a cluster of one is that person's, so it is not repeated here."""
    sizes = np.bincount(cluster)
    largest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_TYPICAL_CURVES])
    rows = [
        (number, sizes[number], hour, fatigue)
        for number in largest[sizes[largest] > 1]
        for hour, fatigue in zip(hours, barycentre(curves[cluster == number], warped=warped), strict=True)
    ]
    return pd.DataFrame(rows, columns=list(_TABLES["typical_curves"]))
