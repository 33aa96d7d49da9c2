"""Fitting a model's free parameters to one person's values, by least squares."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import least_squares
from scipy.special import stdtrit

from neurocourse.dynamics.accuracy import first_mesh
from neurocourse.dynamics.march import Simulator
from neurocourse.dynamics.mesh import Mesh, Unsolved
from neurocourse.dynamics.polynomials import Floats, Integers
from neurocourse.dynamics.schema import DynamicModelParams
from neurocourse.dynamics.trajectory import Trajectory

_NO_CONTROLS = np.empty((1, 0))
_NUDGE = 1e-6
_MOST_ROUNDS = 8
_FLAT = 1e-4
"""A combination of parameters that moves the fit this much less than each does alone is lost in the nudges' error."""
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Observations:
    times: Floats
    values: Floats
    series: Integers
    """Positions in `params.observed`."""
    duration: float


@dataclass(frozen=True)
class Uncertainty:
    standard_error: Floats
    low: Floats
    high: Floats
    status: list[str]
    """`estimated`, `at a bound` or `not identifiable`."""
    half_band: Floats
    """Of the 95% interval of each of the system's scalars at the times asked for."""


class Fitter:
    """Each call starts from the estimate of the call before."""

    def __init__(self, params: DynamicModelParams, seen: Observations) -> None:
        self.params, self.seen = params, seen
        self.lowest, self.highest = np.array([free.bounds for free in params.free.values()]).T
        self.guess = np.array([free.first for free in params.free.values()])
        spans = np.minimum(self.highest - self.lowest, 1.0)
        self.typical = np.where(self.guess != 0, np.abs(self.guess), spans)
        self.estimate: Floats | None = None
        self._visited: tuple[Floats, Floats]
        stated = np.array([each.sd or np.nan for each in params.observed.values()])
        self.unstated = np.isnan(stated)
        spreads = [seen.values[seen.series == at].std() or 1.0 for at in range(len(stated))]
        self.noise = np.where(self.unstated, spreads, stated)
        self.freedom = len(seen.values) - len(self.guess)

    def _use_mesh(self, mesh: Mesh) -> None:
        self.shares = mesh.own_shares
        is_fixed = mesh.system.has_fixed_jumps and not mesh.system.delays
        self._sample = self.simulator.sampler(mesh, self.seen.times) if is_fixed else None

    def _moments(self, times: Floats, values: Floats) -> Floats:
        """With these parameters; NaN if the model cannot be simulated."""
        system, constants = self.simulator.system, np.append(values, self.seen.duration)
        if self._sample and times is self.seen.times and (moments := self._sample(constants)) is not None:
            return moments
        try:
            mesh = Mesh.through(system, constants, self.shares)
            return self.simulator.simulate(mesh, _NO_CONTROLS, None).moments(mesh.at(times))
        except Unsolved:
            return np.full((len(times), system.size + system.context_size), np.nan)

    def predicted(self, scalars: Floats) -> Floats:
        return np.asarray(scalars[np.arange(len(self.columns)), self.columns])

    def _misfit(self, values: Floats) -> Floats:
        if not np.array_equal(values, self._visited[0]):
            self._visited = values.copy(), self._moments(self.seen.times, values)
        predicted = self.predicted(self.simulator.system.scalars(self._visited[1]))
        return np.asarray((predicted - self.seen.values) / self.noise[self.seen.series])

    def _nudges(self, values: Floats) -> Floats:
        return np.asarray(_NUDGE * np.maximum(np.abs(values), 0.01 * self.typical))

    def _slopes(self, times: Floats, values: Floats, here: Floats) -> Floats:
        """By time, scalar and parameter. Nudging works for a lag or a switching time too, which move the mesh."""
        system, steps = self.simulator.system, self._nudges(values)
        steps = np.where(values + steps > self.highest, -steps, steps)
        moments = np.tile(here, (len(values) + 1, 1, 1))
        for at, nudged in enumerate(values + np.diag(steps)):
            if system.drives[at]:
                moments[at] = self._moments(times, nudged)
            else:
                moments[at, :, -1 - len(values) : -1] = nudged
        scalars = system.scalars(moments.reshape(-1, here.shape[1])).reshape(len(moments), len(times), -1)
        slopes = (scalars[:-1] - scalars[-1]).transpose(1, 2, 0) / steps
        return np.where(np.isfinite(slopes), slopes, 0.0)

    def _jacobian(self, values: Floats) -> Floats:
        self._misfit(values)
        slopes = self.predicted(self._slopes(self.seen.times, *self._visited))
        return np.asarray(slopes / self.noise[self.seen.series, None])

    def _starts(self) -> list[Floats]:
        """The guess, then others within a factor of about three of it, folded into the bounds."""
        draws = np.random.default_rng(self.params.seed).uniform(
            -1.2, 1.2, (self.params.starts - 1, len(self.guess))
        )
        starts = np.where(self.guess != 0, self.guess * np.exp(draws), draws * self.typical)
        for bound, outside in ((self.lowest, starts <= self.lowest), (self.highest, starts >= self.highest)):
            starts = np.where(outside, (self.guess + bound) / 2, starts)
        return [self.guess, *starts]

    def _descend(self, starts: list[Floats]) -> Floats:
        self._visited = np.empty(0), np.empty(0)
        descend = partial(
            least_squares,
            self._misfit,
            jac=self._jacobian,
            bounds=(self.lowest, self.highest),
            x_scale=self.typical,
            gtol=1e-12,
        )
        # Roughly from each start, which is enough to tell minima apart, and then to the bottom of the best.
        starts = [start for start in starts if np.isfinite(self._misfit(start)).all()]
        if len(starts) > 1:
            starts = [min((descend(start, ftol=1e-3) for start in starts), key=lambda each: each.cost).x]
        if not starts or not (best := descend(starts[0], ftol=1e-7)).success:
            raise Unsolved("The fit did not converge. Give better guesses or closer bounds.")
        self.best = best
        return np.asarray(self.best.x)

    @property
    def _signal(self) -> float:
        return max(float(np.linalg.norm(self.seen.values / self.noise[self.seen.series])), 1.0)

    def _resize(self) -> bool:
        """A guess or a bound may be far larger than what moves the fit by its whole size. True if so."""
        before = self.typical
        self.typical = np.minimum(before, self._signal / np.linalg.norm(self.best.jac, axis=0))
        return bool((self.typical < before / 100).any())

    def _reweigh(self) -> bool:
        """Estimate each series' noise from its residuals. True if that changes their balance."""
        counts = np.bincount(self.seen.series)
        ratio = np.sqrt(
            np.bincount(self.seen.series, self.best.fun**2) / (counts * self.freedom / counts.sum())
        )
        self._rescaled = ratio = np.where(self.unstated, np.maximum(ratio, 1e-9), 1.0)
        self.noise = self.noise * ratio
        return bool(ratio.max() > 1.02 * ratio.min())

    def __call__(self, simulator: Simulator, threshold: float | None) -> Trajectory:
        self.simulator, system = simulator, simulator.system
        self.columns = np.array([system.scalar_names.index(name) for name in self.params.observed])[
            self.seen.series
        ]
        values = self.guess if self.estimate is None else self.estimate
        mesh = first_mesh(system, np.append(values, self.seen.duration))
        self._use_mesh(simulator.simulate(mesh, _NO_CONTROLS, threshold and 30 * threshold).mesh)
        for _ in range(_MOST_ROUNDS):
            self.estimate = self._descend(self._starts() if self.estimate is None else [self.estimate])
            mesh = Mesh.through(system, np.append(self.estimate, self.seen.duration), self.shares)
            trajectory = simulator.simulate(mesh, _NO_CONTROLS, threshold)
            self._use_mesh(trajectory.mesh)
            changed = self._resize() | self._reweigh()
            # A finer mesh matters only if it moves the fitted values by a noticeable share of the noise.
            misfit = (self.predicted(trajectory.scalars(self.seen.times)) - self.seen.values) / self.noise[
                self.seen.series
            ]
            if (
                not changed
                and np.linalg.norm(misfit - self.best.fun / self._rescaled[self.seen.series]) < 0.01
            ):
                break
        return trajectory

    def uncertainty(self, trajectory: Trajectory, times: Floats) -> Uncertainty:
        """From the curvature at the estimate. A positive parameter's interval is symmetric in its logarithm."""
        values = trajectory.mesh.constants[:-1]
        both = np.append(self.seen.times, times)
        slopes = self._slopes(both, values, self._moments(both, values))
        jacobian = self.predicted(slopes) / self.noise[self.seen.series, None]
        # Each parameter is measured by its own effect, so neither units nor guesses matter, unless that is rounding.
        rounding = _ROUNDING * self._signal / self._nudges(values)
        effects = np.maximum(np.linalg.norm(jacobian, axis=0), rounding / _FLAT)
        _, strengths, directions = np.linalg.svd(jacobian / effects, full_matrices=False)
        seen = strengths > _FLAT
        root = directions[seen].T / strengths[seen] / effects[:, None]
        lost = np.linalg.norm(directions[~seen], axis=0) > 0.01
        error = np.where(lost, np.nan, np.linalg.norm(root, axis=1))
        quantile = stdtrit(self.freedom if self.unstated.any() else np.inf, 0.975)

        sizes = np.minimum(np.maximum(np.abs(values), self.typical), self.highest - self.lowest)
        bounded = np.minimum(values - self.lowest, self.highest - values) < 1e-4 * sizes
        factor, positive = np.exp(np.minimum(quantile * error / values, 50)), (self.lowest >= 0) & ~bounded
        low = np.where(positive, values / factor, values - quantile * error)
        high = np.where(positive, values * factor, values + quantile * error)
        status = np.where(lost, "not identifiable", np.where(bounded, "at a bound", "estimated")).tolist()
        half_band = quantile * np.linalg.norm(slopes[len(self.seen.times) :] @ root, axis=-1)
        return Uncertainty(
            error, np.maximum(low, self.lowest), np.minimum(high, self.highest), status, half_band
        )
