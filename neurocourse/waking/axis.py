"""Put each rating on its person's day, in hours since waking."""

import numpy as np
import pandas as pd

from neurocourse.waking.clock import (
    Floats,
    Integers,
    local_hours,
    run_starts,
    usual_first_hours,
    usual_hours,
    utc_hours,
)
from neurocourse.waking.wakings import SAME_DAY_H, hours_after_same_day, main_wakings, person_time

SOURCES = ("actigraphy", "diary", "usual-wake", "first-rating")
"""Where a day's waking can come from, best first. The last two are fallbacks."""
EARLY_RATING_H = 3
"""Someone who rates this soon before their waking is already up, so the rating takes negative hours."""


def place_ratings(ratings: pd.DataFrame, wakes: pd.DataFrame) -> pd.DataFrame:
    """The ratings (`participant, time, time_offset, ...`) in order of person and time, with more columns.

    `person` and `day` number people and their wakings in rising order. `date` is the waking's local
    date in days since 1970. `hours_awake` is elapsed time, so a change of clock does not move it.
    `wake_source` is one of SOURCES and `usual_wake_hour` is the time of day that fallbacks use.
    """
    person, codes = pd.factorize(ratings["participant"], sort=True)
    time = utc_hours(ratings["time"])
    order = np.argsort(person_time(person, time), kind="stable")
    placed, person, time = ratings.iloc[order].reset_index(drop=True), person[order], time[order]
    local = local_hours(placed, "time")

    recorded = _recorded(wakes, codes)
    usual = usual_hours(recorded["person"], recorded["local"], len(codes))
    unrecorded = np.isnan(usual)
    rows = unrecorded[person]
    usual = np.where(unrecorded, usual_first_hours(person[rows], local[rows], len(codes)), usual)

    guessed = _guessed(person, time, local, usual)
    guessed["source"] = SOURCES.index("usual-wake") + unrecorded[guessed["person"]]
    gap = hours_after_same_day(guessed["person"], guessed["wake"], recorded["person"], recorded["wake"])
    wakings = {name: np.concatenate([recorded[name], guessed[name][np.isnan(gap)]]) for name in recorded}

    opens = person_time(wakings["person"], wakings["opens"])
    by_opening = np.argsort(opens, kind="stable")
    day = np.searchsorted(opens[by_opening], person_time(person, time), side="right") - 1
    own = by_opening[day]
    return placed.assign(
        person=person,
        day=day,
        date=(wakings["local"] // 24).astype(np.int64)[own],
        hours_awake=time - wakings["wake"][own],
        wake_source=pd.Categorical.from_codes(wakings["source"][own], SOURCES),
        usual_wake_hour=usual[person],
    )


_Wakings = dict[str, np.ndarray]


def _recorded(wakes: pd.DataFrame, codes: pd.Index) -> _Wakings:
    wakings = main_wakings(wakes)
    person = codes.get_indexer(wakings["participant"])
    wakings, person = wakings[person >= 0], person[person >= 0]
    wake = utc_hours(wakings["wake"])
    onset = utc_hours(wakings["onset"]) if "onset" in wakings else np.nan
    return {
        "person": person,
        "wake": wake,
        "local": local_hours(wakings, "wake"),
        # A rating made before going to bed belongs to the evening, however short the night.
        "opens": np.fmax(wake - EARLY_RATING_H, onset),
        "source": (wakings["source"] == "diary").to_numpy(dtype=np.int64),
    }


def _guessed(person: Integers, time: Floats, local: Floats, usual: Floats) -> _Wakings:
    """A waking at the usual hour for each day with a rating, and for the day before it."""
    hour = usual[person]
    morning = (local - hour + EARLY_RATING_H) // 24 * 24 + hour
    wake = morning - (local - time)
    # On a day of travel the clocks disagree about that hour: the first rating's clock decides.
    step = wake - np.roll(wake, 1)
    new_person = run_starts(person)
    first = np.flatnonzero(new_person | (step >= SAME_DAY_H))
    after_gap = np.flatnonzero(new_person | (step >= 24 + SAME_DAY_H))
    rows = np.concatenate([first, after_gap])
    back = np.repeat([0, 24], [len(first), len(after_gap)])
    return {
        "person": person[rows],
        "wake": wake[rows] - back,
        "local": morning[rows] - back,
        # The margin covers rounding, so that a rating never precedes the day guessed from it.
        "opens": wake[rows] - back - EARLY_RATING_H - 1e-6,
    }
