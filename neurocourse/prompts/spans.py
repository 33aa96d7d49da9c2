"""When each person takes part, and who has gone quiet. Times are hours since 1970, dates are days."""

import numpy as np
import pandas as pd

from neurocourse.prompts.schedule import micros
from neurocourse.prompts.schema import PromptRules
from neurocourse.tabular.zones import Timeline
from neurocourse.waking.clock import Floats, Integers, utc_hours


def local_dates(zones: Timeline, person: Integers, hours: Floats) -> Integers:
    instants = micros(hours)
    return np.asarray((instants + zones.offset_at(person, instants) * 60 * 10**6) // (86_400 * 10**6))


def spans(people: pd.DataFrame, moves: pd.DataFrame, rules: PromptRules, now: float) -> pd.DataFrame:
    """`people` with `began` and `ends`, their `first` and `last` dates so far, and whether they are `quiet`.

    `people` has `participant, start_date, death_date, enrolled_at, withdrawn_at, first_rating, last_rating`.
    Without a `start_date` a person begins at enrolment, or on the day of a rating that is older.
    """
    zones, everyone = Timeline.of(pd.Index(people["participant"]), moves, "UTC"), np.arange(len(people))

    def midnight(dates: Floats) -> Floats:
        clock = np.nan_to_num(dates) * 24
        return np.where(
            np.isnan(dates), np.nan, clock - zones.offset_of_local(everyone, micros(clock))[0] / 60
        )

    enrolled = utc_hours(people["enrolled_at"])
    earliest = np.fmin(utc_hours(people["first_rating"]), enrolled)
    started = utc_hours(people["start_date"]) / 24
    first = np.where(np.isnan(started), local_dates(zones, everyone, earliest), started)
    began = np.where(np.isnan(started) & (earliest == enrolled), enrolled, midnight(first))
    last_day = np.fmin(first + (rules.days or np.nan), utc_hours(people["death_date"]) / 24)
    ends = np.fmin(np.fmin(midnight(last_day), utc_hours(people["withdrawn_at"])), np.inf)
    silent = now - np.fmax(utc_hours(people["last_rating"]), began)
    return people.assign(
        began=began,
        ends=ends,
        first=first.astype(np.int64),
        last=local_dates(zones, everyone, np.minimum(ends - 1 / 3600, now)),
        quiet=(ends > now) & (silent >= rules.quiet_after_hours),
    )
