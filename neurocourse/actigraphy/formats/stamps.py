"""A table's times, read a piece at a time into seconds on one unbroken clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import get_args

import numpy as np
import pyarrow as pa

from neurocourse.actigraphy.clock import Clock
from neurocourse.actigraphy.formats.timeline import EPOCH_ZERO
from neurocourse.actigraphy.recording import Floats, Integers
from neurocourse.errors import InputError
from neurocourse.tabular.times import DateOrder, parse_times

_SAMPLED_ROWS = 200
_ROWS_PAST_MIDNIGHT = 86_401
_HOUR = 3600


@dataclass
class Stamps:
    clock: Clock
    order: DateOrder | None
    """Found from the rows, if not given."""
    zoned: bool = True
    """Whether an offset or a Z after a time is to be believed."""
    likely_order: DateOrder | None = None
    other_dates: Sequence[str] = ()
    """From the file's header."""
    offset: int | None = None
    """That of the first time, if the times carry offsets."""
    _waiting: list[tuple[pa.StringArray, Integers]] = field(default_factory=list)
    _read: list[Floats] = field(default_factory=list)

    def add(self, texts: pa.StringArray, rows: Integers) -> None:
        if len(rows):
            self._waiting.append((texts, rows))
        if sum(len(rows) for _, rows in self._waiting) >= _ROWS_PAST_MIDNIGHT:
            self._read_waiting()

    def seconds(self) -> Floats:
        """Since 1970, on the clock of the first row."""
        self._read_waiting()
        seconds = np.concatenate(self._read)
        self._read.clear()
        if self.offset is None:
            _undo_clock_changes(seconds, self.clock)
        return seconds

    def _read_waiting(self) -> None:
        self.order = self.order or self._find_order()
        for texts, rows in self._waiting:
            self._read.append(self._parse(texts, rows))
        self._waiting.clear()

    def _find_order(self) -> DateOrder:
        """The order under which the rows advance most evenly. Within one day, other evidence must settle it."""
        texts = pa.concat_arrays([texts for texts, _ in self._waiting])
        sample = texts.take(np.linspace(0, len(texts) - 1, _SAMPLED_ROWS).astype(int))
        clocks = {order: parse_times(sample, order).clock for order in get_args(DateOrder)}
        cost = {
            order: (np.isnat(clock).sum(), np.abs(np.diff(clock[~np.isnat(clock)].view(np.int64))).sum())
            for order, clock in clocks.items()
        }
        best: list[DateOrder] = [order for order in cost if cost[order] == min(cost.values())]
        if all(clocks[order].tobytes() == clocks[best[0]].tobytes() for order in best):
            return best[0]
        others = pa.array(self.other_dates, pa.string())
        best = [order for order in best if not parse_times(others, order).bad.any()]
        if len(best) == 1:
            return best[0]
        likely = "dmy" if "." in (sample[0].as_py() or "")[:3] else self.likely_order
        if likely in best:
            return likely
        raise InputError(
            "The dates could put the day or the month first, and the recording does not cross midnight. "
            "Set the option `date_order` to dmy or mdy."
        )

    def _parse(self, texts: pa.StringArray, rows: Integers) -> Floats:
        times = parse_times(texts, self.order)
        unread = (
            np.isnat(times.clock)
            | (times.clock < np.datetime64("1900"))
            | (times.clock > np.datetime64("2200"))
        )
        if unread.any():
            raise InputError(
                f"The time in row {rows[unread.argmax()]:,} cannot be read. "
                "Write the date and the time, like 2026-03-01 08:30:00."
            )
        seconds = times.clock.view(np.int64) / 1e6
        if not self.zoned:
            return seconds
        if not self._read and not np.isnan(times.offset[0]):
            # Z gives the instant, but not the local clock.
            self.offset = self.clock.offset_at(seconds[0]) if times.utc[0] else int(times.offset[0])
        unlike = np.isnan(times.offset) != (self.offset is None)
        if unlike.any():
            raise InputError(
                f"Some times carry an offset and others do not, as in row {rows[unlike.argmax()]:,}. "
                "Write them all one way."
            )
        return seconds if self.offset is None else seconds - (times.offset - self.offset) * 60


def _undo_clock_changes(seconds: Floats, clock: Clock) -> None:
    """Devices ignore daylight saving, but a table that software has localised jumps an hour with it."""
    jumps = np.diff(seconds)
    usual = float(np.median(jumps[:1000])) if len(jumps) else 0
    jumps -= usual
    changes = [
        at
        for at in np.flatnonzero((jumps == _HOUR) | (jumps == -_HOUR)).tolist()
        if clock.jumps_after(EPOCH_ZERO + timedelta(seconds=float(seconds[at])), usual) == jumps[at]
    ]
    for at in changes:
        seconds[at + 1 :] -= jumps[at]
