"""Simulation: the collocation equations solved one element after another."""

from typing import Any

import casadi as ca
import numpy as np

from neurocourse.dynamics.mesh import Mesh, Unsolved, most_elements
from neurocourse.dynamics.polynomials import Floats
from neurocourse.dynamics.system import System, column
from neurocourse.dynamics.trajectory import Trajectory

_LONGEST_RUN = 64
"""The most elements that one call into casadi solves. A failure is seen only between calls."""
_NEWTON = {
    "abstol": 0,
    "abstolStep": 1e-11,
    "max_iter": 25,
    "error_on_fail": False,
    "show_eval_warnings": False,
}
_SOLVED = 1e-7
_MOST_ROUNDS = 40


def _step(system: System) -> Any:
    """From the variables so far, the nodes' contexts and the width: the variables at the end, nodes and misfit."""
    size, states, count = system.size, system.states, system.basis.size
    start, contexts = ca.SX.sym("start", size), ca.SX.sym("contexts", system.context_size, count)
    width, scale = ca.SX.sym("h"), ca.SX.sym("scale", size)

    def shared(sizes: Any) -> Any:
        for name in system.model.boundaries:
            own = np.flatnonzero(system.owners == name).tolist()
            sizes[own] = ca.mmax(sizes[own])
        return sizes + 1e-8 * ca.mmax(sizes) + 1e-30

    # Newton's unknowns are changes in units of each variable's size, so its tolerance suits any units.
    changes = ca.SX.sym("changes", size * count - states)
    nodes = start + scale * ca.reshape(column([ca.SX.zeros(states), changes]), size, count)
    zeros = system.element(ca.vertcat(nodes, contexts), width)
    given = column([start, ca.vec(contexts), width, scale])
    newton = ca.rootfinder("newton", "fast_newton", ca.Function("zeros", [changes, given], [zeros]), _NEWTON)

    rates = system.equations.function(column([start, contexts[:, 1]]))[:states]
    first_scale = shared(ca.fabs(start) + column([width * ca.fabs(rates), ca.SX.zeros(size - states)]))
    before = ca.Function("before", [start, contexts, width], [ca.substitute(given, scale, first_scale)])

    reached = shared(ca.fabs(start) + ca.sum2(ca.fabs(nodes)))
    against = ca.repmat(reached[:states], count - 1)
    if size > states:
        leverage = system.leverage.function(column([nodes[:, -1], contexts[:, -1], reached]))
        against = column([against, ca.repmat(leverage, count)])
    after = ca.Function("after", [changes, given], [nodes[:, -1], nodes, ca.norm_1(zeros / against)])

    arguments = before.mx_in()
    known = before(*arguments)
    return ca.Function("step", arguments, after.call([newton(ca.DM.zeros(changes.numel()), known), known]))


class Simulator:
    def __init__(self, system: System) -> None:
        self.system = system
        self._step = _step(system)
        self._runs: dict[int, Any] = {}

    def _run(self, start: Floats, contexts: Floats, widths: Floats, nodes: Floats, misfits: Floats) -> None:
        count = len(widths)
        if count not in self._runs:
            self._runs[count] = self._step.mapaccum(count, {"base": -1}).buffer()
        buffer, run = self._runs[count]
        for place, values in enumerate((start, contexts, widths)):
            buffer.set_arg(place, values.data)
        buffer.set_res(1, nodes.data)
        buffer.set_res(2, misfits.data)
        run()

    def march(self, mesh: Mesh, controls: Floats) -> tuple[Trajectory, int]:
        """The solution on this very mesh, and how many of its elements were solved before one failed."""
        system, total, size = self.system, len(mesh.widths), self.system.basis.size
        nodes, misfits = np.zeros((total * size, system.size)), np.zeros(total)
        start, done, lag = system.start(mesh.constants[None])[0], 0, mesh.shortest_lag
        while done < total:
            # As far as delayed values are known already.
            first = done
            reach = max(int(np.searchsorted(mesh.edges, mesh.edges[done] + lag * (1 + 1e-8))) - 1, done + 1)
            points = mesh.in_each(system.basis.nodes, slice(first, reach))
            contexts = mesh.context(points, nodes, controls, mesh.constants)
            contexts = np.ascontiguousarray(contexts).reshape(reach - first, -1)
            while done < reach:
                stop = min(done + _LONGEST_RUN, reach)
                own = contexts[done - first : stop - first]
                self._run(
                    start, own, mesh.widths[done:stop], nodes[done * size : stop * size], misfits[done:stop]
                )
                if not misfits[done:stop].max() < _SOLVED:
                    done += int(np.argmin(misfits[done:stop] < _SOLVED))
                    nodes[done * size :] = 0
                    return Trajectory(mesh, nodes, controls), done
                start, done = nodes[stop * size - 1], stop
        return Trajectory(mesh, nodes, controls), done

    def simulate(self, mesh: Mesh, controls: Floats, threshold: float | None) -> Trajectory:
        """Cut elements until each one's defect is under the threshold. With none, cut only those that fail."""
        most, best = most_elements(self.system), None
        for _ in range(_MOST_ROUNDS):
            trajectory, solved = self.march(mesh, controls)
            parts = trajectory.parts_needed(threshold) if threshold else np.ones(len(mesh.widths))
            if solved == len(parts):
                best = trajectory
            else:
                parts[solved:] = 2 if threshold and len(parts) < most // 20 else 1
                parts[solved] = 8
            parts[mesh.widths < 1e-10 * mesh.duration] = 1
            if parts.max() == 1 or parts.sum() > most:
                break
            mesh = mesh.split(parts)
        if best is trajectory:
            return trajectory
        raise Unsolved(
            f"The equations could not be solved past t = {trajectory.mesh.edges[solved]:.4g}. Look for a value "
            "that grows without limit, a division by zero, a log, root or power of a number that reaches zero, "
            "or a poor guess in `unknowns`."
        )
