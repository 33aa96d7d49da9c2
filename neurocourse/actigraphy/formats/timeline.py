"""Rows with a time each, to evenly spaced epochs."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from neurocourse.actigraphy.recording import Floats, Integers, check_size
from neurocourse.errors import InputError

EPOCH_ZERO = datetime.fromisoformat("1970-01-01")


@dataclass(frozen=True)
class Timeline:
    start: datetime
    epoch_seconds: int
    slots: Integers | None
    """Each row's epoch, from 0. None if the rows are the epochs."""

    def spread(self, values: Floats) -> Floats:
        """Each row's value in its epoch, and NaN in epochs that have no row."""
        if self.slots is None:
            return values
        placed = np.full(int(self.slots.max()) + 1, np.nan, dtype=values.dtype)
        placed[self.slots] = values
        return placed

    @property
    def skipped_epochs(self) -> int:
        return 0 if self.slots is None else int((np.bincount(self.slots) == 0).sum())


def timeline(seconds: Floats, counts: Floats, rows: Integers) -> Timeline:
    """Place rows by their times, in seconds since 1970. A row may be repeated, late or out of order."""
    start = EPOCH_ZERO + timedelta(seconds=float(seconds.min()))
    step = float(seconds[1] - seconds[0]) if len(seconds) > 1 else 0.0
    if step >= 1 and step.is_integer() and (np.diff(seconds) == step).all():
        return Timeline(start, int(step), None)
    order = np.argsort(seconds, kind="stable") if (seconds[1:] < seconds[:-1]).any() else slice(None)
    seconds, counts, rows = seconds[order], counts[order], rows[order]
    steps = np.diff(seconds)
    if not steps.any():
        raise InputError("The table needs at least two different times, to tell the length of an epoch.")
    repeats = np.flatnonzero(steps == 0)
    differs = np.nan_to_num(counts[repeats], nan=-1) != np.nan_to_num(counts[repeats + 1], nan=-1)
    if differs.any():
        at = repeats[differs.argmax()]
        raise InputError(
            f"Rows {rows[at]:,} and {rows[at + 1]:,} have the same time and different counts. "
            "If a spreadsheet dropped the seconds, send the file as it was exported. "
            "If the clocks went back, set the option `timezone`."
        )
    epoch = round(float(np.quantile(steps[steps > 0], 0.5, method="lower")))
    check_size((seconds[-1] - seconds[0]) / max(epoch, 1), epoch)
    astray = np.flatnonzero((steps[:-1] + steps[1:] == 2 * epoch) & (steps[:-1] > 0) & (steps[1:] > 0))
    steps[astray] = steps[astray + 1] = epoch  # a single timestamp that is early or late
    # Each row takes the nearest epoch that is still free, which forgives restarts that shift the phase.
    ranks = np.concatenate([[0], np.cumsum(steps > 0)])
    nearest = np.rint(np.concatenate([[0], np.cumsum(steps)]) / epoch).astype(np.int64)
    slots = np.maximum.accumulate(nearest - ranks) + ranks
    adrift = np.abs(slots * epoch - (seconds - seconds[0])) > max(2 * epoch, 60)
    if adrift.any():
        raise InputError(
            f"By row {rows[adrift.argmax()]:,} the times no longer advance in steps of {epoch} s. "
            "Export the recording with one epoch length."
        )
    in_file_order = np.empty_like(slots)
    in_file_order[order] = slots
    return Timeline(start, epoch, in_file_order)
