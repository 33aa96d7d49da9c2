"""The loops that predict, score, then learn. Each changes its state in place, so a stream can resume."""

import numpy as np
from numpy.typing import NDArray

from neurocourse.compiled import compiled

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
# Errors fade by these factors a step: quickly for the intervals' width, slowly for the choice of model.
_WIDTH_MEMORY, _CHOICE_MEMORY = 0.99, 0.998
_FARTHEST = 60.0


@compiled(fastmath={"reassoc"})
def filter_steps(
    inputs: Floats,
    targets: Floats,
    drifts: Floats,
    noise: float,
    least_error: float,
    least_distances: Floats,
    overlap: float,
    weights: Floats,
    covariance: Floats,
    widths: Floats,
    out: Floats,
) -> None:
    """The extended Kalman filter of a linear model plus Gaussian units. With no room for units it is linear.

    `weights` has the intercept and slopes, then each unit's height and centre. `widths` is 0 for a unit that
    is not yet in use. Only the lower triangle of `covariance` is kept. A NaN target is predicted, not learnt.
    `out` gets three rows: each step's mean, its variance, and the units in use.
    """
    block, units = inputs.shape[1] + 1, 0
    for width in widths:
        units += width > 0
    gradient, spread, owed = np.zeros(len(weights)), np.zeros(len(weights)), np.zeros(len(weights))
    for step in range(len(targets)):
        x, size = inputs[step], block * (units + 1)
        mean, nearest, gradient[0] = weights[0], np.inf, 1.0
        for j in range(1, block):
            gradient[j] = x[j - 1]
        for j in range(1, block):
            mean += weights[j] * x[j - 1]
        for unit in range(units):
            start, squared = block * (unit + 1), 0.0
            for j in range(1, block):
                squared += (x[j - 1] - weights[start + j]) ** 2
            nearest = min(nearest, squared)
            scaled = squared / widths[unit] ** 2
            gradient[start] = np.exp(-scaled) if scaled < _FARTHEST else 0.0  # Subnormal numbers are slow.
            mean += weights[start] * gradient[start]
            pull = 2 * weights[start] * gradient[start] / widths[unit] ** 2
            for j in range(1, block):
                gradient[start + j] = pull * (x[j - 1] - weights[start + j])

        # One pass over the matrix both pays the last step's update and multiplies it by this gradient.
        for i in range(size):
            row, total, owed_i, gradient_i = covariance[i], 0.0, owed[i], gradient[i]
            for j in range(i):
                value = row[j] - owed_i * owed[j]
                row[j] = value
                spread[j] += value * gradient_i
            for j in range(i):
                total += row[j] * gradient[j]
            row[i] -= owed_i * owed_i
            spread[i] = total
        variance = noise
        for i in range(size):
            covariance[i, i] += drifts[step]
            spread[i] += covariance[i, i] * gradient[i]
            owed[i] = 0
        for i in range(size):
            variance += spread[i] * gradient[i]
        variance = max(variance, noise)
        out[0, step], out[1, step], out[2, step] = mean, variance, units

        error = targets[step] - mean
        if units < len(widths) and abs(error) > least_error and nearest >= least_distances[step] ** 2:
            widths[units] = overlap * (np.sqrt(nearest) if units else least_distances[-1])
            weights[size] = error
            for j in range(1, block):
                weights[size + j] = x[j - 1]
            units += 1
        elif not np.isnan(error):
            gain, root = error / variance, 1 / np.sqrt(variance)
            for i in range(size):
                weights[i] += spread[i] * gain
                owed[i] = spread[i] * root
    for i in range(len(weights)):
        for j in range(i + 1):
            covariance[i, j] -= owed[i] * owed[j]


@compiled()
def linear_steps(
    inputs: Floats, targets: Floats, noise: float, drifts: Floats, weights: Floats, covariance: Floats
) -> Floats:
    out = np.empty((3, len(targets)))
    filter_steps(inputs, targets, drifts, noise, 0.0, drifts, 0.0, weights, covariance, np.zeros(0), out)
    return out


@compiled()
def likeliest_drift(inputs: Floats, targets: Floats, noise: float, elapsed: Floats, drifts: Floats) -> float:
    """The one under which the linear filter, started afresh, predicts the targets best."""
    size, misfits = inputs.shape[1] + 1, np.zeros(len(drifts))
    for place, drift in enumerate(drifts):
        out = linear_steps(inputs, targets, noise, drift * elapsed, np.zeros(size), np.eye(size))
        for step, target in enumerate(targets):
            misfits[place] += np.log(out[1, step]) + (target - out[0, step]) ** 2 / out[1, step]
    return float(drifts[misfits.argmin()])


@compiled()
def judge_steps(errors: Floats, variances: Floats, record: Floats) -> Integers:
    """Scale each model's variances by its past errors, and name the best so far at each step.

    `record` has a row a model: its fading sums of squared errors, of those over their variance, and of ones.
    """
    best = np.zeros(errors.shape[1], np.int64)
    for step in range(errors.shape[1]):
        for model in range(len(record)):
            if record[model, 0] < record[best[step], 0]:
                best[step] = model
        for model in range(len(record)):
            squared, variance = errors[model, step] ** 2, variances[model, step]
            variances[model, step] *= record[model, 1] / record[model, 2]
            if not np.isnan(squared):
                record[model, 0] = _CHOICE_MEMORY * record[model, 0] + squared
                record[model, 1] = _WIDTH_MEMORY * record[model, 1] + squared / variance
                record[model, 2] = _WIDTH_MEMORY * record[model, 2] + 1
    return best
