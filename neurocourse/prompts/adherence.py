"""Prompts due, answered and missed, by when each rating was given and never by when it arrived."""

import numpy as np
import pandas as pd

from neurocourse.groups.tables import dates
from neurocourse.prompts.schedule import Prompts, each_day, micros, plan
from neurocourse.prompts.schema import PromptRules
from neurocourse.prompts.spans import local_dates
from neurocourse.tabular.zones import Timeline
from neurocourse.waking.clock import Floats, Integers, run_starts, utc_hours
from neurocourse.waking.wakings import person_time

_EARLY_H = 5 / 60
"""A phone's clock may run a little ahead."""
_ROUNDING_H = 1e-6


def adherence(
    people: pd.DataFrame,
    ratings: pd.DataFrame,
    wakes: pd.DataFrame,
    moves: pd.DataFrame,
    rules: PromptRules,
    now: float,
) -> pd.DataFrame:
    """A row for each person and date from their `first` to their `last`.

    `people` is from `spans`. `ratings` has `participant, time, time_offset, prompted_at`.
    `moves` has `participant, since, timezone`, with a first row for everyone.
    """
    codes, everyone = pd.Index(people["participant"]), np.arange(len(people))
    zones = Timeline.of(codes, moves, "UTC")
    began, ends, first, last = (people[name].to_numpy() for name in ("began", "ends", "first", "last"))
    person, date = each_day(first, last)
    opening = np.searchsorted(person, everyone)

    def count(whose: Integers, when: Integers) -> Integers:
        shown = (when >= first[whose]) & (when <= last[whose])
        return np.bincount((opening[whose] + when - first[whose])[shown], minlength=len(person))

    prompts = plan(codes, first - 1, last + 1, wakes, zones, rules)
    rater, time = codes.get_indexer(ratings["participant"]), utc_hours(ratings["time"])
    order = np.flatnonzero(rater >= 0)
    order = order[np.argsort(person_time(rater[order], time[order]))]
    rater, time = rater[order], time[order]
    answered = np.zeros(len(prompts.opens), dtype=bool)
    answered[_answered(prompts, rater, time, utc_hours(ratings["prompted_at"])[order], rules)] = True

    asked = (
        (prompts.opens >= began[prompts.person])
        & (prompts.opens < ends[prompts.person])
        & (prompts.opens <= now)
    )
    closed = prompts.closes <= now
    tallies = {
        name: count(prompts.person[which], prompts.date[which])
        for name, which in (
            ("due", asked | answered),
            ("answered", answered),
            ("missed", asked & closed & ~answered),
            ("open", asked & ~closed & ~answered),
        )
    }
    offset = ratings["time_offset"].to_numpy(dtype=np.int64)[order]
    rated_on = ((time + offset / 60) // 24).astype(np.int64)
    # A phone that changes its offset when the person's zone does not has travelled unreported.
    astray = offset - zones.offset_at(rater, micros(time))
    strayed = ~run_starts(rater) & (astray != np.roll(astray, 1)) & (offset != np.roll(offset, 1))
    travel = count(rater[strayed], rated_on[strayed]) + count(*_journeys(moves, codes, zones)) > 0
    return pd.DataFrame(
        {
            "participant": codes.array.take(person),
            "date": dates(date),
            **tallies,
            "ratings": count(rater, rated_on),
            "travel": travel,
        }
    )


def _answered(
    prompts: Prompts, rater: Integers, time: Floats, prompted: Floats, rules: PromptRules
) -> Integers:
    """The prompts that these ratings answer.

    An offline phone may have asked from the usual wake time on a day whose true waking is known only now.
    So a rating given in time for its own `prompted_at` answers the nearest prompt.
    """
    if not len(prompts.opens):
        return np.empty(0, dtype=np.int64)
    delay = time - prompted
    in_time = (delay >= -_EARLY_H) & (delay <= rules.window_hours + _ROUNDING_H)
    asked = np.where(in_time, prompted, time + _EARLY_H)
    following = np.searchsorted(
        person_time(prompts.person, prompts.opens), person_time(rater, asked), "right"
    )
    sides = np.clip([following - 1, following], 0, len(prompts.opens) - 1)
    apart = np.where(prompts.person[sides] == rater, np.abs(prompts.opens[sides] - asked), np.inf)
    nearest = np.where(apart[0] <= apart[1], sides[0], sides[1])
    within = (
        np.isfinite(apart[0])
        & (prompts.opens[sides[0]] <= asked)
        & (time <= prompts.closes[sides[0]] + _ROUNDING_H)
    )
    own = in_time & (apart.min(axis=0) <= rules.every_hours)
    return np.concatenate([nearest[own], sides[0][within & np.isnan(prompted)]])


def _journeys(moves: pd.DataFrame, codes: pd.Index, zones: Timeline) -> tuple[Integers, Integers]:
    """Who reported a move that changed their clock, and on what date. Daylight saving is no move."""
    moves = moves[moves["since"].notna() & moves["participant"].isin(codes)]
    person, since = codes.get_indexer(moves["participant"]), utc_hours(moves["since"])
    changed = zones.offset_at(person, micros(since) - 2 * 10**6) != zones.offset_at(person, micros(since))
    return person[changed], local_dates(zones, person, since)[changed]


def by_participant(days: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    """Totals of the table `adherence` gives, with a row for each of `people`."""
    sums = days.drop(columns="date").assign(days=1).groupby("participant").sum()
    totals = sums.reindex(people["participant"], fill_value=0).astype(np.int64)
    share = totals["answered"] / (totals["answered"] + totals["missed"])
    return totals.rename(columns={"travel": "travel_days"}).assign(answered_share=share).reset_index()
