"""Simulated features of two groups that differ by a known amount."""

import numpy as np
import pandas as pd

from neurocourse.boosting.features import Features


def simulate(
    seed: int,
    *,
    positives: int = 17,
    negatives: int = 13,
    features: int = 72,
    informative: int = 3,
    effect: float = 0.0,
) -> tuple[pd.DataFrame, Features]:
    """Groups `ms` and `control`. The first `informative` features differ by `effect` standard deviations."""
    codes = np.array([f"S{number:05}" for number in range(positives + negatives)])
    positive = np.arange(codes.size) < positives
    x = np.random.default_rng(seed).normal(size=(codes.size, features))
    x[positive, :informative] += effect
    names = [f"feature_{number:03}" for number in range(features)]
    long = pd.DataFrame(
        {"participant": codes.repeat(features), "name": names * codes.size, "value": x.ravel()}
    )
    return pd.DataFrame({"participant": codes, "group": np.where(positive, "ms", "control")}), Features(long)
