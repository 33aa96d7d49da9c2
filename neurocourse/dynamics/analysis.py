"""`dynamic-model` without measurements: a simulation or an optimisation."""

import numpy as np

from neurocourse.dynamics.accuracy import Checked, Solver, first_mesh
from neurocourse.dynamics.march import UNRESOLVED, Simulator
from neurocourse.dynamics.mesh import Mesh
from neurocourse.dynamics.optimise import Optimiser, first_values
from neurocourse.dynamics.polynomials import Floats
from neurocourse.dynamics.schema import ConstraintCheck, DynamicModelParams, DynamicModelResult
from neurocourse.dynamics.tables import solution_tables
from neurocourse.dynamics.trajectory import Trajectory
from neurocourse.outcome import Outcome


def accuracy_warnings(params: DynamicModelParams, result: DynamicModelResult) -> list[str]:
    error = np.inf if result.error_estimate is None else result.error_estimate
    if error <= params.target:
        if params.elements and result.largest_residual > UNRESOLVED:
            return ["Some elements are too long to follow the model, as finer ones may be. Raise `elements`."]
        return []
    size = f"differs by {error:.2g} of a variable's size" if np.isfinite(error) else "failed"
    return [f"A simulation on a finer mesh {size}, so the tolerance of {params.target:g} is not met."]


class _Simulation:
    """Each call starts from the mesh of the call before."""

    shares: Floats | None = None

    def __call__(self, simulator: Simulator, threshold: float | None) -> Trajectory:
        system, (constants, controls) = simulator.system, first_values(simulator.system.params)
        mesh = (
            first_mesh(system, constants)
            if self.shares is None
            else Mesh.through(system, constants, self.shares)
        )
        trajectory = simulator.simulate(mesh, controls, threshold)
        self.shares = trajectory.mesh.own_shares
        return trajectory


def _describe(params: DynamicModelParams, checked: Checked) -> DynamicModelResult:
    trajectory, mesh, system = checked.trajectory, checked.trajectory.mesh, checked.trajectory.mesh.system
    violations = (checked.finer or trajectory).violations()
    return DynamicModelResult(
        finding=(
            f"Simulated to t = {mesh.duration:.4g} on {len(mesh.widths):,} elements, "
            f"with an estimated relative error of {checked.error:.1g}."
        ),
        task=params.task,
        elements=len(mesh.widths),
        space_elements=system.line.elements if system.line else None,
        largest_residual=trajectory.defects.max(),
        error_estimate=checked.error if checked.finer else None,
        duration=mesh.duration,
        final=dict(zip(system.scalar_names, trajectory.scalars(mesh.edges[-1:])[0], strict=True)),
        parameters=dict(zip(params.free, mesh.constants, strict=False)),
        constraints=[
            ConstraintCheck(constraint=text, violation=violation)
            for text, violation in zip(params.constraints, violations, strict=True)
        ],
    )


@np.errstate(all="ignore")
def solve(params: DynamicModelParams) -> Outcome[DynamicModelResult]:
    optimiser = Optimiser() if params.task == "optimise" else None
    checked = Solver(params).to_tolerance(optimiser or _Simulation())
    result = _describe(params, checked)
    if optimiser:
        result.objective = float(checked.trajectory.totals[0])
        result.checked_objective = float(checked.finer.totals[0]) if checked.finer else None
        result.solver_status, result.iterations = optimiser.status, optimiser.iterations
        result.finding = (
            f"The {'least' if params.minimise else 'greatest'} objective found is {result.objective:.6g} "
            f"(a local optimum), with the end at t = {result.duration:.4g}."
        )
    tables = solution_tables(checked.trajectory)
    warnings = accuracy_warnings(params, result) + (optimiser.doubts(checked) if optimiser else [])
    return Outcome(result, tables, list(tables), warnings)
