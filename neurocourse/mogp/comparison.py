"""ClusTric's groups for the same people, and both methods' indices on the same distances."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.als.clustering import find_groups
from neurocourse.als.cohort import Cohort
from neurocourse.als.model import from_arrays
from neurocourse.als.scale import MAXIMUM
from neurocourse.als.schema import StratificationParams
from neurocourse.als.stratification import FEWEST_PATIENTS, gather_for_fitting
from neurocourse.groups.indices import cluster_indices
from neurocourse.mogp.courses import Courses
from neurocourse.mogp.process import Floats, Rows
from neurocourse.mogp.schema import MethodIndices, MogpParams, Space

_YEARS = np.arange(1, 9) / 2


class Stratified(NamedTuple):
    """`labels` and `distances` have a row for each of `study.first.person`."""

    study: Cohort
    labels: Rows
    distances: Floats
    names: list[str]

    def rows_of(self, people: Rows) -> Rows:
        """-1 for someone without three time points."""
        return np.asarray(pd.Index(self.study.first.person).get_indexer(people))


def stratify(
    visits: pd.DataFrame,
    participants: pd.DataFrame,
    measurements: pd.DataFrame | None,
    model: Mapping[str, NDArray[Any]] | None,
    params: MogpParams,
) -> Stratified | None:
    """Apply a model's groups, or find them as `als-stratification` would. None if there are none."""
    if model is not None:
        frozen = from_arrays(model)
        study, strata = frozen.cohort(visits, participants, measurements), frozen.strata
        if not len(windows := study.first.values):
            return None
        return Stratified(study, strata.group(windows), strata.distances(windows), strata.names.tolist())
    study, _ = gather_for_fitting(
        visits, participants, None, StratificationParams(preset=params.preset).method
    )
    if len(study.first.person) < FEWEST_PATIENTS:
        return None
    found = find_groups(study.first.values, study.timeline.method, params.seed)
    return None if found.labels is None else Stratified(study, found.labels, found.distances, [*found.names])


def totals_since_onset(courses: Courses) -> Floats:
    """Each person's total every six months for four years. After the last visit it falls at their mean pace."""
    mean, sd = courses.standard
    person = np.repeat(np.arange(len(courses)), courses.sizes)
    # Laying the courses end to end lets one interpolation serve everybody.
    offsets = (courses.last_years.max() + 1) * np.arange(len(courses))
    followed = np.minimum(_YEARS, courses.last_years[:, None])
    laid_out = offsets[person] + courses.timeline.years[courses.times]
    values = np.interp(offsets[:, None] + followed, laid_out, courses.values)
    values -= courses.rates_of_decline()[:, None] * (_YEARS - followed)
    return np.asarray(mean + sd * values).clip(0, MAXIMUM["total"])


def compare_indices(people: pd.DataFrame, spaces: Mapping[Space, Floats], seed: int) -> list[MethodIndices]:
    """Each method is favoured by the distances that it works on, so both are scored on both."""
    labelings = {"MoGP": people["cluster"].to_numpy(str), "ClusTric": people["progression"].to_numpy(str)}
    return [
        MethodIndices(space=space, method=method, groups=len(set(labelings[method])), **found.model_dump())
        for space, points in spaces.items()
        for method, found in zip(
            labelings, cluster_indices(points, [*labelings.values()], seed=seed), strict=True
        )
    ]
