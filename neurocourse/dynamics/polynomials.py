"""Polynomials on an element, which runs from 0 to 1."""

import math
from functools import cache

import casadi as ca
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Places = NDArray[np.uint32]
"""Indices for compiled loops, which need not check an unsigned one for being negative."""


def _powers(at: Floats, count: int) -> Floats:
    """As `np.vander` gives, which is slow for many points and few powers."""
    powers = np.ones((count, len(at)))
    for power in range(1, count):
        np.multiply(powers[power - 1], at, out=powers[power])
    return powers.T


class Lagrange:
    """The polynomials that are each 1 at one node and 0 at the others."""

    def __init__(self, nodes: list[float]) -> None:
        self.nodes = np.array(nodes)
        self.size = len(nodes)
        powers = np.arange(1, self.size + 1)[:, None]
        self.coefficients = np.linalg.inv(np.vander(self.nodes, increasing=True))
        self._slopes = self.coefficients[1:] * powers[:-1]
        self.weights: Floats = (self.coefficients / powers).sum(axis=0)
        """Their integrals."""

    def values(self, at: Floats) -> Floats:
        return np.asarray(_powers(at, self.size) @ self.coefficients)

    def slopes(self, at: Floats) -> Floats:
        return np.asarray(_powers(at, self.size - 1) @ self._slopes)


@cache
def radau(points: int) -> Lagrange:
    """The element's start, then the collocation points, of which the last is its end."""
    return Lagrange([0, *ca.collocation_points(points, "radau")])


@cache
def legendre(points: int) -> Lagrange:
    """The collocation points, between the element's two ends."""
    return Lagrange([0, *ca.collocation_points(points, "legendre"), 1])


def bernstein(degree: int, at: Floats) -> Floats:
    """A polynomial in this basis stays between its coefficients, so a control's bounds hold at all times."""
    order, at = np.arange(degree + 1), at[:, None]
    return np.asarray([math.comb(degree, k) for k in order] * at**order * (1 - at) ** (degree - order))
