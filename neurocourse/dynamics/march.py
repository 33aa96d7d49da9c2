"""Simulation: the collocation equations solved one element after another."""

from collections.abc import Callable
from functools import partial
from typing import Any

import casadi as ca
import numpy as np

from neurocourse.dynamics.mesh import Mesh, Unsolved, most_elements
from neurocourse.dynamics.newton import Equations, Factors
from neurocourse.dynamics.polynomials import Floats
from neurocourse.dynamics.stepping import Basis, Cutting, solve_elements
from neurocourse.dynamics.system import System
from neurocourse.dynamics.tape import Rowwise, Tape
from neurocourse.dynamics.trajectory import Trajectory

_MOST_ROUNDS = 40
UNRESOLVED = 1e-2
"""A defect at which an element no longer follows the solution."""
_SHORTEST = 1e-10
"""An element under this share of the duration is not cut."""
_LAXITY = 1000.0
"""While there is room, changes far below a variable's size are followed too. They may be the seed of regrowth or
of an instability, and a long element would damp them away, as would those of the finer check."""


def _for_newton(system: System) -> Equations:
    equations, points = system.equations, system.params.radau_points
    slopes = Rowwise(equations.argument, ca.jacobian(equations.values, system.variables))
    starts, rows = (np.array(each, np.uint32) for each in slopes.values.sparsity().get_ccs())

    def parts(tape: Tape) -> tuple[Any, Any, Any]:
        return tape.code, tape.results, tape.registers(points)

    # Fields go first: what is coupled to the whole of one would otherwise fill the factors.
    order = np.argsort(~np.isin(system.owners, list(system.model.boundaries)), kind="stable").astype(
        np.uint32
    )
    owners = np.array([system.columns[name][0] for name in system.owners], np.uint32)
    is_linear = not ca.depends_on(slopes.values, system.variables)
    return Equations(
        *parts(equations.tape), *parts(slopes.tape), starts, rows, order, owners, system.states, is_linear
    )


class Simulator:
    def __init__(self, system: System) -> None:
        self.system = system
        factors = Factors.room_for(system.size * system.params.radau_points)
        self._solve = partial(solve_elements, _for_newton(system), factors, Basis.of(system.basis))

    def _contexts(self, mesh: Mesh, elements: slice, nodes: Floats, controls: Floats) -> Floats:
        points = mesh.in_each(self.system.basis.nodes, elements)
        contexts = mesh.context(points, nodes.reshape(-1, self.system.size), controls, mesh.constants)
        return np.ascontiguousarray(contexts).reshape(-1, self.system.basis.size, contexts.shape[1])

    def _room(self, mesh: Mesh, elements: int) -> tuple[Floats, Floats]:
        edges, nodes = np.empty(elements + 1), np.empty((elements, self.system.basis.size, self.system.size))
        edges[0], nodes[0, 0] = 0, self.system.start(mesh.constants[None])[0]
        return edges, nodes

    def march(self, mesh: Mesh, controls: Floats) -> tuple[Trajectory, int]:
        """The solution on this very mesh, and how many of its elements were solved before one failed."""
        total, done, lag = len(mesh.widths), 0, mesh.shortest_lag
        edges, nodes = self._room(mesh, total)
        nodes[0, 1:] = nodes[1:] = 0  # Reading a history gives these no weight, but they must be numbers.
        while done < total:
            # As far as delayed values are known already.
            reach = max(int(mesh.edges.searchsorted(mesh.edges[done] + lag * (1 + 1e-8))) - 1, done + 1)
            contexts = self._contexts(mesh, slice(done, reach), nodes, controls)
            if done:
                nodes[done, 0] = nodes[done - 1, -1]
            done += self._solve(mesh.edges[done:], contexts, Cutting(), edges[done:], nodes[done:])
            if done < reach:
                nodes[done:] = 0
                break
        return Trajectory(mesh, nodes.reshape(-1, self.system.size), controls), done

    def sampler(self, mesh: Mesh, times: Floats) -> Callable[[Floats], Floats | None]:
        """From other constants to the moments at `times`, or None. For a model whose mesh they cannot move."""
        points, controls, total = mesh.at(times), np.empty((1, 0)), len(mesh.widths)
        edges, nodes = self._room(mesh, total)
        rows, reading = nodes.reshape(-1, self.system.size), mesh.variables_at(points)
        contexts = self._contexts(mesh, slice(None), nodes, controls)
        context = mesh.context(points, rows, controls, mesh.constants)

        def sample(constants: Floats) -> Floats | None:
            nodes[0, 0] = self.system.start(constants[None])[0]
            contexts[..., -len(constants) :] = context[:, -len(constants) :] = constants
            if self._solve(mesh.edges, contexts, Cutting(), edges, nodes) < total:
                return None
            return np.concatenate([reading.of(rows), context], axis=1)

        return sample

    def _march_cutting(self, mesh: Mesh, controls: Floats, threshold: float) -> tuple[Trajectory, int]:
        """As `march`, but cutting elements on the way, which saves most rounds. Only time may vary within one."""
        room = max(most_elements(self.system), len(mesh.widths))
        edges, nodes = self._room(mesh, room)
        contexts = self._contexts(mesh, slice(None), nodes, controls)
        cutting = Cutting(threshold, shortest=_SHORTEST * mesh.duration, brief=1e-4 * mesh.duration)
        for each in (cutting._replace(laxity=_LAXITY), cutting):
            done = self._solve(mesh.edges, contexts, each, edges, nodes)
            if done < room or edges[done] == mesh.duration:
                break
        else:
            return self.march(mesh, controls)
        mesh = mesh.with_edges(np.append(edges[: done + 1], mesh.edges[mesh.edges > edges[done]]))
        nodes = np.concatenate([nodes[:done], np.zeros((len(mesh.widths) - done, *nodes.shape[1:]))])
        return Trajectory(mesh, nodes.reshape(-1, self.system.size), controls), done

    def simulate(self, mesh: Mesh, controls: Floats, threshold: float | None) -> Trajectory:
        """Cut elements until each one's defect is under the threshold. With none, cut only those that fail."""
        most, is_plain = most_elements(self.system), not (self.system.delays or self.system.params.controls)
        for attempt in range(_MOST_ROUNDS):
            if threshold and is_plain and not attempt:
                trajectory, solved = self._march_cutting(mesh, controls, threshold)
            else:
                trajectory, solved = self.march(mesh, controls)
            mesh = trajectory.mesh
            if solved == len(mesh.widths) and not threshold:
                return trajectory
            parts = trajectory.parts_needed(threshold) if threshold else np.ones(len(mesh.widths))
            if solved < len(parts):
                parts[solved:] = 2 if threshold and len(parts) < most // 20 else 1
                parts[solved] = 8
            parts[mesh.widths < 2 * _SHORTEST * mesh.duration] = 1
            if parts.max() == 1 or parts.sum() > most:
                break
            mesh = mesh.split(parts)
        if solved == len(parts):
            # Elements far longer than an oscillation damp it away, and so would those of the finer check.
            if trajectory.defects[parts > 1].max(initial=0) > UNRESOLVED:
                raise Unsolved(
                    f"The solution changes too often for {most:,} elements of time. Shorten the duration."
                )
            return trajectory
        raise Unsolved(
            f"The equations could not be solved past t = {trajectory.mesh.edges[solved]:.4g}. Look for a value "
            "that grows without limit, a division by zero, a log, root or power of a number that reaches zero, "
            "or a poor guess in `unknowns`."
        )
