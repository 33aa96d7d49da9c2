"""Sums of the UPDRS and MDS-UPDRS, and the changes in them that matter to patients."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from neurocourse.parkinson.schema import ImportantDifference
from neurocourse.records.updrs import PARTS_IN_SUM, SCORES_IN_PART, SUMS, items_of

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]

_SHULMAN = "Shulman et al. 2010"
_HORVATH = "Horváth et al. 2017"
_MOTOR = ImportantDifference(rise=2.5, fall=2.5, moderate=5.2, large=10.8, source=_SHULMAN)
IMPORTANT_DIFFERENCES = {
    ("updrs", "part3"): _MOTOR,
    ("updrs", "parts12"): _MOTOR.model_copy(
        update={"source": f"{_SHULMAN}, for Part III, as it gives none for Parts I and II"}
    ),
    ("updrs", "total"): ImportantDifference(rise=4.3, fall=4.3, moderate=9.1, large=17.1, source=_SHULMAN),
    ("mds-updrs", "part1"): ImportantDifference(rise=2.45, fall=2.64, source=_HORVATH),
    ("mds-updrs", "part2"): ImportantDifference(rise=2.51, fall=3.05, source=_HORVATH),
    ("mds-updrs", "parts12"): ImportantDifference(rise=4.70, fall=5.73, source=_HORVATH),
    ("mds-updrs", "part3"): ImportantDifference(rise=4.63, fall=3.25, source="Horváth et al. 2015"),
}


class UpdrsSums(BaseModel):
    """Each is null unless all that it adds up is known, or it was stated."""

    part1: float | None
    part2: float | None
    part3: float | None
    parts12: float | None
    total: float | None


def score(ratings: pd.DataFrame) -> pd.DataFrame:
    """The sums of each row. An absent column counts as blank."""
    return ratings[[]].assign(**_sums(ratings))


def contradictions(ratings: pd.DataFrame) -> list[tuple[int, str]]:
    """(row position, message) wherever a stated sum is not the one that counts."""
    sums = _sums(ratings)
    return [
        (int(row), f"the stated `{name}` differs from the sum of its scores, which is used instead")
        for name in SUMS
        for row in np.flatnonzero(np.abs(sums[name] - _column(ratings, name)) > 1e-6)
    ]


def _sums(ratings: pd.DataFrame) -> dict[str, Floats]:
    sums = {name: _column(ratings, name) for name in SUMS}
    for scale, parts in SCORES_IN_PART.items():
        on_scale = (ratings["scale"] == scale).to_numpy()
        for part in parts:
            added = np.sum([_column(ratings, item) for item in items_of(scale, part)], axis=0)
            sums[part] = np.where(on_scale & ~np.isnan(added), added, sums[part])
    for name, members in (("parts12", PARTS_IN_SUM["parts12"]), ("total", ("parts12", "part3"))):
        added = np.sum([sums[member] for member in members], axis=0)
        sums[name] = np.where(np.isnan(added), sums[name], added)
    return sums


def _column(ratings: pd.DataFrame, name: str) -> Floats:
    return np.asarray(ratings[name] if name in ratings else np.full(len(ratings), np.nan), dtype=float)
