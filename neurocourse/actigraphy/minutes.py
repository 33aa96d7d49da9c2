"""A recording minute by minute, in terms that do not depend on the brand: worn or not, quiet or not."""

from dataclasses import dataclass

import numpy as np

from neurocourse.actigraphy.recording import Flags, Floats, Recording
from neurocourse.actigraphy.scoring import van_hees
from neurocourse.actigraphy.series import covered, runs, summed

UNWORN_MINUTES = 180
"""Sleepers turn over: a wrist hardly ever lies wholly still for this long."""
SUSPECT_MINUTES = 90
"""Choi et al. (2011) take this much stillness as non-wear. It happens in a night's sleep, but not by day."""
_BESIDE_UNWORN_MINUTES = 60
_BUMP_MINUTES = 10
_LONGEST_DEEP_SLEEP_MINUTES = 300
_FLANK_MINUTES = 30
_QUIET_SHARE, _MOST_QUIET_SHARE = 0.05, 0.2
_STILL_MG, _STILL_DEGREES = 13, 3


@dataclass(frozen=True)
class Minutes:
    counts: Floats
    level: float
    """The mean count of a minute with movement: the wearer's own scale."""
    still: Flags
    """Nothing moves at all."""
    quiet: Flags
    """No more movement than is usual in sleep."""
    worn: Flags


def by_minute(recording: Recording, flagged_off: Flags) -> Minutes:
    """`flagged_off` marks the epochs that are missing or known to be off the wrist."""
    epoch = recording.epoch_seconds
    counts = summed(recording.counts, epoch, 60, ~flagged_off)
    moving = counts[counts > 0]
    level = float(moving.mean()) if len(moving) else 0.0
    if raw := recording.acceleration:
        turning = np.abs(np.diff(raw.angle, prepend=raw.angle[:1])) > _STILL_DEGREES
        shaking = summed(raw.spread, epoch, 60) > _STILL_MG * 60 / epoch
        still = ~shaking & (summed(turning.astype(float), epoch, 60) == 0)
    else:
        still = ~(counts > 0)
    worn = ~np.isnan(counts) & ~_unworn(still | np.isnan(counts), np.isnan(counts))
    if raw:
        quiet = summed(np.where(van_hees(raw.angle, epoch), 1.0, -1.0), epoch, 60) > 0
    else:
        # The quietest sixth of the time is sleep. It reads 0 on most devices, but some have a noise floor.
        floor = float(np.quantile(counts[worn], 1 / 6)) if worn.any() else 0.0
        quiet = counts <= np.clip(3 * floor, _QUIET_SHARE * level, _MOST_QUIET_SHARE * level)
    return Minutes(counts, level, still, quiet, worn)


def _unworn(still: Flags, missing: Flags) -> Flags:
    """Long stillness, and the still hours beside it: a watch on a table is bumped now and then."""
    chains: list[list[tuple[int, int]]] = []
    for start, stop in runs(still, _BESIDE_UNWORN_MINUTES):
        if chains and start - chains[-1][-1][1] <= _BUMP_MINUTES:
            chains[-1].append((start, stop))
        else:
            chains.append([(start, stop)])
    unworn = [
        (chain[0][0], chain[-1][1])
        for chain in chains
        if any(stop - start - missing[start:stop].sum() >= UNWORN_MINUTES for start, stop in chain)
    ]
    return covered([span for span in unworn if not _is_deep_sleep(still, *span)], len(still))


def _is_deep_sleep(still: Flags, start: int, stop: int) -> bool:
    """A watch is taken off and put on by someone awake. A few still hours with sleep on both sides are sleep."""
    if (
        stop - start > _LONGEST_DEEP_SLEEP_MINUTES
        or start < _FLANK_MINUTES
        or stop > len(still) - _FLANK_MINUTES
    ):
        return False
    return bool(
        min(still[start - _FLANK_MINUTES : start].mean(), still[stop : stop + _FLANK_MINUTES].mean()) > 2 / 3
    )
