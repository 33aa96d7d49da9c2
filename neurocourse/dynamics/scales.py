"""The sizes in which an optimiser sees a problem. Its tolerances are absolute, so wrong ones end it early."""

from typing import NamedTuple

import numpy as np

from neurocourse.dynamics.march import Simulator
from neurocourse.dynamics.polynomials import Floats
from neurocourse.dynamics.schema import Free
from neurocourse.dynamics.trajectory import Trajectory

_FELT = 1e-7
"""A simulation that moves no variable by this share of its size measures little but rounding."""


class Scales(NamedTuple):
    variables: Floats
    choices: Floats
    """One for each of `params.choices`."""
    goals: Floats
    """The objective's, then each constraint's."""


def first_size(choice: Free) -> float:
    return abs(choice.first) or min(
        (abs(bound) for bound in choice.bounds if 0 < abs(bound) < np.inf), default=1.0
    )


def chosen(trajectory: Trajectory) -> Floats:
    """A column for each choice, and a row for each of a control's coefficients."""
    mesh, controls = trajectory.mesh, trajectory.controls
    free = mesh.constants[: len(mesh.system.params.choices) - controls.shape[1]]
    return np.hstack([controls, np.tile(free, (len(controls), 1))])


def scales_at(trajectory: Trajectory, choices: Floats, simulator: Simulator) -> Scales:
    """A goal's size is how much it moves when everything does. Its value is often just 0."""
    random, values, count = np.random.default_rng(0), chosen(trajectory), trajectory.controls.shape[1]
    values += choices * random.uniform(0.1, 0.5, values.shape)
    mesh, controls = trajectory.mesh.with_free(values[0, count:]), values[:, :count]
    followed, solved = simulator.march(mesh, controls)
    has_followed = solved == len(mesh.widths)
    variables = _sizes(trajectory, _sizes(followed, 1.0) if has_followed else 1.0)

    # Moving variables by their sizes overshoots if those are baselines, and simulating does if they are unstable.
    nodes = trajectory.nodes + variables * random.uniform(0.1, 0.5, trajectory.nodes.shape)
    moved = [Trajectory(mesh, nodes, controls)]
    if has_followed and (np.abs(followed.nodes - trajectory.nodes) > _FELT * variables).any():
        moved.append(followed)
    before = _goals(trajectory)
    changes = np.array(
        [[np.abs(a - b).max() for a, b in zip(_goals(each), before, strict=True)] for each in moved]
    )
    least = np.where(changes > 0, changes, np.inf).min(axis=0)
    rounding = 1e-10 * np.nan_to_num([np.abs(each).max() for each in before], posinf=0)
    goals = np.maximum(np.where(least < np.inf, least, 1), rounding)
    # SLSQP's steps meet a constraint however small, and magnifying one makes it stall.
    if mesh.system.params.method == "sequential":
        goals[1:] = np.maximum(goals[1:], 1)
    return Scales(variables, choices, goals)


def _sizes(trajectory: Trajectory, if_zero: Floats | float) -> Floats:
    largest = np.abs(trajectory.nodes).max(axis=0)
    return np.where(largest > 1e-10 * largest.max(), trajectory.sizes[-1], if_zero)


def _goals(trajectory: Trajectory) -> list[Floats]:
    return [trajectory.totals[:1], *trajectory.constrained(np.ones(1))]
