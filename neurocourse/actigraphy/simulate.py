"""Simulated wrist counts with known sleep. `simulated_files` writes them as each device would."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from neurocourse.actigraphy.recording import Flags, Integers

Span = tuple[datetime, datetime]


@dataclass(frozen=True)
class Simulated:
    """Times are on the device's clock."""

    start: datetime
    epoch_seconds: int
    counts: Integers
    asleep: Flags
    sleeps: list[Span]

    def times(self) -> list[datetime]:
        step = timedelta(seconds=self.epoch_seconds)
        return [self.start + step * epoch for epoch in range(len(self.counts))]


def habitual_sleeps(start: datetime, days: float, *, wake_hour: float = 7, seed: int = 0) -> list[Span]:
    """A sleep of about 7.5 hours a day, each end varying by about half an hour."""
    rng = np.random.default_rng([seed, 1])
    midnight = start.replace(hour=0, minute=0, second=0)
    sleeps = []
    for day in range(int(days) + 3):
        early, late = np.rint(rng.normal(0, 30, 2)).tolist()
        usual = midnight + timedelta(days=day, hours=wake_hour)
        sleeps.append((usual + timedelta(minutes=early - 450), usual + timedelta(minutes=late)))
    return sleeps


def simulate(
    start: datetime,
    days: float,
    *,
    epoch_seconds: int = 60,
    sleeps: Sequence[Span] | None = None,
    unworn: Sequence[Span] = (),
    level: float = 300,
    seed: int = 0,
) -> Simulated:
    """By day, spells of activity around `level` counts a minute and of sitting; in sleep, brief turns."""
    rng = np.random.default_rng(seed)
    sleeps = habitual_sleeps(start, days, seed=seed) if sleeps is None else list(sleeps)
    size = round(days * 86_400 / epoch_seconds)
    minutes = -(-size * epoch_seconds // 60)

    def during(spans: Sequence[Span]) -> Flags:
        flags = np.zeros(minutes, dtype=bool)
        for span in spans:
            first, last = (max(round((time - start).total_seconds() / 60), 0) for time in span)
            flags[first:last] = True
        return flags

    asleep = during(sleeps)
    spells = np.repeat(rng.lognormal(-0.3, 0.8, minutes), rng.integers(5, 40, minutes))[:minutes]
    awake = level * spells * rng.gamma(2, 0.5, minutes) * (rng.random(minutes) > 0.1 / (spells + 0.2))
    turns = np.convolve(rng.random(minutes) < 0.05, [1, 0.4])[:minutes]
    rate = np.where(asleep, turns * level * rng.exponential(0.3, minutes), awake)
    rate[during(unworn)] = 0
    minute = np.arange(size) * epoch_seconds // 60
    counts = rng.poisson(rate[minute] * epoch_seconds / 60)
    end = start + timedelta(days=days)
    seen = [(onset, wake) for onset, wake in sleeps if start < wake < end]
    return Simulated(start, epoch_seconds, counts, asleep[minute], seen)
