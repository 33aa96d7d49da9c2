"""One main waking a day, from actigraphy and sleep diaries.

A `wakes` frame has `participant, wake, wake_offset, source` ("actigraphy" or "diary") and may have
`onset`, when that sleep began.
"""

import numpy as np
import pandas as pd

from neurocourse.waking.clock import (
    Floats,
    Integers,
    local_hours,
    run_starts,
    usual_hours,
    utc_hours,
    wrapped,
)

SAME_DAY_H = 12
"""Wakings closer together than this compete for one day."""
_BROKEN_SLEEP_GAP_H = 1
_LONGEST_NAP_H = 3
_NAP_FROM_USUAL_H = 4
_AGREEING_MIN = 30


def wakes_from_diary(diary: pd.DataFrame) -> pd.DataFrame:
    """Sleep-diary records as a `wakes` frame."""
    columns = diary.rename(columns={"bedtime": "onset"}).filter(
        ["participant", "wake", "wake_offset", "onset"]
    )
    return columns.assign(source="diary")


def wakes_from(diary: pd.DataFrame, nights: pd.DataFrame) -> pd.DataFrame:
    """Sleep-diary records and actigraphy's nights as one `wakes` frame."""
    worn = nights.filter(["participant", "wake", "wake_offset", "onset"]).assign(source="actigraphy")
    return pd.concat([worn, wakes_from_diary(diary)], ignore_index=True)


def main_wakings(wakes: pd.DataFrame) -> pd.DataFrame:
    """The rows that start a day, in order of person and time: no naps, and actigraphy before diary."""
    sleeps = _main_sleeps(wakes)
    return sleeps[np.isnan(_hours_after_actigraphy(sleeps))].reset_index(drop=True)


def usual_wake_hours(wakings: pd.DataFrame) -> pd.Series:
    """Each participant's median waking on the local clock, 0 to 24, from `main_wakings`."""
    person, codes = pd.factorize(wakings["participant"])
    return pd.Series(usual_hours(person, local_hours(wakings, "wake"), len(codes)), index=codes)


def agreement(wakes: pd.DataFrame) -> pd.DataFrame:
    """How diary and actigraphy compare on the mornings that have both, indexed by participant."""
    sleeps = _main_sleeps(wakes)
    later = _hours_after_actigraphy(sleeps) * 60
    both = ~np.isnan(later)
    gaps = pd.DataFrame({"later": later[both], "apart": np.abs(later[both])})
    gaps["close"] = (gaps["apart"].round(3) <= _AGREEING_MIN).astype(float)
    by_person = gaps.groupby(sleeps["participant"].array[both])
    return pd.DataFrame(
        {
            "paired_wakings": by_person.size(),
            "diary_later_min": by_person["later"].median(),
            "diary_apart_min": by_person["apart"].median(),
            "diary_within_30_min": by_person["close"].mean(),
        }
    )


def person_time(person: Integers, hours: Floats) -> np.ndarray[tuple[int], np.dtype[np.complex128]]:
    """Keys that sort and search by person, then time: numpy orders complex numbers that way."""
    keys = np.empty(len(person), dtype=np.complex128)
    keys.real, keys.imag = person, hours
    return keys


def hours_after_same_day(person: Integers, hours: Floats, of_person: Integers, of_hours: Floats) -> Floats:
    """How long after that person's nearest other waking (given in order) each is; NaN if none is near."""
    gap = np.full(len(person), np.inf)
    if len(of_person):
        following = np.searchsorted(person_time(of_person, of_hours), person_time(person, hours))
        for side in (np.maximum(following - 1, 0), np.minimum(following, len(of_person) - 1)):
            candidate = np.where(of_person[side] == person, hours - of_hours[side], np.inf)
            gap = np.where(np.abs(candidate) < np.abs(gap), candidate, gap)
    return np.where(np.abs(gap) < SAME_DAY_H, gap, np.nan)


def _hours_after_actigraphy(sleeps: pd.DataFrame) -> Floats:
    person, wake = pd.factorize(sleeps["participant"])[0], utc_hours(sleeps["wake"])
    worn = (sleeps["source"] == "actigraphy").to_numpy()
    return np.where(worn, np.nan, hours_after_same_day(person, wake, person[worn], wake[worn]))


def _main_sleeps(wakes: pd.DataFrame) -> pd.DataFrame:
    """Each source's longest sleep of each day (the earliest, where lengths are unknown)."""
    person, codes = pd.factorize(wakes["participant"], sort=True)
    record = 2 * person + (wakes["source"] == "diary").to_numpy()
    wake = utc_hours(wakes["wake"])
    onset = utc_hours(wakes["onset"]) if "onset" in wakes else np.full(len(wakes), np.nan)
    rows = np.lexsort((onset, wake, record))

    # A night broken by a short waking is one sleep, which ends with its last part.
    resumed = onset[rows] - np.roll(wake[rows], 1) <= _BROKEN_SLEEP_GAP_H
    begins = run_starts(record[rows]) | ~resumed
    began = onset[rows[begins]]
    rows = rows[np.roll(begins, -1)]
    length = wake[rows] - began

    new_day = run_starts(record[rows]) | (wake[rows] - np.roll(wake[rows], 1) >= SAME_DAY_H)
    day = np.cumsum(new_day)
    ranked = np.lexsort((-np.nan_to_num(length, nan=_LONGEST_NAP_H), day))
    longest = ranked[run_starts(day[ranked])]
    rows, short = rows[longest], length[longest] < _LONGEST_NAP_H

    # A short sleep that is the day's only entry is a bad night if it ends near the usual time, else a nap.
    local = local_hours(wakes, "wake")[rows]
    usual = usual_hours(person[rows][~short], local[~short], len(codes))
    rows = rows[~short | (np.abs(wrapped(local - usual[person[rows]])) <= _NAP_FROM_USUAL_H)]
    return wakes.iloc[rows[np.lexsort((wake[rows], person[rows]))]]
