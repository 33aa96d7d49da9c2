"""Who and which features enter a classifier, and who is left out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocourse.boosting.features import Features
from neurocourse.boosting.kernel import Flags, Floats
from neurocourse.boosting.schema import ClassifierParams
from neurocourse.errors import InputError

_CONTROL_NAMES = ("control", "controls", "healthy", "hc")


@dataclass(frozen=True)
class Sample:
    people: list[str]
    names: list[str]
    x: Floats
    """NaN is an absent response, and infinity is what was not recorded."""
    positive: Flags
    groups: tuple[str, str]
    """The positive one, then the negative."""
    excluded: list[tuple[str, str]]
    warnings: list[str]


def two_groups(present: set[str], positive: str | None, negative: str | None) -> tuple[str, str]:
    """Fill in a group that was not named, where those `present` leave no doubt."""
    if negative is None:
        others = present - {positive}
        controls = (
            others if positive and len(others) == 1 else {g for g in others if g.lower() in _CONTROL_NAMES}
        )
        negative = controls.pop() if len(controls) == 1 else None
    if positive is None and negative and len(present - {negative}) == 1:
        (positive,) = present - {negative}
    if positive is None or negative is None:
        listed = ", ".join(sorted(present)[:20]) or "none"
        raise InputError(
            f"Name two groups with `positive` and `negative`. Groups with these features: {listed}."
        )
    return positive, negative


def _check_sizes(positive: Flags, groups: tuple[str, str], params: ClassifierParams) -> None:
    for option, group, count in zip(
        ("positive", "negative"), groups, (positive.sum(), (~positive).sum()), strict=True
    ):
        if count < (least := max(params.outer_folds, 4)):
            raise InputError(
                f"`{option}`: group {group} has {count} people with these features; {least} are needed."
            )
    if positive.size - -(-positive.size // params.outer_folds) < params.inner_folds:
        raise InputError("There are too few people for this many `inner_folds`.")


def choose_sample(participants: pd.DataFrame, features: Features, params: ClassifierParams) -> Sample:
    group_of = dict(sorted(zip(participants["participant"], participants["group"].fillna(""), strict=True)))
    long = features.long[features.long["participant"].isin(group_of.keys())]
    measured = set(long["participant"].unique())
    if not measured:
        raise InputError(
            f"No one in the cohort has features of the kind `{params.features}`. Upload them first."
        )
    groups = two_groups({group_of[code] for code in measured} - {""}, params.positive, params.negative)
    reasons = {code: "in neither group" for code, group in group_of.items() if group not in groups}
    reasons |= dict.fromkeys(group_of.keys() - reasons.keys() - measured, "no features")
    people, names = [code for code in group_of if code not in reasons], sorted(long["name"].unique())
    if unknown := set(params.names or ()) - set(names):
        raise InputError(f"`names`: no one has {', '.join(sorted(unknown)[:10])}.")
    names = sorted(set(params.names or names))
    _check_sizes(np.array([group_of[code] == groups[0] for code in people], dtype=bool), groups, params)
    x, recorded = features.matrix(people, names)

    least_share = 0.5 if params.features == "measurements" else 0.8
    common, warnings = recorded.mean(axis=0) >= least_share, []
    if not common.any():
        raise InputError(f"No feature was recorded in at least {least_share:.0%} of the people.")
    if not common.all():
        warnings.append(
            f"Features left out for being recorded in under {least_share:.0%} of the people: {(~common).sum()}."
        )
    enough = recorded[:, common].mean(axis=1) >= 0.5
    reasons |= {people[at]: "under half of the features were recorded" for at in np.flatnonzero(~enough)}
    people = [code for code in people if code not in reasons]
    positive = np.array([group_of[code] == groups[0] for code in people], dtype=bool)
    _check_sizes(positive, groups, params)
    x = np.where(recorded, x, np.inf)[enough][:, common]
    names = [names[at] for at in np.flatnonzero(common)]
    return Sample(people, names, x, positive, groups, list(reasons.items()), warnings)
