"""Who enters the mixture, by the exclusions of Ramamoorthy et al."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from neurocourse.als.cohort import Cohort, gather
from neurocourse.als.scale import DAYS_PER_MONTH
from neurocourse.als.schema import Method
from neurocourse.mogp.courses import Courses
from neurocourse.mogp.process import Floats, Rows
from neurocourse.mogp.schema import MogpParams

_DAYS_PER_YEAR = 12 * DAYS_PER_MONTH


@dataclass(frozen=True)
class Selection:
    """Visits with a total, sorted by person and day."""

    study: Cohort
    person: Rows
    """A place in `study.codes`."""
    day: Floats
    total: Floats

    @cached_property
    def people(self) -> Rows:
        return np.unique(self.person)

    @property
    def years(self) -> Floats:
        return np.asarray((self.day - self.study.onset[self.person]) / _DAYS_PER_YEAR)

    def where(self, kept: np.ndarray) -> "Selection":
        return Selection(self.study, self.person[kept], self.day[kept], self.total[kept])

    def courses(self, standard: tuple[float, float] | None = None) -> Courses:
        """In the order of `people`."""
        return Courses(np.searchsorted(self.people, self.person), self.years, self.total, standard)


def select(
    visits: pd.DataFrame, participants: pd.DataFrame, params: MogpParams
) -> tuple[Selection, list[tuple[str, str]]]:
    """The visits after onset of those who stay, and (code, reason) for everybody else."""
    study = gather(visits, participants, None, Method(features=["total"]))
    forms = study.timeline.snapshots
    every = Selection(study, forms.person, forms.day, forms.values[:, 0])
    seen = every.where(every.years > 0)

    def count(among: np.ndarray | slice) -> Rows:
        return np.bincount(seen.person[among], minlength=len(study.codes))

    rose = (np.diff(seen.total, prepend=0) > params.max_rise) & (np.diff(seen.person, prepend=-1) == 0)
    rules = {
        "no onset date": np.isnan(study.onset),
        f"fewer than {params.min_visits} visits with a total after onset": count(slice(None))
        < params.min_visits,
        f"first visit over {params.max_onset_years:g} years after onset": count(
            seen.years <= params.max_onset_years
        )
        == 0,
        f"total rose by over {params.max_rise} points between visits": count(rose) > 0,
    }
    reason = np.select(list(rules.values()), list(rules), default="")
    out = reason != ""
    return seen.where(~out[seen.person]), list(zip(study.codes[out], reason[out].tolist(), strict=True))
