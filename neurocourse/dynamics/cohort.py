"""`dynamic-model` with measurements: one fit for each person."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from neurocourse.dynamics.accuracy import Solver
from neurocourse.dynamics.analysis import accuracy_warnings
from neurocourse.dynamics.fit import Fitter, Observations
from neurocourse.dynamics.mesh import Unsolved
from neurocourse.dynamics.schema import SECONDS, DynamicModelParams, DynamicModelResult, Spread
from neurocourse.dynamics.tables import grid_of, solution_tables
from neurocourse.errors import InputError
from neurocourse.outcome import Outcome, Progress, excluded_table, ignore_progress
from neurocourse.series.select import Series, by_person

_LEAST_FOR_A_SUMMARY = 5
_LEAST_A_SERIES = 3


def _observations(rows: pd.DataFrame, person: Mapping[Any, Any], params: DynamicModelParams) -> Observations:
    """Raises Unsolved if the person cannot be fitted."""
    if isinstance(params.origin, datetime):
        elapsed = rows["seconds"] - params.origin.timestamp()
    elif params.origin == "first":
        elapsed = rows["seconds"] - rows["seconds"].min()
    elif pd.isna(day := person.get(params.origin)):
        raise Unsolved(f"no {params.origin}")
    else:  # From that day's midnight, on the clock of the person's first value.
        offset = rows["time_offset"].iloc[rows["seconds"].argmin()]
        elapsed = rows["seconds"] + 60.0 * offset - pd.Timestamp(day).timestamp()
    times = elapsed.to_numpy() / SECONDS[params.time_unit]
    duration = params.duration if isinstance(params.duration, float) else float(times.max())
    kept = (times >= 0) & (times <= duration)
    series, least = rows["series"].to_numpy()[kept], len(params.free) + 2
    if (
        duration <= 0
        or kept.sum() < least
        or np.bincount(series, minlength=len(params.observe)).min() < _LEAST_A_SERIES
    ):
        raise Unsolved(
            f"too few values from time 0 on: a fit needs {least}, and {_LEAST_A_SERIES} of each series"
        )
    return Observations(times[kept], rows["value"].to_numpy()[kept], series, duration)


def _fit_one(solver: Solver, seen: Observations) -> dict[str, pd.DataFrame]:
    params, fitter = solver.params, Fitter(solver.params, seen)
    checked = solver.to_tolerance(fitter)
    trajectory = checked.trajectory
    spread = fitter.uncertainty(trajectory, grid_of(trajectory))
    fitted = fitter.predicted(trajectory.scalars(seen.times))
    names, counts = np.array(list(params.observed)), np.bincount(seen.series)
    means = np.bincount(seen.series, seen.values) / counts
    people = {
        "variable": names,
        "values": counts,
        "rmse": np.sqrt(np.bincount(seen.series, (seen.values - fitted) ** 2) / counts),
        "constant_rmse": np.sqrt(np.bincount(seen.series, (seen.values - means[seen.series]) ** 2) / counts),
        "noise_sd": fitter.noise,
        "elements": len(trajectory.mesh.widths),
        "largest_residual": trajectory.defects.max(),
        "error_estimate": checked.error,
    }
    parameters = {
        "parameter": list(params.free),
        "estimate": trajectory.mesh.constants[:-1],
        "standard_error": spread.standard_error,
        "low": spread.low,
        "high": spread.high,
        "status": spread.status,
    }
    observations = {"variable": names[seen.series], "t": seen.times, "value": seen.values, "fitted": fitted}
    own = {"participants": people, "parameters": parameters, "observations": observations}
    return {name: pd.DataFrame(columns) for name, columns in own.items()} | solution_tables(
        trajectory, spread.half_band
    )


def _summary(params: DynamicModelParams, tables: dict[str, pd.DataFrame]) -> DynamicModelResult:
    people, parameters = tables["participants"], tables["parameters"]
    count, error = people["participant"].nunique(), people["error_estimate"].max()
    finding = f"Fitted {', '.join(params.free)} to {count} {'person' if count == 1 else 'people'}."
    cohort = {}
    # Over fewer people, a summary would be someone's own values, which must go when they are erased.
    if count >= _LEAST_FOR_A_SUMMARY:
        for name, own in parameters[parameters["status"] != "not identifiable"].groupby("parameter"):
            if len(own) >= _LEAST_FOR_A_SUMMARY:
                low, middle, high = own["estimate"].quantile([0.25, 0.5, 0.75])
                cohort[name] = Spread(median=middle, lower_quartile=low, upper_quartile=high)
        explained = (1 - (people["rmse"] / people["constant_rmse"]) ** 2).median()
        finding += (
            f" The model explains a median {explained:.0%} of a person's variance."
            if np.isfinite(explained)
            else ""
        )
    return DynamicModelResult(
        finding=finding,
        task="fit",
        elements=people["elements"].max(),
        largest_residual=people["largest_residual"].max(),
        error_estimate=error if np.isfinite(error) else None,
        participants=count,
        cohort=cohort,
    )


@np.errstate(all="ignore")
def fit_cohort(
    series: Mapping[str, Series],
    participants: pd.DataFrame,
    params: DynamicModelParams,
    progress: Progress = ignore_progress,
) -> Outcome[DynamicModelResult]:
    """`series` holds the values for each name in `params.observe`."""
    stacked = [
        series[name].rows.assign(series=at, seconds=series[name].seconds)
        for at, name in enumerate(params.observed)
    ]
    rows = pd.concat(stacked).sort_values("participant", kind="stable", ignore_index=True)
    people = {person["participant"]: person for person in participants.to_dict("records")}
    reasons = dict.fromkeys(people, "no values")
    solver, found, codes = Solver(params), defaultdict(list), []
    for code, stretch in by_person(rows):
        try:
            own = _fit_one(solver, _observations(rows[stretch], people[code], params))
        except Unsolved as failure:
            reasons[code] = str(failure)
            continue
        del reasons[code]
        codes.append(code)
        for name, table in own.items():
            found[name].append(table)
        progress(stretch.stop / len(rows))
    if not codes:
        commonest = Counter(reason for reason in reasons.values() if reason != "no values").most_common(1)[0][
            0
        ]
        raise InputError(f"No one could be fitted. The commonest cause: {commonest.rstrip('.')}.")

    tables = {}
    for name, parts in found.items():
        tables[name] = pd.concat(parts, ignore_index=True)
        tables[name].insert(0, "participant", np.repeat(codes, [len(part) for part in parts]))
    warnings = [warning for each in series.values() for warning in each.warnings]
    result = _summary(params, tables)
    warnings += accuracy_warnings(params, result)
    if doubtful := (tables["parameters"]["status"] != "estimated").sum():
        warnings.append(
            f"{doubtful} estimate(s) are at a bound or not identifiable; see the table `parameters`."
        )
    figures = [
        "fit",
        "parameters",
        *(name for name in ("trajectory", "fields", "residuals") if name in tables),
    ]
    return Outcome(result, tables | {"excluded": excluded_table(reasons.items())}, figures, warnings)
