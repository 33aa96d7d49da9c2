"""Classifying in every cell, and allowing for having picked the best."""

import numpy as np

from neurocourse.meg import svm
from neurocourse.meg.folds import Places, kernels, leave_one_out
from neurocourse.meg.sample import Flags, Floats
from neurocourse.meg.schema import MegClassifierParams
from neurocourse.outcome import Progress, ignore_progress

OUTER_FOLDS = 5


def loss_of(decisions: Floats, positive: Flags) -> Places:
    """For each cell: 1 less its balanced accuracy, times twice the product of the groups' sizes."""
    return np.asarray(((decisions > 0) != positive) @ np.where(positive, (~positive).sum(), positive.sum()))


def best_cell(decisions: Floats, positive: Flags) -> int:
    """Among equals, the one whose held-out people lie furthest on their own side."""
    margins = np.minimum(decisions * np.where(positive, 1, -1), 1).sum(axis=1)
    return int(np.lexsort((-margins, loss_of(decisions, positive)))[0])


def shuffles_of(positive: Flags, params: MegClassifierParams) -> Flags:
    return np.random.default_rng(params.seed).permuted(np.tile(positive, (params.permutations, 1)), axis=1)


def search(
    cells: list[Floats],
    positive: Flags,
    shuffles: Flags,
    params: MegClassifierParams,
    progress: Progress = ignore_progress,
) -> tuple[Floats, Places]:
    """Leave-one-out decisions by cell and person, and for each shuffle the least loss of any cell."""
    count, sizes = len(positive), (int(positive.sum()), int((~positive).sum()))
    orders, signs, shuffled = (
        leave_one_out(count),
        np.where(positive, 1.0, -1.0),
        np.where(shuffles, 1.0, -1.0),
    )
    decisions, least = np.empty((len(cells), count)), np.full(len(shuffles), 2 * sizes[0] * sizes[1])
    for at, features in enumerate(cells):
        own = kernels(features, orders, count - 1, params.variance)
        svm.decide(own, orders, signs, float(params.cost), decisions[at])
        svm.lower_least_losses(own, orders, shuffled, float(params.cost), sizes, least)
        progress(0.9 * (at + 1) / len(cells))
    return decisions, least


def nested(
    cells: list[Floats], positive: Flags, params: MegClassifierParams
) -> tuple[Floats, Places, Places]:
    """Each person's decision, fold and cell, when the whole search is done without their fold."""
    count = len(positive)
    shuffled = np.random.default_rng(params.seed).permutation(count)
    folds, picked, decisions = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count)
    folds[shuffled[np.argsort(positive[shuffled], kind="stable")]] = np.arange(count) % OUTER_FOLDS
    for fold in range(OUTER_FOLDS):
        train = folds != fold
        inner = search(
            [cell[train] for cell in cells], positive[train], np.empty((0, train.sum()), bool), params
        )[0]
        picked[~train] = best = best_cell(inner, positive[train])
        order = np.argsort(~train, kind="stable")[None]
        own = kernels(cells[best], order, int(train.sum()), params.variance)
        svm.decide(own, order, np.where(positive, 1.0, -1.0), float(params.cost), decisions)
    return decisions, folds, picked
