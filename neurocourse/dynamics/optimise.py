"""Optimal control: the programme solved whole or by simulation, on ever finer meshes."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import casadi as ca
import numpy as np

from neurocourse.dynamics.accuracy import Checked, first_mesh
from neurocourse.dynamics.march import Simulator
from neurocourse.dynamics.mesh import Mesh, Unsolved
from neurocourse.dynamics.polynomials import Floats
from neurocourse.dynamics.posing import posed
from neurocourse.dynamics.programme import Programme
from neurocourse.dynamics.scales import Scales, chosen, first_size, scales_at
from neurocourse.dynamics.schema import DynamicModelParams, Free
from neurocourse.dynamics.trajectory import Trajectory

_MOST_ROUNDS, _STALLED = 6, 15
_IPOPT = {
    "print_level": 0,
    "sb": "yes",
    "option_file_name": "",
    "max_iter": 1000,
    "tol": 1e-9,
    "acceptable_constr_viol_tol": 1e-7,
    # A control that is put back within its bounds would no longer match its states.
    "bound_relax_factor": 0,
    "mu_strategy": "adaptive",
    "mu_oracle": "probing",
    "min_refinement_steps": 0,
    # The matrix is nearly banded and scaled already, so the plainest ordering does.
    "mumps_pivot_order": 0,
    "mumps_permuting_scaling": 0,
}
_CASADI: dict[str, Any] = {
    "ipopt": _IPOPT,
    "print_time": False,
    "show_eval_warnings": False,
    "calc_lam_p": False,
    "no_nlp_grad": True,
}
_ADVICE = "Check that the constraints can all be met, bound what is free, or give better guesses."


def first_values(params: DynamicModelParams) -> tuple[Floats, Floats]:
    """The constants and the controls' coefficients, as guessed."""
    duration = params.duration.first if isinstance(params.duration, Free) else params.duration or 1.0
    guesses = [params.controls[name].first for name in sorted(params.controls)]
    controls = np.ones((params.control_pieces * (params.control_degree + 1), 1)) * guesses
    return np.array([*(free.first for free in params.free.values()), duration]), controls


def _simultaneous(programme: Programme) -> tuple[Floats, str, int]:
    equalities = programme.solved + int((programme.floors == programme.ceilings).sum())
    if equalities > len(programme.units):
        raise Unsolved("There are more equality constraints than free values to meet them with.")
    problem, options, bounds = posed(programme)
    solver = ca.nlpsol("optimiser", "ipopt", problem, _CASADI | options)
    found, stats = solver(x0=programme.pack(programme.guess), **bounds), solver.stats()
    if not stats["success"]:
        raise Unsolved(f"No optimum was found (IPOPT: {stats['return_status']}). {_ADVICE}")
    return found["x"].full().ravel(), stats["return_status"], stats["iter_count"]


def _sequential(programme: Programme, simulator: Simulator) -> tuple[Floats, str, int]:
    """Only the choices are searched. Their effect on the states follows from the implicit function theorem."""
    from scipy.optimize import Bounds, minimize
    from scipy.sparse.linalg import splu

    solved, unknowns = programme.solved, programme.unknowns
    dynamics, goals = programme.whole(programme.dynamics, ca.vertcat(programme.cost, programme.constraints))
    measure = ca.Function("measure", [unknowns], [goals])
    slopes = ca.Function("slopes", [unknowns], [ca.jacobian(each, unknowns) for each in (dynamics, goals)])
    latest: dict[str, Any] = {"choices": None}

    def visit(choices: Floats) -> dict[str, Any]:
        if not np.array_equal(choices, latest["choices"]):
            wanted = programme.unpack(np.append(np.zeros(solved), choices))
            trajectory, done = simulator.march(wanted.mesh, wanted.controls)
            values = programme.pack(trajectory)
            # A trial that cannot be simulated is made to look very costly, so that the search backs off.
            found = measure(values).full().ravel() if done == len(wanted.mesh.widths) else None
            latest.clear()
            latest.update(choices=choices.copy(), values=values, goals=found)
        return latest

    def values_at(choices: Floats) -> Floats:
        found = visit(choices)["goals"]
        return np.append(1e20, np.zeros(goals.numel() - 1)) if found is None else found

    def slopes_at(choices: Floats) -> Floats:
        if visit(choices)["goals"] is None:
            raise Unsolved(f"The search reached controls for which the model cannot be simulated. {_ADVICE}")
        if "slopes" not in latest:
            dynamics, direct = (each.sparse() for each in slopes(latest["values"]))
            try:
                moved = splu(dynamics[:, :solved]).solve(dynamics[:, solved:].toarray())
            except RuntimeError:
                raise Unsolved(
                    f"The search reached a point where the model has no slope. {_ADVICE}"
                ) from None
            latest["slopes"] = direct[:, solved:].toarray() - direct[:, :solved] @ moved
        return np.asarray(latest["slopes"])

    def constraint(kind: str, among: Any) -> dict[str, Any]:
        rows, signs = 1 + np.flatnonzero(among), np.where(programme.floors[among] == 0, 1, -1)
        return {
            "type": kind,
            "fun": lambda choices: signs * values_at(choices)[rows],
            "jac": lambda choices: signs[:, None] * slopes_at(choices)[rows],
        }

    recent: deque[Floats] = deque(maxlen=_STALLED)

    def stop_if_stalled(choices: Floats) -> None:
        """Against constraints that cannot be met, SLSQP would use up all its iterations in one place."""
        recent.append(choices.copy())
        if len(recent) == _STALLED and np.ptp(recent, axis=0).max() < 1e-9:
            raise Unsolved(f"No optimum was found (SLSQP stalled). {_ADVICE}")

    equal = programme.floors == programme.ceilings
    found = minimize(
        lambda choices: values_at(choices)[0],
        programme.pack(programme.guess)[solved:],
        jac=lambda choices: slopes_at(choices)[0],
        method="SLSQP",
        callback=stop_if_stalled,
        bounds=Bounds(programme.lowest[solved:], programme.highest[solved:]),
        constraints=[
            constraint(kind, among) for kind, among in (("eq", equal), ("ineq", ~equal)) if among.any()
        ],
        options={"maxiter": 500, "ftol": 1e-10},
    )
    if not found.success or visit(found.x)["goals"] is None:
        raise Unsolved(f"No optimum was found (SLSQP: {found.message}). {_ADVICE}")
    return latest["values"], found.message, found.nit


@dataclass
class Optimiser:
    """Each call starts from the optimum of the call before."""

    status: str = ""
    iterations: int = 0
    scales: Scales | None = None
    _best: Trajectory | None = None

    def _first_guess(self, simulator: Simulator) -> Trajectory:
        system, best = simulator.system, self._best
        if best and best.mesh.system is system:
            return best
        constants, controls = (best.mesh.constants, best.controls) if best else first_values(system.params)
        mesh = first_mesh(system, constants)
        if system.params.method == "sequential":
            return simulator.simulate(mesh, controls, None)
        guess, solved = simulator.march(mesh, controls)
        if solved < len(mesh.widths):  # The optimiser can start from values that satisfy no equation.
            guess.nodes[:] = system.start(constants[None])
        return guess

    def _optimum(self, best: Trajectory, simulator: Simulator) -> Trajectory:
        """Solved again while the objective or a constraint proves far smaller than it looked at the start."""
        params = simulator.system.params
        sizes = (
            self.scales.choices if self.scales else np.array([first_size(each) for each in params.choices])
        )
        scales = scales_at(best, sizes, simulator)
        for _ in range(_MOST_ROUNDS):
            programme, self.scales = Programme(best, scales), scales
            unknowns, self.status, taken = (
                _sequential(programme, simulator)
                if params.method == "sequential"
                else _simultaneous(programme)
            )
            best, self.iterations = programme.unpack(unknowns), self.iterations + taken
            sizes = np.maximum(np.abs(chosen(best)).max(axis=0), 1e-4 * scales.choices)
            scales = scales_at(best, sizes, simulator)
            if (scales.goals > self.scales.goals / 100).all():
                break
        return best

    def __call__(self, simulator: Simulator, threshold: float | None) -> Trajectory:
        best, solved = self._first_guess(simulator), False
        for _ in range(_MOST_ROUNDS):
            if threshold and self._best is best:
                parts = best.parts_needed(threshold)
                if parts.max() == 1:
                    break
                best = _resampled(best, best.mesh.split(parts))
            elif solved:
                break
            self._best = best = self._optimum(best, simulator)
            solved = True
        return best

    def doubts(self, checked: Checked) -> list[str]:
        assert self.scales is not None
        best, found = checked.trajectory, []
        guesses = [each.first for each in best.mesh.system.params.choices]
        if (np.abs(chosen(best) - guesses) <= 1e-6 * self.scales.choices).all():
            found.append("The optimiser never left the guesses, which may be a mere flat point. Try others.")
        size = max(self.scales.goals[0], abs(best.totals[0]))
        if checked.finer and abs(checked.finer.totals[0] - best.totals[0]) > 1e-3 * size:
            found.append("The objective differs on a finer mesh: see `checked_objective`. Raise `elements`.")
        return found


def _resampled(trajectory: Trajectory, mesh: Mesh) -> Trajectory:
    reading = trajectory.mesh.variables_at(mesh.in_each(mesh.system.basis.nodes))
    return Trajectory(mesh, reading.of(trajectory.nodes), trajectory.controls)
