"""`als-stratification`: progression groups from three time points, and how they differ."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import adjusted_rand_score

from neurocourse.als import description
from neurocourse.als.clustering import MOST_FOR_WARD, Clustering, constant_features, find_groups, partition
from neurocourse.als.cohort import Cohort, gather
from neurocourse.als.model import from_arrays, to_arrays, train
from neurocourse.als.scale import FEATURE_MAXIMUM
from neurocourse.als.schema import (
    PAPER_FEATURES,
    Group,
    IndicesAtK,
    Method,
    StratificationParams,
    StratificationResult,
)
from neurocourse.als.snapshots import check_units
from neurocourse.als.strata import Strata, freeze
from neurocourse.als.wording import describe_group
from neurocourse.errors import InputError
from neurocourse.groups.indices import cluster_indices
from neurocourse.groups.schema import Indices
from neurocourse.groups.survival import survival
from neurocourse.groups.tables import count_reasons, dates, floats, text, typed_table
from neurocourse.outcome import Outcome, Progress, excluded_table, ignore_progress

Array = NDArray[Any]
FEWEST_PATIENTS = 20
STABLE = 0.75
ARBITRARY = 0.3
"""Below this stability, the groups are slices of noise."""
_REFIT_SHARE = 0.8


def analyse(
    visits: pd.DataFrame,
    participants: pd.DataFrame,
    params: StratificationParams,
    progress: Progress = ignore_progress,
    *,
    measurements: pd.DataFrame | None = None,
    model: Mapping[str, Array] | None = None,
) -> Outcome[StratificationResult]:
    """Find groups by ClusTric (Amaral et al. 2024), or apply an earlier outcome's `model` unchanged."""
    frozen = None if model is None else from_arrays(model)
    if frozen is None:
        cohort, notes = gather_for_fitting(visits, participants, measurements, params.method)
    else:
        cohort, notes = frozen.cohort(visits, participants, measurements), []
    _require_patients(cohort, FEWEST_PATIENTS if frozen is None else 1)
    windows, method = cohort.first.values, cohort.timeline.method
    described = _described(cohort, measurements, params.describe)
    units = cohort.units | check_units(measurements, dict.fromkeys(described, ""))

    found = find_groups(windows, method, params.seed) if frozen is None else _apply(frozen.strata, windows)
    progress(0.1)
    checks: dict[str, float] = {}
    if frozen is not None:
        checks = _agreement(windows, found, method, params.seed)
    elif found.labels is not None:
        checks = _stability(windows, found.labels, method, params, progress)
        if checks.get("stability", 1) < ARBITRARY and params.preset is None:
            found = found._replace(labels=None, names=())
        else:
            frozen = train(cohort, freeze(found, method, params.seed), params.seed)
    progress(0.7)

    group = np.full(len(windows), -1) if found.labels is None else found.labels
    people = _participants_table(cohort, group, found.names, params)
    lived, survival_tables = survival(
        people.rename(columns={"progression": "group"}), found.names, horizon_months=params.horizon_months
    )
    indices = _indices(found, method, params.seed, neighbours=model is None)
    snapshots = description.with_measurements(cohort, measurements, described)
    tables = {
        "participants": people,
        "excluded": excluded_table(cohort.left_out()),
        "time_points": description.time_points_table(cohort, found.levels),
        "joined_measurements": description.joined_table(snapshots),
        "indices": typed_table(
            ((one.k, *one.model_dump(exclude={"k"}).values()) for one in indices),
            {"k": "int64", **floats(*Indices.model_fields)},
        ),
        **description.pattern_tables(cohort, found.levels, found.patterns, group, found.names),
        **description.course_tables(cohort, group, found.names),
        **description.characteristic_tables(
            cohort, snapshots, group, found.names, test_all=params.preset == "paper"
        ),
        **survival_tables,
    }
    groups = [
        Group(
            name=name, description=describe_group(name, method.k, method.features), n=(group == label).sum()
        )
        for label, name in enumerate(found.names)
    ]
    result = StratificationResult(
        finding=_finding(groups, found, method, lived.logrank_p, checks.get("stability")),
        n=len(people),
        n_excluded=len(tables["excluded"]),
        method=method,
        units=units,
        n_triclusters=found.n_triclusters,
        n_patterns=len(found.patterns.shapes),
        groups=groups,
        indices=indices,
        survival=lived if groups else None,
        **checks,
    )
    warnings = notes + cohort.warnings() + _warnings(cohort, found, result, params, fitted=model is None)
    return Outcome(result, tables, _figures(tables), warnings, {} if frozen is None else to_arrays(frozen))


def gather_for_fitting(
    visits: pd.DataFrame, participants: pd.DataFrame, measurements: pd.DataFrame | None, method: Method
) -> tuple[Cohort, list[str]]:
    """The default features, less MiToS if that keeps the many patients who have subscores but no items."""
    cohort = gather(visits, participants, measurements, method)
    if tuple(method.features) != PAPER_FEATURES or 2 * len(cohort.first.person) > len(cohort.codes):
        return cohort, []
    features = [name for name in PAPER_FEATURES if name != "mitos"]
    without = gather(visits, participants, measurements, method.model_copy(update={"features": features}))
    if len(without.first.person) <= 2 * len(cohort.first.person):
        return cohort, []
    return without, [
        "Most patients lack the items that give the MiToS stage, so it is not among the features."
    ]


def _require_patients(cohort: Cohort, fewest: int) -> None:
    snapshots = cohort.timeline.snapshots
    absent = [
        name
        for name, gaps in zip(snapshots.features, np.isnan(snapshots.values).T, strict=True)
        if gaps.all()
    ]
    if absent:
        raise InputError(
            f"Nobody in the cohort has a value of {', '.join(absent)}. Import ALSFRS-R visits, or choose "
            "`features` among the sums, the items q1 to q12 (q5 is either form) and the study's measurements."
        )
    if len(cohort.first.person) < fewest:
        raise InputError(
            f"Too little data: {len(cohort.first.person)} patients have three time points, and at least "
            f"{fewest} are needed. Left out: {count_reasons(cohort.left_out()) or 'nobody'}. "
            "`step_days` and `missing_tolerance` suit the time points to other schedules and to gaps."
        )


def _described(cohort: Cohort, measurements: pd.DataFrame | None, asked: Sequence[str] | None) -> list[str]:
    if asked is None:
        return description.commonest_measurements(measurements, cohort)
    held = set() if measurements is None or measurements.empty else set(measurements["name"].unique())
    if unknown := sorted(set(asked) - (held - set(FEATURE_MAXIMUM))):
        raise InputError(
            f"`describe` takes names of measurements, and the cohort has none called {unknown[0]}."
        )
    return sorted(set(asked) - set(cohort.timeline.method.features))


def _apply(strata: Strata, windows: Array) -> Clustering:
    placed = strata.distances(windows), strata.group(windows), tuple(strata.names.tolist())
    return Clustering(strata.levels, strata.patterns, int(strata.n_triclusters), *placed)


def _agreement(windows: Array, applied: Clustering, method: Method, seed: int) -> dict[str, float]:
    afresh = find_groups(windows, method, seed).labels if len(windows) >= FEWEST_PATIENTS else None
    return {} if afresh is None else {"agreement_with_refit": adjusted_rand_score(applied.labels, afresh)}


def _stability(
    windows: Array, labels: Array, method: Method, params: StratificationParams, progress: Progress
) -> dict[str, float]:
    rng, scores = np.random.default_rng(params.seed), []
    for run in range(params.stability_runs):
        kept = rng.permutation(len(windows))[: round(_REFIT_SHARE * len(windows))]
        again = find_groups(windows[kept], method, params.seed + run + 1).labels
        scores.append(0.0 if again is None else adjusted_rand_score(labels[kept], again))
        progress(0.1 + 0.5 * (run + 1) / params.stability_runs)
    return {"stability": float(np.mean(scores)), "stability_lowest": min(scores)} if scores else {}


def _indices(found: Clustering, method: Method, seed: int, *, neighbours: bool) -> list[IndicesAtK]:
    if found.labels is None:
        return []
    others = [k for k in (method.k - 1, method.k + 1) if neighbours and k >= 2]
    tried = {method.k: found.labels} | {k: partition(found.distances, k, method, seed) for k in others}
    labelings = {k: labels for k, labels in sorted(tried.items()) if labels is not None}
    scored = cluster_indices(found.distances, list(labelings.values()), seed=seed)
    return [IndicesAtK(k=k, **one.model_dump()) for k, one in zip(labelings, scored, strict=True)]


def _participants_table(
    cohort: Cohort, group: Array, names: Sequence[str], params: StratificationParams
) -> pd.DataFrame:
    first = cohort.first
    origin = first.start.day if params.survival_from == "first visit" else first.ready
    return pd.DataFrame(
        {
            "participant": text(cohort.codes, first.person),
            "progression": text(names, group),
            "first_visit": dates(first.start.day),
            "time_point_3": dates(first.third.day),
            "span_days": (first.third.day - first.start.day).astype("int64"),
            "survival_origin": dates(origin),
            **cohort.follow_up(first.person, origin),
        }
    )


def _finding(
    groups: Sequence[Group], found: Clustering, method: Method, logrank_p: float, stability: float | None
) -> str:
    patients = len(found.distances)
    if not len(found.patterns.shapes):
        return (
            f"No pattern: no {method.min_support:.0%} of the {patients:,} patients agree on a varying feature over "
            "two time points, so there are no groups. A lower min_support or fewer bins may find one."
        )
    if not groups and stability is not None:
        return (
            f"No groups: refits on 80% of the {patients:,} patients divide them differently each time "
            f"(stability {stability:.2f}). Try a smaller k."
        )
    if not groups:
        return f"No groups: the patterns do not tell {method.k} kinds of patient apart. Try a smaller k."
    who = "1 patient falls" if patients == 1 else f"{patients:,} patients fall"
    sizes = f"{who} into {', '.join(f'{one.name} ({one.n:,})' for one in groups)}"
    if np.isnan(logrank_p):
        return f"{sizes}."
    verdict = "differs" if logrank_p < 0.05 else "does not differ detectably"
    p = "< 0.001" if logrank_p < 0.001 else f"= {logrank_p:.3f}"
    return f"{sizes}; survival {verdict} between the groups (log-rank p {p})."


def _warnings(
    cohort: Cohort,
    found: Clustering,
    result: StratificationResult,
    params: StratificationParams,
    *,
    fitted: bool,
) -> list[str]:
    method, found_warnings = result.method, []
    constant = constant_features(found.levels.of(cohort.first.values))
    if fitted and constant.any():
        names = ", ".join(np.array(method.features)[constant])
        found_warnings.append(f"Everybody has the same {names} at all time points, so it shapes no pattern.")
    if result.groups and result.stability is not None and result.stability < STABLE:
        found_warnings.append(
            f"The groups are unstable: refits on 80% of the patients agree at only {result.stability:.2f}."
        )
    if params.survival_from == "first visit":
        found_warnings.append(
            "Survival counts from the first visit, so it includes immortal time up to time point 3."
        )
    if fitted and method.clustering == "ward" and result.n > MOST_FOR_WARD:
        found_warnings.append(
            f"Ward's tree was built on a sample of {MOST_FOR_WARD:,} patients; the rest joined the nearest group."
        )
    if result.n_excluded > result.n:
        found_warnings.append("Most participants were left out; the table `excluded` says why.")
    return found_warnings


def _figures(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    needs = {
        "trajectories": "trajectories",
        "survival": "survival_curves",
        "survival_summary": "survival_curves",
        "characteristics": "characteristic_tests",
        "patterns": "pattern_groups",
        "indices": "indices",
    }
    grouped = tables["participants"]["progression"].notna().any()
    return [figure for figure, table in needs.items() if grouped and len(tables[table])]
