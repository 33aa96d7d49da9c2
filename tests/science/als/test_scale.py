from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurocourse.als.scale import ITEMS, SUBSCORES, score

HEALTHY = {**dict.fromkeys(ITEMS, 4), "q5b": None}


def scored(**changes):
    return score(pd.DataFrame([HEALTHY | changes], dtype=float)).iloc[0]


def test_sums_take_one_form_of_item_5():
    row = scored(q1=3, q4=2, q5a=4, q5b=1, q6=0, q9=1, q11=2)
    assert row[["total", *SUBSCORES]].tolist() == [33, 11, 3, 5, 4, 10]


def test_a_blank_is_not_zero():
    row = scored(q2=None)
    assert row[["total", "bulbar"]].isna().all()
    assert (row["trunk"], row["mitos"]) == (8, 0)
    assert scored(q2=0)["total"] == 44


def test_reported_sums_only_fill_gaps():
    assert scored(total=30, bulbar=1)[["total", "bulbar"]].tolist() == [48, 12]
    only_subscores = score(pd.DataFrame([dict(zip(SUBSCORES, (10, 6, 5, 4, 12), strict=True))])).iloc[0]
    assert only_subscores["total"] == 37
    assert only_subscores[["mitos", "kings"]].isna().all()


@pytest.mark.parametrize(
    ("changes", "mitos", "kings"),
    [
        ({}, 0, "0"),
        ({"q8": 1}, 1, "1"),
        ({"q1": 1}, 0, "1"),
        ({"q1": 1, "q4": 1}, 1, "2"),
        ({"q3": 1, "q5a": 3, "q6": 1, "q8": 3}, 2, "3"),
        ({"q5a": None, "q5b": 3}, 0, "4A"),
        ({"q12": 3}, 0, "4B"),
        (dict.fromkeys(ITEMS, 0), 4, "4B"),
    ],
)
def test_stages(changes, mitos, kings):
    assert scored(**changes)[["mitos", "kings"]].tolist() == [mitos, kings]


@given(
    st.lists(st.integers(0, 4), min_size=12, max_size=12),
    st.sets(st.sampled_from(ITEMS[:4] + ITEMS[6:]), max_size=2),
)
def test_a_stage_is_given_exactly_when_the_blanks_cannot_change_it(answers, blanks):
    form = dict(zip([item for item in ITEMS if item != "q5b"], answers, strict=True))
    fillings = [
        form | dict(zip(blanks, values, strict=True)) for values in product(range(5), repeat=len(blanks))
    ]
    stages = score(pd.DataFrame([form | dict.fromkeys(blanks), *fillings], dtype=float))
    for name in ("mitos", "kings"):
        possible = stages[name][1:].unique()
        assert stages[name][0] == possible[0] if len(possible) == 1 else pd.isna(stages[name][0])


def test_rate_of_decline_needs_an_earlier_onset():
    visits = pd.DataFrame({"date": pd.to_datetime(["2024-01-01"] * 3), "total": 24.0})
    onset = pd.Series(pd.to_datetime(["2020-01-01", "2024-01-01", None]))
    np.testing.assert_allclose(score(visits, onset)["delta_frs"], [0.5, np.nan, np.nan])
