"""Find the periods of rest, and choose each day's main sleep.

The rule reads no clock, so it serves day sleepers, and no absolute count, so it serves any device.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from neurocourse.actigraphy.minutes import SUSPECT_MINUTES, Minutes
from neurocourse.actigraphy.recording import Flags, Floats, Integers
from neurocourse.actigraphy.series import covered, runs

SHORTEST_NIGHT_MINUTES = 160
"""As in Tudor-Locke et al. (2014)."""
_EVIDENCE_MINUTES = 25
_UNWORN_EVIDENCE = -0.25
_LONGEST_BREAK_MINUTES = 120
_LONGEST_REST_MINUTES = 20 * 60
_SEEN_UP_MINUTES = 5
_SHORTEST_SHOWER_MINUTES, _LONGEST_SHOWER_MINUTES = 12, 45
_UP_AND_ABOUT_MINUTES = 7
_BESIDE_MINUTES = 30
_ROUSING_MINUTES = 15
_SAME_DAY_MINUTES = 16 * 60
_DWARFS = 1.5
_BLOCK_MINUTES, _FEWEST_BLOCKS = 120, 10


@dataclass(frozen=True)
class Rest:
    """In minutes from the start of the recording."""

    start: int
    stop: int
    worn: int
    wake_seen: bool
    """False if the recording or the wear ends before the person is seen to get up."""
    complete: bool
    """Seen from before its start, with next to none of it unworn."""


def find_rests(minutes: Minutes) -> tuple[list[Rest], Flags]:
    """The rests, and the worn minutes once stretches too lifeless to be sleep are taken out."""
    evidence = np.where(minutes.quiet, 1.0, -_weight_of_movement(minutes))
    evidence[_put_down(minutes)] = 0
    evidence[~minutes.worn] = _UNWORN_EVIDENCE
    spans = _joined(_best_spans(evidence, _EVIDENCE_MINUTES))
    lifeless = [span for span in spans if _is_lifeless(minutes, *span)]
    worn = minutes.worn & ~covered(lifeless, len(evidence))
    awake = worn & ~minutes.quiet
    spans = [(_settled(evidence, *span), _roused(minutes, span[1])) for span in spans if span not in lifeless]
    rests = [
        Rest(
            start,
            stop,
            worn=int(worn[start:stop].sum()),
            wake_seen=bool(
                awake[stop : stop + 60].sum() >= _SEEN_UP_MINUTES and awake[stop : stop + 15].any()
            ),
            complete=bool(
                awake[max(start - 60, 0) : start].sum() >= _SEEN_UP_MINUTES
                and worn[start:stop].mean() >= 0.95
            ),
        )
        for start, stop in spans
    ]
    return rests, worn


def _weight_of_movement(minutes: Minutes) -> float:
    """How many quiet minutes one of movement outweighs: one, unless the wearer is often quiet while awake.

    That is so for a device on the hip, and for someone who mostly sits. Their days must still count against rest.
    """
    blocks = len(minutes.worn) // _BLOCK_MINUTES
    worn, quiet = (
        flags[: blocks * _BLOCK_MINUTES].reshape(blocks, _BLOCK_MINUTES)
        for flags in (minutes.worn, minutes.quiet)
    )
    shares = quiet[worn.all(axis=1)].mean(axis=1)
    if len(shares) < _FEWEST_BLOCKS:
        return 1.0
    # The odds of a quiet minute. Whatever their habits, a quarter of the time is waking, and a sixth is sleep.
    awake, asleep = (share / max(1 - share, 0.01) for share in np.quantile(shares, [1 / 4, 5 / 6]))
    if awake > 9 or asleep < 2.5 * awake:  # No day and night: a device that lies somewhere and is bumped.
        return 1.0
    return float(max(1.0, min(2 * awake, np.sqrt(awake * asleep))))


def _put_down(minutes: Minutes) -> Flags:
    """Stillness without a stir between two spells of unbroken movement, as when a watch is off for a shower.

    Someone who falls asleep settles first.
    """
    moving = covered(runs(minutes.worn & ~minutes.quiet, _UP_AND_ABOUT_MINUTES), len(minutes.still))
    spans = [
        (start, stop)
        for start, stop in runs(minutes.still, _SHORTEST_SHOWER_MINUTES)
        if stop - start < _LONGEST_SHOWER_MINUTES
        # The minute in which it is taken off or put on may be a quiet one.
        if moving[max(start - 2, 0) : start].any() and moving[stop : stop + 2].any()
    ]
    return covered(spans, len(moving))


def _best_spans(evidence: Floats, cost: float) -> list[tuple[int, int]]:
    """The spans with the largest total evidence, when each span costs `cost`.

    They are the rises of the running sum from trough to peak, ignoring swings smaller than the cost.
    """
    total = np.concatenate([[0], np.cumsum(evidence)])
    turns = np.concatenate([[0], np.flatnonzero(np.diff(evidence > 0)) + 1, [len(evidence)]])
    spans = []
    rising, trough, peak, low, high = False, 0, 0, 0.0, 0.0
    for at, value in zip(turns.tolist(), total[turns].tolist(), strict=True):
        if rising:
            if value > high:
                peak, high = at, value
            elif high - value > cost:
                spans.append((trough, peak))
                rising, trough, low = False, at, value
        elif value <= low:
            trough, low = at, value
        elif value - low > cost:
            rising, peak, high = True, at, value
    return [*spans, (trough, peak)] if rising else spans


def _joined(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """A waking is part of the night if clearly more sleep lies on each side of it."""
    joined = spans[:1]
    for start, stop in spans[1:]:
        first, last = joined[-1]
        if start - last <= min(_LONGEST_BREAK_MINUTES, (last - first) / _DWARFS, (stop - start) / _DWARFS):
            joined[-1] = (first, stop)
        else:
            joined.append((start, stop))
    return joined


def _settled(evidence: Floats, start: int, stop: int) -> int:
    """A quiet evening shades into sleep, so for the start movement counts double."""
    if stop - start < SHORTEST_NIGHT_MINUTES:
        return start
    within = evidence[start:stop]
    deep = _best_spans(np.where(within < 0, 2 * within, within), 2 * _EVIDENCE_MINUTES)
    return start + deep[0][0] if deep and deep[0][0] < len(within) / 2 else start


def _roused(minutes: Minutes, stop: int) -> int:
    """Waking begins with small stirs. Fit a step from nothing to the next hour's activity, by least squares.

    Square roots even out the counts' variance.
    """
    roots = np.sqrt(minutes.counts[stop : stop + 60])
    if len(roots) < 60 or np.isnan(roots).any():
        return stop
    return stop + int(np.cumsum([0, *(roots.mean() / 2 - roots[:_ROUSING_MINUTES])]).argmax())


def _is_lifeless(minutes: Minutes, start: int, stop: int) -> bool:
    """Longer than any sleep, or with too few stirs for one.

    Sleepers stir three or more times an hour. The benefit of the doubt shrinks where an unworn device is
    likely: at either end of the recording, and next to hours of non-wear.
    """
    around = slice(max(start - _BESIDE_MINUTES, 0), stop + _BESIDE_MINUTES)
    if (~minutes.worn[around] & ~np.isnan(minutes.counts[around])).any():
        least_per_hour = 2.0
    elif stop - start < SHORTEST_NIGHT_MINUTES:
        return False
    else:
        least_per_hour = 1.0 if start < _BESIDE_MINUTES or stop > len(minutes.worn) - _BESIDE_MINUTES else 0.4
    moving = ~minutes.still[start:stop]
    stirs = max(len(runs(moving)), moving.sum() / 5)  # A device that never reads 0 has one unbroken run.
    return stop - start > _LONGEST_REST_MINUTES or stirs < least_per_hour * (stop - start) / 60


def main_sleeps(rests: list[Rest], dates: Integers) -> set[int]:
    """Which rests are nights: the longest to end on each date, unless a far longer one lies near."""
    chosen: dict[int, int] = {}
    for index in sorted(range(len(rests)), key=lambda index: -rests[index].worn):
        rest, date = rests[index], int(dates[index])
        neighbours = [rests[chosen[day]] for day in (date - 1, date + 1) if day in chosen]
        dwarfed = any(
            abs(other.start + other.stop - rest.start - rest.stop) / 2 < _SAME_DAY_MINUTES
            and other.worn > _DWARFS * rest.worn
            for other in neighbours
        )
        if rest.worn >= SHORTEST_NIGHT_MINUTES and date not in chosen and not dwarfed:
            chosen[date] = index
    return set(chosen.values())


def daytime_removals(minutes: Minutes, nights: list[Rest]) -> Flags:
    """Outside the main sleep, an hour and a half with at most one faint blip is a watch on a table."""
    by_day = ~covered([(night.start, night.stop) for night in nights], len(minutes.still))
    still = runs(minutes.still & by_day, 5)
    bridged = [
        (start, stop)
        for (start, pause), (resume, stop) in pairwise(still)
        if resume - pause <= 2 and minutes.quiet[pause:resume].all()
    ]
    return covered([span for span in still + bridged if span[1] - span[0] >= SUSPECT_MINUTES], len(by_day))
