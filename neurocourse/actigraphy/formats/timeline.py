"""Rows with a time each, to evenly spaced epochs."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import get_args

import numpy as np
import pyarrow as pa

from neurocourse.actigraphy.clock import Clock
from neurocourse.actigraphy.recording import Floats, Integers, check_size
from neurocourse.errors import InputError
from neurocourse.tabular.times import DateOrder, parse_times

EPOCH_ZERO = datetime.fromisoformat("1970-01-01")
_SAMPLED_ROWS = 200
_HOUR = 3600


@dataclass(frozen=True)
class Timeline:
    start: datetime
    epoch_seconds: int
    slots: Integers
    """Each row's epoch, from 0."""
    offset: int | None = None

    def spread(self, values: Floats) -> Floats:
        """Each row's value in its epoch, and NaN in epochs that have no row."""
        placed = np.full(int(self.slots.max()) + 1, np.nan)
        placed[self.slots] = values
        return placed

    @property
    def skipped_epochs(self) -> int:
        return int((np.bincount(self.slots) == 0).sum())


def date_order(stamps: pa.ChunkedArray, likely: DateOrder | None, other_dates: list[str]) -> DateOrder:
    """The order under which the rows advance most evenly. Within one day, other evidence must settle it."""
    sample = stamps.take(np.linspace(0, len(stamps) - 1, _SAMPLED_ROWS).astype(int)).combine_chunks()
    clocks = {order: parse_times(sample, order).clock for order in get_args(DateOrder)}
    cost = {
        order: (
            int(np.isnat(clock).sum()),
            int(np.abs(np.diff(clock[~np.isnat(clock)].view(np.int64))).sum()),
        )
        for order, clock in clocks.items()
    }
    best: list[DateOrder] = [order for order in cost if cost[order] == min(cost.values())]
    if all(clocks[order].tobytes() == clocks[best[0]].tobytes() for order in best):
        return best[0]
    others = pa.array(other_dates, pa.string())
    best = [order for order in best if not parse_times(others, order).bad.any()]
    if len(best) == 1:
        return best[0]
    if likely in best:
        return likely
    raise InputError(
        "The dates could put the day or the month first, and the recording does not cross midnight. "
        "Set the option `date_order` to dmy or mdy."
    )


def timeline(seconds: Floats, counts: Floats, rows: Integers) -> Timeline:
    """Place rows by their times, in seconds since 1970. A row may be repeated, late or out of order."""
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
            "A spreadsheet may have dropped the seconds: send the file as it was exported."
        )
    epoch = round(float(np.quantile(steps[steps > 0], 0.5, method="lower")))
    check_size((seconds[-1] - seconds[0]) / max(epoch, 1), epoch)
    # Rounding each step forgives a single late timestamp, and a restart that shifts the epochs' phase.
    slots = np.concatenate([[0], np.cumsum(np.maximum(np.rint(steps / epoch), steps > 0))]).astype(np.int64)
    adrift = np.abs(slots * epoch - (seconds - seconds[0])) > max(2 * epoch, 60)
    if adrift.any():
        raise InputError(
            f"By row {rows[adrift.argmax()]:,} the times no longer advance in steps of {epoch} s. "
            "Export the recording with one epoch length."
        )
    in_file_order = np.empty_like(slots)
    in_file_order[order] = slots
    return Timeline(EPOCH_ZERO + timedelta(seconds=float(seconds[0])), epoch, in_file_order)


def without_clock_changes(seconds: Floats, clock: Clock) -> Floats:
    """Devices ignore daylight saving, but a table that software has localised jumps an hour with it."""
    steps = np.diff(seconds)
    usual = float(np.median(steps[:1000])) if len(steps) else 0
    for at in np.flatnonzero(np.abs(steps - usual) == _HOUR).tolist():
        if clock.jumps_after(EPOCH_ZERO + timedelta(seconds=float(seconds[at])), usual) == steps[at] - usual:
            steps[at] = usual
    return np.concatenate([seconds[:1], seconds[0] + np.cumsum(steps)])
