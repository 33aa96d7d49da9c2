"""The paper's six phenotypes, as a fixed rule on level and direction."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.waking.clock import Floats, Integers

PHENOTYPES = (
    "low",
    "lower-middle-rising",
    "lower-middle-falling",
    "upper-middle-rising",
    "upper-middle-falling",
    "high",
)
BANDS = ("low", "lower-middle", "upper-middle", "high")
LEVEL_CUTS = (2, 4, 6)
STABLE = 0.8
"""A phenotype that holds in this share of resamples is counted as stable."""
DEPRESSION_CLASSES = ("none", "slight", "depressed")

_BY_BAND_AND_RISING = np.array([[0, 0], [2, 1], [4, 3], [5, 5]])


def band_numbers(level: Floats) -> Integers:
    """Positions in BANDS. A level on a cut, give or take rounding, is in the band above."""
    return np.digitize(level + 1e-9, LEVEL_CUTS)


def phenotype_numbers(level: Floats, rising: NDArray[np.bool_]) -> Integers:
    """Positions in PHENOTYPES."""
    numbers: Integers = _BY_BAND_AND_RISING[band_numbers(level), rising.astype(np.int64)]
    return numbers


def compared_curves(people: pd.DataFrame, hours: Floats, span: str) -> Floats:
    """A row a person. Over the waking day, a curve is held flat beyond the hours that its level averages."""
    if span == "waking":
        hours = np.clip(hours, *people[["level_from_hour", "level_to_hour"]].to_numpy().T[..., None])
    # Rounding makes equal curves equal, whatever arithmetic led to them.
    mesor, cos, sin = people[["mesor", "cos", "sin"]].to_numpy().round(10).T[..., None]
    curves: Floats = mesor + cos * np.cos(hours * np.pi / 12) + sin * np.sin(hours * np.pi / 12)
    return curves


def probability_column(phenotype: str) -> str:
    return "probability_" + phenotype.replace("-", "_")
