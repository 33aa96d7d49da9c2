"""The inner loops over people and nodes."""

from collections.abc import Iterator

import numpy as np

from neurocourse.compiled import compiled
from neurocourse.maps.grid import Floats, Rows

_NEGLIGIBLE = 20.0
"""A node this far below a person's best, in log density, has under 3e-9 of them and is skipped."""
_FAINTEST = 50.0
"""Positions look further, since the faint nodes are what part people who share a node."""
_CELLS = 2**15
"""Log densities held at once, so that they stay in the processor's cache."""


@compiled(fastmath=True, inline="always")
def _exp(x: float) -> float:
    """For x <= 0: to 1e-12 down to -20, and 1e-7 down to -50. Unlike the library's, it vectorises."""
    t = x / 64
    y = 1 / 40320 + t * (1 / 362880 + t * (1 / 3628800 + t / 39916800))
    y = 1 / 24 + t * (1 / 120 + t * (1 / 720 + t * (1 / 5040 + t * y)))
    y = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * y)))
    for _ in range(6):
        y *= y
    return y


@compiled(fastmath=True, inline="always")
def _largest(row: Floats) -> float:
    """Four running maxima, since one would wait on itself."""
    a = b = c = d = row[len(row) - 1]
    for k in range(0, len(row) - 3, 4):
        at = np.uintp(k)
        a, b = max(a, row[at]), max(b, row[at + np.uintp(1)])
        c, d = max(c, row[at + np.uintp(2)]), max(d, row[at + np.uintp(3)])
    return float(max(a, b, c, d, row[len(row) - 2], row[len(row) - 3]))


@compiled(fastmath=True)
def _gather(logs: Floats, statistics: Floats, weights: Floats, sums: Floats, densities: Floats) -> None:
    near, mass = np.empty(logs.shape[1], np.uintp), np.empty(logs.shape[1])
    for person in range(len(logs)):
        row, own = logs[person], statistics[person]
        best, count = _largest(row), np.uintp(0)
        least = best - _NEGLIGIBLE
        for node in range(len(row)):
            near[count], mass[count] = node, row[node]
            count += np.uintp(row[node] >= least)
        total = 0.0
        for at in range(count):
            mass[at] = _exp(max(mass[at] - best, -_NEGLIGIBLE))
            total += mass[at]
        densities[person] = best + np.log(total)
        scale = weights[person] / total
        for at in range(count):
            share, into = mass[at] * scale, near[at]
            for column in range(len(own)):
                sums[into, column] += share * own[column]


@compiled(fastmath=True)
def _locate(logs: Floats, x: Floats, y: Floats, moments: Floats, modes: Rows) -> None:
    for person in range(len(logs)):
        row = logs[person]
        best, mode = _largest(row), 0
        total = sum_x = sum_y = sum_xx = sum_yy = 0.0
        for node in range(len(row)):
            mass = _exp(max(row[node] - best, -_FAINTEST))
            mode = max(mode, node * (row[node] == best))
            total += mass
            sum_x, sum_y = sum_x + mass * x[node], sum_y + mass * y[node]
            sum_xx, sum_yy = sum_xx + mass * x[node] ** 2, sum_yy + mass * y[node] ** 2
        moments[person] = sum_x / total, sum_y / total, sum_xx / total, sum_yy / total
        modes[person] = mode


def _joint_logs(statistics: Floats, coefficients: Floats) -> Iterator[tuple[slice, Floats]]:
    """The log of the joint density of each person and node, a few people at a time."""
    by_node, step = np.ascontiguousarray(coefficients.T), max(64, _CELLS // len(coefficients))
    for start in range(0, len(statistics), step):
        yield slice(start, start + step), statistics[start : start + step] @ by_node


def gather(statistics: Floats, weights: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
    """Each node's share of the statistics, and each person's log density."""
    sums, densities = np.zeros(coefficients.shape), np.empty(len(weights))
    for part, logs in _joint_logs(statistics, coefficients):
        _gather(logs, statistics[part], weights[part], sums, densities[part])
    return sums, densities


def locate(statistics: Floats, coefficients: Floats, nodes: Floats) -> tuple[Floats, Rows]:
    """Each person's posterior means of x, y, x² and y², and their likeliest node."""
    moments, modes = np.empty((len(statistics), 4)), np.empty(len(statistics), np.intp)
    x, y = nodes.T.copy()
    for part, logs in _joint_logs(statistics, coefficients):
        _locate(logs, x, y, moments[part], modes[part])
    return moments, modes
