"""Starting a map's children, and choosing how many it has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.cluster import KMeans

from neurocourse.maps.data import Data
from neurocourse.maps.grid import Floats, Grid, Rows
from neurocourse.maps.placing import positions
from neurocourse.maps.sheet import Sheet, expected_values, flat_sheet, free_parameters
from neurocourse.maps.training import FEWEST_ON_A_MAP, Fit, Settings, log_densities, train

_ONE_HELD_OUT_IN = 4
_FEWEST_TO_VALIDATE = 20
"""People a child, when children are chosen on held-out people."""


@dataclass(frozen=True)
class Choice:
    children: Sequence[Sheet]
    """Empty if the map is better whole."""
    scores: dict[int, float]
    """By number of children, 1 being the map itself. Lower is better. Empty if people were too few to try."""
    runs: list[Fit]


def people_to_split(data: Data, grid: Grid, held_out: bool) -> int:
    """The fewest people with which two children are tried."""
    return 2 * (_FEWEST_TO_VALIDATE if held_out else _people_a_child(data, grid))


def _people_a_child(data: Data, grid: Grid) -> int:
    return max(free_parameters(data, grid) // 2 + 1, FEWEST_ON_A_MAP)


def nearest_points(parent: Sheet, points: Floats, data: Data, grid: Grid) -> Rows:
    """For each person, which of the map's points is nearest in the space of the data."""
    values, seen = data.values()
    centres = expected_values(parent, data, grid.basis(points))
    return np.asarray((seen @ (centres**2).T - 2 * values @ centres.T).argmin(axis=1))


def started(owner: Rows, data: Data, grid: Grid) -> list[Sheet]:
    """A flat child for each owner's share of the people."""
    shares = (data.take(np.flatnonzero(owner == each)) for each in np.unique(owner))
    return [flat_sheet(share, grid, share.total / data.total) for share in shares]


def _clusters(points: Floats, weights: Floats, most: int, seed: int) -> Rows:
    distinct, which = np.unique(points, axis=0, return_inverse=True)
    means = KMeans(min(most, len(distinct)), n_init=4, random_state=seed)
    return np.asarray(means.fit_predict(distinct, sample_weight=np.bincount(which, weights))[which])


def _candidates(
    parent: Sheet, data: Data, settings: Settings, most: int, toll: float, seed: int
) -> Iterator[Fit]:
    """Train `most` children, then go on without the weakest, down to two (Figueiredo and Jain 2002).

    EM finds only a local optimum, so this is done twice: from clusters in the data, and on the parent.
    """
    for points in (data.centred()[1], positions(parent, data, settings.grid).mode):
        sheets = started(_clusters(points, data.weights, most, seed), data, settings.grid)
        while len(sheets) > 1:
            fit = train(sheets, data, settings, toll)
            yield fit
            sheets = [sheet for at, sheet in enumerate(fit.sheets) if at != fit.people.argmin()]
            total = sum(sheet.share for sheet in sheets)
            sheets = [replace(sheet, share=sheet.share / total) for sheet in sheets]


def _best_of_each_size(runs: Sequence[Fit]) -> dict[int, Fit]:
    return {len(fit.sheets): fit for fit in sorted(runs, key=lambda fit: fit.trace[-1]) if not fit.starved}


def message_length(log_likelihood: float, shares: Floats, people: float, parameters: int) -> float:
    """In nats, for children of `parameters` each."""
    stated = parameters / 2 * np.log(people * shares / 12).sum()
    return float(stated + len(shares) / 2 * (np.log(people / 12) + parameters + 1) - log_likelihood)


def by_message_length(parent: Sheet, data: Data, settings: Settings, most: int, seed: int) -> Choice:
    most = min(most, int(data.total / _people_a_child(data, settings.grid)))
    if most < 2:
        return Choice([], {}, [])
    size = free_parameters(data, settings.grid)
    whole = data.weights @ log_densities([replace(parent, share=1)], data, settings.grid)
    runs = list(_candidates(parent, data, settings, most, size / 2, seed))
    fits = _best_of_each_size(runs)
    scores = {1: message_length(float(whole), np.ones(1), data.total, size)}
    for count, fit in fits.items():
        shares = np.array([sheet.share for sheet in fit.sheets])
        scores[count] = message_length(fit.log_likelihood, shares, data.total, size)
    best = min(scores, key=scores.__getitem__)
    return Choice(fits[best].sheets if best > 1 else [], scores, runs)


def by_held_out(data: Data, settings: Settings, most: int, seed: int) -> Choice:
    """The fewest children whose held-out likelihood is within a standard error of the best."""
    most = min(most, int(data.total / _FEWEST_TO_VALIDATE))
    if most < 2:
        return Choice([], {}, [])
    # Every fourth person in order of weight, so that both parts hold their share of it.
    order = np.lexsort([np.random.default_rng(seed).random(len(data)), data.weights.round(1)])
    is_held = np.arange(len(data)) % _ONE_HELD_OUT_IN == 0
    held, rest = data.take(order[is_held]), data.take(order[~is_held])
    whole = train([flat_sheet(rest, settings.grid)], rest, settings)
    runs = [whole, *_candidates(whole.sheets[0], rest, settings, most, 0, seed)]
    fits = _best_of_each_size(runs)
    losses = {count: -log_densities(fit.sheets, held, settings.grid) for count, fit in fits.items()}
    scores = {count: float(held.weights @ loss) for count, loss in losses.items()}
    least = losses[min(scores, key=scores.__getitem__)]

    def is_as_good(count: int) -> bool:
        excess = losses[count] - least
        mean = np.average(excess, weights=held.weights)
        return bool(mean * held.total <= np.linalg.norm(held.weights * (excess - mean)))

    best = min(filter(is_as_good, fits))
    return Choice(fits[best].sheets if best > 1 else [], scores, runs)
