"""EM for a family of sibling maps. The root is a family of one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurocourse.maps.data import Data
from neurocourse.maps.grid import Floats, Grid
from neurocourse.maps.kernel import gather
from neurocourse.maps.sheet import LEAST_VARIANCE, Sheet, coefficients, improved, roughness

FEWEST_ON_A_MAP = 5
_GROWTH = 1.2
_LONGEST_STRIDE = 20


@dataclass(frozen=True)
class Settings:
    grid: Grid
    penalty: float = 0.1
    iterations: int = 200
    tolerance: float = 1e-4
    """Training ends when an EM step gains less than this a person."""


@dataclass(frozen=True)
class Fit:
    sheets: Sequence[Sheet]
    people: Floats
    """How many each sheet holds."""
    log_likelihood: float
    trace: list[float]
    """The penalised log likelihood at the start and after each iteration."""
    converged: bool
    starved: bool
    """Training stopped because a sheet had too few people to go on."""


@dataclass(frozen=True)
class _State:
    sheets: Sequence[Sheet]
    sums: Floats
    people: Floats
    log_likelihood: float
    objective: float


def _expect(sheets: Sequence[Sheet], data: Data, grid: Grid) -> tuple[Floats, Floats]:
    """Siblings are one mixture over all their nodes."""
    stacked = np.vstack([coefficients(sheet, data, grid) for sheet in sheets])
    return gather(data.statistics, data.weights, stacked)


def log_densities(sheets: Sequence[Sheet], data: Data, grid: Grid) -> Floats:
    """Of each person, under the sheets weighted by their shares."""
    return _expect(sheets, data, grid)[1]


def occupancy(sheet: Sheet, data: Data, grid: Grid) -> Floats:
    """How many people each node holds."""
    return _expect([sheet], data, grid)[0][:, data.outputs + 1]


def train(sheets: Sequence[Sheet], data: Data, settings: Settings, toll: float = 0) -> Fit:
    """EM with lengthened steps, each kept only if it raises the penalised likelihood.

    `toll` is how many of its people each sheet pays for its parameters, under minimum message length.
    """
    grid = settings.grid

    def assess(sheets: Sequence[Sheet]) -> _State:
        sums, densities = _expect(sheets, data, grid)
        sums, fit = sums.reshape(len(sheets), len(grid.nodes), -1), float(data.weights @ densities)
        cost = sum(settings.penalty * roughness(each, data) + toll * np.log(each.share) for each in sheets)
        return _State(sheets, sums, sums[:, :, data.outputs + 1].sum(axis=1), fit, fit - cost)

    def is_starved(state: _State) -> bool:
        return len(sheets) > 1 and bool(state.people.min() <= max(toll, FEWEST_ON_A_MAP - 1))

    state, stride, converged = assess(sheets), 1.0, False
    trace, enough = [state.objective], settings.tolerance * data.total
    while len(trace) <= settings.iterations and not converged and not is_starved(state):
        shares = (state.people - toll) / (state.people - toll).sum()
        stepped = [
            improved(sheet, sums, data, grid, settings.penalty, share)
            for sheet, sums, share in zip(state.sheets, state.sums, shares, strict=True)
        ]
        leap = assess(_lengthened(state.sheets, stepped, stride)) if stride > 1 else None
        if leap and leap.objective > state.objective + enough:
            state, stride = leap, min(stride * _GROWTH, _LONGEST_STRIDE)
        else:
            state, stride = assess(stepped), _GROWTH
            converged = state.objective < trace[-1] + enough
        trace.append(state.objective)
    return Fit(state.sheets, state.people, state.log_likelihood, trace, converged, is_starved(state))


def _lengthened(before: Sequence[Sheet], after: Sequence[Sheet], stride: float) -> list[Sheet]:
    return [
        Sheet(
            old.weights + stride * (new.weights - old.weights),
            max(old.variance * (new.variance / old.variance) ** stride, LEAST_VARIANCE),
            new.share,
        )
        for old, new in zip(before, after, strict=True)
    ]
