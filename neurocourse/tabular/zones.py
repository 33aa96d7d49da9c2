"""Local times to instants, by the zone that each person was in then."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Integers = NDArray[np.int64]

MINUTE = 60 * 10**6
_HOUR = 60 * MINUTE
_WIDEST_OFFSET_HOURS = 15
# A person's number and a second between 1425 and 2514 fit one sortable integer.
_SECOND_BITS = 35


def _sort_key(person: Integers, micros: Integers) -> Integers:
    half = 2 ** (_SECOND_BITS - 1)
    return np.asarray((person << _SECOND_BITS) + np.clip(micros // 10**6, -half, half - 1) + half)


@dataclass(frozen=True)
class Timeline:
    """The zones of people numbered from 0. Times are in microseconds since 1970."""

    starts: Integers
    zone: Integers
    names: list[str]
    anyone_moves: bool

    @classmethod
    def of(cls, codes: pd.Index, zones: pd.DataFrame | None, default: str) -> "Timeline":
        """`zones` has `participant, since, timezone`. Until a person's first row, they are in `default`."""
        person, since = np.arange(len(codes)), np.full(len(codes), np.iinfo(np.int64).min)
        names = np.full(len(codes), default, dtype=object)
        if zones is not None and len(zones):
            zones = zones[zones["participant"].isin(codes)]
            person = np.append(person, codes.get_indexer(zones["participant"]))
            since = np.append(since, pd.DatetimeIndex(zones["since"]).as_unit("us").asi8)  # NaT sorts first
            names = np.append(names, zones["timezone"].fillna(default).to_numpy(object))
        starts = pd.Series(names, index=_sort_key(person, since))
        starts = starts[~starts.index.duplicated(keep="last")].sort_index()
        zone, distinct = pd.factorize(starts.to_numpy())
        return cls(starts.index.to_numpy(), zone, list(distinct), len(starts) > len(codes))

    def offset_at(self, person: Integers, instant: Integers) -> Integers:
        """Minutes east of UTC."""
        if self.anyone_moves:
            person = np.searchsorted(self.starts, _sort_key(person, instant), side="right") - 1
        zone = self.zone[person]
        offset = np.zeros(len(instant), dtype=np.int64)
        for number in np.flatnonzero(np.bincount(zone)):
            there = zone == number
            utc = pd.DatetimeIndex(instant[there].view("datetime64[us]"), tz="UTC")
            offset[there] = (utc.tz_convert(self.names[number]).tz_localize(None).asi8 - utc.asi8) // MINUTE
        return offset

    def offset_of_local(self, person: Integers, clock: Integers) -> tuple[Integers, Integers]:
        """Each local time's offset, and how often the clock showed it: 0 if skipped, 2 if repeated."""
        reach = _WIDEST_OFFSET_HOURS * _HOUR
        offset = self.offset_at(person, clock - reach)
        steady = offset == self.offset_at(person, clock + reach)
        if self.anyone_moves:
            steady &= offset == self.offset_at(person, clock - offset * MINUTE)
        shown = np.ones(len(clock), dtype=np.int64)

        near = np.flatnonzero(~steady)
        person, clock = person[near], clock[near]
        fits = []
        for shift in range(-reach, reach + 1, 3 * _HOUR):
            candidate = self.offset_at(person, clock + shift)
            fits.append(
                np.where(self.offset_at(person, clock - candidate * MINUTE) == candidate, candidate, np.nan)
            )
        most, least = np.fmax.reduce(fits), np.fmin.reduce(fits)
        shown[near] = np.where(np.isnan(most), 0, np.where(most == least, 1, 2))
        offset[near] = np.where(np.isnan(most), offset[near], most)
        return offset, shown
