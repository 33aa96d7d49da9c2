"""Who and what enters a group analysis, as one array."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.boosting.sample import two_groups
from neurocourse.errors import InputError
from neurocourse.meg.schema import REGIONS, MegClassifierParams

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

LEAST_A_GROUP, MOST_PEOPLE = 5, 400
_COMMON = 0.8


@dataclass(frozen=True)
class Sample:
    people: list[str]
    positive: Flags
    groups: tuple[str, str]
    conditions: list[str]
    windows: list[str]
    values: Floats
    """By person, condition, window and channel. NaN for a bad channel."""
    sensors: NDArray[np.str_]
    regions: dict[str, NDArray[np.intp]]
    """Each one's channels."""
    excluded: list[tuple[str, str]]
    warnings: list[str]


def _chosen(rows: pd.DataFrame, column: str, asked: list[str] | None, notes: list[str]) -> list[str]:
    shares = rows.groupby(column)["participant"].nunique() / rows["participant"].nunique()
    if missing := set(asked or ()) - set(shares.index):
        raise InputError(f"{column}s: no one has {min(missing)}. There are {', '.join(shares.index[:40])}.")
    found = sorted(set(asked)) if asked else shares.index[shares >= _COMMON].tolist()
    if not found:
        raise InputError(f"No {column} is shared by four people in five. Name them alike when uploading.")
    if not asked and len(found) < len(shares):
        notes.append(
            f"{len(shares) - len(found)} {column}(s) that under four people in five have were left out."
        )
    return found


def _pool(rows: pd.DataFrame, axes: dict[str, list[str]]) -> tuple[Floats, Floats]:
    """Values and trials along the axes. One day's runs are pooled by their numbers of trials."""
    places = np.stack([pd.Index(labels).get_indexer(rows[name]) for name, labels in axes.items()])
    shape, kept = tuple(map(len, axes.values())), (places >= 0).all(axis=0)
    flat, trials = np.ravel_multi_index(tuple(places[:, kept]), shape), rows["trials"].to_numpy(float)[kept]
    sums, counts = (
        np.bincount(flat, weights, int(np.prod(shape))).reshape(shape)
        for weights in (trials * rows["value"].to_numpy()[kept], trials)
    )
    return sums / np.where(counts > 0, counts, np.nan), counts.astype(float)


def _check_sizes(positive: Flags, groups: tuple[str, str]) -> None:
    for group, count in zip(groups, (positive.sum(), (~positive).sum()), strict=True):
        if count < LEAST_A_GROUP:
            raise InputError(
                f"Group {group} has {count} people with usable recordings; {LEAST_A_GROUP} are needed."
            )
    if len(positive) > MOST_PEOPLE:
        raise InputError(f"Leaving one out is for up to {MOST_PEOPLE} people. Narrow the cohort.")


def choose_sample(means: pd.DataFrame, participants: pd.DataFrame, params: MegClassifierParams) -> Sample:
    group_of = dict(sorted(zip(participants["participant"], participants["group"].fillna(""), strict=True)))
    measured = group_of.keys() & set(means["participant"].unique())
    if not measured:
        raise InputError("No one in the cohort has an MEG recording. Upload them first.")
    groups = two_groups({group_of[code] for code in measured} - {""}, params.positive, params.negative)
    notes: list[str] = []
    reasons = {code: "in neither group" for code, group in group_of.items() if group not in groups}
    reasons |= dict.fromkeys(group_of.keys() - reasons.keys() - measured, "no MEG recording")
    people = [code for code in group_of if code not in reasons]
    positive = np.array([group_of[code] == groups[0] for code in people], bool)
    _check_sizes(positive, groups)

    latest = means["date"] == means.groupby("participant")["date"].transform("max")
    wanted = means["region"].isin(params.regions or REGIONS) & means["participant"].isin(people)
    rows = means[latest & wanted & ((means["sensor"] == params.sensors) | (params.sensors == "both"))]
    if rows.empty:
        raise InputError("The recordings have no channels of these `sensors` in these `regions`.")
    conditions = _chosen(rows, "condition", params.conditions, notes)
    windows = sorted(_chosen(rows, "window", params.windows, notes), key=lambda name: (name.find("-"), name))
    channels = (
        rows[["channel", "region", "sensor"]].drop_duplicates().sort_values(["channel", "region", "sensor"])
    )
    channels = channels.drop_duplicates("channel")
    axes = {
        "participant": people,
        "condition": conditions,
        "window": windows,
        "channel": channels["channel"].tolist(),
    }
    values, trials = _pool(rows, axes)

    # A channel that only some people have would let the classifier learn who had it.
    common = (trials > 0).any(axis=(1, 2)).mean(axis=0) >= _COMMON
    if not common.any():
        raise InputError(
            "No channel is shared by four people in five. Analyse each MEG system's people apart."
        )
    channels, values, trials = channels[common], values[..., common], trials[..., common]
    regions = {str(name): own for name in REGIONS if len(own := np.flatnonzero(channels["region"] == name))}
    usable = np.all(
        [(trials[..., own] > 0).mean(axis=-1).min(axis=(1, 2)) >= 0.5 for own in regions.values()], axis=0
    )
    reasons |= {
        people[at]: "lacks a condition, a window or half of a region's channels"
        for at in np.flatnonzero(~usable)
    }
    people, positive = [code for code in people if code not in reasons], positive[usable]
    _check_sizes(positive, groups)

    counts = trials[usable].max(axis=(2, 3))
    if np.abs(
        np.log(np.median(counts[positive], axis=0) / np.median(counts[~positive], axis=0))
    ).max() > np.log(1.25):
        notes.append(
            "One group has over a quarter more trials, and so less noise, which alone can tell them apart."
        )
    sensors = channels["sensor"].to_numpy(str)
    return Sample(
        people,
        positive,
        groups,
        conditions,
        windows,
        values[usable],
        sensors,
        regions,
        list(reasons.items()),
        notes,
    )
