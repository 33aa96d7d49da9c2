"""A tracker: several one-step forecasters of one series, run side by side on its scaled changes.

It is set up on a warm-up stretch, and from then on sees each value only after forecasting it.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from neurocourse.tracking.kernels import filter_steps, judge_steps, likeliest_drift, linear_steps
from neurocourse.tracking.schema import Novelty, TrackerOptions

Floats = NDArray[np.float64]
State = dict[str, Floats]
"""Plain arrays. `scalars` has the scale of changes, the noise, the usual gap and the count of steps."""

_DRIFTS = np.array([0, 1e-8, 1e-6, 1e-5, 1e-4, 1e-3])
_NETWORK_DRIFT = 1e-6
# These keep the filter's arithmetic sound after a flat stretch or an absurd value.
_LEAST_NOISE, _LEAST_SCALE, _LARGEST_CHANGE = 1e-6, 1e-30, 1e3
_LONGEST_GAP = 1000
_PRIOR_STEPS = 5.0
_Z = 1.959964


@dataclass(frozen=True)
class Forecasts:
    """`mean`, `low` and `high` have a row for each of `models`, and a column for each value."""

    models: list[str]
    mean: Floats
    low: Floats
    high: Floats
    used: NDArray[np.int64]
    """The row of the model that was asked for or, for `auto`, of the best until then."""
    units: Floats

    def chosen(self) -> tuple[Floats, Floats, Floats]:
        steps = np.arange(len(self.used))
        return self.mean[self.used, steps], self.low[self.used, steps], self.high[self.used, steps]


def models_run(options: TrackerOptions) -> list[str]:
    """The first is where `auto` starts."""
    return ["kalman", "ar", "persistence", *(["ran"] if options.model in ("ran", "auto") else [])]


def linear_filter(inputs: Floats, targets: Floats, noise: float, drifts: Floats) -> tuple[Floats, Floats]:
    """Each step's mean and variance, by a regression whose weights start at 0 and follow a random walk."""
    size = inputs.shape[1] + 1
    inputs, targets, drifts = (np.array(each, dtype=float, order="C") for each in (inputs, targets, drifts))
    out = linear_steps(inputs, targets, float(noise), drifts, np.zeros(size), np.eye(size))
    return out[0], out[1]


@dataclass(frozen=True)
class Tracker:
    options: TrackerOptions
    limits: tuple[float, float]
    state: State

    @classmethod
    def start(
        cls,
        times: Floats,
        values: Floats,
        options: TrackerOptions,
        limits: tuple[float, float] = (-np.inf, np.inf),
    ) -> Self:
        """From the warm-up values, at least `options.least_warmup` of them. Times are in any one unit."""
        lags = options.lag_list
        size, first = len(lags) + 1, lags[-1] + 1
        scale = max(_scale_of(values, limits), _LEAST_SCALE)
        inputs, targets = lagged_changes(values, scale, lags)
        design = np.column_stack([np.ones(len(targets)), inputs])
        fixed = np.linalg.lstsq(design, targets)[0]
        # A flat warm-up says nothing of the noise, so the changes' own scale stands in.
        noise = max(np.mean((targets - design @ fixed) ** 2), _LEAST_NOISE) if targets.any() else 1.0
        gap = (times[-1] - times[0]) / (len(times) - 1) or 1.0
        elapsed = _elapsed(times[first - 1 :], gap)
        if options.drift is None:
            drifts = [likeliest_drift(inputs, targets, noise, elapsed, _DRIFTS), _NETWORK_DRIFT]
        else:
            drifts = [options.drift] * 2
        # The warm-up's residuals understate the noise. Until real errors outweigh this, intervals allow for it.
        optimism = (len(targets) + size) / (len(targets) - size)
        record = np.array([[3 * noise, _PRIOR_STEPS * optimism, _PRIOR_STEPS]] * len(models_run(options)))
        record[0, 0] = 0
        state = {
            "scalars": np.array([scale, noise, gap, 0.0]),
            "drifts": np.array(drifts, dtype=float),
            "fixed": fixed,
            "record": record,
            "kalman_weights": np.zeros(size),
            "kalman_covariance": np.eye(size),
            "tail": values[-first:].copy(),
            "last_time": times[-1:].copy(),
        }
        if "ran" in models_run(options):
            units = options.novelty.max_units
            state["ran_weights"], state["ran_widths"] = np.zeros(size * (units + 1)), np.zeros(units)
            state["ran_covariance"] = np.eye(size * (units + 1))
        tracker = cls(options, limits, state)
        tracker._learn(inputs, targets, elapsed)
        return tracker

    def advance(self, times: Floats, values: Floats) -> Forecasts:
        """Forecast each of these later values, then learn from it."""
        state, (scale, noise, gap, _) = self.state, self.state["scalars"]
        known = np.concatenate([state["tail"], values])
        inputs, targets = lagged_changes(known, scale, self.options.lag_list)
        learnt = self._learn(inputs, targets, _elapsed(np.concatenate([state["last_time"], times]), gap))
        models = models_run(self.options)
        changes, variances = np.zeros((2, len(models), len(values)))
        changes[0], variances[0] = learnt[0][:2]
        # Not a matrix product, whose rounding would depend on how the stream is cut.
        changes[1], variances[1] = state["fixed"][0], noise
        for weight, column in zip(state["fixed"][1:], inputs.T, strict=True):
            changes[1] += weight * column
        variances[2] = 1
        if "ran" in models:
            changes[3], variances[3] = learnt[1][:2]

        mean = (known[len(state["tail"]) - 1 : -1] + scale * changes).clip(*self.limits)
        best = judge_steps((values - mean) / scale, variances, state["record"])
        margin = _Z * scale * np.sqrt(variances)
        state["tail"] = known[-len(state["tail"]) :].copy()
        if len(times):
            state["last_time"] = times[-1:].copy()
        used = best if self.options.model == "auto" else np.full_like(best, models.index(self.options.model))
        low, high = (mean - margin).clip(*self.limits), (mean + margin).clip(*self.limits)
        return Forecasts(models, mean, low, high, used, learnt[-1][2])

    def next(self) -> Forecasts:
        """The forecast of the next value, one usual gap ahead. The tracker stays as it is."""
        copy = replace(self, state={name: array.copy() for name, array in self.state.items()})
        return copy.advance(self.state["last_time"] + self.state["scalars"][2], np.array([np.nan]))

    def _learn(self, inputs: Floats, targets: Floats, elapsed: Floats) -> list[Floats]:
        state, (_, noise, _, steps) = self.state, self.state["scalars"]
        state["scalars"][3] += len(targets)
        linear, network = (drift * elapsed for drift in state["drifts"])
        learnt = [
            linear_steps(inputs, targets, noise, linear, state["kalman_weights"], state["kalman_covariance"])
        ]
        if "ran_weights" in state:
            novelty = self.options.novelty
            learnt.append(np.empty((3, len(targets))))
            filter_steps(
                inputs,
                targets,
                network,
                noise,
                novelty.error * np.sqrt(noise),
                _least_distances(novelty, steps, len(targets)) * np.sqrt(inputs.shape[1]),
                float(novelty.overlap),
                state["ran_weights"],
                state["ran_covariance"],
                state["ran_widths"],
                learnt[1],
            )
        return learnt


def _least_distances(novelty: Novelty, steps_before: float, steps: int) -> Floats:
    """One for each step, then the one at the very start, which gives the first unit its width."""
    fading = np.exp(np.maximum(np.log(novelty.decay) * np.append(steps_before + np.arange(steps), 0), -50))
    return np.asarray(np.maximum(novelty.start_distance * fading, novelty.distance))


def _scale_of(values: Floats, limits: tuple[float, float]) -> float:
    changes = values[1:] - values[:-1]
    span = limits[1] - limits[0]
    if (spread := float(changes.std())) > 1e-9 * np.abs(changes).max():
        return spread
    return float(abs(changes[0]) or (span / 20 if np.isfinite(span) else abs(values[0]) / 100) or 1)


def lagged_changes(values: Floats, scale: float, lags: list[int]) -> tuple[Floats, Floats]:
    """For each scaled change that has all its lags, those lags and itself."""
    changes = ((values[1:] - values[:-1]) / scale).clip(-_LARGEST_CHANGE, _LARGEST_CHANGE)
    inputs = np.empty((len(changes) - lags[-1], len(lags)))
    for column, lag in enumerate(lags):
        inputs[:, column] = changes[lags[-1] - lag : len(changes) - lag]
    return inputs, changes[lags[-1] :]


def _elapsed(times: Floats, gap: float) -> Floats:
    """In usual gaps. Weights drift with time, not with the count of values."""
    return np.minimum((times[1:] - times[:-1]) / gap, _LONGEST_GAP)
