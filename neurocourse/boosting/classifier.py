"""`blink-classifier`: learn two groups from their features, and say how far to trust the result."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from neurocourse.boosting import nested
from neurocourse.boosting.features import Features
from neurocourse.boosting.kernel import Flags, Floats
from neurocourse.boosting.metrics import compare_reflexes, mcnemar_p, measure
from neurocourse.boosting.nested import Fold, Validated
from neurocourse.boosting.sample import Sample, choose_sample
from neurocourse.boosting.schema import (
    ClassifierParams,
    ClassifierResult,
    Estimate,
    Metrics,
    OtherModelMetrics,
    ReflexComparison,
)
from neurocourse.boosting.scoring import pack_model
from neurocourse.errors import InputError
from neurocourse.outcome import Outcome, Progress, excluded_table, ignore_progress

MAX_STEPS = 6e12
"""Rows times features times rounds, over every fit. The paper's problem with 1,000 permutations takes 5e10."""

_BOUNDS = (("", "value"), ("_low", "low"), ("_high", "high"))


def _check_cost(sample: Sample, params: ClassifierParams) -> None:
    people, grid = len(sample.people), params.grid
    searches = params.outer_folds * (3 + params.permutations + params.repeats) + people * params.leave_one_out
    fits = searches * params.inner_folds * len(grid.algorithms) * len(grid.learning_rates)
    columns = len(sample.names) + int(np.isnan(sample.x).any(axis=0).sum())
    if (steps := fits * max(grid.estimators) * people * (columns + 30)) > MAX_STEPS:
        raise InputError(
            f"This is {steps / MAX_STEPS:.1f} times the most work that one job may do. Lower `permutations`, "
            "set `leave_one_out` to false, or choose fewer features with `names`."
        )


def _other_models(sample: Sample, folds: list[Fold], params: ClassifierParams) -> dict[str, Flags]:
    if not params.other_models:
        return {}
    from neurocourse.boosting.others import MAX_PARTICIPANTS, predict_nested

    if len(sample.people) > MAX_PARTICIPANTS:
        raise InputError(f"`other_models` takes at most {MAX_PARTICIPANTS:,} people.")
    return {
        name: predict_nested(name, sample.x, sample.positive, folds, params.seed)
        for name in params.other_models
    }


def _reflexes(sample: Sample, folds: list[Fold], params: ClassifierParams) -> ReflexComparison:
    hand = np.array([name.startswith("hbr_") for name in sample.names])
    if hand.all() or not hand.any():
        raise InputError("`compare_reflexes` needs features of both reflexes.")
    tbr_right, hbr_right = (
        (nested.validate(sample.x[:, columns], sample.positive, folds, params.grid).scores > 0)
        == sample.positive
        for columns in (~hand, hand)
    )
    return compare_reflexes(tbr_right, hbr_right, [fold.test for fold in folds])


def _repeated(sample: Sample, params: ClassifierParams, rng: np.random.Generator) -> Estimate | None:
    if not params.repeats:
        return None
    splits = (
        nested.make_folds(sample.positive, params.outer_folds, params.inner_folds, rng)
        for _ in range(params.repeats)
    )
    scores = (nested.validate(sample.x, sample.positive, folds, params.grid).scores for folds in splits)
    accuracies = [nested.accuracy(each, sample.positive) for each in scores]
    low, high = np.quantile(accuracies, [0.025, 0.975])
    return Estimate(value=float(np.mean(accuracies)), low=low, high=high)


def _metric_rows(model: str, fold: str, metrics: Metrics) -> Iterator[dict[str, Any]]:
    low, high = metrics.accuracy_interval
    for group, each in metrics.classes.items():
        row = {"model": model, "fold": fold, "group": group, "count": each.count}
        row |= {"accuracy": metrics.accuracy, "accuracy_low": low, "accuracy_high": high}
        for name in ("recall", "precision", "f1"):
            values = getattr(each, name)
            row |= {name + suffix: np.float64(getattr(values, bound)) for suffix, bound in _BOUNDS}
        yield row


def _tables(
    sample: Sample,
    folds: list[Fold],
    validated: Validated,
    predictions: dict[str, Flags],
    left_out: Floats | None,
    null: Floats,
) -> dict[str, pd.DataFrame]:
    parts: dict[str, Any] = {str(number): fold.test for number, fold in enumerate(folds, 1)} | {
        "pooled": slice(None)
    }
    metrics = [
        row
        for model, predicted in predictions.items()
        for fold, rows in parts.items()
        for row in _metric_rows(model, fold, measure(predicted[rows], sample.positive[rows], sample.groups))
    ]
    if left_out is not None:
        metrics += _metric_rows(
            "adaboost", "leave-one-out", measure(left_out > 0, sample.positive, sample.groups)
        )
    fold_of = np.zeros(len(sample.people), dtype=np.int64)
    for number, fold in enumerate(folds, 1):
        fold_of[fold.test] = number
    people = {
        "participant": sample.people,
        "group": np.where(sample.positive, *sample.groups),
        "fold": fold_of,
        "score": validated.scores,
        "predicted": np.where(validated.scores > 0, *sample.groups),
        "correct": (validated.scores > 0) == sample.positive,
        "leave_one_out_score": np.nan if left_out is None else left_out,
    }
    numbers = np.arange(1, len(folds) + 1)
    settings = pd.DataFrame(validated.settings)
    settings.insert(0, "fold", numbers)
    settings["accuracy"] = [nested.accuracy(validated.scores[f.test], sample.positive[f.test]) for f in folds]
    importances = {
        "fold": numbers.repeat(len(sample.names)),
        "feature": sample.names * len(folds),
        "importance": np.concatenate([model.importances(len(sample.names)) for model in validated.models]),
    }
    return {
        "participants": pd.DataFrame(people),
        "metrics": pd.DataFrame(metrics),
        "folds": settings,
        "importances": pd.DataFrame(importances),
        "permutations": pd.DataFrame(
            dict(zip(("accuracy", "count"), np.unique(null, return_counts=True), strict=True))
        ),
        "excluded": excluded_table(sample.excluded),
    }


def _finding(sample: Sample, pooled: Metrics, baseline: float, p: float | None) -> str:
    low, high = pooled.accuracy_interval
    finding = (
        f"AdaBoost tells {sample.groups[0]} from {sample.groups[1]} in {pooled.accuracy:.0%} of {len(sample.people)} "
        f"held-out people (95% interval {low:.0%} to {high:.0%}); always naming the larger group gives {baseline:.0%}."
    )
    if p is None:
        return f"{finding} It was not tested against chance."
    verdict = "better than chance" if p <= 0.05 else "not shown to be better than chance"
    return f"{finding} This is {verdict} (permutation p = {p:.2g})."


def analyse(
    participants: pd.DataFrame,
    features: Features,
    params: ClassifierParams,
    progress: Progress = ignore_progress,
) -> Outcome[ClassifierResult]:
    sample = choose_sample(participants, features, params)
    _check_cost(sample, params)
    x, positive, grid = sample.x, sample.positive, params.grid
    # A stream each, so that turning one step off does not change another.
    for_folds, for_null, for_repeats, for_left_out, for_model = np.random.default_rng(params.seed).spawn(5)
    folds = nested.make_folds(positive, params.outer_folds, params.inner_folds, for_folds)
    validated = nested.validate(x, positive, folds, grid)
    predicted = validated.scores > 0
    pooled = measure(predicted, positive, sample.groups)
    comparison = _reflexes(sample, folds, params) if params.compare_reflexes else None
    others = _other_models(sample, folds, params)
    null = nested.null_accuracies(
        x, positive, folds, grid, params.permutations, for_null, lambda done: progress(0.95 * done)
    )
    p = nested.permutation_p(pooled.accuracy, null) if null.size else None
    left_out = (
        nested.leave_one_out(x, positive, params.inner_folds, grid, for_left_out)
        if params.leave_one_out
        else None
    )
    everyone = nested.fold_without(np.zeros_like(positive), positive, params.inner_folds, for_model)
    setting, model = nested.tune_and_fit(x, positive, everyone, grid)

    tables = _tables(sample, folds, validated, {"adaboost": predicted} | others, left_out, null)
    baseline = float(max(positive.mean(), 1 - positive.mean()))
    result = ClassifierResult(
        finding=_finding(sample, pooled, baseline, p),
        **dict(pooled),
        features=params.features,
        positive=sample.groups[0],
        negative=sample.groups[1],
        participants=len(sample.people),
        feature_count=len(sample.names),
        fold_accuracies=tables["folds"]["accuracy"].tolist(),
        baseline_accuracy=baseline,
        permutation_p=p,
        repeated_accuracy=_repeated(sample, params, for_repeats),
        leave_one_out=None if left_out is None else measure(left_out > 0, positive, sample.groups),
        setting=setting._asdict(),
        other_models={
            name: OtherModelMetrics(
                **dict(measure(theirs, positive, sample.groups)),
                mcnemar_p=mcnemar_p(predicted == positive, theirs == positive),
            )
            for name, theirs in others.items()
        },
        reflex_comparison=comparison,
    )
    warnings = sample.warnings + [
        "The best of several models looks better than it is. Choose one beforehand."
    ] * bool(others)
    figures = ["scores", *["permutations"] * bool(null.size), "importances", "accuracy"]
    return Outcome(
        result, tables, figures, warnings, pack_model(model, sample, features.units, params.features)
    )
