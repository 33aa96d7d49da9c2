"""Optimal control: the collocation equations as one nonlinear programme, solved whole or by simulation."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Any

import casadi as ca
import numpy as np

from neurocourse.dynamics.accuracy import first_mesh
from neurocourse.dynamics.march import Simulator
from neurocourse.dynamics.mesh import Mesh, Unsolved
from neurocourse.dynamics.polynomials import Floats, Integers
from neurocourse.dynamics.schema import DynamicModelParams, Free
from neurocourse.dynamics.trajectory import Trajectory

MOST_UNKNOWNS = 100_000
_MOST_ROUNDS, _STALLED = 6, 15
_IPOPT = {
    "print_level": 0,
    "sb": "yes",
    "option_file_name": "",
    "max_iter": 1000,
    "tol": 1e-9,
    "acceptable_constr_viol_tol": 1e-7,
    "honor_original_bounds": "yes",
    "mu_strategy": "adaptive",
}
_LIMITS = {"<=": (-np.inf, 0.0), ">=": (0.0, np.inf), "=": (0.0, 0.0)}
_ADVICE = "Check that the constraints can all be met, bound what is free, or give better guesses."


def first_values(params: DynamicModelParams) -> tuple[Floats, Floats]:
    """The constants and the controls' coefficients, as guessed."""
    duration = params.duration.first if isinstance(params.duration, Free) else params.duration or 1.0
    guesses = [params.controls[name].first for name in sorted(params.controls)]
    controls = np.ones((params.control_pieces * (params.control_degree + 1), 1)) * guesses
    return np.array([*(free.first for free in params.free.values()), duration]), controls


class Programme:
    """The unknowns are the variables at the nodes, then the choices. Each is in units of its own size."""

    def __init__(self, guess: Trajectory) -> None:
        self.guess, self.mesh, self.system = guess, guess.mesh, guess.mesh.system
        params = self.system.params
        self.places = self._places()
        self.solved = int(self.places.max()) + 1
        if self.solved > MOST_UNKNOWNS:
            raise Unsolved(f"The optimiser takes {MOST_UNKNOWNS:,} unknowns. Lower `pieces` or `elements`.")
        self.free = [*params.free.values(), *([params.duration] if isinstance(params.duration, Free) else [])]
        choices = [
            params.controls[name] for name in sorted(params.controls) for _ in guess.controls
        ] + self.free

        largest = np.abs(guess.nodes).max(axis=0)
        self.sizes = np.where(largest > 1e-10 * largest.max(), guess.sizes[-1], 1.0)
        self.units = np.append(np.empty(self.solved), [_size_of(choice) for choice in choices])
        self.units[self.places] = self.sizes
        bounds = [(-np.inf, np.inf)] * self.solved + [choice.bounds for choice in choices]
        self.lowest, self.highest = np.array(bounds).T / self.units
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
        chosen = trajectory.controls.T.ravel(), trajectory.mesh.constants[: len(self.free)]
        return np.asarray(np.concatenate([values, *chosen]) / self.units)

    def unpack(self, unknowns: Floats) -> Trajectory:
        values, constants, stop = (
            unknowns * self.units,
            self.mesh.constants.copy(),
            len(unknowns) - len(self.free),
        )
        constants[: len(self.free)] = values[stop:]
        mesh = replace(
            self.mesh, constants=constants, edges=self.mesh.edges * (constants[-1] / self.mesh.duration)
        )
        return Trajectory(
            mesh, values[self.places], values[self.solved : stop].reshape(self.guess.controls.T.shape).T
        )

    def _write(self) -> None:
        system, mesh, stop = self.system, self.mesh, len(self.units) - len(self.free)
        self.unknowns = ca.MX.sym("w", len(self.units))
        values = self.unknowns * self.units
        nodes = ca.reshape(values[self.places.T.ravel().tolist()], *self.places.shape)
        controls = ca.reshape(values[self.solved : stop, 0], *self.guess.controls.shape)
        constants = ca.vertcat(values[stop:, 0], mesh.constants[len(self.free) :])
        stretch = constants[-1] / mesh.duration
        moments = ca.horzcat(
            nodes, mesh.context(mesh.in_each(system.basis.nodes), nodes, controls, constants)
        )

        states, sizes = system.states, self.sizes[: system.states]
        zeros = system.element.map(len(mesh.widths))(moments.T, stretch * mesh.widths[None])
        per_row = np.append(
            np.tile(1 / sizes, system.params.points), np.ones(system.basis.size * (system.size - states))
        )
        started = (nodes[0, :states] - system.start(constants.T)[:states]).T / sizes
        self.dynamics = ca.vertcat(started, ca.vec(zeros * per_row))

        terms = ca.sum1(system.terms(moments) * ca.sparsify(ca.DM(mesh.term_weights())))
        stretched = [terms[at] * (stretch if summed else 1) for at, summed in enumerate(system.is_integral)]
        totals = system.totals(ca.horzcat(*stretched, constants.T))
        self.cost = totals[0] * (-1 if system.params.maximise else 1) / self._objective_size()

        paths = system.paths(moments)
        rows = [
            ca.vec(paths[self._held_at(sign), columns] if over_time else totals[columns])
            for sign, over_time, columns in system.constraints
        ]
        self.constraints = ca.vertcat(ca.MX(0, 1), *rows)
        limits = np.array([_LIMITS[each.sign] for each in system.constraints]).reshape(-1, 2)
        self.floors, self.ceilings = limits.repeat([row.numel() for row in rows], axis=0).T

    def _objective_size(self) -> float:
        """How much it moves when every unknown does. Its value at the guess is often just 0."""
        unknowns = self.pack(self.guess)
        moved = self.unpack(unknowns + np.random.default_rng(0).uniform(0.1, 0.5, len(unknowns)))
        change = abs(moved.totals[0] - self.guess.totals[0])
        return float(change if 0 < change < np.inf else 1)

    def _held_at(self, sign: str) -> list[int]:
        """The nodes where a constraint over time is imposed. An equality uses up one coefficient a node."""
        params, size = self.system.params, self.system.basis.size
        nodes = np.flatnonzero(np.arange(len(self.places)) % size)
        if sign != "=":
            return list(nodes.tolist())
        piece = self.mesh.controls_at(self.mesh.in_each(self.system.basis.nodes)).rows[nodes, 0]
        count = params.control_degree + 1
        return [
            int(part[-1])
            for own in np.split(nodes, np.flatnonzero(np.diff(piece)) + 1)
            for part in np.array_split(own, count)
        ]


def _size_of(choice: Free) -> float:
    return abs(choice.first) or min(
        (abs(bound) for bound in choice.bounds if 0 < abs(bound) < np.inf), default=1.0
    )


def _simultaneous(programme: Programme) -> tuple[Floats, str, int]:
    problem = {
        "x": programme.unknowns,
        "f": programme.cost,
        "g": ca.vertcat(programme.dynamics, programme.constraints),
    }
    options: dict[str, Any] = {
        "ipopt": _IPOPT,
        "print_time": False,
        "show_eval_warnings": False,
        "detect_simple_bounds": True,
        "calc_lam_p": False,
        "no_nlp_grad": True,
    }
    equalities = programme.solved + int((programme.floors == programme.ceilings).sum())
    if equalities > len(programme.units):
        raise Unsolved("There are more equality constraints than free values to meet them with.")
    solver, zeros = ca.nlpsol("optimiser", "ipopt", problem, options), np.zeros(programme.solved)
    found = solver(
        x0=programme.pack(programme.guess),
        lbx=programme.lowest,
        ubx=programme.highest,
        lbg=np.append(zeros, programme.floors),
        ubg=np.append(zeros, programme.ceilings),
    )
    stats = solver.stats()
    if not stats["success"]:
        raise Unsolved(f"No optimum was found (IPOPT: {stats['return_status']}). {_ADVICE}")
    return found["x"].full().ravel(), stats["return_status"], stats["iter_count"]


def _sequential(programme: Programme, simulator: Simulator) -> tuple[Floats, str, int]:
    """Only the choices are searched. Their effect on the states follows from the implicit function theorem."""
    from scipy.optimize import Bounds, minimize
    from scipy.sparse.linalg import splu

    solved, unknowns = programme.solved, programme.unknowns
    goals = ca.vertcat(programme.cost, programme.constraints)
    measure = ca.Function("measure", [unknowns], [goals])
    slopes = ca.Function(
        "slopes", [unknowns], [ca.jacobian(each, unknowns) for each in (programme.dynamics, goals)]
    )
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
            programme = Programme(best)
            sequential = simulator.system.params.method == "sequential"
            unknowns, self.status, taken = (
                _sequential(programme, simulator) if sequential else _simultaneous(programme)
            )
            self._best = best = programme.unpack(unknowns)
            self.iterations, solved = self.iterations + taken, True
        return best


def _resampled(trajectory: Trajectory, mesh: Mesh) -> Trajectory:
    reading = trajectory.mesh.variables_at(mesh.in_each(mesh.system.basis.nodes))
    return Trajectory(mesh, reading.of(trajectory.nodes), trajectory.controls)
