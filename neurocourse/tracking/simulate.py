"""Simulated fatigue ratings, four a day, from people who are stable or whose level steps up."""

import numpy as np
import pandas as pd

_HOURS = np.array([8, 12, 16, 20])
_MICROS_AN_HOUR = 3_600_000_000


def simulate(
    people: int = 20,
    days: int = 60,
    *,
    seed: int = 0,
    step: float = 0,
    step_day: int = 40,
    stepping: int | None = None,
    day_to_day: float = 0.6,
    start: str = "2026-01-05",
) -> pd.DataFrame:
    """Check-ins in whole points, a tenth of them missed, with a daily rhythm, and good and bad days that cluster.

    The first `stepping` people, by default all, rise by `step` points from `step_day` on.
    `day_to_day` is the standard deviation of a day's level.
    """
    random = np.random.default_rng(seed)
    moods = random.normal(0, day_to_day, (people, days))
    for day in range(1, days):
        moods[:, day] = 0.5 * moods[:, day - 1] + np.sqrt(0.75) * moods[:, day]
    moods[:stepping, step_day:] += step
    level, rhythm, noise = (random.uniform(a, b, (people, 1, 1)) for a, b in ((2, 6), (0, 1), (0.6, 1.2)))
    shape = (people, days, len(_HOURS))
    ratings = level + moods[..., None] + rhythm * (_HOURS - 14) / 6 + noise * random.normal(size=shape)
    hours = 24 * np.arange(days)[:, None] + _HOURS + random.integers(0, 45, shape) / 60
    answered = random.random(shape) > 0.1
    times = np.datetime64(start, "us") + np.round(hours[answered] * _MICROS_AN_HOUR).astype("timedelta64[us]")
    codes = np.array([f"T{number + 1:04}" for number in range(people)])
    return pd.DataFrame(
        {
            "participant": codes[np.nonzero(answered)[0]],
            "time": pd.DatetimeIndex(times, tz="UTC"),
            "time_offset": 0,
            "fatigue": np.clip(np.round(ratings[answered]), 0, 10) + 0.0,
        }
    )
