"""Solving again on finer meshes until a still finer one agrees."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from neurocourse.dynamics.march import Simulator
from neurocourse.dynamics.mesh import Mesh, Unsolved
from neurocourse.dynamics.polynomials import Floats
from neurocourse.dynamics.schema import DynamicModelParams
from neurocourse.dynamics.system import System
from neurocourse.dynamics.trajectory import Trajectory

_FIRST_ELEMENTS, _FIRST_SPACE_ELEMENTS = 16, 8
_ATTEMPTS = 4
_USELESS = 1e-2

Solve = Callable[[Simulator, float | None], Trajectory]
"""Given the threshold for an element's defect, or None if the mesh is fixed."""


def first_mesh(system: System, constants: Floats) -> Mesh:
    params = system.params
    elements = params.elements or params.control_pieces * -(-_FIRST_ELEMENTS // params.control_pieces)
    return Mesh.through(system, constants, np.linspace(0, 1, elements + 1))


@dataclass(frozen=True)
class Checked:
    trajectory: Trajectory
    finer: Trajectory | None
    """The same constants and controls, simulated on a mesh twice as fine. None if that failed."""
    error: float


def _difference(trajectory: Trajectory, finer: Trajectory) -> float:
    """At time 0 or on a jump a field may contradict its boundary, so look just before."""
    system = trajectory.mesh.system
    times = np.linspace(0, trajectory.mesh.duration, max(system.params.grid, 101))[1:] * (1 - 1e-7)
    worst = 0.0
    for names, read in ((system.scalar_names, Trajectory.scalars), (system.field_names, Trajectory.fields)):
        if solved := [at for at, name in enumerate(names) if name in system.columns]:
            gaps = np.abs(read(trajectory, times) - read(finer, times))[:, solved].swapaxes(0, 1)
            sizes = trajectory.sizes[-1, [system.columns[names[at]][0] for at in solved]]
            worst = max(worst, float((gaps.reshape(len(solved), -1).max(axis=1) / sizes).max()))
    return worst


class Solver:
    """Holds what is compiled for a model, which a cohort's fits share."""

    def __init__(self, params: DynamicModelParams) -> None:
        self.params = params
        self._simulators: dict[int, Simulator] = {}

    def _simulator(self, space_elements: int) -> Simulator:
        if space_elements not in self._simulators:
            self._simulators[space_elements] = Simulator(System(self.params, space_elements))
        return self._simulators[space_elements]

    def _check(self, trajectory: Trajectory, space_elements: int) -> Checked:
        simulator, mesh = self._simulator(2 * space_elements), trajectory.mesh
        halved = replace(mesh.split(np.full(len(mesh.widths), 2.0)), system=simulator.system)
        try:
            finer = simulator.simulate(halved, trajectory.controls, None)
        except Unsolved:
            return Checked(trajectory, None, np.inf)
        return Checked(trajectory, finer, _difference(trajectory, finer))

    def to_tolerance(self, solve: Solve) -> Checked:
        params, space = self.params, self.params.space
        refine_time, refine_space = params.elements is None, bool(space and space.elements is None)
        threshold, space_elements = params.target, (space.elements or _FIRST_SPACE_ELEMENTS) if space else 0
        for _ in range(_ATTEMPTS):
            trajectory = solve(self._simulator(space_elements), threshold if refine_time else None)
            checked = self._check(trajectory, space_elements)
            if checked.error <= params.target or not (refine_time or refine_space):
                break
            threshold /= 4 if space else min(max(4 * checked.error / params.target, 10), 100)
            space_elements *= 2 if refine_space else 1
        if checked.error > _USELESS and refine_time and (refine_space or not space):
            raise Unsolved(
                "Finer meshes keep giving other solutions, so the model may be chaotic, unstable or too sharp. "
                "Shorten the duration, or give `elements` to see the solution on that mesh anyway."
            )
        return checked
