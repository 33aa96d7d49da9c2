"""The second independent variable. Collocating in it turns a field into states and algebraic unknowns of time."""

from collections.abc import Mapping
from typing import Any

import casadi as ca
import numpy as np

from neurocourse.dynamics.polynomials import Floats, Integers, legendre
from neurocourse.errors import InputError

Symbolic = Any


class Line:
    """Values along x are listed element by element, so an inner edge appears twice, with a slope from each side."""

    def __init__(self, length: float, elements: int, points: int) -> None:
        self.length, self.elements, self.basis = length, elements, legendre(points)
        self.width = length / elements
        self.rows = np.arange(elements * self.basis.size).reshape(elements, -1)
        self.node_of_row = (self.rows - np.arange(elements)[:, None]).ravel()
        self.nodes = int(self.node_of_row[-1]) + 1
        self.x = ((np.arange(elements)[:, None] + self.basis.nodes) * self.width).ravel()
        self._slopes = self.basis.slopes(self.basis.nodes) / self.width

    def spread(self, value: Symbolic) -> Symbolic:
        return value + ca.SX.zeros(self.rows.size)

    def slope(self, values: Symbolic, order: int = 1) -> Symbolic:
        return ca.vec(
            ca.DM(np.linalg.matrix_power(self._slopes, order)) @ ca.reshape(values, -1, self.elements)
        )

    def total(self, values: Symbolic) -> Symbolic:
        weights = np.tile(self.basis.weights[1:-1] * self.width, self.elements)
        return ca.dot(ca.SX(weights), values[self.rows[:, 1:-1].ravel().tolist()])

    def reading(self, positions: Floats) -> tuple[Integers, Floats]:
        """For each position, the rows that give a value there and their weights."""
        element = np.minimum(positions // self.width, self.elements - 1).astype(int)
        return self.rows[element], self.basis.values(positions / self.width - element)

    def at(self, values: Symbolic, position: float) -> Symbolic:
        if not 0 <= position <= self.length:
            raise InputError("The position of `at` must lie between 0 and `space.length`.")
        rows, weights = self.reading(np.array([position]))
        return ca.sparsify(ca.DM(weights), 1e-10) @ values[rows[0].tolist()]

    def moving_rows(self, ends: Mapping[str, object]) -> Integers:
        """Where the field's own equation holds. With one boundary, an edge takes it from the side of the inflow."""
        if not ends:
            return np.append(0, self.rows[:, 1:])
        return self.rows[:, int("left" in ends) : self.basis.size - ("right" in ends)].ravel()

    def conditions(self, values: Symbolic, ends: Mapping[str, Symbolic]) -> list[Symbolic]:
        """What fixes the other nodes: the boundary equations and, for diffusion, an unbroken slope."""
        found = [self.spread(value)[0 if end == "left" else -1] for end, value in ends.items()]
        if len(ends) == 2:
            slope = self.slope(values) * self.width
            found += [slope[int(row)] - slope[int(row) + 1] for row in self.rows[:-1, -1]]
        return found
