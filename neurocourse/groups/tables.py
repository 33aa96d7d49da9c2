"""What the group tables share."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Z_95 = 1.959963984540054


def typed_table(rows: Iterable[Sequence[Any]], columns: Mapping[str, str]) -> pd.DataFrame:
    """A table with these columns and types even when there are no rows."""
    return pd.DataFrame(list(rows), columns=list(columns)).astype(dict(columns))


def floats(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "float64")


def dates(days: ArrayLike) -> pd.arrays.ArrowExtensionArray:
    """A column of calendar dates from days since 1970; missing where they are NaN."""
    day = np.asarray(days, dtype=float)
    whole = pa.array(np.nan_to_num(day).astype(np.int32), mask=np.isnan(day))
    return pd.arrays.ArrowExtensionArray(whole.cast(pa.date32()))


def text(names: Sequence[str] | NDArray[Any], index: NDArray[Any]) -> Any:
    """A text column of the names at `index`; missing where that is -1."""
    return pd.array(list(names), dtype="str").take(index, allow_fill=True)


def count_reasons(excluded: Iterable[tuple[str, str]]) -> str:
    """For a message, why people were left out and how many, without their codes."""
    counts = Counter(reason for _, reason in excluded)
    return "; ".join(f"{reason} ({count})" for reason, count in sorted(counts.items()))


def age_at(when: pd.Series, birth_year: pd.Series) -> pd.Series:
    """In years. Only the year of birth is known, so it is taken at its middle."""
    on = pd.to_datetime(when)
    return on.dt.year + (on.dt.day_of_year - 0.5) / 365.25 - (birth_year.astype(float) + 0.5)


def holm(p_values: ArrayLike) -> Floats:
    """Holm's correction. A test that could not be made (NaN) does not count."""
    p = np.asarray(p_values, dtype=float)
    made = int(np.isfinite(p).sum())
    ascending = np.argsort(p)[:made]
    adjusted = np.full(len(p), np.nan)
    adjusted[ascending] = np.minimum(1, np.maximum.accumulate(p[ascending] * np.arange(made, 0, -1)))
    return adjusted
