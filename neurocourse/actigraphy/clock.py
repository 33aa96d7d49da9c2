"""The wearer's local time. A device's own clock never follows it after the start."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

_DAY = 86_400


@dataclass(frozen=True)
class Clock:
    zone_at: Callable[[int], ZoneInfo]
    """Where the wearer was at an instant, given in microseconds since 1970."""

    @classmethod
    def always(cls, zone: str) -> "Clock":
        return cls(lambda instant: ZoneInfo(zone))

    def offset_of(self, reading: datetime) -> int:
        """Minutes east of UTC when the local clock read this."""
        moment = reading.replace(tzinfo=UTC)
        for _ in range(2):  # The first guess at the instant is out by the offset itself.
            moment = reading.replace(tzinfo=self.zone_at(int(moment.timestamp() * 1e6)))
        return _minutes(moment)

    def offset_at(self, seconds: float) -> int:
        """Minutes east of UTC at an instant, in seconds since 1970."""
        return _minutes(datetime.fromtimestamp(seconds, self.zone_at(int(seconds * 1e6))))

    def offsets_at(self, micros: NDArray[np.int64]) -> NDArray[np.int16]:
        """`offset_at` for rising instants in microseconds. It looks up one a day, and more around a change."""
        offsets = np.empty(len(micros), dtype=np.int16)
        spans = [(0, len(micros) - 1)] if len(micros) else []
        while spans:
            first, last = spans.pop()
            early, late = micros[first] / 1e6, micros[last] / 1e6
            if late - early <= 2 * _DAY and (offset := self.offset_at(early)) == self.offset_at(late):
                offsets[first : last + 1] = offset
            else:
                spans += [(first, (first + last) // 2), ((first + last) // 2 + 1, last)]
        return offsets

    def jumps_after(self, reading: datetime, seconds: float) -> int:
        """By how many seconds the local clock is moved within `seconds` of reading this."""
        offset = self.offset_of(reading)
        instant = reading.replace(tzinfo=UTC).timestamp() - 60 * offset
        return 60 * (self.offset_at(instant + seconds) - offset)


def _minutes(moment: datetime) -> int:
    return round((moment.utcoffset() or timedelta(0)) / timedelta(minutes=1))
