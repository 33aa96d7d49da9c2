"""Where people fall on a map, and how a parent's people divide among its children."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from neurocourse.maps.data import Data
from neurocourse.maps.grid import Floats, Grid, Rows
from neurocourse.maps.kernel import locate
from neurocourse.maps.sheet import Sheet, coefficients
from neurocourse.maps.training import log_densities

_LEAST_WEIGHT = 1e-5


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
    moments, best = locate(data.statistics, coefficients(sheet, data, grid), grid.nodes)
    mean, squares = moments[:, :2], moments[:, 2:]
    return Positions(np.clip(mean, -1, 1), np.sqrt(np.maximum(squares - mean**2, 0)), grid.nodes[best])
