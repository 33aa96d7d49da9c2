import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from neurocourse.comparison.analysis import analyse
from neurocourse.comparison.ks import ks_test
from neurocourse.comparison.schema import ComparisonParams
from neurocourse.errors import InputError
from neurocourse.parkinson.simulate import simulate
from neurocourse.series.select import select

SCORES = st.lists(st.integers(0, 4), min_size=2, max_size=5)
COHORT = simulate(41)


def run(people=COHORT.participants, **options):
    return analyse(select(COHORT.updrs, "part2"), people, ComparisonParams(series="part2", **options))


@given(SCORES, SCORES)
def test_p_is_the_share_of_all_deals_with_as_large_a_gap(first, second):
    pooled = np.array(first + second, dtype=float)

    def gap(chosen):
        below = pooled[:, None] <= np.arange(5)
        return np.abs(below[list(chosen)].mean(axis=0) - np.delete(below, chosen, axis=0).mean(axis=0)).max()

    gaps = np.array([gap(chosen) for chosen in combinations(range(len(pooled)), len(first))])
    assert ks_test(np.array(first, float), np.array(second, float)) == pytest.approx(
        (gaps[0], np.mean(gaps >= gaps[0] - 1e-12))
    )


@pytest.mark.parametrize(
    ("n", "m", "shift"), [(30, 11, 0.5), (400, 900, 0.5), (3000, 2000, 0.03), (5, 700, 0)]
)
def test_without_ties_it_is_scipys_exact_test(n, m, shift):
    random = np.random.default_rng(0)
    first, second = random.normal(size=n), random.normal(shift, size=m)
    theirs = stats.ks_2samp(first, second, method="exact")
    assert ks_test(first, second) == pytest.approx((theirs.statistic, theirs.pvalue), rel=1e-8, abs=0)


def test_the_sexes_of_the_telemonitoring_set(reference_data):
    known = json.loads((reference_data / "parkinson/expected.json").read_text())["ks"]
    first = (
        pd.read_csv(reference_data / "parkinson/telemonitoring.csv")
        .sort_values("test_time")
        .groupby("subject#")
        .first()
    )
    assert ks_test(*(part.to_numpy() for _, part in first.groupby("sex")["total_UPDRS"])) == pytest.approx(
        (known["D"], known["p"])
    )


def test_each_person_counts_once():
    outcome = run(value="last")
    last = COHORT.updrs.groupby("participant")["part2"].last().to_numpy()
    clinic, online = last[1::2], last[::2]
    interval = stats.ttest_ind(clinic, online, equal_var=False).confidence_interval()
    assert (outcome.result.difference_low, outcome.result.difference_high) == pytest.approx(interval)
    quantiles = outcome.tables["quantiles"]
    np.testing.assert_allclose(quantiles["first"], np.sort(clinic))
    np.testing.assert_allclose(
        quantiles["second"], np.quantile(online, (np.arange(20) + 0.5) / 20, method="hazen")
    )


def test_a_reference_may_be_an_imported_group_or_plain_values():
    imported = run(reference="online")
    people = imported.tables["participants"]
    values = people[people["cohort"] == "online"]["value"].tolist()
    given_values = run(
        COHORT.participants.query("group == 'clinic'"), reference={"name": "online", "values": values}
    )
    assert given_values.result == imported.result
    assert [cohort.n for cohort in imported.result.cohorts] == [20, 21]


def test_a_younger_cohort_is_told_apart():
    result = analyse(None, simulate(200).participants, ComparisonParams(series="age_at_diagnosis")).result
    assert result.p < 0.01 and result.difference_low < 6 < result.difference_high


def test_the_cohorts_must_be_two_and_large_enough():
    people = COHORT.participants.assign(site=["a", "b", "c", None] * 10 + ["d"])
    with pytest.raises(InputError, match=r"form 4 \(a, b, c, d\)"):
        run(people, compare="site")
    with pytest.raises(InputError, match="d has 1"):
        run(people, compare="site", between=["a", "d"])
    assert len(run(people, compare="site", between=["c", "a"]).tables["excluded"]) == 21
