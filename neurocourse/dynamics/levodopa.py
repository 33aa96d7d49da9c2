"""The worked example: a levodopa response model, and ratings simulated from it. The values are illustrative."""

from typing import Any

import numpy as np
import pandas as pd

MODEL: dict[str, Any] = {
    "equations": [
        "gut' = -ka * gut",
        "plasma' = ka * gut - ke * plasma",
        "brain' = keo * (plasma - brain)",
        "rating = off - benefit * hill(brain, ec50, 3)",
    ],
    "initial": {"gut": 1, "plasma": 0, "brain": 0},
    "parameters": {
        "ka": 2.5,
        "ke": 0.5,
        "keo": {"guess": 1, "min": 0.05, "max": 10},
        "ec50": {"guess": 0.3, "min": 0.01, "max": 2},
        "off": {"guess": 30, "min": 0, "max": 132},
        "benefit": {"guess": 15, "min": 0, "max": 132},
    },
    "observe": {"rating": "motor_rating"},
}
_TYPICAL = {"keo": 1.5, "ec50": 0.25, "off": 38.0, "benefit": 22.0}


def response(hours: Any, keo: float, ec50: float, off: float, benefit: float) -> Any:
    """The model's closed form, so that simulated ratings owe nothing to the solver."""
    rates = np.array([MODEL["parameters"]["ka"], MODEL["parameters"]["ke"], keo])
    gaps = rates - rates[:, None] + np.eye(3)
    brain = rates[0] * keo * np.exp(-np.outer(hours, rates)) @ (1 / gaps.prod(axis=1))
    return off - benefit * brain**3 / (brain**3 + ec50**3)


def simulate(
    people: int, *, seed: int = 0, noise: float = 1.5, minutes: int = 15
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Measurements over the seven hours after one dose, and each person's true parameters."""
    random, hours = np.random.default_rng(seed), np.arange(0, 7 * 60 + 1, minutes) / 60
    truth = pd.DataFrame(
        {name: value * random.lognormal(0, 0.15, people) for name, value in _TYPICAL.items()}
    )
    truth.index = pd.Index([f"L{number + 1:03}" for number in range(people)], name="participant")
    values = np.concatenate([response(hours, **own) for own in truth.to_dict("records")])
    ratings = {
        "participant": truth.index.repeat(len(hours)),
        "time": pd.Timestamp("2025-03-03T08:00Z")
        + pd.to_timedelta(np.tile(hours, people), unit="h").round("s"),
        "name": "motor_rating",
        "value": (values + random.normal(0, noise, len(values))).round(2),
        "unit": "points",
    }
    return pd.DataFrame(ratings), truth
