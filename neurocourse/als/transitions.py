"""`als-transitions`: from each progression group to the state at time points 3 to 5, or to death."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.als.forecast.occasions import Future, span_days, what_followed
from neurocourse.als.forecast.validation import FEWEST_PEOPLE, cross_validate, first_windows, state_accuracy
from neurocourse.als.forecast.weights import outcome_weights, shares_by
from neurocourse.als.model import from_arrays
from neurocourse.als.schema import CENSORED, DIED, StateForecast, TransitionsParams, TransitionsResult
from neurocourse.als.windows import POINTS
from neurocourse.errors import InputError
from neurocourse.groups.shares import wilson
from neurocourse.groups.survival import survival
from neurocourse.groups.tables import dates, floats, text, typed_table
from neurocourse.outcome import Outcome, Progress, excluded_table, ignore_progress

Array = NDArray[Any]
FEWEST_FOR_CURVE = 10
_BOOTSTRAPS = 200


def analyse(
    visits: pd.DataFrame,
    participants: pd.DataFrame,
    params: TransitionsParams,
    progress: Progress = ignore_progress,
    *,
    model: Mapping[str, Array],
    measurements: pd.DataFrame | None = None,
) -> Outcome[TransitionsResult]:
    """Classify the second window with the frozen patterns and forest of a stratification's `model`."""
    frozen = from_arrays(model)
    cohort, strata = frozen.cohort(visits, participants, measurements), frozen.strata
    first, names = cohort.first, strata.names.tolist()
    if not len(first.person):
        raise InputError("Too little data: no patient in the cohort has three time points.")
    group, future = strata.group(first.values), what_followed(cohort, first.third, first.ready)
    outcome = np.where(future.died_first, len(names), len(names) + 1)
    outcome[future.observed] = strata.state(future.window[future.observed])

    origin = np.where(future.observed, cohort.timeline.advance(first.third, POINTS - 1)[1], np.nan)
    people = pd.DataFrame(
        {
            "participant": text(cohort.codes, first.person),
            "progression": text(names, group),
            "next_state": text([*names, DIED, CENSORED], outcome),
            "survival_origin": dates(origin),
            **cohort.follow_up(first.person, origin),
        }
    )
    table = _transition_table(
        group, outcome, future, first.third.day, span_days(strata.method), names, params.seed
    )
    common = table[table["to"].isin(names) & (table["n"] >= FEWEST_FOR_CURVE)]
    lived, survival_tables = survival(
        people.assign(group=people["progression"] + " → " + people["next_state"]),
        (common["from"] + " → " + common["to"]).tolist(),
        horizon_months=params.horizon_months,
    )
    held = cross_validate(cohort, params.folds, params.seed, progress)
    forecast, calibration = state_accuracy(held and first_windows(held), strata.method, params.seed)

    observed, unchanged = int(future.observed.sum()), int((outcome == group).sum())
    share = unchanged / observed if observed else np.nan
    low, high = map(float, wilson(share, max(observed, 1)))
    excluded = excluded_table(cohort.left_out())
    result = TransitionsResult(
        finding=_finding(observed, unchanged, int(future.died_first.sum()), forecast),
        n=len(people),
        n_excluded=len(excluded),
        states=names,
        n_observed=observed,
        n_died=future.died_first.sum(),
        n_censored=(outcome > len(names)).sum(),
        share_unchanged=share,
        share_unchanged_low=low,
        share_unchanged_high=high,
        forest_accuracy=float(strata.forest.accuracy),
        forecast=forecast,
        survival=lived,
    )
    warnings = cohort.warnings()
    if forecast is None:
        warnings.append(
            f"Validating a forecast needs {FEWEST_PEOPLE} patients with groups, most followed to point 5."
        )
    tables = {"participants": people, "excluded": excluded, "transitions": table, "calibration": calibration}
    figures = (
        ["sankey", "transitions"]
        + ["transition_survival"] * (len(common) > 0)
        + ["forecast_calibration"] * (forecast is not None)
    )
    return Outcome(result, tables | survival_tables, figures, warnings, dict(model))


def _transition_table(
    group: Array, outcome: Array, future: Future, day: Array, span: int, names: Sequence[str], seed: int
) -> pd.DataFrame:
    """Counts, and probabilities in which the censored are shared out, with 95% intervals."""
    ends = [*names, DIED, CENSORED]
    # The windows are large, and the weights do not need them.
    future = future._replace(window=day, score=day, score_day=day)

    def probabilities(rows: Array) -> Array:
        weights = outcome_weights(future.take(rows), day[rows], span, group[rows])
        shares = shares_by(group[rows], outcome[rows], weights, (len(names), len(ends)))
        # With no survivor assessed, the deaths alone would make death look certain.
        assessed = np.bincount(group[rows], future.observed[rows], len(names)) > 0
        all_died = np.bincount(group[rows], ~future.died_first[rows], len(names)) == 0
        shares[~(assessed | all_died)] = shares[:, -1] = np.nan
        return shares

    rng = np.random.default_rng(seed)
    draws = np.array([probabilities(rng.integers(len(day), size=len(day))) for _ in range(_BOOTSTRAPS)])
    low, high = pd.DataFrame(draws.reshape(_BOOTSTRAPS, -1)).quantile([0.025, 0.975]).to_numpy()
    # Resampling never draws an outcome that was not seen, so a rare one takes Wilson's wider ends.
    shares = probabilities(np.arange(len(day))).ravel()
    known = np.bincount(group, future.observed | future.died_first, len(names))
    least, most = wilson(shares, np.maximum(known, 1).repeat(len(ends)))
    counts = np.bincount(group * len(ends) + outcome, minlength=len(names) * len(ends))
    pairs = [(start, end) for start in names for end in ends]
    cells = zip(pairs, counts, shares, np.minimum(low, least), np.maximum(high, most), strict=True)
    columns = {"from": "str", "to": "str", "n": "int64", **floats("probability", "low", "high")}
    return typed_table(((*pair, *numbers) for pair, *numbers in cells), columns)


def _finding(observed: int, unchanged: int, died: int, forecast: StateForecast | None) -> str:
    if not observed:
        return f"Nobody was assessed at time point 5; {died:,} died before it."
    finding = (
        f"At time point 5, {unchanged:,} of the {observed:,} assessed ({unchanged / observed:.0%}) still "
        f"resembled their first group; {died:,} more had died"
    )
    if forecast is None:
        return f"{finding}."
    return (
        f"{finding}. The forecast's Brier score is {forecast.brier:.3f}, against {forecast.baseline_brier:.3f} "
        "for the transition table."
    )
