"""The `cohort-map` analysis."""

from collections.abc import Mapping, Sequence
from math import isqrt
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.errors import InputError
from neurocourse.maps import labels, tables
from neurocourse.maps.children import people_to_split
from neurocourse.maps.columns import (
    FEWEST_PEOPLE,
    Column,
    beyond_limits,
    choose_columns,
    encode,
    has_half,
    level_numbers,
    too_few_people,
)
from neurocourse.maps.data import Data
from neurocourse.maps.fences import fences
from neurocourse.maps.grid import Grid
from neurocourse.maps.model import Model, from_arrays, to_arrays
from neurocourse.maps.names import ROOT, children_of, level_of
from neurocourse.maps.schema import MapParams, MapResult, Separation, Summary
from neurocourse.maps.sources import Source, from_measurements, from_table
from neurocourse.maps.training import Settings, log_densities, occupancy
from neurocourse.maps.tree import SAMPLE, Tree, grow, plant, split_at
from neurocourse.outcome import Outcome, Progress, excluded_table, ignore_progress

_ENOUGH_FOR_A_FINE_MAP = 500


def analyse(
    params: MapParams,
    progress: Progress = ignore_progress,
    *,
    measurements: pd.DataFrame | None = None,
    table: pd.DataFrame | None = None,
    participants: pd.DataFrame | None = None,
    colours: pd.DataFrame | None = None,
    model: Mapping[str, NDArray[Any]] | None = None,
) -> Outcome[MapResult]:
    """Map long `measurements`, or a `table` with a row for each `participant`.

    `colours` is such a table of labels, and `model` an earlier outcome's.
    """
    earlier = from_arrays(model) if model else None
    summary = params.summary or (earlier.summary if earlier else "latest")
    source = _source(params, summary, measurements, table, participants, earlier)
    columns, unused = (earlier.columns, {}) if earlier else choose_columns(source, params)
    frame, warnings = _usable_rows(source, columns)
    projected = earlier is not None and not params.children
    if len(frame) < FEWEST_PEOPLE and not projected:
        raise too_few_people(len(frame))
    data = encode(frame, columns)
    tree = _trained(data, params, earlier.tree if earlier else None, progress)

    members = tree.members(data)
    people, positions = tables.place(tree, members, data, frame.index)
    people["log_density"] = tree.log_densities(data)
    people["columns"] = frame[[column.name for column in columns]].count(axis=1).to_numpy()
    if earlier and projected:
        kept = earlier
    else:
        nodes = {name: occupancy(tree.sheets[name], own.of(data), tree.grid) for name, own in members.items()}
        kept = Model(columns, summary, tree, nodes, fences(tree, data, people, params.penalty))
    extreme = beyond_limits(frame, columns)
    ill_fitted = people["log_density"] / people["columns"] < people["map"].map(kept.fences)
    people["unusual"] = ill_fitted | extreme.any(axis=1).to_numpy()
    if names := ", ".join(extreme.columns[extreme.any()][:20]):
        warnings.append(f"Extreme values of {names} were mapped at that column's limit. Check the `unusual`.")

    others = None if colours is None else _labels_in(colours)
    values, label_names = labels.colours(frame, columns, params, participants, others)
    excluded = _excluded(source.frame.index, frame.index, participants)
    separation = labels.separation(people, values[label_names], params.seed)
    result = MapResult(
        finding=_finding(people, tree, len(columns), separation, projected),
        n=len(people),
        n_excluded=len(excluded),
        n_unusual=people["unusual"].sum(),
        columns=len(columns),
        maps=len(tree.sheets),
        leaves=len(tree.leaves),
        levels=max(map(level_of, tree.sheets)),
        projected=projected,
        log_density=people["log_density"].mean(),
        log_density_se=people["log_density"].sem() if len(people) > 1 else None,
        root_log_density=log_densities([tree.sheets[ROOT]], data, tree.grid).mean(),
        separation=separation,
    )
    found = {
        "participants": people,
        "excluded": excluded,
        "maps": tables.maps_table(tree, people, data),
        "columns": tables.columns_table(columns, unused, frame),
        "splits": tables.splits_table(tree),
        "positions": positions,
        "values": values.rename_axis("participant").reset_index(),
        "nodes": tables.nodes_table(kept, data),
        "training": tables.training_table(tree),
    }
    figures = {"map": True, "tree": result.maps > 1, "profiles": result.maps > 1 and not projected}
    figures |= {"magnification": True, "curvature": True, "training": not projected}
    warnings = source.warnings + warnings + _training_warnings(tree, data, params)
    return Outcome(result, found, [name for name in figures if figures[name]], warnings, to_arrays(kept))


def _source(
    params: MapParams,
    summary: Summary,
    measurements: pd.DataFrame | None,
    table: pd.DataFrame | None,
    participants: pd.DataFrame | None,
    earlier: Model | None,
) -> Source:
    def of_cohort(rows: pd.DataFrame) -> pd.DataFrame:
        if participants is None or "participant" not in rows:
            return rows
        return rows[rows["participant"].isin(participants["participant"])]

    if table is not None:
        return from_table(of_cohort(table), params.where, of_job=params.source_job is not None)
    if measurements is None:
        raise InputError("Give either measurements or a table.")
    known = earlier.columns if earlier else []
    units = {column.name: column.unit for column in known}
    return from_measurements(
        of_cohort(measurements),
        summary,
        named=[*units, *(params.columns or ()), *params.categorical, *params.ignore],
        categorical=[*params.categorical, *(column.name for column in known if column.levels)],
        units=units,
    )


def _labels_in(table: pd.DataFrame) -> pd.DataFrame:
    if "participant" not in table or table["participant"].duplicated().any():
        raise InputError("colour_job: that job's table `participants` does not have one row a person.")
    return from_table(table).frame


def _usable_rows(source: Source, columns: Sequence[Column]) -> tuple[pd.DataFrame, list[str]]:
    """Those with half the columns. People placed on an earlier map may lack a column, or bring a new level."""
    names = [column.name for column in columns]
    absent = [name for name in names if name not in source.frame or not source.frame[name].count()]
    frame = source.frame.reindex(columns=source.frame.columns.union(absent, sort=False))
    warnings = [f"Nobody has a value of {', '.join(absent[:20])}."] if absent else []
    frame = frame[has_half(frame[names].notna())]
    for column in columns:
        if column.levels and (new := frame[column.name].notna() & (level_numbers(frame, column) < 0)).any():
            frame[column.name] = frame[column.name].mask(new)
            warnings.append(
                f"{new.sum()} values of {column.name} are new to the model, and count as missing."
            )
    frame = frame[has_half(frame[names].notna())]
    if not len(frame):
        raise InputError(
            f"Nobody has half of the model's columns, in its units: {', '.join(names[:20])}. "
            "If the model maps a job's table, give a `source_job`."
        )
    return frame, warnings


def _grid(params: MapParams, people: int) -> Grid:
    fine = params.depth == 1 and not params.children and people >= _ENOUGH_FOR_A_FINE_MAP
    side = params.grid or 20
    bases = params.bases or min(8 if fine else 4, max(2, isqrt(people // 4)), side)
    return Grid(side, bases, params.width or 1)


def _trained(data: Data, params: MapParams, earlier: Tree | None, progress: Progress) -> Tree:
    settings = Settings(
        earlier.grid if earlier else _grid(params, len(data)), params.penalty, params.iterations
    )
    tree = earlier or plant(data, settings, params.seed)
    for name, points in sorted(params.children.items()):
        split_at(tree, name, np.array(points), data, settings)
    if not (earlier or params.children):
        grow(tree, data, settings, params, progress)
    return tree


def _excluded(with_data: pd.Index, placed: pd.Index, participants: pd.DataFrame | None) -> pd.DataFrame:
    rows = [(code, "fewer than half of the columns") for code in with_data.difference(placed)]
    if participants is not None:
        rows += [(code, "no data") for code in pd.Index(participants["participant"]).difference(with_data)]
    return excluded_table(rows)


def _training_warnings(tree: Tree, data: Data, params: MapParams) -> list[str]:
    warnings = []
    kept = [runs[-1] for name, runs in tree.runs.items() if children_of(name, tree.sheets)]
    if not all(fit.converged or fit.starved for fit in kept):
        warnings.append(f"Training was still improving after {params.iterations} iterations. Allow more.")
    if tree.scores.get(ROOT) == {}:
        held_out = params.choose_by == "held-out"
        needed = people_to_split(data, tree.grid, held_out)
        limit = f" and weighs at most {SAMPLE:,}" if needed > SAMPLE else ""
        remedy = "Give `children`." if held_out else 'Try `"choose_by": "held-out"`, or give `children`.'
        warnings.append(
            f"No split was tried: with these columns, `{params.choose_by}` needs {needed:,} people{limit}. {remedy}"
        )
    return warnings


def _finding(
    people: pd.DataFrame, tree: Tree, columns: int, separation: Sequence[Separation], projected: bool
) -> str:
    who = "1 person was" if len(people) == 1 else f"{len(people):,} people were"
    where = (
        "one map"
        if len(tree.sheets) == 1
        else f"a tree of {len(tree.sheets)} maps with {len(tree.leaves)} leaves"
    )
    if projected:
        return f"{who} placed on {where}, which describes {people['unusual'].sum():,} of them poorly."
    finding = f"{who} drawn, by {columns} columns, on {where}"
    if not separation:
        return f"{finding}."
    first = separation[0]
    return (
        f"{finding}; {first.rate:.1%} have a nearest neighbour of another {first.label}, "
        f"against {first.chance:.0%} by chance."
    )
