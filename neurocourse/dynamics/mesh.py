"""Elements of time, and reading polynomials on them at any moment."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import casadi as ca
import numpy as np

from neurocourse.compiled import compiled
from neurocourse.dynamics.polynomials import Floats, Integers, bernstein
from neurocourse.dynamics.system import System
from neurocourse.errors import InputError

_SAME = 1e-12
"""Edges closer than this share of the duration are one."""
_BRIEFEST = 1e-10
"""Rounding would lose or distort a pulse under this share of the duration."""
_MOST_ECHOES = 2000
_MOST_VALUES = 300_000


class Unsolved(InputError):
    """The model has no solution that could be found with these values."""


class Points(NamedTuple):
    time: Floats
    side: Floats
    """Almost the same times, but never on an edge: they say which side of a jump is meant."""

    def earlier(self, lag: float) -> "Points":
        return Points(self.time - lag, self.side - lag)


@compiled()
def _weighted(rows: Integers, weights: Floats, values: Floats, sums: Floats) -> Floats:
    for point in range(len(rows)):
        for at in range(rows.shape[1]):
            for column in range(values.shape[1]):
                sums[point, column] += weights[point, at] * values[rows[point, at], column]
    return sums


class Reading(NamedTuple):
    """For each point, the rows of coefficients that it depends on and their weights."""

    rows: Integers
    weights: Floats

    def of(self, values: Any) -> Any:
        if isinstance(values, np.ndarray):
            sums = np.zeros((len(self.rows), values.shape[1]))
            return _weighted(self.rows, self.weights, np.ascontiguousarray(values), sums)
        point, place = np.nonzero(np.abs(self.weights) > 1e-13)
        entries = point.tolist(), self.rows[point, place].tolist(), self.weights[point, place].tolist()
        return ca.DM.triplet(*entries, len(self.rows), values.shape[0]) @ values


def most_elements(system: System) -> int:
    return min(50_000, _MOST_VALUES // system.size)


def _jumps(system: System, lags: Floats, switches: Floats) -> Floats:
    """Where the solution has a kink, as shares of the duration. A delay echoes each one, ever more smoothly."""
    jumps = np.concatenate([np.linspace(0, 1, system.params.control_pieces + 1), switches])
    echoes = jumps if any(delay.of_control for delay in system.delays) else np.append(switches, 0)
    for _ in range(system.params.radau_points if lags.size else 0):
        echoes = np.unique(np.add.outer(echoes[(echoes >= 0) & (echoes < 1)], lags))
        if echoes.size > _MOST_ECHOES:
            break
        jumps = np.append(jumps, echoes)
    return jumps[(jumps >= 0) & (jumps <= 1)]


@dataclass(frozen=True)
class Mesh:
    system: System
    constants: Floats
    edges: Floats
    lags: Floats
    switches: Floats
    own_shares: Floats
    """The edges that are not there for a jump, as shares of the duration. They suit other constants too."""

    @staticmethod
    def through(system: System, constants: Floats, shares: Floats) -> "Mesh":
        """With edges at these shares of the duration, and wherever the model needs one."""
        duration, timing = constants[-1], system.timing(constants[None])[0]
        lags, switches = timing[: len(system.delays)], timing[len(system.delays) :]
        if not (np.isfinite(timing).all() and (lags > 0).all()):
            raise Unsolved("Each lag must be above 0, and each switching time a finite number.")
        if switches.size and system.has_fixed_jumps:
            times = np.sort(np.append(switches, 0))
            gaps = np.diff(times)
            if ((gaps > 1e-15 * np.abs(times[1:])) & (gaps < _BRIEFEST * duration)).any():
                raise Unsolved(
                    f"Switching times must be {_BRIEFEST:g} of the duration apart. Widen the pulse."
                )
        edges = shares
        if timing.size or system.params.controls:
            edges = np.sort(np.concatenate([shares, _jumps(system, lags / duration, switches / duration)]))
            edges = np.append(edges[:-1][np.diff(edges) > _SAME], 1.0)
        mesh = Mesh(system, constants, edges * duration, lags, switches, shares)
        # An element must not look back into itself.
        parts = (
            np.ceil(mesh.widths / mesh.shortest_lag * (1 - 1e-9)) if lags.size else np.ones(len(edges) - 1)
        )
        if np.maximum(parts, 1).sum() > most_elements(system):
            raise Unsolved(
                f"This model may have {most_elements(system):,} elements of time"
                f"{', and none may be longer than the shortest lag' if lags.size else ''}. "
                "Shorten the duration, or lower `elements` or `pieces`."
            )
        if parts.max() > 1:
            return Mesh(system, constants, _divided(mesh.edges, parts), lags, switches, shares)
        return mesh

    def split(self, parts: Floats) -> "Mesh":
        return self.with_edges(_divided(self.edges, parts))

    def with_edges(self, edges: Floats) -> "Mesh":
        """They include those that it has."""
        added = np.delete(edges, edges.searchsorted(self.edges)) / self.duration
        return replace(self, edges=edges, own_shares=np.sort(np.append(self.own_shares, added)))

    def with_free(self, values: Floats) -> "Mesh":
        """With other first constants, which must move no jump. The edges stretch with the duration."""
        constants = np.append(values, self.constants[len(values) :])
        return replace(self, constants=constants, edges=self.edges * (constants[-1] / self.duration))

    @property
    def duration(self) -> float:
        return float(self.constants[-1])

    @cached_property
    def widths(self) -> Floats:
        return self.edges[1:] - self.edges[:-1]

    @property
    def shortest_lag(self) -> float:
        """Of a state. Controls are known in advance."""
        lags = [lag for lag, delay in zip(self.lags, self.system.delays, strict=True) if not delay.of_control]
        return float(min(lags, default=np.inf))

    def in_each(self, shares: Floats, elements: slice = slice(None)) -> Points:
        starts, widths = self.edges[:-1][elements, None], self.widths[elements, None]
        return Points(
            (starts + widths * shares).ravel(), (starts + widths * (1e-6 + shares * (1 - 2e-6))).ravel()
        )

    def at(self, times: Floats) -> Points:
        """On a jump, the value after it."""
        nudge = 10 * _SAME * self.duration
        return Points(times, np.minimum(times + nudge, self.duration - nudge))

    def element_of(self, points: Points) -> Integers:
        return np.searchsorted(self.edges[1:-1], points.side)

    def variables_at(self, points: Points, *, slopes: bool = False) -> Reading:
        basis = self.system.basis
        element = self.element_of(points)
        share = (points.time - self.edges[element]) / self.widths[element]
        weights = basis.slopes(share) / self.widths[element, None] if slopes else basis.values(share)
        rows = element[:, None] * basis.size + np.arange(basis.size)
        return Reading(rows, weights * (points.side >= 0)[:, None])

    def controls_at(self, points: Points) -> Reading:
        pieces, degree = self.system.params.control_pieces, self.system.params.control_degree
        piece = np.clip(points.side * pieces // self.duration, 0, pieces - 1).astype(int)
        weights = bernstein(degree, points.time * pieces / self.duration - piece)
        return Reading(
            piece[:, None] * (degree + 1) + np.arange(degree + 1), weights * (points.side >= 0)[:, None]
        )

    def context(self, points: Points, nodes: Any, controls: Any, constants: Any) -> Any:
        """A row for each point. Given symbols, it gives symbols, and time stretches with the duration."""
        numeric, ones = isinstance(constants, np.ndarray), np.ones((len(points.time), 1))
        join = (lambda *blocks: np.concatenate(blocks, axis=1)) if numeric else ca.horzcat
        repeated = ones * constants if numeric else ca.repmat(constants.T, len(ones))
        blocks = [(constants[-1] / self.duration) * points.time[:, None]]
        if self.system.params.controls:
            blocks.append(self.controls_at(points).of(controls))
        for delay, lag in zip(self.system.delays, self.lags, strict=True):
            then = points.earlier(lag)
            reading, source = (self.controls_at, controls) if delay.of_control else (self.variables_at, nodes)
            value = reading(then).of(source)[:, delay.columns]
            if (past := then.side[:, None] < 0).any():
                before = delay.history(join(np.minimum(then.time, 0)[:, None], repeated))
                value = value + before * past.repeat(len(delay.columns), axis=1).astype(float)
            blocks.append(value)
        if self.switches.size:
            blocks.append((points.side[:, None] > self.switches).astype(float))
        return join(*blocks, repeated)

    def term_weights(self) -> Floats:
        """For each node and each of the system's terms: quadrature for an integral, the last node for `final`."""
        quadrature = np.outer(self.widths, np.append(0, self.system.basis.weights[1:])).ravel()
        last = np.arange(quadrature.size) == quadrature.size - 1
        return np.where(self.system.is_integral, quadrature[:, None], last[:, None])


def _divided(edges: Floats, parts: Floats) -> Floats:
    counts = np.append(0, np.cumsum(np.maximum(parts, 1)))
    return np.asarray(np.interp(np.arange(counts[-1] + 1), counts, edges))
