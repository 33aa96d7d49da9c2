"""The collocation equations, goal and constraints of an optimisation, as one nonlinear programme."""

from typing import NamedTuple

import casadi as ca
import numpy as np

from neurocourse.dynamics.mesh import Unsolved
from neurocourse.dynamics.polynomials import Floats, Integers
from neurocourse.dynamics.scales import Scales
from neurocourse.dynamics.space import Symbolic
from neurocourse.dynamics.system import column
from neurocourse.dynamics.tape import Rowwise
from neurocourse.dynamics.trajectory import Trajectory

MOST_UNKNOWNS = 100_000
_LIMITS = {"<=": (-np.inf, 0.0), ">=": (0.0, np.inf), "=": (0.0, 0.0)}


class Part(NamedTuple):
    """Some of the model's values at some of the nodes, with a column for each node."""

    model: Rowwise
    moments: Symbolic
    symbol: Symbolic
    """Stands in for the values."""


class Programme:
    """The unknowns are the variables at the nodes, then the choices. Each is in units of its own size.

    `cost`, `dynamics` and `constraints` are written in the unknowns and the symbols of `parts`.
    """

    def __init__(self, guess: Trajectory, scales: Scales) -> None:
        self.guess, self.mesh, self.system = guess, guess.mesh, guess.mesh.system
        params, self.scales = self.system.params, scales
        self.places = self._places()
        self.solved = int(self.places.max()) + 1
        if self.solved > MOST_UNKNOWNS:
            raise Unsolved(f"The optimiser takes {MOST_UNKNOWNS:,} unknowns. Lower `pieces` or `elements`.")
        choices, self.free = params.choices, len(params.choices) - len(params.controls)
        repeats = [len(guess.controls)] * len(params.controls) + [1] * self.free
        self.units = np.append(np.empty(self.solved), np.repeat(scales.choices, repeats))
        self.units[self.places] = self.scales.variables
        bounds = np.repeat(
            [(-np.inf, np.inf), *(each.bounds for each in choices)], [self.solved, *repeats], axis=0
        )
        self.lowest, self.highest = bounds.T / self.units
        self.parts: list[Part] = []
        self._write()

    def _places(self) -> Integers:
        """Each node value's unknown. An element's states start as the very unknowns that end the one before."""
        system = self.system
        own = np.ones((len(self.mesh.widths), system.basis.size, system.size), bool)
        own[1:, 0, : system.states] = False
        places = np.cumsum(own).reshape(own.shape) - 1
        places[1:, 0, : system.states] = places[:-1, -1, : system.states]
        return np.asarray(places.reshape(-1, system.size))

    def pack(self, trajectory: Trajectory) -> Floats:
        values = np.empty(self.solved)
        values[self.places] = trajectory.nodes
        chosen = trajectory.controls.T.ravel(), trajectory.mesh.constants[: self.free]
        return np.asarray(np.concatenate([values, *chosen]) / self.units)

    def unpack(self, unknowns: Floats) -> Trajectory:
        values, stop = unknowns * self.units, len(unknowns) - self.free
        mesh = self.mesh.with_free(values[stop:])
        return Trajectory(
            mesh, values[self.places], values[self.solved : stop].reshape(self.guess.controls.T.shape).T
        )

    def _write(self) -> None:
        system, mesh, stop = self.system, self.mesh, len(self.units) - self.free
        basis, states, sums = system.basis, system.states, system.is_integral
        self.unknowns = ca.MX.sym("w", len(self.units))
        values = self.unknowns * self.units
        nodes = ca.reshape(values[self.places.T.ravel().tolist()], *self.places.shape)
        controls = ca.reshape(values[self.solved : stop, 0], *self.guess.controls.shape)
        constants = ca.vertcat(values[stop:, 0], *mesh.constants[self.free :].tolist())
        moments = ca.horzcat(nodes, mesh.context(mesh.in_each(basis.nodes), nodes, controls, constants))

        # Rates and integrands are by share of the duration, since that may be free.
        equations, terms, moment = system.equations.values, system.terms.values, system.equations.argument
        integrands, finals = (terms[np.flatnonzero(own).tolist(), 0] for own in (sums, ~sums))
        inner = np.flatnonzero(np.arange(len(self.places)) % basis.size)
        rates, summed, paths = self._stand_ins(
            moments[inner.tolist(), :],
            equations[:states] * moment[-1],
            integrands * moment[-1],
            system.paths.values,
        )
        # The algebraic equations hold at an element's start too, since a switch can make their unknowns jump.
        (zeros,) = self._stand_ins(moments, equations[states:, 0])
        (last,) = self._stand_ins(moments[-1, :], finals)

        shares = mesh.widths / mesh.duration
        slopes = ca.kron(ca.DM.eye(len(shares)), ca.DM(basis.slopes(basis.nodes[1:]))) @ nodes[:, :states]
        started = nodes[0, :states] - system.start(constants.T)[:states]
        gaps = ca.vertcat(started, slopes - rates * shares.repeat(basis.size - 1))
        self.dynamics = ca.veccat(gaps.T / self.scales.variables[:states], zeros.T)

        found = ca.horzcat(ca.DM(np.outer(shares, basis.weights[1:]).ravel()).T @ summed, last)
        in_order = found[0, np.argsort(~sums, kind="stable").argsort().tolist()]
        totals = system.totals(ca.horzcat(in_order, constants.T))
        self.cost = totals[0] * (-1 if system.params.maximise else 1) / self.scales.goals[0]
        rows = [
            ca.vec(paths[self._held_at(sign, inner), columns] if over_time else totals[columns]) / size
            for (sign, over_time, columns), size in zip(
                system.constraints, self.scales.goals[1:], strict=True
            )
        ]
        self.constraints = ca.vertcat(ca.MX(0, 1), *rows)
        limits = np.array([_LIMITS[each.sign] for each in system.constraints]).reshape(-1, 2)
        self.floors, self.ceilings = limits.repeat([row.numel() for row in rows], axis=0).T

    def _stand_ins(self, moments: Symbolic, *values: Symbolic) -> list[Symbolic]:
        """Symbols for each of `values`, with a row for each of `moments`."""
        sizes = [each.numel() for each in values]
        if not any(sizes):
            return [ca.MX(moments.shape[0], 0) for _ in sizes]
        symbol = ca.MX.sym("f", sum(sizes), moments.shape[0])
        self.parts.append(Part(Rowwise(self.system.equations.argument, column(values)), moments.T, symbol))
        return [each.T for each in ca.vertsplit(symbol, np.cumsum([0, *sizes]).tolist())]

    def whole(self, *expressions: Symbolic) -> list[Symbolic]:
        """With the model in the place of its stand-ins."""
        values = [part.model(part.moments.T).T for part in self.parts]
        return list(ca.substitute(list(expressions), [part.symbol for part in self.parts], values))

    def _held_at(self, sign: str, inner: Integers) -> slice | list[int]:
        """Among the inner nodes, where a constraint over time is imposed. An equality uses up a coefficient each."""
        if sign != "=":
            return slice(None)
        piece = self.mesh.controls_at(self.mesh.in_each(self.system.basis.nodes)).rows[inner, 0]
        return [
            int(part[-1])
            for own in np.split(np.arange(len(inner)), np.flatnonzero(np.diff(piece)) + 1)
            for part in np.array_split(own, self.system.params.control_degree + 1)
        ]
