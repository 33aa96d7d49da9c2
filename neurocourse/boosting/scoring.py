"""`blink-score`: score people with a stored model, and show what drove each score."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.boosting.features import Features
from neurocourse.boosting.model import Stumps
from neurocourse.boosting.schema import ScoreResult
from neurocourse.errors import InputError
from neurocourse.outcome import Outcome, excluded_table

if TYPE_CHECKING:
    from neurocourse.boosting.sample import Sample

Model = Mapping[str, NDArray[Any]]


def pack_model(
    stumps: Stumps, sample: Sample, units: dict[str, str], features: str
) -> dict[str, NDArray[Any]]:
    """The stumps, and the names and training ranges of the features that they use."""
    used, renumbered = np.unique(stumps.feature, return_inverse=True)
    names = [sample.names[at] for at in used]
    seen = np.where(np.isinf(sample.x), np.nan, sample.x)[:, used]
    return stumps._replace(feature=renumbered)._asdict() | {
        "features": np.array([features]),
        "groups": np.array(sample.groups),
        "names": np.array(names, dtype=str),
        "units": np.array([units.get(name, "") for name in names], dtype=str),
        "lowest": np.fmin.reduce(seen, axis=0),
        "highest": np.fmax.reduce(seen, axis=0),
    }


def feature_set(model: Model) -> str:
    return str(model["features"][0])


def _check(model: Model, features: Features) -> None:
    if not model["names"].size:
        raise InputError("This model found no feature that separates its groups, so it cannot score anyone.")
    for name, unit in zip(model["names"].tolist(), model["units"].tolist(), strict=True):
        if unit and features.units.get(name, unit) != unit:
            raise InputError(f"`{name}` is in {features.units[name]}, but the model was trained on {unit}.")


def score(
    participants: pd.DataFrame, features: Features, model: Model, trained_on: Collection[str] = ()
) -> Outcome[ScoreResult]:
    _check(model, features)
    stumps, names = Stumps(*(model[name] for name in Stumps._fields)), model["names"]
    positive, negative = model["groups"].tolist()
    people = participants[["participant", "group"]].sort_values("participant", ignore_index=True)
    x, recorded = features.matrix(people["participant"].tolist(), names.tolist())
    enough = recorded @ stumps.importances(names.size) >= 0.5
    excluded = [
        (
            code,
            "the features that carry most of the model's weight were not recorded"
            if some
            else f"no features of the kind `{feature_set(model)}`",
        )
        for code, some in zip(people["participant"][~enough], recorded[~enough].sum(axis=1), strict=True)
    ]
    people, x, recorded = people[enough].reset_index(drop=True), x[enough], recorded[enough]

    # An absent response is evidence. A condition that was never tested is not.
    contributions = stumps.contributions(x) * recorded
    scores = contributions.sum(axis=1)
    never_absent = np.bincount(stumps.feature, np.abs(stumps.missing), names.size) == 0
    outside = (x < model["lowest"]) | (x > model["highest"]) | (np.isnan(x) & recorded & never_absent)
    ranked = np.argsort(-np.abs(contributions), axis=1, kind="stable")
    rows, columns = np.arange(len(x)).repeat(names.size), ranked.ravel()
    labels = pd.array(names, dtype="str")
    drivers = {
        "participant": people["participant"].array.take(rows),
        "rank": np.tile(np.arange(1, names.size + 1), len(x)),
        "feature": labels.take(columns),
        "value": x[rows, columns],
        "contribution": contributions[rows, columns],
        "training_low": model["lowest"][columns],
        "training_high": model["highest"][columns],
        "outside_training_range": outside[rows, columns],
    }
    people = people.assign(
        visit=people["participant"].map(features.visits).astype("str"),
        score=scores,
        predicted=pd.array(np.where(scores > 0, positive, negative), dtype="str"),
        main_feature=labels.take(ranked[:, 0]),
        outside_training_range=outside.any(axis=1),
        features_not_recorded=(~recorded).sum(axis=1),
        in_training=people["participant"].isin(trained_on),
    )
    result = ScoreResult(
        finding=f"{(scores > 0).sum()} of {len(people)} people score closer to {positive} than to {negative}.",
        positive=positive,
        negative=negative,
        participants=len(people),
        predicted_positive=(scores > 0).sum(),
        outside_training_range=people["outside_training_range"].sum(),
    )
    cautions = {
        "have a feature outside the range that the model was trained on": result.outside_training_range,
        "lack some of the model's features, which then cast no vote": (~recorded).any(axis=1).sum(),
        "were in the model's training set, so their scores flatter it": people["in_training"].sum(),
    }
    tables = {"participants": people, "drivers": pd.DataFrame(drivers), "excluded": excluded_table(excluded)}
    warnings = [f"{count} of {len(people)} people {caution}." for caution, count in cautions.items() if count]
    return Outcome(result, tables, ["scores", "drivers"] if len(people) else [], warnings)
