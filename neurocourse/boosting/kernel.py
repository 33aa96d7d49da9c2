"""Two-class AdaBoost on Gini stumps, for many settings and training sets at once.

Each combination is a lane. Lanes share the rows and their sort order, and a row that a lane must not
see has weight zero there. The search for the best split then runs across the lanes in SIMD.
"""

import numpy as np
from numpy.typing import NDArray

from neurocourse.boosting.splits import best_splits
from neurocourse.compiled import compiled

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Places = NDArray[np.intp]

COLUMN, THRESHOLD, BELOW, ABOVE, MISSING, WEIGHT = range(6)
"""A stump's fields. BELOW, ABOVE and MISSING are its votes, positive for the positive class."""

_EPSILON = float(np.finfo(np.float64).eps)
_LARGEST = float(np.finfo(np.float64).max)


@compiled(inline="always")
def _vote(negative: float, positive: float, real: bool) -> float:
    if not real:
        return 1.0 if positive > negative else -1.0
    least = _EPSILON * (negative + positive)
    return float(np.log(max(positive, least) / max(negative, least)))


@compiled()
def _next_stump(
    values: Floats,
    order: Places,
    cut: int,
    positive: Flags,
    weights: Floats,
    rate: float,
    real: bool,
    stump: Floats,
) -> bool:
    """Fill in one lane's stump on one column, reweight its rows, and say whether boosting goes on."""
    low_negative = low_positive = high_negative = high_positive = 0.0
    for place in range(cut + 1):
        low_positive += weights[order[place]] * positive[order[place]]
        low_negative += weights[order[place]] * (not positive[order[place]])
    for place in range(cut + 1, order.size):
        high_positive += weights[order[place]] * positive[order[place]]
        high_negative += weights[order[place]] * (not positive[order[place]])
    low, high = low_negative + low_positive, high_negative + high_positive
    error = (min(low_negative, low_positive) + min(high_negative, high_positive)) / (low + high)
    if low == 0 or high == 0 or error >= 0.5:
        return False

    # The threshold lies midway between the nearest rows that this lane sees.
    last, first, least, most = cut, cut + 1, 0, order.size - 1
    while weights[order[last]] == 0:
        last -= 1
    while weights[order[first]] == 0:
        first += 1
    while weights[order[least]] == 0:
        least += 1
    while weights[order[most]] == 0:
        most -= 1
    middle = max(-_LARGEST, min(_LARGEST, values[order[last]] / 2 + values[order[first]] / 2))
    below, above = _vote(low_negative, low_positive, real), _vote(high_negative, high_positive, real)
    strength = 1.0 if real or error == 0 else rate * np.log((1 - error) / error)
    stump[THRESHOLD] = middle if middle < values[order[first]] else values[order[last]]
    stump[BELOW], stump[ABOVE], stump[WEIGHT] = below * strength, above * strength, strength
    if values[order[least]] < -_LARGEST:
        stump[MISSING] = stump[BELOW]
    elif values[order[most]] > _LARGEST:
        stump[MISSING] = stump[ABOVE]

    # Each side's negative rows are multiplied by its factor, and its positive rows divided.
    step = (rate if real else strength) / 2
    low, high = np.exp(step * below), np.exp(step * above)
    scale = 1 / (low_negative * low + low_positive / low + high_negative * high + high_positive / high)
    factors = (scale * low, scale / low, scale * high, scale / high)
    for place in range(order.size):
        row = order[place]
        weights[row] = max(weights[row] * factors[2 * (place > cut) + positive[row]], _EPSILON) * (
            weights[row] > 0
        )
    return error > 0


@compiled()
def boost(
    values: Floats,
    order: Places,
    cuts: Flags,
    positive: Flags,
    weights: Floats,
    rates: Floats,
    real: Flags,
    stumps: Floats,
) -> None:
    """Boost up to BLOCK lanes into `stumps` (lane, round, field), which stays zero after a lane stops.

    `values` is (column, row), with missing values as infinities, and `order` sorts each column.
    `cuts` marks the places in that order after which the best split can lie. `weights` is (row, BLOCK)
    and is overwritten. `real` chooses SAMME.R over SAMME.
    """
    found = np.empty(weights.shape[1])
    stopped = 0  # A bit for each lane.
    for round_ in range(stumps.shape[1]):
        best_splits(order, cuts, positive, weights, found)
        for lane in range(rates.size):
            if stopped >> lane & 1:
                continue
            column, cut = divmod(int(found[lane]), order.shape[1])
            stump = stumps[lane, round_]
            stump[COLUMN] = max(column, 0)
            if column < 0 or not _next_stump(
                values[column], order[column], cut, positive, weights[:, lane], rates[lane], real[lane], stump
            ):
                stopped |= 1 << lane
        if stopped + 1 == 1 << rates.size:
            break


@compiled()
def count_correct(values: Floats, positive: Flags, held_out: Flags, stumps: Floats, correct: Floats) -> None:
    """Add to `correct` (round, lane) the held-out rows that each lane gets right after each round."""
    rounds, lanes = correct.shape
    for lane in range(lanes):
        for row in range(values.shape[1]):
            if held_out[row, lane]:
                score = 0.0
                for round_ in range(rounds):
                    value = values[int(stumps[lane, round_, COLUMN]), row]
                    side = BELOW if value <= stumps[lane, round_, THRESHOLD] else ABOVE
                    score += stumps[lane, round_, MISSING if abs(value) > _LARGEST else side]
                    correct[round_, lane] += (score > 0) == positive[row]
