"""One map: a sheet bent through the data, with Gaussian noise on continuous columns and softmax on the rest."""

from dataclasses import dataclass

import numpy as np

from neurocourse.maps.data import Data
from neurocourse.maps.grid import Floats, Grid

LEAST_VARIANCE = 1e-3
"""Of standardised columns. Without a floor, a sheet through tied values has unbounded likelihood."""
_RAREST = 0.02
_HALVINGS = 12
_TINY = 1e-9


@dataclass(frozen=True)
class Sheet:
    weights: Floats
    """By basis function and output. They give means of continuous columns, and logits of levels."""
    variance: float
    share: float = 1.0
    """Of its parent's people."""


def free_parameters(data: Data, grid: Grid) -> int:
    return (grid.bases**2 + 1) * (data.outputs - len(data.sizes)) + (data.continuous > 0)


def flat_sheet(data: Data, grid: Grid, share: float = 1.0) -> Sheet:
    """The start: the plane of the first two principal components."""
    mean, centred = data.centred()
    variances, axes = np.linalg.eigh((centred.T * data.weights) @ centred / data.total)
    variances, axes = np.maximum(variances[::-1], 0), axes[:, :-3:-1]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])  # LAPACK's signs are arbitrary.
    spans = np.sqrt(variances[:2]) / grid.nodes.std(axis=0)
    plane = mean + (grid.nodes * spans) @ axes.T
    plane[:, data.continuous :] = np.log(np.maximum(plane[:, data.continuous :], _RAREST))
    half_gap = np.mean((spans * 2 / (grid.side - 1)) ** 2) / 2
    gram = grid.phi.T @ grid.phi + 1e-6 * np.eye(grid.phi.shape[1])
    variance = max(*variances[2:3], half_gap, LEAST_VARIANCE)
    return Sheet(np.linalg.solve(gram, grid.phi.T @ plane), float(variance), share)


def expected_values(sheet: Sheet, data: Data, basis: Floats) -> Floats:
    """Means and probabilities at the points whose basis functions are given."""
    outputs = basis @ sheet.weights
    outputs[:, data.continuous :] = np.exp(data.log_softmax(outputs[:, data.continuous :]))
    return outputs


def coefficients(sheet: Sheet, data: Data, grid: Grid) -> Floats:
    """By node, what multiplies a person's statistics to give the log of their joint density with it."""
    outputs, split, end = grid.phi @ sheet.weights, data.continuous, data.outputs
    means, found = outputs[:, :split], np.empty((len(outputs), data.statistics.shape[1]))
    found[:, :split] = means / sheet.variance
    if split < end:
        found[:, split:end] = data.log_softmax(outputs[:, split:])
    found[:, end] = -0.5 / sheet.variance
    found[:, end + 1 :] = (
        -0.5 * (means**2 / sheet.variance + np.log(2 * np.pi * sheet.variance)) @ data.flagged
    )
    found[:, end + 1] += np.log(sheet.share / len(outputs))
    return found


def roughness(sheet: Sheet, data: Data) -> float:
    """What the penalty multiplies. It spares the continuous columns' constant, but keeps every logit finite."""
    constant = sheet.weights[-1, : data.continuous]
    return float(np.vdot(sheet.weights, sheet.weights) - constant @ constant) / 2


def improved(sheet: Sheet, sums: Floats, data: Data, grid: Grid, penalty: float, share: float) -> Sheet:
    """The M-step, from each node's share of the statistics."""
    weights, variance, split = sheet.weights.copy(), sheet.variance, data.continuous
    if split:
        weights[:, :split], variance = _least_squares(sums, data, grid, penalty * variance)
    if split < data.outputs:
        weights[:, split:] = _newton_step(
            weights[:, split:], sums[:, split : data.outputs], data, grid, penalty
        )
    return Sheet(weights, variance, share)


def _grams(grid: Grid, masses: Floats, ridge: Floats) -> Floats:
    """ΦᵀGΦ plus a diagonal, for each column of `masses` as G."""
    return (grid.phi.T * masses.T[:, None]) @ grid.phi + np.diag(ridge)


def _solve_each(matrices: Floats, columns: Floats) -> Floats:
    return np.asarray(np.linalg.solve(matrices, columns.T[:, :, None])[:, :, 0].T)


def _least_squares(sums: Floats, data: Data, grid: Grid, ridge: float) -> tuple[Floats, float]:
    totals, masses = sums[:, : data.continuous], sums[:, data.outputs + 1 :]
    diagonal = np.full(grid.phi.shape[1], ridge)
    diagonal[-1] = _TINY  # Nobody on this map may have been measured in some column.
    grams, moments = _grams(grid, masses, diagonal), grid.phi.T @ totals
    whole = len(grams) == 1
    weights = np.linalg.solve(grams[0], moments) if whole else _solve_each(grams[data.seen_at], moments)
    means, seen = grid.phi @ weights, masses[:, data.seen_at]
    squares = sums[:, data.outputs].sum() + np.vdot(means, seen * means - 2 * totals)
    return weights, max(float(squares / max(seen.sum(), _TINY)), LEAST_VARIANCE)


def _newton_step(weights: Floats, counts: Floats, data: Data, grid: Grid, penalty: float) -> Floats:
    """Each level takes its own Newton step, halved until its column's objective does not fall."""

    def objective(trial: Floats) -> tuple[Floats, Floats]:
        logs = data.log_softmax(grid.phi @ trial)
        return logs, data.pooled((counts * logs).sum(axis=0) - penalty / 2 * (trial**2).sum(axis=0))

    logs, before = objective(weights)
    chances = np.exp(logs)
    expected = data.pooled(counts) * chances
    hessians = _grams(grid, expected * (1 - chances), np.full(len(weights), penalty))
    step = _solve_each(hessians, grid.phi.T @ (counts - expected) - penalty * weights)
    # A column's levels all move at once, which would overshoot: with two levels, exactly twofold.
    step *= np.repeat(1 - 1 / data.sizes, data.sizes)
    for _ in range(_HALVINGS):
        fell = objective(weights + step)[1] < before
        if not fell.any():
            break
        step[:, fell] /= 2
    return np.where(fell, weights, weights + step)
