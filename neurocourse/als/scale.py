"""The revised ALS Functional Rating Scale (ALSFRS-R): sums, stages and the rate of decline.

Items run from 0 (no function) to 4 (normal). Zero is the worst score and never stands for a blank:
whatever a missing item leaves open is missing too.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ITEMS = ("q1", "q2", "q3", "q4", "q5a", "q5b", "q6", "q7", "q8", "q9", "q10", "q11", "q12")
SUBSCORE_ITEMS = {
    "bulbar": ("q1", "q2", "q3"),
    "upper_limb": ("q4", "q5"),
    "lower_limb": ("q8", "q9"),
    "trunk": ("q6", "q7"),
    "respiratory": ("q10", "q11", "q12"),
}
SUBSCORES = tuple(SUBSCORE_ITEMS)
MAXIMUM = {"total": 48, **{name: 4 * len(items) for name, items in SUBSCORE_ITEMS.items()}, "mitos": 4}
FEATURE_MAXIMUM = MAXIMUM | {f"q{number}": 4 for number in range(1, 13)}
"""What an analysis may select from a form. `q5` is whichever form of item 5 applies."""
KINGS_STAGES = ("0", "1", "2", "3", "4A", "4B")
"""Stage 0 says that no region was detected."""
DAYS_PER_MONTH = 30.4375

Column = NDArray[np.float64]


def score(visits: pd.DataFrame, onset: pd.Series | None = None) -> pd.DataFrame:
    """`total`, the five subscores, `mitos` and `kings` of each row, on the index of `visits`.

    An absent column counts as blank. A `total` or subscore column in `visits` is used only where the
    items do not give that sum. `kings` is text, the rest are floats. With `onset`, each row's date of
    symptom onset, `delta_frs` is added, for which `visits` needs `date`.
    """
    items = _items(visits)
    scores = {**_sums(visits, items), "mitos": _mitos(items), "kings": pd.array(_kings(items), dtype="str")}
    if onset is not None:
        scores["delta_frs"] = delta_frs(scores["total"], visits["date"], onset)
    return pd.DataFrame(scores, index=visits.index)


def feature_values(visits: pd.DataFrame, names: Sequence[str]) -> NDArray[np.float64]:
    """A column for each of `names`, which are keys of FEATURE_MAXIMUM."""
    items = _items(visits)
    columns = {**items, **_sums(visits, items), "mitos": _mitos(items)}
    return np.column_stack([columns[name] for name in names])


def delta_frs(total: Column, dates: pd.Series, onset: pd.Series) -> Column:
    """Points lost per month since onset; missing unless onset is known and before the assessment."""
    elapsed = np.asarray(dates, dtype="datetime64[D]") - np.asarray(onset, dtype="datetime64[D]")
    return points_lost_per_month(np.asarray(total, dtype=float), elapsed / np.timedelta64(1, "D"))


def points_lost_per_month(total: Column, days_since_onset: Column) -> Column:
    return (MAXIMUM["total"] - total) / (
        np.where(days_since_onset > 0, days_since_onset, np.nan) / DAYS_PER_MONTH
    )


def _items(visits: pd.DataFrame) -> dict[str, Column]:
    items = {name: _column(visits, name) for name in ITEMS}
    # The two forms of item 5 are alternatives; the one for people with a gastrostomy wins.
    return items | {"q5": _first_known(items["q5b"], items["q5a"])}


def _sums(visits: pd.DataFrame, items: dict[str, Column]) -> dict[str, Column]:
    subscores = {
        name: _first_known(np.sum([items[item] for item in members], axis=0), _column(visits, name))
        for name, members in SUBSCORE_ITEMS.items()
    }
    total = _first_known(np.sum(list(subscores.values()), axis=0), _column(visits, "total"))
    return {"total": total, **subscores}


def _column(visits: pd.DataFrame, name: str) -> Column:
    if name not in visits:
        return np.full(len(visits), np.nan)
    values: Column = visits[name].to_numpy(dtype=float, na_value=np.nan)
    return values


def _first_known(preferred: Column, other: Column) -> Column:
    return np.where(np.isnan(preferred), other, preferred)


def _extremes(items: dict[str, Column]) -> tuple[dict[str, Column], dict[str, Column]]:
    """The form with every blank at its best, and at its worst. A stage is known if both give it."""
    best, worst = (
        {name: np.where(np.isnan(values), fill, values) for name, values in items.items()} for fill in (4, 0)
    )
    return best, worst


def _mitos(items: dict[str, Column]) -> Column:
    """Domains lost, of movement, swallowing, communication and breathing (Chiò et al., JNNP 86:38)."""
    best, worst = (
        np.sum(
            [
                (form["q8"] <= 1) | (form["q6"] <= 1),
                form["q3"] <= 1,
                (form["q1"] <= 1) & (form["q4"] <= 1),
                (form["q10"] <= 1) | (form["q12"] <= 2),
            ],
            axis=0,
        )
        for form in _extremes(items)
    )
    return np.where(best == worst, best, np.nan)


def _kings(items: dict[str, Column]) -> NDArray[np.object_]:
    """An estimate of King's stage: regions involved, then gastrostomy (4A) or respiratory failure (4B)."""
    gastrostomy = ~np.isnan(items["q5b"])
    # With neither form of item 5 answered, a gastrostomy cannot be ruled out.
    fed_by_tube = (gastrostomy, gastrostomy | np.isnan(items["q5a"]))
    stages = []
    for form, tube in zip(_extremes(items), fed_by_tube, strict=True):
        bulbar = (form["q1"] < 4) | (form["q2"] < 4) | (form["q3"] < 4)
        regions = np.sum([bulbar, (form["q4"] < 4) | (form["q5a"] < 4), form["q8"] < 4], axis=0)
        stages.append(np.where((form["q10"] == 0) | (form["q12"] < 4), 5, np.where(tube, 4, regions)))
    names = np.array([*KINGS_STAGES, None], dtype=object)
    return names[np.where(stages[0] == stages[1], stages[0], -1)]
