"""The cosinor curve itself. Coefficients run MESOR, cos, sin, then cos and sin of each further harmonic."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neurocourse.waking.clock import Floats

COEFFICIENTS = ("mesor", "cos", "sin", "cos2", "sin2", "cos3", "sin3")
"""Their columns in a result table. Harmonics that were not fitted hold 0."""

_SEARCH_POINTS = 144
_NEWTON_STEPS = 4


def basis(hours: ArrayLike, period_h: float = 24, harmonics: int = 1) -> Floats:
    """A row of regressors for each time."""
    cycles = np.asarray(hours, dtype=float) / period_h
    angle = (cycles - np.rint(cycles)) * (2 * np.pi)
    columns = np.ones((len(angle), 1 + 2 * harmonics))
    for harmonic in range(1, harmonics + 1):
        columns[:, 2 * harmonic - 1] = np.cos(harmonic * angle)
        columns[:, 2 * harmonic] = np.sin(harmonic * angle)
    return columns


def curve(coefficients: ArrayLike, hours: ArrayLike, period_h: float = 24) -> Floats:
    """One curve, or a row for each, at the given hours."""
    weights = np.asarray(coefficients, dtype=float)
    values: Floats = weights @ basis(hours, period_h, weights.shape[-1] // 2).T
    return values


def coefficient_columns(coefficients: Floats) -> dict[str, Floats]:
    padded = np.zeros((len(coefficients), len(COEFFICIENTS)))
    padded[:, : coefficients.shape[1]] = coefficients
    return dict(zip(COEFFICIENTS, padded.T, strict=True))


def coefficients_in(table: pd.DataFrame) -> Floats:
    """The coefficients in a result table, a row for each of its rows."""
    found: Floats = table.filter(COEFFICIENTS).to_numpy(dtype=float)
    return found


def turned(rows: Floats) -> Floats:
    """The derivative of rows of `basis` by the angle of the main period."""
    order = np.arange(1, rows.shape[1] // 2 + 1)
    slope = np.zeros_like(rows)
    slope[:, 1::2], slope[:, 2::2] = -order * rows[:, 2::2], order * rows[:, 1::2]
    return slope


def peak_hours(coefficients: Floats, period_h: float) -> Floats:
    """When each curve is highest, from 0 up to the period."""
    harmonics = coefficients.shape[1] // 2
    if harmonics == 1:
        angle = np.arctan2(coefficients[:, 2], coefficients[:, 1])
    else:
        grid, spacing = np.linspace(0, 2 * np.pi, _SEARCH_POINTS, endpoint=False, retstep=True)
        angle = grid[np.argmax(curve(coefficients, grid, 2 * np.pi), axis=1)]
        for _ in range(_NEWTON_STEPS):
            first = turned(basis(angle, 2 * np.pi, harmonics))
            slope, bend = (first * coefficients).sum(axis=1), (turned(first) * coefficients).sum(axis=1)
            angle -= np.clip(
                np.divide(slope, bend, out=np.zeros_like(slope), where=bend < 0), -spacing, spacing
            )
    hours: Floats = angle * (period_h / (2 * np.pi)) % period_h
    return np.where(hours > period_h * (1 - 1e-12), 0.0, hours)
