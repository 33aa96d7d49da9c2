"""A solution, and how well it satisfies the model between its nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurocourse.dynamics.mesh import Mesh, Points
from neurocourse.dynamics.polynomials import Floats

_PROBES = 4000


@dataclass(frozen=True)
class Trajectory:
    mesh: Mesh
    nodes: Floats
    """The variables at each element's nodes, a row a node."""
    controls: Floats
    """Each piece's coefficients, a column a control."""

    def moments(self, points: Points) -> Floats:
        mesh = self.mesh
        context = mesh.context(points, self.nodes, self.controls, mesh.constants)
        return np.concatenate([mesh.variables_at(points).of(self.nodes), context], axis=1)

    def scalars(self, times: Floats) -> Floats:
        return np.asarray(self.mesh.system.scalars(self.moments(self.mesh.at(times))))

    def fields(self, times: Floats) -> Floats:
        """By time, field and position."""
        system = self.mesh.system
        assert system.line is not None
        values = system.fields(self.moments(self.mesh.at(times))).reshape(
            len(times), -1, system.line.rows.size
        )
        rows, weights = system.line.reading(system.positions)
        return np.asarray(np.einsum("tfpk,pk->tfp", values[..., rows], weights))

    def residuals(self, points: Points, moments: Floats) -> Floats:
        """Each state's slope less its rate, then what is left of each algebraic equation."""
        system = self.mesh.system
        left: Floats = system.equations(moments)
        slopes = self.mesh.variables_at(points, slopes=True).of(self.nodes[:, : system.states])
        left[:, : system.states] = slopes - left[:, : system.states]
        return left

    @cached_property
    def sizes(self) -> Floats:
        """For each element and variable, the largest value so far: an early error grows with what it is in."""
        system = self.mesh.system
        sizes = (
            np.nan_to_num(np.abs(self.nodes), posinf=0)
            .reshape(-1, system.basis.size, system.size)
            .max(axis=1)
        )
        # Solving leaves a trace in what starts at 0, so the states' starts are the model's own.
        starts = np.abs(self.nodes[0]) * (np.abs(self.nodes[0]) > 1e-10 * np.abs(self.nodes[0]).max())
        starts[: system.states] = np.abs(system.start(self.mesh.constants[None])[0, : system.states])
        for name in system.model.boundaries:
            own = system.owners == name
            sizes[:, own], starts[own] = sizes[:, own].max(axis=1, keepdims=True), starts[own].max()
        sizes = np.maximum.accumulate(sizes)
        # What starts from nothing has no size of its own at first, and rounding leaves a trace in what stays 0.
        least = 1e-2 * sizes[-1] + 1e-10 * sizes[-1].max() + 1e-300
        return np.asarray(np.maximum(sizes, np.where(starts > 0, 0, least)))

    @cached_property
    def defects(self) -> Floats:
        """For each element, the worst residual midway between nodes: as a change over it, relative to size."""
        mesh, system, nodes = self.mesh, self.mesh.system, self.mesh.system.basis.nodes
        points = mesh.in_each((nodes[1:] + nodes[:-1]) / 2)
        if system.may_be_sudden:
            probes = mesh.at(np.linspace(0, mesh.duration, _PROBES))
            points = Points(np.append(points.time, probes.time), np.append(points.side, probes.side))
        element, moments = mesh.element_of(points), self.moments(points)
        sizes = self.sizes[element]
        against = sizes[:, : system.states] / mesh.widths[element, None]
        if system.size > system.states:
            against = np.hstack([against, system.leverage(np.hstack([moments, sizes]))])
        relative = (np.abs(self.residuals(points, moments)) / against).max(axis=1)
        worst = np.zeros(len(mesh.widths))
        np.maximum.at(worst, element, np.where(np.isfinite(relative), relative, 1.0))
        return worst

    def parts_needed(self, threshold: float) -> Floats:
        """Into how many each element should be cut for its defect to come under the threshold."""
        shrink = (2 * self.defects / threshold) ** (1 / self.mesh.system.basis.size)
        return np.where(self.defects > threshold, np.clip(np.ceil(shrink), 2, 8), 1.0)

    @cached_property
    def totals(self) -> Floats:
        """The objective, then each constraint that is not over time."""
        mesh, system = self.mesh, self.mesh.system
        weights = mesh.term_weights()
        values = system.terms(self.moments(mesh.in_each(system.basis.nodes)))
        terms = np.where(weights != 0, values * weights, 0).sum(axis=0)
        return np.asarray(system.totals(np.append(terms, mesh.constants)[None])[0])

    def constrained(self, shares: Floats) -> list[Floats]:
        """Each constraint's left side less its right. For one over time, at these shares of every element."""
        system = self.mesh.system
        is_timed = any(each.over_time for each in system.constraints)
        paths = system.paths(self.moments(self.mesh.in_each(shares))) if is_timed else np.empty((0, 0))
        return [
            paths[:, columns] if over_time else self.totals[columns]
            for _, over_time, columns in system.constraints
        ]

    def violations(self) -> list[float]:
        return [
            float(np.max({"<=": value, ">=": -value, "=": np.abs(value)}[each.sign], initial=0))
            for each, value in zip(
                self.mesh.system.constraints, self.constrained(np.linspace(0, 1, 9)), strict=True
            )
        ]
