"""L1 trend filtering on uneven times: minimise ½ Σ w (y − x)² + λ Σ |change of slope of x|.

An active-set method over the knots. Given the knots and their signs, the fit is a linear spline whose
equations are tridiagonal and well conditioned, however long or uneven the series. Knots are added where
the dual variable passes λ and dropped where a bend has the wrong sign, so the answer and its knots are exact.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurocourse.compiled import compiled

Floats = NDArray[np.float64]
FOLDS = 5
_STEPS_A_DECADE = 3
_SLACK = 1e-9
_TIE = 0.5  # In standard errors of the difference between two penalties' errors.


@dataclass(frozen=True)
class Trend:
    values: Floats
    knots: NDArray[np.bool_]
    """Where the slope changes."""
    penalty: float
    objective: float


def fit_trend(t: Floats, y: Floats, penalty: float, weights: Floats | None = None) -> Trend:
    """`t` increases strictly. `penalty` is in units of y × t."""
    t, y, w = _prepared(t, y, weights)
    centre = y.mean()
    # Starting from a stiff fit and loosening it by stages is quicker than finding every knot at once.
    stages = max(1, int(np.log10(max(_largest(t, y, w) / penalty, 1))))
    fits, signs, objective = _path(t, y - centre, w, penalty * 10.0 ** np.arange(stages)[::-1])
    return Trend(fits[-1] + centre, signs != 0, penalty, objective)


def largest_penalty(t: Floats, y: Floats, weights: Floats | None = None) -> float:
    """From this penalty up, the trend is one straight line."""
    return _largest(*_prepared(t, y, weights))


def cross_validate(
    t: Floats, y: Floats, weights: Floats | None = None, penalty: float | None = None
) -> tuple[float, Floats]:
    """The penalty that predicts held-out points best, or the one given, and its held-out residuals.

    Each fold holds out every fifth inner point. The ends always stay in, so their residuals are NaN.
    """
    t, y, w = _prepared(t, y, weights)
    y = y - y.mean()
    if penalty is None:
        # The straight line's penalty grows faster than the length, so long series need a deeper grid.
        steps = round(_STEPS_A_DECADE * max(3, 2 * np.log10(len(t))))
        top = max(_largest(t, y, w), 1e-100)
        penalties = top * 10.0 ** (-np.arange(steps + 1) / _STEPS_A_DECADE)
    else:
        penalties = np.array([penalty], dtype=float)
    residuals = np.full((len(penalties), len(t)), np.nan)
    for first in range(1, min(FOLDS + 1, len(t) - 1)):
        held = np.arange(first, len(t) - 1, FOLDS)
        kept = np.ones(len(t), dtype=bool)
        kept[held] = False
        fits = _path(t[kept], y[kept], w[kept], penalties)[0]
        before = held - 1 - np.arange(len(held))
        share = (t[held] - t[held - 1]) / (t[held + 1] - t[held - 1])
        residuals[:, held] = y[held] - (1 - share) * fits[:, before] - share * fits[:, before + 1]
    losses = np.abs(residuals[:, 1:-1]) * w[1:-1]
    excess = losses - losses[losses.sum(axis=1).argmin()]
    # The very least error often belongs to a trend that follows noise, so a near tie goes to the stiffer one.
    best = int(
        np.argmax(
            excess.mean(axis=1) <= _TIE * excess.std(axis=1) / np.sqrt(len(t) - 2) + _SLACK * losses.mean()
        )
    )
    return float(penalties[best]), residuals[best]


def _prepared(t: Floats, y: Floats, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
    t, y = np.array(t, dtype=float), np.array(y, dtype=float)
    w = np.ones(len(t)) if weights is None else np.array(weights, dtype=float)
    if len(t) < 3 or not len(t) == len(y) == len(w):
        raise ValueError("A trend needs at least three times, each with a value.")
    if not ((t[1:] > t[:-1]).all() and (w > 0).all() and np.isfinite(y.sum() + t[-1] - t[0])):
        raise ValueError("Times must increase, values be finite and weights positive.")
    return t, y, w


def _largest(t: Floats, y: Floats, w: Floats) -> float:
    t, y = t - w @ t / w.sum(), y - w @ y / w.sum()
    residuals = y - t * ((w * t) @ y / ((w * t) @ t))
    return float(np.abs(((t[1:] - t[:-1]) * (w * residuals).cumsum()[:-1]).cumsum()).max())


@compiled()
def _path(t: Floats, y: Floats, w: Floats, penalties: Floats) -> tuple[Floats, Floats, float]:
    """The fit at each penalty, each started from the last, and the last one's signs of knots and objective."""
    n = len(t)
    fits, work = np.empty((len(penalties), n)), np.empty((4, n))
    x, signs, bends = np.zeros(n), np.zeros(n), np.zeros(n)
    new_x, new_signs, new_bends = np.zeros(n), np.zeros(n), np.zeros(n)
    objective = 0.0
    for stage in range(len(penalties)):
        penalty, objective, careful, first = penalties[stage], np.inf, False, True
        while True:
            for i in range(n):
                new_signs[i], work[3, i] = signs[i], bends[i]
            if not first and not _add_knots(t, y, w, x, penalty, new_signs, work[0]):
                break
            while True:
                new_objective = _spline(t, y, w, penalty, new_signs, new_x, new_bends, work)
                if not _drop_knots(new_signs, new_bends, work[3], careful):
                    break
            if first or new_objective < objective:
                x, new_x, signs, new_signs, bends, new_bends = new_x, x, new_signs, signs, new_bends, bends
                objective, careful, first = new_objective, False, False
            elif careful:
                break  # What is left to gain is below rounding.
            else:
                careful = True
        for i in range(n):
            fits[stage, i] = x[i]
    return fits, signs, objective


@compiled()
def _spline(
    t: Floats, y: Floats, w: Floats, penalty: float, signs: Floats, x: Floats, bends: Floats, work: Floats
) -> float:
    """Fill `x` and its `bends` with the best spline on these knots, charging each bend by its knot's sign."""
    n, left = len(t), 0
    diagonal, beside, right_side = work[0], work[1], work[2]
    diagonal[0], right_side[0] = w[0], w[0] * y[0]
    for right in range(1, n):
        if signs[right] == 0 and right < n - 1:
            continue
        per_time = 1 / (t[right] - t[left])
        pull = penalty * (signs[left] - signs[right]) * per_time
        left_left, left_right, right_right, left_y, right_y = diagonal[left], 0.0, 0.0, pull, -pull
        for i in range(left + 1, right + 1):
            share = (t[i] - t[left]) * per_time
            on_left, on_right = w[i] * (1 - share), w[i] * share
            left_left += on_left * (1 - share)
            left_right += on_left * share
            right_right += on_right * share
            left_y += on_left * y[i]
            right_y += on_right * y[i]
        right_side[left] = (right_side[left] + left_y) / left_left
        beside[left] = left_right / left_left
        diagonal[right] = right_right - left_right * beside[left]
        right_side[right] = right_y - left_right * right_side[left]
        left = right

    right, next_slope = n - 1, 0.0
    x[right] = right_side[right] / diagonal[right]
    objective = 0.5 * w[right] * (y[right] - x[right]) ** 2
    for left in range(n - 2, -1, -1):
        bends[left] = 0
        if signs[left] == 0 and left > 0:
            continue
        at_left = right_side[left] - beside[left] * x[right]
        slope = (x[right] - at_left) / (t[right] - t[left])
        for i in range(left, right):
            x[i] = at_left + slope * (t[i] - t[left])
            objective += 0.5 * w[i] * (y[i] - x[i]) ** 2
        if right < n - 1:
            bends[right] = next_slope - slope
            objective += penalty * abs(bends[right])
        right, next_slope = left, slope
    return float(objective)


@compiled()
def _add_knots(
    t: Floats, y: Floats, w: Floats, x: Floats, penalty: float, signs: Floats, dual: Floats
) -> bool:
    """Add a knot in each segment where the dual, whose changes of slope are the residuals, passes the penalty."""
    n, left, added = len(t), 0, False
    for right in range(1, n):
        if signs[right] == 0 and right < n - 1:
            continue
        # Summed within the segment and pinned at both its ends, so rounding cannot build up.
        dual[left], slope = penalty * signs[left], 0.0
        for i in range(left + 1, right + 1):
            dual[i] = dual[i - 1] + slope * (t[i] - t[i - 1])
            slope += w[i] * (y[i] - x[i])
        tilt = (penalty * signs[right] - dual[right]) / (t[right] - t[left])
        worst, peak = 0, penalty * (1 + _SLACK)
        for i in range(left + 1, right):
            value = dual[i] + tilt * (t[i] - t[left])
            if abs(value) > abs(peak):
                worst, peak = i, value
        if worst:
            signs[worst], added = (1.0 if peak > 0 else -1.0), True
        left = right
    return added


@compiled()
def _drop_knots(signs: Floats, bends: Floats, feasible: Floats, careful: bool) -> bool:
    """Drop every knot that bends the wrong way. That is quick, but may not lower the objective.

    A careful step always does: it moves `feasible` towards `bends`, and drops only the first to reach zero.
    """
    step, first = 2.0, 0
    for i in range(len(signs)):
        if signs[i] * bends[i] < 0:
            reach = feasible[i] / (feasible[i] - bends[i])
            if reach < step or not first:
                step, first = reach, i
            if not careful:
                signs[i] = 0
    if careful and first:
        for i in range(len(signs)):
            feasible[i] += step * (bends[i] - feasible[i])
        signs[first], feasible[first] = 0, 0
    return first > 0
