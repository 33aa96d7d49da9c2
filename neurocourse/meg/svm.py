"""A support vector machine for small samples, quick enough to be trained millions of times.

It solves the dual by sequential minimal optimisation, with the pair rule of Fan, Chen and Lin (2005).
"""

import numpy as np
from numpy.typing import NDArray

from neurocourse.compiled import compiled
from neurocourse.meg.folds import Places
from neurocourse.meg.sample import Floats

_TOLERANCE = 1e-3
_MOST_STEPS = 1_000_000


@compiled()
def _train(kernel: Floats, signs: Floats, order: Places, cost: float, work: Floats) -> float:
    """Gives the intercept, and leaves each training person's signed weight in `work[0]`.

    Each group's errors cost in inverse proportion to its size.
    """
    count = kernel.shape[1]
    weights, left, lowest, highest = work[0], work[1], work[2], work[3]
    positives = 0
    for at in range(count):
        positives += signs[order[at]] > 0
    for at in range(count):
        weights[at], left[at] = 0.0, signs[order[at]]
        highest[at] = cost * count / (2 * positives) if left[at] > 0 else 0.0
        lowest[at] = 0.0 if left[at] > 0 else -cost * count / (2 * (count - positives))

    top = bottom = 0.0
    for _ in range(_MOST_STEPS):
        up, top = 0, -np.inf
        for at in range(count):
            value = left[at] if weights[at] < highest[at] else -np.inf
            if value > top:
                up, top = at, value
        down, bottom, gain, bend = 0, np.inf, 0.0, 1.0
        for at in range(count):
            value = left[at] if weights[at] > lowest[at] else np.inf
            bottom = min(bottom, value)
            gap = max(top - value, 0.0)
            curvature = max(kernel[up, up] + kernel[at, at] - 2 * kernel[up, at], 1e-12)
            if gap * gap * bend > gain * curvature:
                down, gain, bend = at, gap * gap, curvature
        if top - bottom < _TOLERANCE:
            break
        room_up, room_down = highest[up] - weights[up], weights[down] - lowest[down]
        step = min((top - left[down]) / bend, room_up, room_down)
        weights[up] = highest[up] if step == room_up else weights[up] + step
        weights[down] = lowest[down] if step == room_down else weights[down] - step
        for at in range(count):
            left[at] -= step * (kernel[up, at] - kernel[down, at])

    total, free = 0.0, 0
    for at in range(count):
        if lowest[at] < weights[at] < highest[at]:
            total, free = total + left[at], free + 1
    return total / free if free else (top + bottom) / 2


@compiled()
def _decide(row: Floats, intercept: float, work: Floats) -> float:
    for at in range(len(row)):
        intercept += row[at] * work[0, at]
    return intercept


@compiled()
def decide(kernels: Floats, orders: Places, signs: Floats, cost: float, decisions: Floats) -> None:
    """Fill in the decision value of each fold's held-out people. Above 0 predicts the positive group."""
    trained = kernels.shape[2]
    work = np.empty((4, trained))
    for fold in range(len(orders)):
        intercept = _train(kernels[fold], signs, orders[fold], cost, work)
        for at in range(trained, orders.shape[1]):
            decisions[orders[fold, at]] = _decide(kernels[fold, at], intercept, work)


@compiled()
def lower_least_losses(
    kernels: Floats,
    orders: Places,
    shuffles: Floats,
    cost: float,
    sizes: tuple[int, int],
    least: NDArray[np.int64],
) -> None:
    """For each shuffle of the groups, lower `least` to this cell's leave-one-out loss if that is smaller.

    Missing a person costs the size of the other group, so the loss is a whole number that falls as balanced accuracy
    rises. Only the best cell matters, so a cell is given up once it has lost as much as the best so far.
    """
    trained = kernels.shape[2]
    work = np.empty((4, trained))
    for shuffle in range(len(shuffles)):
        signs, loss = shuffles[shuffle], 0
        for fold in range(len(orders)):
            if loss >= least[shuffle]:
                break
            intercept = _train(kernels[fold], signs, orders[fold], cost, work)
            if (_decide(kernels[fold, trained], intercept, work) > 0) != (signs[fold] > 0):
                loss += sizes[1] if signs[fold] > 0 else sizes[0]
        least[shuffle] = min(least[shuffle], loss)
