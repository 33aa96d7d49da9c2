"""`als-mogp`: cluster the ALSFRS-R total against time since onset, and set the clusters beside ClusTric's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

from neurocourse.als.scale import MAXIMUM
from neurocourse.errors import InputError
from neurocourse.groups.schema import Indices
from neurocourse.groups.tables import count_reasons, floats, typed_table
from neurocourse.mogp.cohort import Selection, select
from neurocourse.mogp.comparison import Stratified, compare_indices, stratify, totals_since_onset
from neurocourse.mogp.courses import Courses
from neurocourse.mogp.curves import clusters_table, curves_table
from neurocourse.mogp.mixture import Cluster, Mixture, affinities, labels_of, published_alpha, search, tuned
from neurocourse.mogp.schema import Comparison, MogpParams, MogpResult
from neurocourse.mogp.survival import follow_up, survival_of_both
from neurocourse.outcome import Outcome, Progress, excluded_table, ignore_progress

FEWEST_PEOPLE = 10
_INDICES = {"space": "str", "method": "str", "groups": "int64", **floats(*Indices.model_fields)}
_SWEEPS = {"search": "int64", "sweep": "int64", "clusters": "int64", "log_posterior": "float64"}
_DRAWN_FROM = {
    "curves": "curves",
    "indices": "indices",
    "overlap": "overlap",
    "survival": "survival_curves",
    "clustric_survival": "clustric_survival_curves",
    "survival_summary": "survival_curves",
    "sweeps": "sweeps",
}


def analyse(
    visits: pd.DataFrame,
    participants: pd.DataFrame,
    params: MogpParams,
    progress: Progress = ignore_progress,
    *,
    measurements: pd.DataFrame | None = None,
    model: Mapping[str, NDArray[Any]] | None = None,
) -> Outcome[MogpResult]:
    """`model` is that of an earlier stratification, and `measurements` are any that it uses."""
    selection, excluded = select(visits, participants, params)
    _require_enough(selection, excluded)
    stratified = stratify(visits, participants, measurements, model, params)
    if stratified and stratified.rows_of(selection.people).max() < 0:
        stratified = None
    courses = selection.courses()
    alpha = params.alpha or published_alpha(len(courses))
    searches = [_search(courses, alpha, params, run, progress) for run in range(2)]
    best = max(searches, key=lambda found: found.log_posterior)
    clusters = {f"G{number}": cluster for number, cluster in enumerate(best.clusters, start=1)}

    timed = stratified.study if stratified else selection.study
    people = _memberships(selection, courses, clusters, stratified)
    people = people.join(follow_up(timed, selection, courses, clusters, params))
    names = stratified.names if stratified else []
    ours, theirs, survival_tables = survival_of_both(people, [*clusters][: params.largest], names, params)
    comparison = None
    if stratified:
        rows = stratified.rows_of(selection.people)
        both = people[rows >= 0]
        patterns, totals = stratified.distances[rows[rows >= 0]], totals_since_onset(courses)[rows >= 0]
        comparison = Comparison(
            n=len(both),
            agreement=adjusted_rand_score(both["cluster"], both["progression"]),
            indices=compare_indices(both, {"patterns": patterns, "totals": totals}, params.seed),
            clustric_survival=theirs,
        )
    tables = {
        "participants": people,
        "excluded": excluded_table(excluded),
        "clusters": clusters_table(courses, clusters),
        "curves": curves_table(courses, {"MoGP": clusters, "ClusTric": _fit_groups(people, courses, names)}),
        "indices": _indices_table(comparison),
        "overlap": people.groupby(["cluster", "progression"]).size().reset_index(name="n"),
        "sweeps": _sweeps_table(searches),
        **survival_tables,
    }
    result = MogpResult(
        finding=_finding(len(people), len(clusters), comparison),
        n=len(people),
        n_excluded=len(excluded),
        n_clusters=len(clusters),
        largest_cluster=len(best.clusters[0].members),
        smallest_cluster=len(best.clusters[-1].members),
        alpha=alpha,
        log_posterior=best.log_posterior,
        stability=adjusted_rand_score(*(labels_of(found.clusters) for found in searches)),
        survival=ours,
        comparison=comparison,
    )
    figures = [figure for figure, table in _DRAWN_FROM.items() if len(tables[table])]
    return Outcome(result, tables, figures, timed.warnings() + _warnings(selection, result, params))


def _require_enough(selection: Selection, excluded: Sequence[tuple[str, str]]) -> None:
    if len(selection.people) < FEWEST_PEOPLE:
        raise InputError(
            f"Too little data: {len(selection.people)} patients have an onset_date and repeated ALSFRS-R "
            f"totals, and at least {FEWEST_PEOPLE} are needed. Left out: {count_reasons(excluded) or 'nobody'}."
        )
    if (selection.total == MAXIMUM["total"]).all():
        raise InputError("Every ALSFRS-R total is 48, so there is no decline to cluster.")


def _search(courses: Courses, alpha: float, params: MogpParams, run: int, progress: Progress) -> Mixture:
    return search(
        courses,
        alpha=alpha,
        sweeps=params.sweeps,
        threshold=params.threshold,
        seed=2 * params.seed + run,
        progress=lambda done: progress(0.45 * (run + done)),
    )


def _memberships(
    selection: Selection, courses: Courses, clusters: Mapping[str, Cluster], stratified: Stratified | None
) -> pd.DataFrame:
    labels = labels_of([*clusters.values()])
    chances = softmax(affinities(courses, [*clusters.values()], None), axis=1)
    progression = np.full(len(labels), None)
    if stratified:
        rows = stratified.rows_of(selection.people)
        progression[rows >= 0] = np.array(stratified.names)[stratified.labels[rows[rows >= 0]]].tolist()
    columns = {
        "participant": selection.study.codes[selection.people],
        "visits": courses.sizes - 1,
        "cluster": np.array([*clusters])[labels],
        "probability": chances[np.arange(len(labels)), labels],
        "progression": progression,
    }
    return pd.DataFrame(columns).astype(dict.fromkeys(("participant", "cluster", "progression"), "str"))


def _fit_groups(people: pd.DataFrame, courses: Courses, names: Sequence[str]) -> dict[str, Cluster]:
    """The same kind of curve through each ClusTric group, so that the two can be drawn alike."""
    members = {name: np.flatnonzero(people["progression"] == name) for name in names}
    return {name: tuned(courses, rows) for name, rows in members.items() if len(rows)}


def _indices_table(comparison: Comparison | None) -> pd.DataFrame:
    rows = comparison.indices if comparison else []
    return typed_table(([getattr(row, name) for name in _INDICES] for row in rows), _INDICES)


def _sweeps_table(searches: Sequence[Mixture]) -> pd.DataFrame:
    rows = (
        (number, sweep, *state)
        for number, found in enumerate(searches, start=1)
        for sweep, state in enumerate(found.trace, start=1)
    )
    return typed_table(rows, _SWEEPS)


def _finding(people: int, clusters: int, comparison: Comparison | None) -> str:
    found = f"MoGP finds {clusters} cluster{'s' * (clusters != 1)} among {people:,} patients"
    if comparison is None or np.isnan([row.silhouette for row in comparison.indices]).any():
        return f"{found}."
    width = {(row.method, row.space): f"{row.silhouette:.2f}" for row in comparison.indices}
    return (
        f"{found}; their silhouette is {width['MoGP', 'patterns']} on the pattern distances and "
        f"{width['MoGP', 'totals']} on the totals, where ClusTric's groups have "
        f"{width['ClusTric', 'patterns']} and {width['ClusTric', 'totals']}."
    )


def _warnings(selection: Selection, result: MogpResult, params: MogpParams) -> list[str]:
    warnings, forms = [], selection.study.timeline.snapshots
    if too_early := int((forms.day <= selection.study.onset[forms.person]).sum()):
        warnings.append(f"Visits left out for being dated on or before onset: {too_early}.")
    if result.comparison is None:
        warnings.append(
            "ClusTric gives no groups for these patients, so there is no comparison. Run an als-stratification "
            "that suits the cohort, and pass it as `model`."
        )
    elif unplaced := result.n - result.comparison.n:
        warnings.append(
            "Patients who are clustered but lack ClusTric's three time points, and so are left out of the "
            f"comparison and of survival: {unplaced}."
        )
    if params.survival_from == "first visit":
        warnings.append(
            "Survival counts from the first visit, so it includes immortal time: later visits formed the groups."
        )
    return warnings
