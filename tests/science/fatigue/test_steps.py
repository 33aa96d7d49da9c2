import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score

from neurocourse.cosinor.curve import curve
from neurocourse.fatigue import dtw, hierarchy
from neurocourse.fatigue.depression import exact_test
from neurocourse.fatigue.outliers import mean_distances
from neurocourse.fatigue.schema import PhenotypeParams
from neurocourse.outcome import ignore_progress

pytestmark = pytest.mark.filterwarnings("ignore:h5py not installed")


@pytest.mark.parametrize(("count", "points"), [(2, 1), (13, 17), (70, 6)])
def test_dtw_matches_tslearn(count, points, monkeypatch):
    from tslearn.metrics import dtw_path

    monkeypatch.setattr(dtw, "_CELLS_BETWEEN_REPORTS", 20_000)
    curves = np.random.default_rng(count).normal(size=(count, points))
    expected = [dtw_path(a, b)[1] for a, b in itertools.combinations(curves, 2)]
    assert dtw.dtw_distances(curves) == pytest.approx(expected, abs=1e-12)


def test_absolute_dtw_matches_tslearn():
    from tslearn.metrics import dtw_path_from_metric

    curves = np.random.default_rng(0).normal(size=(5, 30))
    expected = [
        dtw_path_from_metric(a, b, metric="cityblock")[1] for a, b in itertools.combinations(curves, 2)
    ]
    assert dtw.dtw_distances(curves, absolute=True) == pytest.approx(expected, abs=1e-12)


@given(st.lists(st.lists(st.integers(0, 10), min_size=1, max_size=6), min_size=4, max_size=7))
def test_day_distances_match_scipy(days):
    starts = np.cumsum([0, *map(len, days)])
    found = mean_distances(np.concatenate(days).astype(float), starts, np.array([0, len(days)]))
    expected = [sum(stats.wasserstein_distance(a, b) for b in days) / (len(days) - 1) for a in days]
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("cut", [{"clusters": 5}, {"cut_height": 4}, {"clusters": 3, "linkage": "single"}])
def test_the_cut_matches_scipy_and_the_dendrogram_holds_everyone(cut):
    curves, params = (
        curve(np.random.default_rng(0).normal(size=(150, 3)), np.arange(17)),
        PhenotypeParams(**cut),
    )
    cluster, leaf, merges = hierarchy.dtw_clusters(curves, params, ignore_progress)
    tree = linkage(dtw.dtw_distances(curves), params.linkage)
    expected = (
        fcluster(tree, 4, "distance") if params.cut_height else fcluster(tree, params.clusters, "maxclust")
    )
    assert adjusted_rand_score(cluster, expected) == 1
    assert set(leaf) == set(range(1, 61))
    assert sorted(merges["height"]) == pytest.approx(tree[-59:, 2])


def test_past_the_limit_the_rest_join_their_nearest_curve(monkeypatch):
    monkeypatch.setattr(hierarchy, "MOST_IN_TREE", 40)
    kind = np.arange(200) % 4
    curves = 3 * kind[:, None] + np.random.default_rng(0).normal(0, 0.3, (200, 17))
    assert (hierarchy.dtw_clusters(curves, PhenotypeParams(), ignore_progress)[0] == kind + 1).all()


def test_the_exact_test_agrees_with_listing_every_table():
    counts = np.array([[5, 1, 0], [1, 3, 2]])
    margins = stats.random_table(counts.sum(axis=1), counts.sum(axis=0))
    tops = [top for top in itertools.product(range(7), range(5), range(3)) if sum(top) == 6]
    chances = np.array([margins.pmf([top, counts.sum(axis=0) - top]) for top in tops])
    assert exact_test(counts, 0) == pytest.approx(
        chances[chances <= margins.pmf(counts) + 1e-12].sum(), abs=0.006
    )
    assert exact_test(np.array([[3, 0], [4, 0]]), 0) is None
