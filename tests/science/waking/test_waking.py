import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurocourse.fatigue.simulate import simulate_study
from neurocourse.waking.axis import place_ratings
from neurocourse.waking.wakings import agreement, main_wakings, usual_wake_hours, wakes_from
from tests.science.ratings import at_hours, checkins, daily, wakes


def march(*times, offset="+00:00"):
    return [f"2025-03-{time}{offset}" for time in times]


def placed(times, recorded):
    rows = place_ratings(checkins(times), recorded)
    return list(zip(rows["hours_awake"].round(6), rows["wake_source"], strict=True))


def test_each_day_takes_actigraphy_then_diary_then_the_usual_waking():
    recorded = pd.concat([wakes(march("01T07:00", "02T08:00")), wakes(march("01T06:00"), "actigraphy")])
    assert placed(march("01T12:00", "02T12:00", "03T12:00"), recorded) == [
        (6, "actigraphy"),
        (4, "diary"),
        (5, "usual-wake"),
    ]


def test_a_rating_just_before_waking_is_negative_and_an_earlier_one_ends_the_day_before():
    assert placed(march("02T01:00", "02T05:00"), wakes(march("01T07:00"))) == [
        (18, "diary"),
        (-2, "usual-wake"),
    ]


def test_a_rating_before_a_short_night_belongs_to_the_evening():
    recorded = wakes(march("01T07:00", "02T05:30"), onsets=["2025-02-28T23:00Z", "2025-03-02T03:15Z"])
    assert placed(march("02T03:00"), recorded) == [(20, "diary")]


def test_a_late_waking_is_not_preempted_by_the_usual_one():
    recorded = wakes(march("01T07:00", "02T07:00", "03T13:00"))
    assert placed(march("03T05:00", "03T14:00"), recorded) == [(22, "diary"), (1, "diary")]


def test_daylight_saving_moves_the_clock_but_not_the_hours_awake():
    times = ["2025-03-09T03:30-04:00", "2025-03-09T11:00-04:00"]
    assert placed(times, wakes(["2025-03-08T08:00-05:00"])) == [(18.5, "diary"), (3, "usual-wake")]


def test_a_flight_keeps_its_day_and_the_next_starts_on_the_new_clock():
    times = ["2025-03-02T09:00+00:00", "2025-03-02T15:00-05:00", "2025-03-03T09:00-05:00"]
    assert [hours for hours, _ in placed(times, wakes(march("01T07:00")))] == [2, 13, 2]


def test_a_date_lived_twice_across_the_date_line_is_two_days():
    times = ["2025-03-02T09:00+12:00", "2025-03-02T09:00-10:00"]
    rows = place_ratings(checkins(times), wakes(["2025-03-01T07:00+12:00"]))
    assert rows["hours_awake"].tolist() == [2, 2]
    assert rows["day"].nunique() == 2


@pytest.mark.parametrize("first", [9, 18, 23.5])
def test_with_no_wake_times_hours_count_from_the_usual_first_rating(first):
    hours = np.delete(daily(first + np.array([0, 4, 8, 12])), [4, 8, 12, 16, 20, 24, 28, 32])
    rows = place_ratings(at_hours(hours, 1), wakes())
    assert rows["hours_awake"].to_numpy() == pytest.approx((hours - first) % 24)
    assert set(rows["wake_source"]) == {"first-rating"}
    assert rows["day"].nunique() == 14


def test_naps_and_broken_nights_start_no_day():
    ends = march("01T04:00", "01T07:00", "01T15:00", "02T16:00", "03T07:10")
    onsets = ["2025-02-28T23:00Z", *march("01T04:30", "01T14:00", "02T15:00", "03T00:00")]
    assert main_wakings(wakes(ends, onsets=onsets))["wake"].dt.strftime("%dT%H").tolist() == [
        "01T07",
        "03T07",
    ]
    assert len(main_wakings(wakes(march("01T07:00", "01T15:00")))) == 1


def test_the_usual_waking_is_taken_round_the_clock():
    assert usual_wake_hours(main_wakings(wakes(march("01T23:50", "03T00:10"))))["A"] == pytest.approx(0)


def test_agreement_pairs_the_mornings_that_have_both():
    diary = wakes(march("01T07:10", "02T06:40", "03T08:00", "04T07:00")).drop(columns="source")
    nights = wakes(march("01T07:00", "02T07:00", "03T07:00", "06T07:00")).drop(columns="source")
    assert agreement(wakes_from(diary, nights)).loc["A"].tolist() == pytest.approx([3, 10, 20, 2 / 3])


def test_a_full_diary_gives_back_the_simulated_hours_in_every_zone():
    study = simulate_study(40, diary_share=1)
    rows = place_ratings(study.checkins, study.wakes)
    assert rows["time_offset"].nunique() == 7
    assert rows["hours_awake"].between(0, 16.001).all()
    assert (rows.groupby("participant")["day"].nunique() == 14).all()


@given(
    st.lists(
        st.tuples(st.sampled_from("AB"), st.integers(0, 999), st.integers(-720, 840)), min_size=1, max_size=30
    ),
    st.lists(st.tuples(st.sampled_from("ABC"), st.integers(0, 999), st.booleans()), max_size=10),
)
def test_any_times_give_a_recent_waking_of_the_same_person(rated, woke):
    who, quarter, offset = map(np.array, zip(*rated, strict=True))
    ratings = at_hours(quarter / 4, 1, who).assign(time_offset=offset)
    recorded = at_hours([at / 4 for _, at, _ in woke], 1, [code for code, _, _ in woke])
    recorded = recorded.rename(columns={"time": "wake", "time_offset": "wake_offset"})
    rows = place_ratings(
        ratings, recorded.assign(source=["diary" if kept else "actigraphy" for *_, kept in woke])
    )
    assert rows["hours_awake"].between(-3.001, 48).all()
    assert rows["day"].is_monotonic_increasing
    assert (rows.groupby("day")["participant"].nunique() == 1).all()
