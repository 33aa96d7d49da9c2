"""Who enters the mixture, by the exclusions of Ramamoorthy et al."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from neurocourse.als.scale import DAYS_PER_MONTH, score
from neurocourse.mogp.courses import Courses
from neurocourse.mogp.schema import MogpParams


class Cohort(NamedTuple):
    visits: pd.DataFrame
    """`participant, date, years, total` of those who stay, sorted. `years` count from onset."""
    excluded: list[tuple[str, str]]
    before_onset: int
    """How many visits were left out for not following the onset date."""


def select(visits: pd.DataFrame, participants: pd.DataFrame, params: MogpParams) -> Cohort:
    people = participants.reindex(columns=["participant", "onset_date"]).set_index("participant")
    onset = pd.to_datetime(people["onset_date"]).reindex(people.index.union(visits["participant"].unique()))
    rows = visits[["participant", "date"]].assign(total=score(visits)["total"].to_numpy()).dropna()
    elapsed = rows["date"] - onset.reindex(rows["participant"]).to_numpy()
    rows["years"] = elapsed / pd.Timedelta(days=12 * DAYS_PER_MONTH)
    before_onset = int((rows["years"] <= 0).sum())
    rows = rows[rows["years"] > 0].sort_values(["participant", "date", "total"], ignore_index=True)
    rows["rise"] = rows.groupby("participant")["total"].diff()
    each = rows.groupby("participant").agg(n=("years", "size"), first=("years", "min"), rise=("rise", "max"))
    each = each.reindex(onset.index)
    rules = {
        "no onset date": onset.isna(),
        f"fewer than {params.min_visits} visits with a total after onset": ~(each["n"] >= params.min_visits),
        f"first visit over {params.max_onset_years:g} years after onset": each["first"]
        > params.max_onset_years,
        f"total rose by over {params.max_rise} points between visits": each["rise"] > params.max_rise,
    }
    reason = np.select(list(rules.values()), list(rules), default="")
    out = reason != ""
    staying = rows[rows["participant"].isin(onset.index[~out])].drop(columns="rise").reset_index(drop=True)
    return Cohort(staying, list(zip(onset.index[out], reason[out].tolist(), strict=True)), before_onset)


def courses_of(visits: pd.DataFrame, standard: tuple[float, float] | None = None) -> Courses:
    """From a cohort's visits, or some of them."""
    person = pd.factorize(visits["participant"])[0]
    return Courses(person, visits["years"].to_numpy(), visits["total"].to_numpy(), standard)
