"""Many small regressions in one pass, with errors that allow for observations sharing a day."""

from dataclasses import dataclass

import numpy as np

from neurocourse.compiled import compiled
from neurocourse.waking.clock import Floats, Integers

_SINGULAR = 1e-9


@dataclass(frozen=True)
class Regressions:
    """A row for each series. What its times cannot determine is NaN."""

    coefficients: Floats
    covariance: Floats
    degrees: Floats
    """Degrees of freedom of the covariance."""
    drift_covariance: Floats
    """The covariance that also allows for one day's level carrying over to the next."""
    drift_degrees: Floats
    n: Integers
    rss: Floats
    r2: Floats
    adjusted_r2: Floats


def regress(
    design: Floats, values: Floats, starts: Integers, day: Integers | None, least_spread: float
) -> Regressions:
    """Fit rows starts[i] to starts[i + 1] for each i. The design's first column is all ones.

    With `day`, whose equal values are adjacent, the covariance is the leave-one-day-out jackknife
    (MacKinnon, Nielsen and Webb's CV3), which keeps its coverage with few days. Without it, errors
    are taken as independent. The drift covariance keeps only the slowest cosine waves of the days' pulls
    (Lazarus, Lewis, Stock and Watson's equal-weighted cosines), and has a degree of freedom for each.

    A series is refused if any unit combination of its regressors has a variance below `least_spread`.
    """
    count, terms = len(starts) - 1, design.shape[1]
    coefficients, covariance = np.full((count, terms), np.nan), np.full((2, count, terms, terms), np.nan)
    degrees, (rss, total) = np.full((2, 2, count), np.nan)
    # Fresh writable copies give the kernel one signature, so it is compiled once.
    days = np.array(day if day is not None else [], dtype=np.int64)
    values, starts = np.array(values, dtype=float), np.array(starts, dtype=np.int64)
    _regress(design, values, starts, days, least_spread, coefficients, covariance, degrees, rss, total)
    n = starts[1:] - starts[:-1]
    unexplained = rss / np.where(total > 0, total, np.nan)
    adjusted = 1 - unexplained * (n - 1) / np.maximum(n - terms, 1)
    return Regressions(
        coefficients, covariance[0], degrees[0], covariance[1], degrees[1], n, rss, 1 - unexplained, adjusted
    )


@compiled()
def _invert(matrix: Floats, smallest: float) -> bool:
    """Invert a symmetric matrix in place by Gauss-Jordan; False unless it is positive definite."""
    size = len(matrix)
    for pivot in range(size):
        if not matrix[pivot, pivot] > smallest:
            return False
        scale = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1.0
        for column in range(size):
            matrix[pivot, column] *= scale
        for row in range(size):
            if row != pivot:
                factor = matrix[row, pivot]
                matrix[row, pivot] = 0.0
                for column in range(size):
                    matrix[row, column] -= factor * matrix[pivot, column]
    return True


@compiled()
def _cross_products(
    design: Floats, values: Floats, first: int, last: int, gram: Floats, moment: Floats
) -> None:
    for i in range(len(moment)):
        total = 0.0
        for row in range(first, last):
            total += design[row, i] * values[row]
        moment[i] = total
        for j in range(i + 1):
            total = 0.0
            for row in range(first, last):
                total += design[row, i] * design[row, j]
            gram[i, j] = gram[j, i] = total


@compiled()
def _multiply(matrix: Floats, vector: Floats, product: Floats) -> None:
    for i in range(len(vector)):
        total = 0.0
        for j in range(len(vector)):
            total += matrix[i, j] * vector[j]
        product[i] = total


@compiled()
def _slow_covariance(pulls: Floats, waves: int, covariance: Floats) -> None:
    """With a wave for every day but one, this is the jackknife's covariance about the mean pull."""
    days, terms = pulls.shape
    sums = np.zeros((waves, terms))
    for day in range(days):
        first = np.cos(np.pi * (day + 0.5) / days)
        before, height = 1.0, first
        for wave in range(waves):
            for i in range(terms):
                sums[wave, i] += height * pulls[day, i]
            before, height = height, 2 * first * height - before
    for i in range(terms):
        for j in range(terms):
            total = 0.0
            for wave in range(waves):
                total += sums[wave, i] * sums[wave, j]
            covariance[i, j] = total * 2 / waves * ((days - 1) / days) ** 2


@compiled()
def _regress(
    design: Floats,
    values: Floats,
    starts: Integers,
    day: Integers,
    least_spread: float,
    coefficients: Floats,
    covariance: Floats,
    degrees: Floats,
    rss: Floats,
    total: Floats,
) -> None:
    """Overwrites `values` with the residuals. `covariance` and `degrees` hold the plain kind, then the drift's."""
    terms = design.shape[1]
    gram, work, summed = np.empty((terms, terms)), np.empty((terms, terms)), np.empty((terms, terms))
    moment, solution = np.empty(terms), np.empty(terms)
    for series in range(len(starts) - 1):
        first, last = starts[series], starts[series + 1]
        n = last - first
        if n <= terms:
            continue
        # Measured from the first value, a constant series is exactly zero.
        origin = values[first]
        for row in range(first, last):
            values[row] -= origin
        _cross_products(design, values, first, last, gram, moment)
        for i in range(terms):
            for j in range(terms):
                work[i, j] = gram[i, j] - (n * least_spread if i == j and i > 0 else 0.0)
        if not _invert(work, _SINGULAR):
            continue
        for i in range(terms):
            for j in range(terms):
                work[i, j] = gram[i, j]
                summed[i, j] = 0.0
        _invert(work, _SINGULAR)
        _multiply(work, moment, solution)

        mean, spread, left = moment[0] / n, 0.0, 0.0
        for row in range(first, last):
            spread += (values[row] - mean) * (values[row] - mean)
            for i in range(terms):
                values[row] -= design[row, i] * solution[i]
            left += values[row] * values[row]
        total[series], rss[series] = spread, left
        for i in range(terms):
            coefficients[series, i] = solution[i]
        coefficients[series, 0] += origin

        if len(day) == 0:
            degrees[0, series] = degrees[1, series] = n - terms
            for i in range(terms):
                for j in range(terms):
                    covariance[0, series, i, j] = covariance[1, series, i, j] = (
                        work[i, j] * left / (n - terms)
                    )
            continue

        days, opened, pulls = 0, first, np.empty((n, terms))
        for row in range(first + 1, last + 1):
            if row < last and day[row] == day[opened]:
                continue
            _cross_products(design, values, opened, row, work, moment)
            for i in range(terms):
                for j in range(terms):
                    work[i, j] = gram[i, j] - work[i, j]
            if not _invert(work, _SINGULAR * n):
                # The fit hangs on this one day, so nothing shows how it varies between days.
                days = 0
                break
            _multiply(work, moment, solution)
            for i in range(terms):
                pulls[days, i] = solution[i]
                for j in range(terms):
                    summed[i, j] += solution[i] * solution[j]
            days, opened = days + 1, row
        if days >= max(terms, 3):
            waves = max(int(days ** (2 / 3) + 0.5), terms - 1)
            degrees[0, series], degrees[1, series] = days - 1, waves
            _slow_covariance(pulls[:days], waves, covariance[1, series])
            for i in range(terms):
                for j in range(terms):
                    covariance[0, series, i, j] = summed[i, j] * (days - 1) / days
