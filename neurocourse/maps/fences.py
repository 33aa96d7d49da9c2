"""The log density a column below which a person is unusual, leaf by leaf, since leaves differ in fit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from neurocourse.maps.columns import FEWEST_PEOPLE
from neurocourse.maps.data import Data
from neurocourse.maps.grid import Floats
from neurocourse.maps.sheet import flat_sheet
from neurocourse.maps.training import Settings, log_densities, train
from neurocourse.maps.tree import ROUGH, Tree

_LEAST_SPREAD = 0.05
"""Where most people tie, the smallest difference would otherwise be unusual."""
_ENOUGH_NOT_TO_OVERFIT = 150
_FOLDS = 3


def fences(tree: Tree, data: Data, people: pd.DataFrame, penalty: float) -> dict[str, float]:
    """A small leaf fits its own people far better than newcomers, so it is judged on people held out."""
    columns = people["columns"].to_numpy()
    fit, found = people["log_density"].to_numpy() / columns, {}
    settings = Settings(tree.grid, penalty, tolerance=ROUGH)
    for name in tree.leaves:
        rows = np.flatnonzero(people["map"] == name)
        found[name] = _outer_fence(fit[rows] if len(rows) >= FEWEST_PEOPLE else fit)
        if FEWEST_PEOPLE <= len(rows) < _ENOUGH_NOT_TO_OVERFIT:
            held_out = _held_out(data.take(rows), settings, tree.share(name))
            found[name] = min(found[name], _outer_fence(held_out / columns[rows]))
    return found


def _outer_fence(values: Floats) -> float:
    low, high = np.quantile(values, [0.25, 0.75])
    return float(low - 3 * max(high - low, _LEAST_SPREAD))


def _held_out(data: Data, settings: Settings, share: float) -> Floats:
    densities, fold = np.empty(len(data)), np.arange(len(data)) % _FOLDS
    for number in range(_FOLDS):
        held, rest = np.flatnonzero(fold == number), data.take(np.flatnonzero(fold != number))
        (sheet,) = train([flat_sheet(rest, settings.grid)], rest, settings).sheets
        densities[held] = log_densities([replace(sheet, share=share)], data.take(held), settings.grid)
    return densities
