"""Each person's prompts, day by day, counted from waking. All times here are hours since 1970."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from neurocourse.prompts.schema import PromptRules, WakeSource
from neurocourse.tabular.zones import Timeline
from neurocourse.waking.clock import (
    Floats,
    Integers,
    local_hours,
    run_starts,
    usual_hours,
    utc_hours,
    wrapped,
)
from neurocourse.waking.wakings import main_wakings, person_time

SOURCES = get_args(WakeSource)
_RECENT_WAKINGS = 14
_LONGEST_DAY_H = 20
_SHORTEST_WINDOW_H = 0.5


@dataclass(frozen=True)
class Prompts:
    """An entry a prompt, in order of person and time."""

    person: Integers
    date: Integers
    """Of the waking, in days since 1970."""
    wake: Floats
    source: Integers
    opens: Floats
    closes: Floats


def micros(hours: Floats) -> Integers:
    """To the millisecond, which is as fine as these hours can be trusted."""
    return np.rint(hours * 3_600_000).astype(np.int64) * 1000


def plan(
    codes: pd.Index, first: Integers, last: Integers, wakes: pd.DataFrame, zones: Timeline, rules: PromptRules
) -> Prompts:
    """The prompts of each person's days from `first` to `last`, in days since 1970."""
    # One day more, since the next waking ends a day.
    person, date = each_day(first, last + 1)
    habits = _habits(codes, wakes)
    default = rules.default_wake.hour + rules.default_wake.minute / 60
    usual, bedtime, own = _look_up(habits, person, date, default)
    clock = date * 24 + usual
    wake = clock - zones.offset_of_local(person, micros(clock))[0] / 60
    source = np.where(np.isin(person, habits["person"]), SOURCES.index("usual"), SOURCES.index("default"))
    known = own >= 0
    wake[known], clock[known], source[known] = (
        habits[name].to_numpy()[own[known]] for name in ("wake", "local", "source")
    )
    went_to_bed = np.full(len(wake), np.nan)
    went_to_bed[known] = habits["onset"].to_numpy()[own[known]]

    awake = np.where(np.isnan(bedtime), rules.awake_hours, np.minimum((bedtime - clock) % 24, _LONGEST_DAY_H))
    end = np.fmin(np.minimum(wake + awake, np.roll(wake, -1)), np.roll(went_to_bed, -1))
    end[date > last[person]] = -np.inf
    opens = wake[:, None] + np.arange(rules.first_after_hours, _LONGEST_DAY_H, rules.every_hours)
    closes = np.minimum(opens + rules.window_hours, end[:, None])
    day, slot = np.nonzero(closes - opens > min(_SHORTEST_WINDOW_H, rules.window_hours) - 1e-6)
    return Prompts(person[day], date[day], wake[day], source[day], opens[day, slot], closes[day, slot])


def each_day(first: Integers, last: Integers) -> tuple[Integers, Integers]:
    """(person, date) for every date from each person's first to their last."""
    days = np.maximum(last - first + 1, 0)
    person = np.repeat(np.arange(len(first)), days)
    return person, np.arange(len(person)) + (first - np.cumsum(days) + days)[person]


def _habits(codes: pd.Index, wakes: pd.DataFrame) -> pd.DataFrame:
    """A row for each day with a known waking, with the usual hours as they stood after it."""
    wakes = wakes[wakes["participant"].isin(codes)]
    # The phone knows the diary on the day, and actigraphy only weeks later. So the diary comes first.
    found = pd.concat([main_wakings(wakes[wakes["source"] == source]) for source in SOURCES[:2]])
    person, local, wake = (
        codes.get_indexer(found["participant"]),
        local_hours(found, "wake"),
        utc_hours(found["wake"]),
    )
    onset = utc_hours(found["onset"]) if "onset" in found else np.full(len(found), np.nan)
    usual = usual_hours(person, local, len(codes))[person]
    # Someone who wakes around midnight still has one waking a day.
    date = np.rint((local - usual) / 24).astype(np.int64)
    order = np.lexsort((date, person))
    order = order[run_starts(person[order], date[order])]
    source = (found["source"] == SOURCES[1]).to_numpy(dtype=np.int64)
    habits = pd.DataFrame(
        {"person": person, "date": date, "wake": wake, "local": local, "onset": onset, "source": source}
    ).iloc[order]
    hours = pd.DataFrame(
        {"usual": usual + wrapped(local - usual), "bedtime": usual + (onset + local - wake - usual) % 24}
    ).iloc[order]
    recent = hours.groupby(person[order]).rolling(_RECENT_WAKINGS, min_periods=1).median()
    return habits.assign(usual=recent["usual"].to_numpy(), bedtime=recent["bedtime"].to_numpy())


def _look_up(
    habits: pd.DataFrame, person: Integers, date: Integers, default: float
) -> tuple[Floats, Floats, Integers]:
    """For each day, the usual wake hour and bedtime, and the row of its own waking or -1."""
    if habits.empty:
        return np.full(len(person), default), np.full(len(person), np.nan), np.full(len(person), -1)
    theirs, dates = habits["person"].to_numpy(), habits["date"].to_numpy()
    latest = (
        np.searchsorted(person_time(theirs, dates), person_time(person, date.astype(float)), side="right") - 1
    )
    # Days before a person's first waking borrow it.
    row = np.clip(np.maximum(latest, np.searchsorted(theirs, person)), 0, len(habits) - 1)
    any_known = theirs[row] == person
    return (
        np.where(any_known, np.round(habits["usual"].to_numpy()[row] * 60) / 60, default),
        np.where(any_known, np.round(habits["bedtime"].to_numpy()[row] * 60) / 60, np.nan),
        np.where(any_known & (dates[row] == date), row, -1),
    )


def upcoming(
    person: pd.DataFrame, wakes: pd.DataFrame, rules: PromptRules, now: float, days: int
) -> pd.DataFrame:
    """The prompts that are open now or open within `days`, in the person's present zone.

    `person` is one row of `spans`, with their `timezone`.
    """
    codes, today = pd.Index(person["participant"]), np.array([now // 24], dtype=np.int64)
    zones = Timeline.of(codes, None, person["timezone"].iloc[0])
    prompts = plan(codes, today - 2, today + days + 1, wakes, zones, rules)
    ahead = (prompts.closes > now) & (prompts.opens <= now + 24 * days)
    began, ends = person["began"].iloc[0], person["ends"].iloc[0]
    ahead &= (prompts.closes > began) & (np.maximum(prompts.opens, now) < ends)
    columns = {}
    for name in ("opens", "closes", "wake"):
        instants = micros(getattr(prompts, name)[ahead])
        columns[name] = pd.to_datetime(instants, unit="us", utc=True)
        columns[f"{name}_offset"] = zones.offset_at(prompts.person[ahead], instants)
    sources = np.array(SOURCES)[prompts.source[ahead]]
    return pd.DataFrame(columns | {"wake_source": pd.array(sources, dtype="str")})
