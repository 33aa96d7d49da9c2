"""Survival of the clusters, free of the hindsight that formed them.

A cluster of whole courses already knows how its members fared: nobody follows a five-year curve without
living five years. So by default people are placed again, by their visits up to the origin alone.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from neurocourse.als.cohort import Cohort
from neurocourse.groups.schema import SurvivalSummary
from neurocourse.groups.survival import survival
from neurocourse.groups.tables import dates
from neurocourse.mogp.cohort import Selection
from neurocourse.mogp.courses import Courses
from neurocourse.mogp.mixture import Cluster, affinities, labels_of, tuned
from neurocourse.mogp.process import Rows
from neurocourse.mogp.schema import MogpParams

_FOLDS = 5


def follow_up(
    timed: Cohort, selection: Selection, courses: Courses, clusters: Mapping[str, Cluster], params: MogpParams
) -> pd.DataFrame:
    """Each selected person's cluster for survival and their time from the origin, by the time points of `timed`."""
    from_first = params.survival_from == "first visit"
    origin = np.full(len(timed.codes), np.nan)
    origin[timed.first.person] = timed.first.start.day if from_first else timed.first.ready
    early = selection.where(selection.day <= origin[selection.person])
    labels = np.full(len(courses), -1)
    if from_first:
        labels = np.where(np.isnan(origin[selection.people]), -1, labels_of([*clusters.values()]))
    elif len(early.people):
        who = np.searchsorted(selection.people, early.people)
        labels[who] = _place(early.courses(courses.standard), who, courses, [*clusters.values()], params)
    return pd.DataFrame(
        {
            "survival_cluster": pd.array(np.array([*clusters, None])[labels], dtype="str"),
            "survival_origin": dates(origin[selection.people]),
            **timed.follow_up(selection.people, origin[selection.people]),
        }
    )


def _place(
    early: Courses, who: Rows, whole: Courses, clusters: Sequence[Cluster], params: MogpParams
) -> Rows:
    """The likeliest cluster of each early course. `who` are their owners' places in `whole`.

    The curves are refitted without the person's fold, so that their own later visits do not shape them.
    """
    labels = np.empty(len(early), dtype=np.intp)
    for fold in range(_FOLDS):
        refitted = {
            label: tuned(whole, members, cluster.process.scale)
            for label, cluster in enumerate(clusters)
            if len(members := cluster.members[cluster.members % _FOLDS != fold])
        }
        held_out = who % _FOLDS == fold
        likeliest = affinities(early, [*refitted.values()], params.threshold)[held_out].argmax(axis=1)
        labels[held_out] = np.array([*refitted])[likeliest]
    return labels


def survival_of_both(
    people: pd.DataFrame, clusters: Sequence[str], groups: Sequence[str], params: MogpParams
) -> tuple[SurvivalSummary, SurvivalSummary, dict[str, pd.DataFrame]]:
    """Of these clusters and of ClusTric's groups, with restricted means that run to the same time."""

    def estimate(limit: float) -> list[tuple[SurvivalSummary, dict[str, pd.DataFrame]]]:
        return [
            survival(
                people.assign(group=people[column]),
                order,
                horizon_months=params.horizon_months,
                mean_to_months=limit,
            )
            for column, order in (("survival_cluster", clusters), ("progression", groups))
        ]

    both = estimate(np.inf)
    limits = {summary.restricted_to_months for summary, _ in both}
    (ours, our_tables), (theirs, their_tables) = estimate(min(limits)) if len(limits) > 1 else both
    return ours, theirs, our_tables | {f"clustric_{name}": table for name, table in their_tables.items()}
