"""One row a person, from measurements or from another job's table."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from neurocourse.errors import InputError
from neurocourse.maps.schema import MOST_CATEGORIES, Summary

SPARSE = "fewer than half the people have it"
_OF_ESTIMATES = re.compile(
    r"(.+_)?(low|high|se|p_value|q_value|r2|rss|days|cluster|leaf|probability)|probability_.+|level_.+_hour"
    r"|n|f|df|fold|reports|visits|columns|penalty|objective|stability|paired_wakings|diary_.+"
    r"|beats_line|peak_extrapolated|knots|values|forecasts|units|coverage"
)
"""Interval ends, tests, measures of fit, amounts of data and clusters' numbers."""


@dataclass(frozen=True)
class Source:
    frame: pd.DataFrame
    """Indexed by participant, in order. Each column holds floats or text."""
    units: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    """Columns that are not in the frame, and why."""
    warnings: list[str] = field(default_factory=list)
    incidental: Collection[str] = ()
    """Columns of a job's table that are not mapped unasked."""


def from_measurements(
    records: pd.DataFrame,
    summary: Summary = "latest",
    *,
    named: Collection[str] = (),
    categorical: Collection[str] = (),
    units: Mapping[str, str] | None = None,
) -> Source:
    """`named` measures are kept however few have them.

    `units` holds a model's measures. Neither their unit nor their kind is then judged from these records.
    """
    person, people = pd.factorize(records["participant"], sort=True)
    measure, names = pd.factorize(records["name"], sort=True)
    chosen, in_unit = _one_unit_each(records, measure, list(names), units or {})
    cell = (measure * len(people) + person)[in_unit]
    order = np.lexsort([records["time"].array.asi8[in_unit], cell])
    cell, values = cell[order], records["value"].to_numpy(float)[in_unit][order]
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    counts = np.diff(starts, append=len(cell))
    column, row = np.divmod(cell[starts], max(len(people), 1))

    found = values[starts if summary == "first" else starts + counts - 1]
    if summary == "mean" and len(values):
        distinct = pd.Series(values).groupby(np.repeat(column, counts)).nunique()
        binary = (distinct.reindex(range(len(names))).to_numpy() == 2) & ~names.isin(list(units or ()))
        averaged = ~(binary | names.isin(categorical))
        found = np.where(averaged[column], np.add.reduceat(values, starts) / counts, found)

    kept = names.isin(named) | (2 * np.bincount(column, minlength=len(names)) >= len(people))
    wide, filled = np.full((len(people), kept.sum()), np.nan), kept[column]
    wide[row[filled], (np.cumsum(kept) - 1)[column[filled]]] = found[filled]
    mixed = names[np.unique(measure[~in_unit])].intersection(names[kept])
    warnings = [f"Only values of {name} in {chosen[name] or 'no unit'} were used." for name in mixed[:20]]
    frame = pd.DataFrame(wide, pd.Index(people, dtype="str"), names[kept])
    return Source(frame, chosen, dict.fromkeys(names[~kept], SPARSE), warnings)


def _one_unit_each(
    records: pd.DataFrame, measure: np.ndarray, names: list[str], wanted: Mapping[str, str]
) -> tuple[dict[str, str], np.ndarray]:
    """Each measure's unit, and which records have it."""
    written = records["unit"].fillna("") if "unit" in records else pd.Series("", records.index)
    unit, units = pd.factorize(written, sort=True)
    pairs, counts = np.unique(measure * len(units) + unit, return_counts=True)
    rarest_first = pairs[np.argsort(counts, kind="stable")]
    chosen = {names[pair // len(units)]: units[pair % len(units)] for pair in rarest_first} | dict(wanted)
    return chosen, unit == units.get_indexer([chosen[name] for name in names])[measure]


def from_table(
    table: pd.DataFrame, where: Mapping[str, str] | None = None, *, of_job: bool = False
) -> Source:
    """Numbers and flags become floats, and text stays. Times are left out."""
    if "participant" not in table:
        raise InputError("table: it has no column `participant`, so it does not describe people.")
    for name, wanted in (where or {}).items():
        table = table[_matching(table, name, wanted)]
    table = table[table["participant"].notna()]
    if table["participant"].duplicated().any():
        varying = table.groupby("participant").nunique().max() > 1
        keys = [name for name in varying.index[varying] if table[name].nunique() <= MOST_CATEGORIES]
        hint = f", such as by {' or '.join(keys[:5])}" if keys else ""
        raise InputError(f"The job's table has several rows a person. Choose one with `where`{hint}.")
    table = table.set_index(pd.Index(table["participant"], dtype="str")).drop(columns="participant")
    columns, skipped = {}, {}
    for name, column in table.sort_index().items():
        kind = pd.api.types.infer_dtype(column)
        if kind == "string":
            columns[name] = column.astype("str")
        elif kind in ("floating", "integer", "boolean") and name.removesuffix("_offset") not in skipped:
            columns[name] = column.astype(float).where(np.isfinite)
        else:
            skipped[name] = "neither numbers nor text"
    incidental = [name for name in columns if of_job and _OF_ESTIMATES.fullmatch(str(name))]
    return Source(pd.DataFrame(columns, table.index.sort_values()), skipped=skipped, incidental=incidental)


def _matching(table: pd.DataFrame, name: str, wanted: str) -> pd.Series:
    if name not in table or name == "participant":
        raise InputError(f"where: the table has no column `{name}` to choose rows by.")
    matches = as_text(table[name]) == wanted
    if not matches.any():
        raise InputError(f"where: no row of the cohort has that value of `{name}`.")
    return matches


def as_text(column: pd.Series) -> pd.Series:
    """A category's name. The code 2.0 is "2"."""
    codes, values = pd.factorize(column)
    names = [
        str(value + 0).removesuffix(".0") if isinstance(value, float) else str(value) for value in values
    ]
    return pd.Series(pd.array(names, dtype="str").take(codes, allow_fill=True), column.index)
