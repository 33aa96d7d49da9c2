"""What the group tables share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Z_95 = 1.959963984540054


def typed_table(rows: Iterable[Sequence[Any]], columns: Mapping[str, str]) -> pd.DataFrame:
    """A table with these columns and types even when there are no rows."""
    return pd.DataFrame(list(rows), columns=list(columns)).astype(dict(columns))


def floats(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "float64")


def holm(p_values: ArrayLike) -> Floats:
    """Holm's correction. A test that could not be made (NaN) does not count."""
    p = np.asarray(p_values, dtype=float)
    made = int(np.isfinite(p).sum())
    ascending = np.argsort(p)[:made]
    adjusted = np.full(len(p), np.nan)
    adjusted[ascending] = np.minimum(1, np.maximum.accumulate(p[ascending] * np.arange(made, 0, -1)))
    return adjusted
