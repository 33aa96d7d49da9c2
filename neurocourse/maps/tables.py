"""The tables of `cohort-map`."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from neurocourse.groups.tables import floats, typed_table
from neurocourse.maps.columns import Column
from neurocourse.maps.data import Data
from neurocourse.maps.geometry import geometry
from neurocourse.maps.model import Model
from neurocourse.maps.names import children_of, level_of, lineage, parent_of
from neurocourse.maps.placing import Members, positions
from neurocourse.maps.tree import Tree

_FAINTEST = 0.01
_PLACE = ["x", "y", "x_sd", "y_sd", "x_mode", "y_mode"]


def place(
    tree: Tree, members: Mapping[str, Members], data: Data, codes: pd.Index
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each person on their likeliest leaf, and on every map that holds 1% of them or leads to that leaf."""
    leaves = tree.leaves
    leaf, probability = np.zeros(len(data), np.intp), np.zeros(len(data))
    for number, name in enumerate(leaves):
        rows, weights = members[name].rows, members[name].weights
        better = weights > probability[rows]
        leaf[rows[better]], probability[rows[better]] = number, weights[better]

    on_leaf, parts = np.empty((len(data), len(_PLACE))), []
    for name, own in members.items():
        leads_there = np.array([name in lineage(each) for each in leaves])[leaf[own.rows]]
        shown = leads_there | (own.weights >= _FAINTEST)
        rows = own.rows[shown]
        at = positions(tree.sheets[name], data.take(rows), tree.grid)
        columns = {"weight": own.weights[shown], "x": at.mean[:, 0], "y": at.mean[:, 1]}
        parts.append(pd.DataFrame({"participant": codes[rows], "map": name, **columns}))
        if name in leaves:
            on_leaf[own.rows[leads_there]] = np.hstack([at.mean, at.sd, at.mode])[leads_there[shown]]
    people = {"participant": codes, "map": pd.Index(leaves).take(leaf), "probability": probability}
    return pd.DataFrame(people | dict(zip(_PLACE, on_leaf.T, strict=True))), pd.concat(
        parts, ignore_index=True
    )


def maps_table(tree: Tree, people: pd.DataFrame, data: Data) -> pd.DataFrame:
    counts, leaves = people["map"].value_counts(), tree.leaves
    rows = (
        (
            name,
            parent_of(name) or None,
            level_of(name),
            name in leaves,
            sum(count for leaf, count in counts.items() if name in lineage(leaf)),
            tree.share(name),
            np.sqrt(sheet.variance) if data.continuous else np.nan,
        )
        for name, sheet in sorted(tree.sheets.items())
    )
    columns = {"map": "str", "parent": "str", "level": "int64", "leaf": "bool", "n": "int64"}
    return typed_table(rows, columns | floats("share", "noise_sd"))


def nodes_table(model: Model, data: Data) -> pd.DataFrame:
    grid, parts = model.tree.grid, []
    for name, sheet in sorted(model.tree.sheets.items()):
        shape = geometry(sheet, data, grid)
        columns = {"map": name, "x": grid.nodes[:, 0], "y": grid.nodes[:, 1], "people": model.occupancy[name]}
        columns |= {"magnification": shape.magnification, "curvature": shape.curvature}
        parts.append(pd.DataFrame({**columns, "curvature_angle": shape.angle}))
    return pd.concat(parts, ignore_index=True)


def columns_table(columns: Sequence[Column], unused: Mapping[str, str], frame: pd.DataFrame) -> pd.DataFrame:
    mapped = [
        (each.name, each.kind, None, each.unit or None, frame[each.name].count(), each.mean, each.sd)
        for each in columns
    ]
    others = [(name, "unused", why, None, None, None, None) for name, why in sorted(unused.items())]
    text = dict.fromkeys(["column", "kind", "reason", "unit"], "str")
    return typed_table(mapped + others, text | {"n": "Int64"} | floats("mean", "sd"))


def splits_table(tree: Tree) -> pd.DataFrame:
    rows = (
        (name, count, score, count == max(len(children_of(name, tree.sheets)), 1))
        for name, scores in sorted(tree.scores.items())
        for count, score in sorted(scores.items())
    )
    return typed_table(rows, {"map": "str", "children": "int64", "score": "float64", "chosen": "bool"})


def training_table(tree: Tree) -> pd.DataFrame:
    rows = (
        (parent or None, run, len(fit.sheets), iteration, value)
        for parent, runs in sorted(tree.runs.items())
        for run, fit in enumerate(runs, 1)
        for iteration, value in enumerate(fit.trace)
    )
    counts = dict.fromkeys(["run", "maps", "iteration"], "int64")
    return typed_table(rows, {"parent": "str", **counts, "penalised_log_likelihood": "float64"})
