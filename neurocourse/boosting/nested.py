"""Nested cross-validation, and the permutation test of the whole of it."""

from dataclasses import dataclass

import numpy as np

from neurocourse.boosting.booster import Setting, Training
from neurocourse.boosting.kernel import Flags, Floats, Places
from neurocourse.boosting.model import Stumps
from neurocourse.boosting.schema import Grid
from neurocourse.outcome import Progress, ignore_progress


@dataclass(frozen=True)
class Fold:
    train: Places
    test: Places
    inner: Places
    """The inner fold of each training row."""
    tie_seed: int


@dataclass(frozen=True)
class Validated:
    scores: Floats
    """Each person's, from the model that never saw them."""
    settings: list[Setting]
    models: list[Stumps]


def stratified(positive: Flags, count: int, rng: np.random.Generator) -> Places:
    """Deal each class out in turn, so that the folds are even in size and in mix."""
    shuffled = rng.permutation(positive.size)
    folds = np.empty(positive.size, dtype=np.intp)
    folds[shuffled[positive[shuffled].argsort(kind="stable")]] = np.arange(positive.size) % count
    return folds


def fold_without(test: Flags, positive: Flags, inner: int, rng: np.random.Generator) -> Fold:
    inner_folds = stratified(positive[~test], inner, rng)
    return Fold(np.flatnonzero(~test), np.flatnonzero(test), inner_folds, int(rng.integers(2**31)))


def make_folds(positive: Flags, outer: int, inner: int, rng: np.random.Generator) -> list[Fold]:
    assigned = stratified(positive, outer, rng)
    return [fold_without(assigned == number, positive, inner, rng) for number in range(outer)]


def completed(x: Floats, fold: Fold) -> Floats:
    """Each infinity, which marks what was not recorded, becomes the value of a random training row.

    Who was tested for what often follows their group. Left as a gap, it would be learnt as a sign of it.
    """
    unrecorded = np.isinf(x)
    if not unrecorded.any():
        return x
    rows, columns = unrecorded.nonzero()
    donors, counts = (
        unrecorded[fold.train].argsort(axis=0, kind="stable"),
        (~unrecorded[fold.train]).sum(axis=0),
    )
    drawn = (np.random.default_rng([fold.tie_seed, 1]).random(rows.size) * counts[columns]).astype(np.intp)
    filled = x.copy()
    filled[rows, columns] = np.where(
        counts[columns] > 0, x[fold.train[donors[drawn, columns]], columns], np.nan
    )
    return filled


def tune_and_fit(x: Floats, positive: Flags, fold: Fold, grid: Grid) -> tuple[Setting, Stumps]:
    # Small samples tie often. A fixed order would credit the same feature in every fold.
    preference = np.random.default_rng(fold.tie_seed).permutation(x.shape[1])
    training = Training.of(completed(x, fold)[fold.train], positive[fold.train], preference)
    setting = training.search(fold.inner, grid)
    return setting, training.fit(setting)


def validate(x: Floats, positive: Flags, folds: list[Fold], grid: Grid) -> Validated:
    validated = Validated(np.zeros(positive.size), [], [])
    for fold in folds:
        setting, model = tune_and_fit(x, positive, fold, grid)
        validated.scores[fold.test] = model.scores(completed(x, fold)[fold.test])
        validated.settings.append(setting)
        validated.models.append(model)
    return validated


def leave_one_out(x: Floats, positive: Flags, inner: int, grid: Grid, rng: np.random.Generator) -> Floats:
    """Each person's score, with the whole search repeated without them."""
    people = np.arange(positive.size)
    folds = (fold_without(people == person, positive, inner, rng) for person in people)
    return np.concatenate([validate(x, positive, [fold], grid).scores[fold.test] for fold in folds])


def accuracy(scores: Floats, positive: Flags) -> float:
    return float(((scores > 0) == positive).mean())


def null_accuracies(
    x: Floats,
    positive: Flags,
    folds: list[Fold],
    grid: Grid,
    permutations: int,
    rng: np.random.Generator,
    progress: Progress = ignore_progress,
) -> Floats:
    """Shuffling the features' rows, rather than the labels, keeps every fold stratified."""
    found = np.empty(permutations)
    for number in range(permutations):
        found[number] = accuracy(validate(x[rng.permutation(len(x))], positive, folds, grid).scores, positive)
        progress((number + 1) / permutations)
    return found


def permutation_p(observed: float, null: Floats) -> float:
    """(1 + b) / (1 + B), where b counts the ties too (Phipson and Smyth 2010)."""
    return (1 + int((null >= observed).sum())) / (1 + null.size)
