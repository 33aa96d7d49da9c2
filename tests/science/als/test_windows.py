from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurocourse.als.cohort import gather
from neurocourse.als.schema import Method
from neurocourse.als.snapshots import take_snapshots
from neurocourse.errors import InputError
from tests.science.als.cohorts import DAY_0, measured, no_visits, totals

FIRST_DAY = DAY_0.to_datetime64().astype("datetime64[D]").astype(int)
CODES = np.array(["a"], dtype=object)


def windows(method, measurements=None, **courses):
    return gather(*totals(**courses), measurements, method)


def merge_closest_pairs(tests, window):
    """The definition, step by step. A test is (day, name)."""
    groups = [[test] for test in sorted(tests)]
    while True:
        allowed = [
            (max(a + b)[0] - a[0][0], a[0], b[0], a, b)
            for a, b in combinations(groups, 2)
            if not {name for _, name in a} & {name for _, name in b} and max(a + b)[0] - a[0][0] <= window
        ]
        if not allowed:
            return sorted(groups)
        *_, a, b = min(allowed)
        groups = sorted([group for group in groups if group not in (a, b)] + [sorted(a + b)])


@given(
    st.sets(st.tuples(st.integers(0, 40), st.sampled_from("xyz")), min_size=1, max_size=14),
    st.integers(0, 20),
)
def test_snapshots_follow_the_definition(tests, window):
    rows = measured([("a", day, name, day) for day, name in tests])
    found = take_snapshots(CODES, no_visits(), rows, "xyz", window)
    groups = [
        [(day, name) for day, name in zip(row, "xyz", strict=True) if day == day] for row in found.values
    ]
    assert sorted(map(sorted, groups)) == merge_closest_pairs(tests, window)


def test_a_measurement_joins_the_nearest_form_within_100_days_and_takes_its_date():
    visits, _ = totals(a={0: 44, 7: 43, 200: 40, 500: 30})
    fvc = measured(
        [("a", 30, "fvc", 90), ("a", 300, "fvc", 80), ("a", 601, "fvc", 50), ("a", 601, "fvc", 60)]
    )
    found = take_snapshots(CODES, visits, fvc, ["fvc", "total"], 100)
    assert (found.day - FIRST_DAY).tolist() == [0, 7, 200, 500, 601]
    np.testing.assert_array_equal(found.values[:, 0], [np.nan, 90, 80, np.nan, 55])


def test_elapsed_time_interpolates_and_rank_does_not():
    monthly = {day: 48 - day / 30 for day in range(0, 300, 30)}
    courses = {"monthly": monthly, "rare": {0: 48, 120: 44, 240: 40}}
    assert windows(Method(features=["total"]), **courses).first.values[..., 0].tolist() == [[48, 45, 42]] * 2
    by_rank = windows(Method(features=["total"], time_points="rank"), **courses)
    assert by_rank.first.values[..., 0].tolist() == [[48, 47, 46], [48, 44, 40]]


def test_who_is_left_out_and_why():
    cohort = windows(
        Method(features=["total"]),
        enough={0: 40, 135: 37},
        gap={0: 40, 400: 20},
        none={},
        short={0: 40, 60: 39, 134: 38},
    )
    assert cohort.codes[cohort.first.person].tolist() == ["enough"]
    reasons = dict(cohort.left_out())
    assert "too far apart" in reasons["gap"]
    assert "no visit" in reasons["none"]
    assert "less than 135 days" in reasons["short"]


def test_a_window_is_ready_when_its_last_needed_visit_has_happened():
    first = windows(Method(features=["total"]), a={0: 40, 90: 39, 270: 30}, b={0: 40, 150: 39, 270: 30}).first
    assert (first.ready - FIRST_DAY).tolist() == [270, 180]


def test_reading_up_to_a_day_ignores_later_tests_even_in_an_earlier_snapshot():
    fvc = measured([("a", 0, "fvc", 90), ("a", 80, "fvc", 80), ("a", 110, "fvc", 10)])
    timeline = windows(Method(features=["total", "fvc"]), fvc, a={0: 40, 80: 39, 100: 38, 190: 0}).timeline
    window = timeline.read(timeline.starts, count=2, until=np.array([FIRST_DAY + 105]))
    assert window.values[0, 1].tolist() == [38.5, 80]


def test_mixed_units_are_refused():
    fvc = measured([("a", 0, "fvc", 90), ("a", 90, "fvc", 3.1)], unit=["%", "L"])
    with pytest.raises(InputError, match=r"several units \(%, L\)"):
        windows(Method(features=["fvc"]), fvc, a={})
