"""The square that people are drawn in: its nodes, and the basis functions that bend it into the data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]


def _lattice(side: int) -> Floats:
    """Points of [-1, 1]², x varying fastest."""
    steps = np.linspace(-1, 1, side)
    return np.column_stack([np.tile(steps, side), np.repeat(steps, side)])


@dataclass(frozen=True)
class Grid:
    side: int
    bases: int
    """Gaussian basis functions along a side."""
    width: float
    """Their SD, in units of the gap between them."""

    @cached_property
    def nodes(self) -> Floats:
        return _lattice(self.side)

    @cached_property
    def phi(self) -> Floats:
        return self.basis(self.nodes)

    @property
    def _sd(self) -> float:
        return self.width * 2 / (self.bases - 1)

    def _offsets(self, points: Floats) -> Floats:
        return (points[:, None] - _lattice(self.bases)) / self._sd

    def basis(self, points: Floats) -> Floats:
        """A row for each point. The last column is the constant."""
        bumps = np.exp(-0.5 * (self._offsets(points) ** 2).sum(axis=2))
        return np.column_stack([bumps, np.ones(len(points))])

    def derivatives(self) -> tuple[Floats, Floats]:
        """Of the Gaussian bases at the nodes: first (node, axis, basis), second (node, axis, axis, basis)."""
        offsets, bumps = self._offsets(self.nodes).transpose(0, 2, 1), self.phi[:, None, :-1]
        products = offsets[:, :, None] * offsets[:, None] - np.eye(2)[:, :, None]
        return -offsets * bumps / self._sd, products * bumps[:, None] / self._sd**2
