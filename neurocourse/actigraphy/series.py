"""Small operations on evenly spaced series."""

import numpy as np

from neurocourse.actigraphy.recording import Flags, Floats


def runs(flags: Flags, shortest: int = 1) -> list[tuple[int, int]]:
    """(start, stop) of each stretch of True."""
    starts, stops = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).T
    keep = stops - starts >= shortest
    return list(zip(starts[keep].tolist(), stops[keep].tolist(), strict=True))


def covered(spans: list[tuple[int, int]], size: int) -> Flags:
    flags = np.zeros(size, dtype=bool)
    for start, stop in spans:
        flags[start:stop] = True
    return flags


def summed(counts: Floats, seconds: int, target: int, keep: Flags | None = None) -> Floats:
    """Counts per `target` seconds, of the epochs to `keep`. NaN where no part is left.

    Longer epochs are shared out evenly.
    """
    if seconds == target and keep is None:
        return counts
    keep = ~np.isnan(counts) if keep is None else keep
    step = int(np.gcd(seconds, target))
    if step < seconds:
        counts, keep = np.repeat(counts * (step / seconds), seconds // step), np.repeat(keep, seconds // step)
    parts = target // step
    totals, seen = np.zeros(-(-len(counts) // parts)), np.zeros(-(-len(counts) // parts), dtype=bool)
    for part in range(parts):
        kept = keep[part::parts]
        totals[: len(kept)] += np.where(kept, counts[part::parts], 0)
        seen[: len(kept)] |= kept
    totals[~seen] = np.nan
    return totals


def stretched(flags: Flags, seconds: int, target: int, size: int) -> Flags:
    """The flag in force at the start of each of `size` steps of `target` seconds."""
    if seconds % target == 0:
        return np.repeat(flags, seconds // target)[:size]
    return flags[np.minimum(np.arange(size) * target // seconds, len(flags) - 1)]


def weighted(values: Floats, weights: Floats | list[int], before: int) -> Floats:
    """Sums over a window that begins `before` steps back, with zeros beyond the ends."""
    after = len(weights) - 1 - before
    return np.convolve(values, np.asarray(weights, dtype=float)[::-1])[after : after + len(values)]
