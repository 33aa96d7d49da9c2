"""One row of features per person, from their visits or their measurements."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from neurocourse.boosting.model import Floats
from neurocourse.errors import InputError


def protocols_of(features: str) -> tuple[str, ...]:
    return {"both": ("tbr", "hbr"), "measurements": ()}.get(features, (features,))


@dataclass(frozen=True)
class Features:
    long: pd.DataFrame
    """`participant, name, value`. A NaN is an absent response; what was not recorded has no row."""
    units: dict[str, str] = field(default_factory=dict)
    visits: dict[str, str] = field(default_factory=dict)
    """By person: the latest of the visits that their features came from."""

    def matrix(
        self, people: Sequence[str], names: Sequence[str]
    ) -> tuple[Floats, np.typing.NDArray[np.bool_]]:
        """The values, and which of them were recorded."""
        rows = pd.Index(people).get_indexer(self.long["participant"])
        columns = pd.Index(names).get_indexer(self.long["name"])
        wanted = (rows >= 0) & (columns >= 0)
        values, recorded = (
            np.full((len(people), len(names)), np.nan),
            np.zeros((len(people), len(names)), bool),
        )
        values[rows[wanted], columns[wanted]] = self.long["value"].to_numpy(float)[wanted]
        recorded[rows[wanted], columns[wanted]] = True
        return values, recorded


def from_visits(visits: pd.DataFrame, features: str, visit: str | None = None) -> Features:
    """From rows of `participant, visit, date, protocol, name, value`: each protocol's latest visit, or the one named.

    For `both`, a person needs both protocols.
    """
    protocols = protocols_of(features)
    rows = visits[visits["protocol"].isin(protocols) & ((visits["visit"] == visit) | (visit is None))]
    keys = ["participant", "protocol", "visit"]
    latest = (
        rows[[*keys, "date"]]
        .drop_duplicates()
        .sort_values(["date", "visit"])
        .drop_duplicates(keys[:2], keep="last")
    )
    latest = latest[latest.groupby("participant")["protocol"].transform("size") == len(protocols)]
    visit_of = dict(zip(latest["participant"], latest["visit"], strict=True))
    return Features(rows.merge(latest[keys])[["participant", "name", "value"]], visits=visit_of)


def from_measurements(records: pd.DataFrame, names: Sequence[str] | None = None) -> Features:
    """Each person's latest value of each measurement."""
    rows = records if names is None else records[records["name"].isin(names)]
    rows = rows.sort_values("time").drop_duplicates(["participant", "name"], keep="last")
    units = rows[["name", "unit"]].dropna().drop_duplicates()
    if (mixed := units["name"][units["name"].duplicated()]).size:
        raise InputError(
            f"`{mixed.min()}` comes in more than one unit. Correct it, or choose others with `names`."
        )
    return Features(
        rows[["participant", "name", "value"]], dict(zip(units["name"], units["unit"], strict=True))
    )
