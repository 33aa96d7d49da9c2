import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from neurocourse.groups import indices
from neurocourse.groups.indices import cluster_indices


def blobs(n, seed, k=4):
    """Whole-number points, so that many coincide, as scores do."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n) % k)
    return np.rint(rng.normal(0, 2, (k, 3))[labels] + rng.normal(size=(n, 3))), labels


@given(st.integers(20, 600), st.integers(0, 1000))
def test_indices_match_scikit_learn(n, seed):
    points, labels = blobs(n, seed)
    with_singleton = np.where(np.arange(n) == 0, "alone", labels.astype(str))
    labelings = [labels, with_singleton]
    for found, used in zip(cluster_indices(points, labelings), labelings, strict=True):
        assert found.silhouette == pytest.approx(metrics.silhouette_score(points, used), abs=1e-9)
        assert found.silhouette_se == 0
        assert found.calinski_harabasz == pytest.approx(metrics.calinski_harabasz_score(points, used))
        assert found.davies_bouldin == pytest.approx(metrics.davies_bouldin_score(points, used))


def test_sampled_silhouette_is_within_its_stated_error(monkeypatch):
    points, labels = blobs(1000, 1)
    exact = metrics.silhouette_score(points, labels)
    monkeypatch.setattr(indices, "SILHOUETTE_SAMPLE", 200)
    found = [cluster_indices(points, [labels], seed=seed)[0] for seed in range(60)]
    errors = np.array([(one.silhouette - exact) / one.silhouette_se for one in found])
    assert abs(errors.mean()) < 0.4
    assert 0.7 < errors.std() < 1.3


def test_row_order_does_not_change_the_sample():
    points, labels = blobs(3000, 2)
    shuffled = np.random.default_rng(0).permutation(3000)
    assert cluster_indices(points, [labels]) == cluster_indices(points[shuffled], [labels[shuffled]])


@pytest.mark.parametrize("labels", [[0, 0, 0, 0], [0, 1, 2, 3]])
def test_one_group_or_all_singletons_have_no_indices(labels):
    (found,) = cluster_indices(np.eye(4), [labels])
    assert np.isnan(list(found.model_dump().values())).all()


def test_identical_people_give_no_infinity():
    (found,) = cluster_indices(np.ones((6, 2)), [[0, 0, 0, 1, 1, 1]])
    assert found.silhouette == 0
    assert np.isnan([found.calinski_harabasz, found.davies_bouldin]).all()
