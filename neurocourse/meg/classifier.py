"""`meg-classifier`: where two groups' responses differ, and whether that tells one person from another."""

from itertools import product

import numpy as np
import pandas as pd

from neurocourse.boosting.metrics import measure
from neurocourse.boosting.schema import Estimate
from neurocourse.errors import InputError
from neurocourse.meg import linear
from neurocourse.meg.sample import Floats, Sample, choose_sample
from neurocourse.meg.schema import BestCell, MegClassifierParams, MegClassifierResult, Scores
from neurocourse.meg.search import best_cell, loss_of, nested, search, shuffles_of
from neurocourse.outcome import Outcome, Progress, excluded_table, ignore_progress

_MOST_WORK = 1e12
"""Cells times permutations times people cubed. The paper's problem is 0.5% of it."""


def _scores(decisions: Floats, sample: Sample) -> Scores:
    metrics = measure(decisions > 0, sample.positive, sample.groups)
    low, high = metrics.accuracy_interval
    return Scores(
        accuracy=Estimate(value=metrics.accuracy, low=low, high=high),
        balanced_accuracy=metrics.balanced_accuracy,
        sensitivity=metrics.classes[sample.groups[0]].recall,
        specificity=metrics.classes[sample.groups[1]].recall,
    )


def _flat(scores: Scores) -> dict[str, float | None]:
    return {
        name if part == "value" else f"{name}_{part}": value
        for name, estimate in scores
        for part, value in estimate
    }


def _finding(result: MegClassifierResult) -> str:
    best, expected = result.best, result.nested.balanced_accuracy
    cell = f"{best.region}, {best.window} ms, {best.condition}"
    if result.permutation_p > 0.05:
        return (
            f"No sign that MEG tells {result.positive} from {result.negative}: the best of {result.cells} cells "
            f"({cell}) has a balanced accuracy of {best.balanced_accuracy.value:.0%}, and with shuffled groups the "
            f"best typically has {result.chance_best:.0%} (p = {result.permutation_p:.2g})."
        )
    return (
        f"MEG tells {result.positive} from {result.negative}, best at {cell} (p = {result.permutation_p:.2g}, "
        f"allowing for {result.cells} cells). Expect a balanced accuracy of {expected.value:.0%} "
        f"({expected.low:.0%} to {expected.high:.0%}) in new people."
    )


@np.errstate(divide="ignore", invalid="ignore")
def analyse(
    means: pd.DataFrame,
    participants: pd.DataFrame,
    params: MegClassifierParams,
    progress: Progress = ignore_progress,
) -> Outcome[MegClassifierResult]:
    """`means` holds the records `meg-means`."""
    sample = choose_sample(means, participants, params)
    positive, count = sample.positive, len(sample.people)
    cells = pd.DataFrame(
        product(sample.regions, sample.conditions, sample.windows), columns=["region", "condition", "window"]
    )
    if len(cells) * (params.permutations + 20) * count**3 > _MOST_WORK:
        raise InputError(
            "This would take too long. Lower `permutations`, or name `regions`, `windows` or `conditions`."
        )
    features = [
        sample.values[:, condition, window][:, channels]
        for channels in sample.regions.values()
        for condition, window in np.ndindex(sample.values.shape[1:3])
    ]
    decisions, by_chance = search(features, positive, shuffles_of(positive, params), params, progress)
    best, scores = best_cell(decisions, positive), [_scores(own, sample) for own in decisions]
    p_values = (1 + (by_chance <= loss_of(decisions, positive)[:, None]).sum(axis=1)) / (
        1 + params.permutations
    )
    chance = 1 - by_chance / (2 * positive.sum() * (~positive).sum())
    outer, folds, picked = nested(features, positive, params)
    logs = linear.amplitudes(sample)
    effects = linear.effects(logs, sample)
    found = effects[effects["effect"].str.startswith("group") & (effects["q_value"] < 0.05)]

    result = MegClassifierResult(
        finding="",
        positive=sample.groups[0],
        negative=sample.groups[1],
        people=dict(zip(sample.groups, (positive.sum(), (~positive).sum()), strict=True)),
        cells=len(cells),
        best=BestCell(**dict(scores[best]), **cells.iloc[best]),
        permutation_p=p_values[best],
        chance_best=np.median(chance),
        nested=_scores(outer, sample),
        baseline_accuracy=max(positive.mean(), 1 - positive.mean()),
        group_effects=(found["region"] + ": " + found["effect"]).tolist(),
    )
    result.finding = _finding(result)
    people = pd.DataFrame({"participant": sample.people, "group": np.where(positive, *sample.groups)})
    reached, times = np.unique(chance, return_counts=True)
    tables = {
        "participants": people.assign(
            score=decisions[best],
            predicted=np.where(decisions[best] > 0, *sample.groups),
            fold=folds + 1,
            nested_score=outer,
            nested_predicted=np.where(outer > 0, *sample.groups),
        ),
        "cells": cells.join(pd.DataFrame(map(_flat, scores))).assign(
            corrected_p=p_values,
            folds_won=np.bincount(picked[np.unique(folds, return_index=True)[1]], minlength=len(cells)),
            **linear.differences(logs, positive),
        ),
        "effects": effects,
        "amplitudes": people.merge(cells, how="cross").assign(amplitude=np.exp(logs).ravel()),
        "permutations": pd.DataFrame({"best_balanced_accuracy": reached, "count": times}),
        "excluded": excluded_table(sample.excluded),
    }
    return Outcome(result, tables, ["accuracy", "permutations", "scores", "differences"], sample.warnings)
