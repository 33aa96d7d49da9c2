"""The result tables of a recording."""

from dataclasses import dataclass
from datetime import UTC
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from neurocourse.actigraphy.clock import Clock
from neurocourse.actigraphy.recording import Flags, Floats, Integers, Recording
from neurocourse.actigraphy.schema import Scoring
from neurocourse.actigraphy.series import runs, summed
from neurocourse.actigraphy.sleeps import Sleep, measures
from neurocourse.records.symptoms import SYMPTOMS

ACTOGRAM_MINUTES = 10
_RULES: tuple[Scoring, ...] = ("oakley", "cole-kripke", "sadeh", "van-hees")
_INSTANT = pd.DatetimeTZDtype("us", UTC)


@dataclass(frozen=True)
class Timing:
    """Turns seconds from the start of the recording into the wearer's time."""

    start: float
    """Seconds since 1970."""
    clock: Clock

    def columns(self, name: str, elapsed: Any) -> dict[str, Any]:
        return self._columns(name, self._micros(elapsed))

    def steps(self, seconds: int, count: int) -> dict[str, Any]:
        """The column `time` of an evenly spaced table."""
        first, step = int(self._micros(0)), seconds * 10**6
        return self._columns("time", np.arange(first, first + count * step, step, dtype=np.int64)[:count])

    def dates(self, elapsed: Any) -> Integers:
        """Local dates, in days since 1970."""
        micros = self._micros(elapsed)
        return np.asarray((micros // 10**6 + 60 * self.clock.offsets_at(micros).astype(np.int64)) // 86_400)

    def _micros(self, elapsed: Any) -> Integers:
        return np.asarray(np.rint((self.start + np.asarray(elapsed, dtype=float)) * 1e6), dtype=np.int64)

    def _columns(self, name: str, micros: Integers) -> dict[str, Any]:
        instants = pd.DatetimeIndex(micros, dtype=_INSTANT, copy=False).array
        return {name: instants, f"{name}_offset": self.clock.offsets_at(micros)}


def sleep_table(sleeps: list[Sleep], timing: Timing, asleep: Flags, worn: Flags, epoch: int) -> pd.DataFrame:
    dates = timing.dates([sleep.wake for sleep in sleeps]).astype("datetime64[D]")
    return pd.DataFrame(
        {
            "date": pd.arrays.ArrowExtensionArray(pa.array(dates)),
            **timing.columns("bedtime", [sleep.bedtime for sleep in sleeps]),
            **timing.columns("onset", [sleep.onset for sleep in sleeps]),
            **timing.columns("wake", [sleep.wake for sleep in sleeps]),
            **measures(sleeps, asleep, worn, epoch),
            "source": pd.array([sleep.source for sleep in sleeps], dtype="str"),
            "complete": np.array([sleep.complete for sleep in sleeps], dtype=bool),
        },
        copy=False,
    )


def nonwear_table(worn: Flags, timing: Timing, epoch: int) -> pd.DataFrame:
    start, end = np.array(runs(~worn), dtype=float).reshape(-1, 2).T * epoch
    columns = {**timing.columns("start", start), **timing.columns("end", end), "minutes": (end - start) / 60}
    return pd.DataFrame(columns, copy=False)


def epoch_table(
    recording: Recording, timing: Timing, worn: Flags, asleep: Flags, rules: dict[Scoring, Flags]
) -> pd.DataFrame:
    size = len(recording.counts)
    missing, never, always = np.isnan(recording.counts), np.zeros(size, dtype=bool), np.ones(size, dtype=bool)
    columns = timing.steps(recording.epoch_seconds, size)
    columns |= {"counts": recording.counts, "worn": worn, "sleep": asleep}
    for rule in _RULES:
        unscored = missing if rule in rules else always
        columns[rule.replace("-", "_")] = pd.arrays.BooleanArray(rules.get(rule, never), unscored)
    vendor = recording.vendor_asleep
    columns["vendor"] = pd.arrays.BooleanArray(
        *((never, always) if vendor is None else (vendor == 1, np.isnan(vendor)))
    )
    columns["button"] = never if recording.buttons is None else recording.buttons
    return pd.DataFrame(columns, copy=False)


def activity_table(per_minute: Floats, timing: Timing) -> pd.DataFrame:
    """Mean counts a worn minute, in bins that the actogram can draw for a year."""
    seconds = 60 * ACTOGRAM_MINUTES
    means = summed(per_minute, 60, seconds) / summed(np.isfinite(per_minute).astype(float), 60, seconds)
    columns = timing.steps(seconds, len(means))
    return pd.DataFrame(columns | {"counts_per_minute": means}, copy=False)


def rating_table(ratings: pd.DataFrame | None, timing: Timing, seconds: float) -> pd.DataFrame:
    """The check-ins made during the recording."""
    if ratings is None:
        return pd.DataFrame(timing.columns("time", []) | dict.fromkeys(SYMPTOMS, np.empty(0)), copy=False)
    elapsed = (ratings["time"] - pd.Timestamp(timing.start, unit="s", tz=UTC)).dt.total_seconds()
    during = ratings.loc[elapsed.between(0, seconds)].reindex(columns=["time", "time_offset", *SYMPTOMS])
    return during.astype({"time_offset": np.int16}).sort_values("time", ignore_index=True)
