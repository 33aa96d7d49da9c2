import hashlib
import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score

from neurocourse.als.clustering import find_groups, partition
from neurocourse.als.cohort import gather
from neurocourse.als.mining import mine
from neurocourse.als.patterns import Patterns, fit_levels, summarise
from neurocourse.als.schema import Method, StratificationParams
from neurocourse.errors import InputError

PAPER = StratificationParams(preset="paper").method


def steady(*patients):
    """Patients who have the same values at two times."""
    return np.repeat(np.array(patients, float)[:, None], 2, axis=1)


def members(values, **settings):
    return [one.members.tolist() for one in mine(values, np.isnan(values), **settings)]


@pytest.fixture(scope="module")
def public(reference_data):
    folder = reference_data / "als"
    cohort = gather(pd.read_csv(folder / "visits.csv"), pd.read_csv(folder / "participants.csv"), None, PAPER)
    return cohort.codes, cohort.first.values, json.loads((folder / "expected.json").read_text())


def as_the_authors(values):
    return mine(values, values == 0, min_patients=98, coherence="ratio", missing_tolerance=0.5, chained=True)


def test_with_zeros_as_the_mask_it_finds_the_authors_triclusters_member_for_member(public):
    codes, values, expected = public
    names = expected["settings"]["features"]
    found = [
        (
            list(times),
            [names[at] for at in features],
            hashlib.sha256(",".join(codes[rows]).encode()).hexdigest()[:16],
        )
        for times, features, rows in as_the_authors(values)
    ]
    theirs = [
        (one["times"], one["features"], one["members_sha256"]) for one in expected["authors"]["triclusters"]
    ]
    assert len(found) == 54
    assert sorted(found) == sorted(theirs)
    assert (
        len(as_the_authors(values + np.eye(7)[6]))
        == expected["authors_with_mitos_coded_1_to_5"]["n_triclusters"]
    )


def test_distances_and_ward_agree_with_a_separate_implementation(public):
    _, values, expected = public
    patterns = summarise(as_the_authors(values), values)
    columns = (~np.isnan(patterns.shapes)).any(axis=2).sum()
    assert columns == expected["comparisons_by_independent_implementation"]["aligned+ward"]["columns"]
    # Ties in Ward's method fall by row order, which moves a few patients.
    labels = partition(patterns.distances(values, PAPER), 4, PAPER, 0)
    assert adjusted_rand_score(labels, expected["aligned_ward_labels"]) > 0.9


@pytest.mark.parametrize("tolerance", [0, 0.2])
def test_a_cohort_that_is_mostly_at_the_ceiling_is_mined_and_not_refused(tolerance):
    rng = np.random.default_rng(0)
    values = 4.0 - (rng.random((400, 3, 7)) < 0.15)
    missing = np.zeros(values.shape, bool)
    missing[0, :, 0] = True
    found = mine(values, missing, min_patients=40, missing_tolerance=tolerance)
    assert len(found) > 100
    assert not any(
        np.ptp(values[np.ix_(one.members[1:], one.times, one.features)], axis=0).any() for one in found
    )


def test_an_endless_search_is_refused():
    values = 4.0 - (np.random.default_rng(0).random((400, 2, 16)) < 0.04)
    with pytest.raises(InputError, match="too many candidate"):
        mine(values, np.zeros(values.shape, bool), min_patients=40)


@given(arrays(float, (9, 3, 3), elements=st.sampled_from([0, 1]), fill=st.nothing()), st.integers(2, 4))
def test_level_triclusters_are_those_of_an_exhaustive_search(values, fewest):
    candidates = set()
    for times in ((0, 1), (1, 2), (0, 1, 2)):
        for features in (chosen for size in (1, 2, 3) for chosen in combinations(range(3), size)):
            cells = values[:, times][..., features].reshape(9, -1)
            alike = {tuple(np.flatnonzero((cells == row).all(axis=1))) for row in cells}
            candidates |= {(times, features, rows) for rows in alike if len(rows) >= fewest}
    maximal = {
        one
        for one in candidates
        if not any(one != other and all(map(set.issubset, map(set, one), other)) for other in candidates)
    }
    found = mine(values, np.zeros(values.shape, bool), min_patients=fewest)
    assert {(times, features, tuple(rows)) for times, features, rows in found} == maximal


@pytest.mark.parametrize("coherence", ["level", "ratio"])
def test_zero_is_a_score_and_only_the_mask_is_missing(coherence):
    assert members(steady(*[(0, 0)] * 10), min_patients=5, coherence=coherence) == [list(range(10))]
    values = steady((8, 8), (8, 8), (8, 8), (8, 0), (8, np.nan), (7, np.nan))
    assert [0, 1, 2] in members(values, min_patients=3, coherence=coherence)
    assert [0, 1, 2, 4] in members(values, min_patients=3, coherence=coherence, missing_tolerance=0.5)


def test_by_default_a_pattern_is_what_its_members_have():
    values = steady((8, 8), (4, 4), (1, 1))
    assert members(values, min_patients=3) == []
    assert members(values, min_patients=3, coherence="ratio") == [[0, 1, 2]]


def test_a_ratio_band_widens_while_its_outer_members_fit():
    values = steady(*[(1000, other) for other in (1000, 1004, 1008, 1011, 1100)])
    assert members(values, min_patients=2, coherence="ratio") == [[0, 1, 2, 3]]


def test_a_pattern_is_compared_at_its_own_times():
    shape = np.array([[[np.nan, np.nan], [8, 8], [4, 4]]])
    patients = np.array([[[1, 2], [8, 8], [4, 4]], [[8, 8], [5, 4], [4, 0]]], float)
    assert Patterns(shape, np.array([3])).distances(patients, PAPER).tolist() == [[0, 0], [5, 4]]


def test_sharing_columns_keeps_the_distances_between_patients(als_cohort):
    values = gather(als_cohort.visits, als_cohort.participants, None, PAPER).first.values[:200]
    found = find_groups(values, PAPER)
    column_each = [
        np.sqrt(np.nansum((values[:, time] - shape[time]) ** 2, axis=1))
        for shape in found.patterns.shapes
        for time in range(3)
    ]
    np.testing.assert_allclose(pdist(found.distances), pdist(np.transpose(column_each)), atol=1e-9)


def test_a_gap_is_estimated_from_the_rest_of_the_window_and_never_as_zero():
    values = np.repeat(np.arange(4.0, 12).repeat(5), 6).reshape(-1, 3, 2)
    patient = values[-1:].copy()
    patient[0, 1, 0] = np.nan
    assert fit_levels(values, ["bulbar", "respiratory"], 3).filled(patient)[0, 1, 0] == 11


def test_tiny_continuous_values_are_binned_evenly_and_grades_are_kept():
    rng = np.random.default_rng(0)
    values = np.stack(
        [rng.lognormal(size=(60, 3)) * 1e-5, rng.choice([0, 0.5, 1], (60, 3), p=[0.8, 0.1, 0.1])], 2
    )
    levels = fit_levels(values, ["marker", "edema"], 3).of(values).astype(int)
    assert np.bincount(levels[..., 0].ravel()).tolist() == [60, 60, 60]
    np.testing.assert_array_equal(levels[..., 1], 2 * values[..., 1])


def test_a_search_that_explodes_is_refused():
    values = np.random.default_rng(0).integers(2, size=(200, 3, 16)).astype(float)
    with pytest.raises(InputError, match="min_support"):
        find_groups(values, Method(features=[f"m{number}" for number in range(16)], min_support=0.02))
