import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurocourse.prompts.adherence import adherence
from neurocourse.prompts.schedule import upcoming
from neurocourse.prompts.schema import PromptRules
from neurocourse.prompts.spans import spans

ZONE = "Europe/Berlin"


def local(text):
    stamp = pd.Timestamp(f"2026-{text}" if text else None)
    return stamp if stamp.tzinfo or not text else stamp.tz_localize(ZONE)


def instants(name, texts):
    stamps = [local(text) for text in texts]
    offsets = [stamp.utcoffset().total_seconds() // 60 if stamp is not pd.NaT else 0 for stamp in stamps]
    return {name: pd.to_datetime(stamps, utc=True).as_unit("us"), f"{name}_offset": np.array(offsets, int)}


def wakes(*rows):
    """Each is (wake, onset, source)."""
    columns = instants("wake", [row[0] for row in rows]) | instants("onset", [row[1] for row in rows])
    return pd.DataFrame(columns | {"source": pd.array([row[2] for row in rows], "str")}).assign(
        participant="A"
    )


def person(now, rules, start="2026-03-20", moves=(), **times):
    zones = [(None, ZONE), *moves]
    periods = pd.DataFrame(instants("since", [since for since, _ in zones]))
    periods = periods.assign(participant="A", timezone=[zone for _, zone in zones])
    times = {"enrolled_at": "03-01", "withdrawn_at": None, "first_rating": None, "last_rating": None} | times
    details = {name: instants(name, [text])[name] for name, text in times.items()}
    details |= {"start_date": pd.to_datetime([start]), "death_date": pd.to_datetime([None])}
    people = pd.DataFrame(details).assign(participant="A", timezone=zones[-1][1])
    return spans(people, periods, rules, local(now).timestamp() / 3600), periods


def schedule(now, known=(), days=1, **rules):
    rules = PromptRules(**rules)
    prompts = upcoming(person(now, rules)[0], wakes(*known), rules, local(now).timestamp() / 3600, days)
    opens, closes = (prompts[name].dt.tz_convert(ZONE) for name in ("opens", "closes"))
    return [f"{a:%d %H:%M}-{b:%H:%M}" for a, b in zip(opens, closes, strict=True)]


def tally(now, answers=(), known=(), rules=None, **details):
    """Each answer is a time, or (time, prompted_at)."""
    rules = rules or PromptRules()
    pairs = [answer if isinstance(answer, tuple) else (answer, None) for answer in answers]
    ratings = instants("time", [pair[0] for pair in pairs]) | instants(
        "prompted_at", [pair[1] for pair in pairs]
    )
    people, moves = person(now, rules, **details)
    ratings = pd.DataFrame(ratings).assign(participant="A")
    return adherence(people, ratings, wakes(*known), moves, rules, local(now).timestamp() / 3600)


def test_the_default_day_keeps_its_clock_times_across_daylight_saving():
    assert schedule("03-28 16:00") == [
        "28 15:00-17:00",
        "28 19:00-21:00",
        "29 07:00-09:00",
        "29 11:00-13:00",
        "29 15:00-17:00",
    ]


def test_a_withdrawal_closes_the_prompt_that_is_open():
    rules, now = PromptRules(), "03-25 11:30"
    people = person(now, rules, withdrawn_at="03-25 11:20")[0]
    assert upcoming(people, wakes(), rules, local(now).timestamp() / 3600, 1).empty


def test_today_follows_the_diary_and_later_days_the_usual_waking():
    known = [(f"03-{day} 06:30", None, "actigraphy") for day in (21, 22, 23, 24)]
    known.append(("03-24 10:00", None, "diary"))
    assert schedule("03-24 10:05", known) == [
        "24 10:00-12:00",
        "24 14:00-16:00",
        "24 18:00-20:00",
        "24 22:00-00:00",
        "25 06:30-08:30",
    ]


def test_a_day_sleeper_is_asked_through_the_night_and_not_in_sleep():
    known = [(f"03-{day} 16:00", f"03-{day} 05:00", "diary") for day in (21, 22)]
    assert schedule("03-25 01:00", known, window_hours=1.5) == [
        "25 00:00-01:30",
        "25 04:00-05:00",
        "25 16:00-17:30",
        "25 20:00-21:30",
        "26 00:00-01:30",
    ]


def test_waking_around_midnight_is_one_waking_a_day():
    known = [(wake, None, "diary") for wake in ("03-21 00:10", "03-21 23:50", "03-23 00:00")]
    assert tally("03-24 22:00", known=known)["due"].tolist() == [4] * 5


def test_prompts_run_from_the_start_date_for_the_studys_days():
    rules = PromptRules(days=3)
    people, _ = person("03-15 12:00", rules)
    prompts = upcoming(people, wakes(), rules, local("03-15 12:00").timestamp() / 3600, 14)
    assert prompts["opens"].dt.day.tolist() == [20] * 4 + [21] * 4 + [22] * 4
    assert tally("04-15 12:00", rules=rules)["missed"].tolist() == [4, 4, 4]
    assert not person("04-15 12:00", rules)[0]["quiet"].item()


def test_an_open_prompt_is_not_missed_and_two_answers_count_once():
    found = tally("03-20 15:30", ["03-20 07:10", "03-20 09:00", "03-20 13:01"])
    assert found[["due", "answered", "missed", "open", "ratings"]].to_numpy().tolist() == [[3, 1, 1, 1, 3]]


def test_an_answer_to_the_phones_own_prompt_counts_though_the_true_waking_was_later():
    known = [("03-20 08:00", None, "actigraphy")]
    answers = [("03-20 11:10", "03-20 11:00"), ("03-20 17:30", "03-20 15:00")]
    assert tally("03-20 23:00", answers, known)["answered"].tolist() == [1]


def test_nothing_is_due_before_enrolment_or_after_withdrawal():
    found = tally("03-25 12:00", start=None, enrolled_at="03-20 14:00", withdrawn_at="03-21 10:00")
    assert found["due"].tolist() == [2, 1]


def test_travel_is_a_change_of_zone_reported_or_seen_but_not_daylight_saving():
    daily = [f"03-{day} 12:00" for day in range(26, 32)]
    assert not tally("03-31 22:00", daily)["travel"].any()
    reported = tally(
        "03-23 22:00", moves=[("03-21 18:00", "America/New_York"), ("03-22 18:00", "America/Toronto")]
    )
    assert reported["travel"].tolist() == [False, True, False, False]
    seen = tally("03-23 22:00", ["03-21 12:00", "03-22 12:00-04:00", "03-23 12:00-04:00"])
    assert seen["travel"].tolist() == [False, False, True, False]


@pytest.mark.parametrize(("last", "quiet"), [("03-23 13:00", False), ("03-23 11:00", True), (None, True)])
def test_quiet_after_two_days_without_a_rating(last, quiet):
    assert person("03-25 12:00", PromptRules(), last_rating=last)[0]["quiet"].item() == quiet


@settings(max_examples=12)
@given(st.lists(st.integers(0, 1439), min_size=3, max_size=3), st.sampled_from([1, 2.5, 4, 12]))
def test_whoever_answers_every_prompt_misses_none(minutes, every):
    known = [(f"03-{17 + day} {m // 60}:{m % 60:02}", None, "diary") for day, m in enumerate(minutes)]
    rules = PromptRules(every_hours=every, window_hours=1)
    people, _ = person("03-20 00:00", rules)
    prompts = upcoming(people, wakes(*known), rules, local("03-20 00:00").timestamp() / 3600, 14)
    assert (prompts["opens"].to_numpy()[1:] >= prompts["closes"].to_numpy()[:-1]).all()
    answers = (prompts["opens"] + pd.Timedelta(minutes=20)).dt.tz_convert(ZONE).dt.strftime("%m-%d %H:%M%z")
    found = tally("04-02 00:00", answers.tolist(), known, rules)
    assert found["missed"].sum() == 0 < found["answered"].sum()
