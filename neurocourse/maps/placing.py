"""Where people fall on a map, and how a parent's people divide among its children."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from neurocourse.maps.data import Data
from neurocourse.maps.grid import Floats, Grid, Rows
from neurocourse.maps.sheet import Sheet, coefficients
from neurocourse.maps.training import log_densities

_LEAST_WEIGHT = 1e-5
_AT_ONCE = 256


@dataclass(frozen=True)
class Members:
    """The people who belong to a map at all, and how far."""

    rows: Rows
    weights: Floats

    def of(self, data: Data) -> Data:
        return data.take(self.rows, self.weights)


@dataclass(frozen=True)
class Positions:
    """Of each person's posterior over the nodes."""

    mean: Floats
    sd: Floats
    mode: Floats


def divide(members: Members, children: Sequence[Sheet], data: Data, grid: Grid) -> list[Members]:
    own = members.of(data)
    weights = softmax([log_densities([child], own, grid) for child in children], axis=0) * members.weights
    return [Members(members.rows[each > _LEAST_WEIGHT], each[each > _LEAST_WEIGHT]) for each in weights]


def positions(sheet: Sheet, data: Data, grid: Grid) -> Positions:
    """No node is skipped here, since the faint ones are what part people who share a node."""
    by_node = coefficients(replace(sheet, share=1), data, grid).T.copy()
    powers = np.column_stack([np.ones(len(grid.nodes)), grid.nodes, grid.nodes**2])
    moments, best = np.empty((len(data), 5)), np.empty(len(data), np.intp)
    for start in range(0, len(data), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        logs = data.statistics[part] @ by_node
        best[part] = logs.argmax(axis=1)
        logs -= np.take_along_axis(logs, best[part, None], axis=1)
        # Beyond -50 a node moves nobody, and exp is slow where it underflows.
        moments[part] = np.exp(logs, out=np.zeros_like(logs), where=logs > -50) @ powers
    mean, squares = np.hsplit(moments[:, 1:] / moments[:, :1], 2)
    return Positions(np.clip(mean, -1, 1), np.sqrt(np.maximum(squares - mean**2, 0)), grid.nodes[best])
