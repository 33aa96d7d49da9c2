"""Which columns are mapped, and how each is turned into numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocourse.errors import InputError
from neurocourse.groups.extremes import far_limits
from neurocourse.maps.data import Data, from_arrays
from neurocourse.maps.grid import Rows
from neurocourse.maps.schema import MOST_CATEGORIES, MOST_OUTPUTS, MapParams
from neurocourse.maps.sources import SPARSE, Source, as_text

FEWEST_PEOPLE = 10


@dataclass(frozen=True)
class Column:
    name: str
    unit: str = ""
    mean: float | None = None
    sd: float | None = None
    levels: Sequence[str] = ()
    """Empty if the column is continuous."""
    low: float = -np.inf
    high: float = np.inf
    """A continuous value beyond these is taken to lie on them."""

    @property
    def kind(self) -> str:
        return "continuous" if not self.levels else "binary" if len(self.levels) == 2 else "categorical"


def has_half(seen: pd.DataFrame) -> pd.Series:
    return 2 * seen.sum(axis=1) >= seen.shape[1]


def choose_columns(source: Source, params: MapParams) -> tuple[list[Column], dict[str, str]]:
    """The columns to map, in order of name, and why each other one is not."""
    frame, unused = source.frame, dict(source.skipped)
    _require_known(source, params)
    for name, column in frame.items():
        if name in params.ignore or (params.columns and name not in params.columns):
            unused[name] = "not asked for"
        elif name not in (params.columns or params.categorical) and column.dtype != float:
            unused[name] = "text; name it in `categorical` to map it"
        elif name not in (params.columns or params.categorical) and 2 * column.count() < len(frame):
            unused[name] = SPARSE
        elif not params.columns and name in source.incidental and name not in params.categorical:
            unused[name] = "describes an estimate, not the person; name it in `columns` to map it"
        elif not _varies(column):
            unused[name] = "constant"
    names = sorted(set(frame) - set(unused))
    frame = frame[has_half(frame[names].notna())]
    if len(frame) < FEWEST_PEOPLE:
        raise too_few_people(len(frame))
    unused |= {name: "constant" for name in names if not _varies(frame[name])}
    columns = [
        _describe(name, frame[name], source.units.get(name, ""), name in params.categorical)
        for name in names
        if name not in unused
    ]
    if len(columns) < 2:
        why = "; ".join(f"{name}: {reason}" for name, reason in sorted(unused.items())[:8])
        raise InputError(
            f"A map needs two columns that vary, and there {'is one' if columns else 'are none'}. "
            f"Import more measurements, or give `columns` or `source_job`.{f' Not used were {why}.' if why else ''}"
        )
    if (outputs := sum(len(column.levels) or 1 for column in columns)) > MOST_OUTPUTS:
        raise InputError(
            f"There are {outputs} columns, counting each level of a category, and the limit is {MOST_OUTPUTS}. "
            "Choose some with `columns`."
        )
    return columns, unused


def too_few_people(count: int) -> InputError:
    return InputError(
        f"Too little data: {count} people have at least half the columns, and a map needs {FEWEST_PEOPLE}. "
        "Import `measurements`, or give a job as `source_job`."
    )


def _require_known(source: Source, params: MapParams) -> None:
    for parameter in ("columns", "categorical", "ignore"):
        known = {*source.frame, *(source.skipped if parameter == "ignore" else ())}
        if unknown := [name for name in getattr(params, parameter) or () if name not in known]:
            there = ", ".join(source.frame.columns[:30]) or "none"
            raise InputError(f"{parameter}: the cohort has no values of `{unknown[0]}`. It has {there}.")


def _varies(column: pd.Series) -> bool:
    if column.dtype != float:
        return bool(column.nunique() > 1)
    # Standardising would blow rounding errors up into structure, and the squares of tinier values are 0.
    return bool(column.max() - column.min() > 1e-12 * column.abs().max() + 1e-100)


def _describe(name: str, column: pd.Series, unit: str, categorical: bool) -> Column:
    distinct = column.dropna().drop_duplicates()
    if column.dtype == float and len(distinct) > 2 and not categorical:
        low, high = far_limits(known := column.dropna().to_numpy())
        known = known.clip(low, high)
        return Column(name, unit, float(known.mean()), float(known.std()), low=low, high=high)
    if len(distinct) > MOST_CATEGORIES:
        raise InputError(
            f"`{name}` has {len(distinct)} different values, and a category may have {MOST_CATEGORIES}."
        )
    return Column(name, unit, levels=as_text(distinct.sort_values()).tolist())


def level_numbers(frame: pd.DataFrame, column: Column) -> Rows:
    """-1 where the value is missing, or is none of the levels."""
    return np.asarray(pd.Index(column.levels).get_indexer(as_text(frame[column.name])))


def beyond_limits(frame: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    continuous = [column for column in columns if not column.levels]
    values = frame[[column.name for column in continuous]]
    return (values < [column.low for column in continuous]) | (
        values > [column.high for column in continuous]
    )


def encode(frame: pd.DataFrame, columns: Sequence[Column]) -> Data:
    continuous = [column for column in columns if not column.levels]
    discrete = [column for column in columns if column.levels]
    for column in continuous:
        if frame[column.name].dtype != float:
            raise InputError(f"`{column.name}` holds text, but the model has it as numbers.")
    values = frame[[column.name for column in continuous]].to_numpy(float)
    values = values.clip([column.low for column in continuous], [column.high for column in continuous])
    values = (values - [column.mean for column in continuous]) / [column.sd for column in continuous]
    codes = np.array([level_numbers(frame, column) for column in discrete], np.intp).reshape(-1, len(frame))
    return from_arrays(values, codes.T, np.array([len(column.levels) for column in discrete], np.intp))
