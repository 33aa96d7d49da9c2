"""From records to the values of one measure, person by person."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.als.scale import FEATURE_MAXIMUM
from neurocourse.errors import InputError
from neurocourse.records.updrs import maxima
from neurocourse.series.schema import DAY_SECONDS, Variant, source_of

Floats = NDArray[np.float64]
UNBOUNDED = (-np.inf, np.inf)
_SPLIT_BY = {"updrs": ["scale", "state"], "measurements": ["unit"]}


@dataclass(frozen=True)
class Series:
    name: str
    rows: pd.DataFrame
    """`participant, time, time_offset, value`, by participant and time. A date stands at midnight UTC."""
    unit: str = ""
    limits: tuple[float, float] = UNBOUNDED
    variant: dict[str, str] = field(default_factory=dict)
    """The scale and state, or the unit, that all its values share."""
    warnings: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return f"{self.name} ({', '.join(self.variant.values())})" if self.variant else self.name

    @property
    def seconds(self) -> Floats:
        """Since 1970."""
        return np.asarray(self.rows["time"].array.asi8 / 1e6)

    @property
    def local_days(self) -> NDArray[np.int64]:
        """Each value's date on its own clock, in days since 1970."""
        return np.asarray(
            (self.seconds + 60.0 * self.rows["time_offset"].to_numpy()) // DAY_SECONDS, np.int64
        )


def by_person(rows: pd.DataFrame) -> Iterator[tuple[str, slice]]:
    """Each person's code and stretch of rows, which are sorted by participant."""
    numbers, codes = pd.factorize(rows["participant"])
    edges = np.searchsorted(numbers, np.arange(len(codes) + 1)).tolist()
    for code, start, stop in zip(codes.tolist(), edges, edges[1:], strict=False):
        yield code, slice(start, stop)


def variants_of(records: pd.DataFrame, series: str) -> list[Series]:
    """The measure on each scale, state or unit that it comes in, the one with most values first.

    `records` are of the kind that `source_of(series)` names, with their derived columns.
    """
    kind, name = source_of(series)
    column = name
    if kind == "measurements":
        records, column = records[records["name"] == name], "value"
    elif name not in (numbers := _number_fields(records)):
        raise InputError(
            f"series: `{kind}` records have no such number. They have {', '.join(numbers[:12])}."
        )
    records = records[records[column].notna()]
    keys = [key for key in _SPLIT_BY.get(kind, []) if key in records]
    parts = records.fillna(dict.fromkeys(keys, "")).groupby(keys) if keys else [((), records)]
    found = []
    for values, part in parts:
        variant = {key: value for key, value in zip(keys, values, strict=True) if value}
        limits = _limits(kind, name, variant)
        unit = variant.get("unit", "" if limits is UNBOUNDED else "points")
        found.append(Series(series, _rows(part, column), unit, limits, variant))
    return sorted((each for each in found if len(each.rows)), key=lambda each: -len(each.rows))


def select(records: pd.DataFrame, series: str, wanted: Variant | None = None) -> Series:
    """The variant that is asked for, or else the one with most values."""
    asked = {key: value for key in Variant.model_fields if (value := getattr(wanted, key, None))}
    everything = variants_of(records, series)
    found = [each for each in everything if asked.items() <= each.variant.items()]
    if not found:
        raise InputError(_why_none(records, series, everything))
    chosen, others = found[0], found[1:]
    if not others:
        return chosen
    options = " and ".join(f"`{key}`" for key in _SPLIT_BY[source_of(series)[0]])
    warning = (
        f"Only {chosen.label} is used, as it has most values. Left out: "
        f"{'; '.join(each.label for each in others[:5])}. Choose another with {options}."
    )
    return replace(chosen, warnings=[warning])


def _why_none(records: pd.DataFrame, series: str, everything: list[Series]) -> str:
    if everything:
        labels = "; ".join(each.label for each in everything[:6])
        return f"No values have this `scale`, `state` or `unit`. The cohort has {labels}."
    kind, name = source_of(series)
    if kind == "measurements":
        known = ", ".join(sorted(records["name"].unique())[:12])
        return (
            f"series: the cohort has no measurements named `{name}`. Give a symptom such as `fatigue`, a record's "
            f"field such as `updrs.total`, or a measurement's name{f' ({known})' if known else ''}. Case matters."
        )
    return (
        f"series: the cohort has no `{name}` in its `{kind}` records. "
        f"For a measurement of that name, give `measurements.{name}`."
    )


def _number_fields(records: pd.DataFrame) -> list[str]:
    return [name for name in records.select_dtypes("number") if not name.endswith("_offset")]


def _limits(kind: str, name: str, variant: dict[str, str]) -> tuple[float, float]:
    if kind == "checkins":
        return 0, 10
    if kind == "updrs":
        return 0, maxima(variant["scale"])[name]
    if kind == "alsfrs" and name in FEATURE_MAXIMUM:
        return 0, FEATURE_MAXIMUM[name]
    return UNBOUNDED


def _rows(records: pd.DataFrame, column: str) -> pd.DataFrame:
    when = next(name for name in ("time", "wake", "date") if name in records)
    rows = pd.DataFrame(
        {
            "participant": records["participant"].astype("str"),
            "time": pd.to_datetime(records[when], utc=True).dt.as_unit("us"),
            "time_offset": records.get(f"{when}_offset", 0),
            "value": records[column].astype(float),
        }
    ).astype({"time_offset": "int16"})
    return rows.sort_values(["participant", "time", "value"], ignore_index=True)
