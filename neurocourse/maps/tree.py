"""A tree of maps, grown from the top. A parent is frozen before its children are trained."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neurocourse.errors import InputError
from neurocourse.maps import children
from neurocourse.maps.data import Data
from neurocourse.maps.grid import Floats, Grid
from neurocourse.maps.names import ROOT, children_of, level_of, lineage
from neurocourse.maps.placing import Members, divide
from neurocourse.maps.schema import MapParams
from neurocourse.maps.sheet import Sheet, flat_sheet
from neurocourse.maps.training import FEWEST_ON_A_MAP, Fit, Settings, log_densities, train
from neurocourse.outcome import Progress, ignore_progress

SAMPLE = 3000
"""A map with more people is started, and its children chosen, on about this many. Training ends on all."""
_FAINT = 0.2
ROUGH = 2e-3
"""The tolerance for ranking candidates, and for adjusting to everyone what has converged on a sample."""


@dataclass
class Tree:
    grid: Grid
    sheets: dict[str, Sheet]
    """By name."""
    runs: dict[str, list[Fit]] = field(default_factory=dict)
    """By the name of the trained maps' parent, which is empty for the root. The last run is the one kept."""
    scores: dict[str, dict[int, float]] = field(default_factory=dict)
    """For each map that was offered children, `Choice.scores`."""

    @property
    def leaves(self) -> list[str]:
        return [name for name in sorted(self.sheets) if not children_of(name, self.sheets)]

    def share(self, name: str) -> float:
        """Of the whole cohort."""
        return float(np.prod([self.sheets[each].share for each in lineage(name)]))

    def log_densities(self, data: Data) -> Floats:
        leaves = [replace(self.sheets[name], share=self.share(name)) for name in self.leaves]
        return log_densities(leaves, data, self.grid)

    def members(self, data: Data) -> dict[str, Members]:
        found = {ROOT: Members(np.arange(len(data)), data.weights)}
        for name in sorted(self.sheets):
            found |= self.divided(name, found[name], data)
        return dict(sorted(found.items()))

    def divided(self, name: str, members: Members, data: Data) -> dict[str, Members]:
        names = children_of(name, self.sheets)
        parts = divide(members, [self.sheets[each] for each in names], data, self.grid) if names else []
        return dict(zip(names, parts, strict=True))

    def adopt(self, name: str, sheets: Sequence[Sheet]) -> None:
        """Give a map these children, in place of all that was below it."""
        self.sheets = {each: sheet for each, sheet in self.sheets.items() if name not in lineage(each)[:-1]}
        self.sheets |= {f"{name}.{number}": sheet for number, sheet in enumerate(sheets, 1)}


def _sample(data: Data, seed: int) -> Data:
    """Those who barely belong cost as much as anyone, so a few of them stand for the rest."""
    if len(data) <= SAMPLE:
        return data
    weights = np.maximum(data.weights, _FAINT)
    chances = min(1, SAMPLE / data.total) * data.weights / weights
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(data)) < chances)
    return data.take(rows, weights[rows])


def _finish(sheets: Sequence[Sheet], sample: Data, data: Data, settings: Settings) -> list[Fit]:
    runs = [train(sheets, sample, settings)]
    if sample is not data:
        runs.append(train(runs[0].sheets, data, replace(settings, tolerance=ROUGH)))
    return runs


def plant(data: Data, settings: Settings, seed: int = 0) -> Tree:
    """The root alone: a flat map."""
    sample = _sample(data, seed)
    runs = _finish([flat_sheet(sample, settings.grid)], sample, data, settings)
    return Tree(settings.grid, {ROOT: runs[-1].sheets[0]}, {"": runs})


def grow(
    tree: Tree, data: Data, settings: Settings, params: MapParams, progress: Progress = ignore_progress
) -> None:
    """Split each map in turn, for as long as that explains its people better."""
    waiting, rough = list(tree.members(data).items()), replace(settings, tolerance=ROUGH)
    for at, (name, members) in enumerate(waiting):
        progress(min(0.9, (level_of(name) - 1 + at / len(waiting)) / params.depth))
        if level_of(name) >= params.depth:
            break
        own = members.of(data)
        sample, most = _sample(own, params.seed), params.max_children
        if params.choose_by == "held-out":
            choice = children.by_held_out(sample, rough, most, params.seed)
        else:
            choice = children.by_message_length(tree.sheets[name], sample, rough, most, params.seed)
        tree.scores[name], tree.runs[name] = choice.scores, list(choice.runs)
        if choice.children:
            tree.runs[name] += _finish(choice.children, sample, own, settings)
            tree.adopt(name, sorted(tree.runs[name][-1].sheets, key=lambda sheet: -sheet.share))
            waiting += tree.divided(name, members, data).items()


def split_at(tree: Tree, name: str, points: Floats, data: Data, settings: Settings) -> None:
    """Give a map one child for each of these points on it."""
    if name not in tree.sheets:
        raise InputError(f"children: there is no map {name}. The maps are {', '.join(sorted(tree.sheets))}.")
    own = tree.members(data)[name].of(data)
    owner = children.nearest_points(tree.sheets[name], points, own, tree.grid)
    people = np.bincount(owner, own.weights, len(points)).astype(float)
    if people.min() >= FEWEST_ON_A_MAP:
        fit = train(children.started(owner, own, tree.grid), own, settings)
        if not fit.starved:
            tree.runs[name] = [fit]
            tree.adopt(name, fit.sheets)
            return
        people = fit.people
    raise InputError(
        f"children: point {people.argmin() + 1} of {name} draws fewer than {FEWEST_ON_A_MAP} people. "
        "Move it to where people are, or leave it out."
    )
