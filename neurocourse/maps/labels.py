"""What people can be coloured by, and how well the maps keep labels apart."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from neurocourse.groups.shares import wilson
from neurocourse.maps.columns import Column
from neurocourse.maps.grid import Rows
from neurocourse.maps.schema import MOST_CATEGORIES, MapParams, Separation
from neurocourse.maps.sources import as_text

_DETAILS = ["group", "site", "sex", "onset_site"]
_RESERVED = ("participant", "map")
_MOST_SCORED = 12


def colours(
    frame: pd.DataFrame,
    columns: Sequence[Column],
    params: MapParams,
    participants: pd.DataFrame | None,
    others: pd.DataFrame | None,
) -> tuple[pd.DataFrame, list[str]]:
    """Labels and values for the people of `frame`, and which of its columns are labels that are not mapped."""
    mapped = {column.name: column for column in columns}
    found: dict[str, pd.Series] = {}
    labels = []

    def add(name: str, values: pd.Series) -> str:
        while name in _RESERVED or name in found:
            name += "_"
        found[name] = values
        return name

    details = None if participants is None else participants.set_index("participant").filter(_DETAILS)
    for table in (others, frame.drop(columns=list(mapped)), details):
        for name, column in () if table is None else table.reindex(frame.index).items():
            is_ignored = name in params.ignore and table is not others
            if column.dtype == float and not is_ignored:
                continue
            is_coded = column.dtype != float or (column.dropna() % 1 == 0).all()
            if is_coded and 1 < column.nunique() <= MOST_CATEGORIES:
                text = as_text(column)
                if not (name in found and found[name].equals(text)):
                    labels.append(add(name, text))
            elif column.dtype == float:
                add(name, column)
    for name, each in mapped.items():
        add(name, as_text(frame[name]) if each.levels else frame[name])
    return pd.DataFrame(found), labels


def _neighbours(people: pd.DataFrame, seed: int) -> Rows:
    """The row of each person's nearest on their leaf, or -1. Among people at one spot, it is a random one."""
    nearest = np.full(len(people), -1)
    spots = people["x"].to_numpy() + 1j * people["y"].to_numpy()
    random = np.random.default_rng(seed)
    for rows in people.groupby("map").indices.values():
        if len(rows) < 2:
            continue
        rows = random.permutation(rows)
        rows = rows[np.argsort(spots[rows], kind="stable")]
        distinct, first, counts = np.unique(spots[rows], return_index=True, return_counts=True)
        following = np.arange(1, len(rows) + 1)
        following[first + counts - 1] = first
        points, alone = np.column_stack([distinct.real, distinct.imag]), counts == 1
        following[first[alone]] = first[KDTree(points).query(points[alone], k=2)[1][:, 1]]
        nearest[rows] = rows[following]
    return nearest


def separation(people: pd.DataFrame, labels: pd.DataFrame, seed: int) -> list[Separation]:
    found: list[Separation] = []
    if labels.empty:
        return found
    nearest = _neighbours(people, seed)
    for name in labels.columns[:_MOST_SCORED]:
        codes = pd.factorize(labels[name])[0]
        paired = (nearest >= 0) & (codes >= 0) & (codes[nearest] >= 0)
        if not (n := int(paired.sum())):
            continue
        errors, sizes = int((codes != codes[nearest])[paired].sum()), np.bincount(codes[codes >= 0])
        # Two people who are each other's neighbour give one answer twice.
        mutual = (nearest[nearest] == np.arange(len(nearest)))[paired].mean()
        low, high = map(float, wilson(errors / n, n / (1 + mutual)))
        chance = 1 - sizes @ (sizes - 1) / (sizes.sum() * (sizes.sum() - 1))
        found.append(
            Separation(label=name, n=n, errors=errors, rate=errors / n, low=low, high=high, chance=chance)
        )
    return found
