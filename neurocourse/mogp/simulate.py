"""Simulated totals that follow a few known curves, as the mixture assumes."""

from typing import NamedTuple

import numpy as np

from neurocourse.als.scale import MAXIMUM
from neurocourse.mogp.process import Floats, Rows

# Years from onset to half function, and how abruptly it is lost.
CURVES = np.array([(1.2, 2.0), (2.2, 3.5), (2.8, 1.0), (4.5, 2.0), (10.0, 1.2)])


class PlantedCourses(NamedTuple):
    person: Rows
    years: Floats
    totals: Floats
    truth: Rows
    """Each person's row of CURVES."""


def true_totals(curve: Rows | int, years: Floats) -> Floats:
    return np.asarray(MAXIMUM["total"] * 0.5 ** ((years / CURVES[curve, 0]) ** CURVES[curve, 1]))


def simulate(n: int, seed: int = 0, *, curves: int = len(CURVES), noise_sd: float = 2) -> PlantedCourses:
    """`n` people on the first few CURVES, each with 4 to 10 roughly quarterly visits."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(curves, size=n)
    person, visit = np.nonzero(np.arange(10) < rng.integers(4, 11, size=(n, 1)))
    days = rng.integers(180, 730, size=n)[person] + 91 * visit + rng.integers(-20, 21, size=len(visit))
    years = days / 365.25
    totals = np.rint(true_totals(truth[person], years) + rng.normal(0, noise_sd, len(years)))
    return PlantedCourses(person, years, np.clip(totals, 0, MAXIMUM["total"]), truth)


def likeliest_curves(planted: PlantedCourses) -> Rows:
    """Each person's nearest true curve. The curves cross, so even this does not recover everybody."""
    misfits = [
        np.bincount(planted.person, (planted.totals - true_totals(curve, planted.years)) ** 2)
        for curve in range(planted.truth.max() + 1)
    ]
    return np.asarray(np.argmin(misfits, axis=0))
