"""`als-prediction`: each patient's group, state, next state, score and survival, from their latest visit."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from neurocourse.als.cohort import Cohort
from neurocourse.als.forecast import validation
from neurocourse.als.forecast.occasions import Known, history, known_at, score_column
from neurocourse.als.forecast.prognosis import Forecasts, sample_people
from neurocourse.als.model import Model, from_arrays
from neurocourse.als.schema import (
    CURVE_MONTHS,
    DIED,
    HORIZONS_MONTHS,
    PREDICTED,
    TOO_LITTLE_DATA,
    PredictionParams,
    PredictionResult,
    Predictions,
    Validation,
)
from neurocourse.groups.tables import dates, text
from neurocourse.outcome import Outcome, Progress, excluded_table, ignore_progress

Array = NDArray[Any]


def analyse(
    visits: pd.DataFrame,
    participants: pd.DataFrame,
    params: PredictionParams,
    progress: Progress = ignore_progress,
    *,
    model: Mapping[str, Array],
    measurements: pd.DataFrame | None = None,
    trained_on: Collection[str] | None = None,
) -> Outcome[PredictionResult]:
    """Predict with a stratification's `model`, which nothing here changes.

    `trained_on` names the people that the model learned from, so that it can be validated on the others.
    """
    frozen = from_arrays(model)
    cohort, outcome = _predict(visits, participants, measurements, frozen)
    progress(0.1)
    method = frozen.strata.method
    held = validation.cross_validate(
        cohort, params.folds, params.seed, lambda done: progress(0.1 + 0.8 * done)
    )
    _, calibration = validation.state_accuracy(held and validation.later_visits(held), method, params.seed)
    result = PredictionResult(
        **outcome.result.model_dump(),
        validation=None if held is None else validation.validation(held, method, params.seed),
        external_validation=None
        if trained_on is None
        else _validate_on_others(cohort, frozen, trained_on, params.seed),
    )
    figures = outcome.figures + ["calibration"] * (len(calibration) > 0)
    return Outcome(
        result, outcome.tables | {"calibration": calibration}, figures, outcome.warnings, dict(model)
    )


def predict(
    visits: pd.DataFrame,
    participants: pd.DataFrame,
    *,
    model: Mapping[str, Array],
    measurements: pd.DataFrame | None = None,
) -> Outcome[Predictions]:
    """The predictions alone, without validation."""
    return _predict(visits, participants, measurements, from_arrays(model))[1]


def _predict(
    visits: pd.DataFrame, participants: pd.DataFrame, measurements: pd.DataFrame | None, model: Model
) -> tuple[Cohort, Outcome[Predictions]]:
    misfits = np.zeros(0, object)
    if measurements is not None and "unit" in measurements:
        # One person's wrong unit must not hold up everybody else's prediction.
        expected = measurements["name"].map({name: unit for name, unit in model.units.items() if unit})
        wrong = (
            expected.notna()
            & measurements["unit"].notna()
            & (measurements["unit"] != expected.astype(object))
        )
        misfits = measurements.loc[wrong, "participant"].to_numpy(object)
        measurements = measurements[~measurements["participant"].isin(misfits)].drop(columns="unit")
        visits = visits[~visits["participant"].isin(misfits)] if len(misfits) and len(visits) else visits
    cohort, method = model.cohort(visits, participants, measurements), model.strata.method
    latest = _latest_windows(cohort)
    living = latest.take(np.isnan(cohort.death[latest.person]))
    ahead = model.prognosis.forecast(living, model.strata)
    people = _participants_table(cohort, model, latest, living, ahead)
    lacking = people["status"] == TOO_LITTLE_DATA
    people.loc[lacking & people["participant"].isin(misfits), "reason"] = (
        "a measurement is not in the model's unit"
    )
    names, score = model.strata.names.tolist(), method.features[score_column(method)]
    tables = {
        "participants": people,
        "excluded": excluded_table(
            zip(people["participant"][lacking], people["reason"][lacking], strict=True)
        ),
        "next_states": _long(
            cohort, living, "state", [*names, DIED], ["probability"], ahead.next_state[..., None]
        ),
        "survival_curves": _long(
            cohort, living, "months", CURVE_MONTHS, ["survival", "low", "high"], ahead.survival
        ),
    }
    predicted, died = (int((people["status"] == status).sum()) for status in (PREDICTED, DIED))
    result = Predictions(
        finding=f"{predicted:,} predicted, {died:,} with a recorded death and {lacking.sum():,} with too little data.",
        n=len(people),
        n_predicted=predicted,
        n_died=died,
        n_too_little_data=lacking.sum(),
        states=names,
        score=score,
        unit=cohort.units.get(score, "points"),
    )
    return cohort, Outcome(
        result, tables, ["patient"] * (predicted > 0), cohort.warnings() + _model_gaps(ahead)
    )


def by_patient(tables: Mapping[str, pd.DataFrame]) -> dict[str, dict[str, Any] | str]:
    """Each patient's prediction as plain JSON values, or the reason why there is none."""
    found: dict[str, Any] = {}
    for row in _plain_rows(tables["participants"].astype({"as_of": "str"})):
        found[row.pop("participant")] = (
            f"There is {TOO_LITTLE_DATA}: {row['reason']}."
            if row["status"] == TOO_LITTLE_DATA
            else row | {"next_states": {}, "survival_curve": []}
        )
    for row in _plain_rows(tables["next_states"]):
        found[row["participant"]]["next_states"][row["state"]] = row["probability"]
    for row in _plain_rows(tables["survival_curves"]):
        found[row.pop("participant")]["survival_curve"].append(row)
    return found


def _plain_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    return list(pa.Table.from_pandas(table, preserve_index=False).to_pylist())


def _latest_windows(cohort: Cohort) -> Known:
    """The window that ends at each person's last complete visit, for those who have one."""
    visits = cohort.timeline.visits
    last = visits.take(np.flatnonzero(np.diff(visits.person, append=-1)))
    return known_at(cohort, last, cohort.timeline.completed_on(last.rank), is_first=False)[0]


def _participants_table(
    cohort: Cohort, model: Model, latest: Known, living: Known, ahead: Forecasts
) -> pd.DataFrame:
    strata, names = model.strata, model.strata.names.tolist()

    def everybody(person: Array, values: Array, absent: float = np.nan) -> Array:
        column = np.full(len(cohort.codes), absent)
        column[person] = values
        return column

    chances = np.nan_to_num(ahead.next_state)
    has_next = chances.any(axis=1)
    has_forecast = has_next | ~np.isnan(ahead.score).all(axis=(1, 2)) | ~np.isnan(ahead.survival[:, 0, 0])
    status, reason = _status(cohort, latest, living.person[has_forecast])
    columns = {
        "participant": pd.array(cohort.codes, dtype="str"),
        "status": pd.array(status, dtype="str"),
        "reason": pd.array(reason, dtype="str"),
        "as_of": dates(everybody(latest.person, latest.made_on)),
        "progression": text(names, everybody(cohort.first.person, strata.group(cohort.first.values), -1)),
        "state": text(
            [*names, DIED],
            np.where(status == DIED, len(names), everybody(latest.person, strata.state(latest.window), -1)),
        ),
        "next_state": text(
            [*names, DIED], everybody(living.person, np.where(has_next, chances.argmax(axis=1), -1), -1)
        ),
        "next_state_probability": everybody(living.person, np.where(has_next, chances.max(axis=1), np.nan)),
        "death_probability": everybody(living.person, ahead.next_state[:, -1]),
        "score": everybody(latest.person, latest.window[:, -1, score_column(strata.method)]),
    }
    for horizon, months in enumerate(HORIZONS_MONTHS):
        for name, estimates in (
            ("score", ahead.score[:, horizon]),
            ("survival", ahead.survival[:, CURVE_MONTHS.index(months)]),
        ):
            for suffix, values in zip(("", "_low", "_high"), estimates.T, strict=True):
                columns[f"{name}_{months}m{suffix}"] = everybody(living.person, values)
    return pd.DataFrame(columns)


def _status(cohort: Cohort, latest: Known, predicted: Array) -> tuple[Array, Array]:
    """Everybody's status, and why something is missing from their row."""
    status = np.full(len(cohort.codes), TOO_LITTLE_DATA, dtype=object)
    reason = np.full(
        len(cohort.codes), "the latest visits are too far apart, or lack a feature", dtype=object
    )
    reason[latest.person] = "the model's cohort had too little follow-up to learn a forecast"
    status[predicted], reason[predicted] = PREDICTED, None
    for code, why in cohort.left_out():
        person = np.searchsorted(cohort.codes, code)
        reason[person] = f"no progression group: {why}" if status[person] == PREDICTED else why
    dead = ~np.isnan(cohort.death)
    status[dead], reason[dead] = DIED, "a death is recorded, so nothing is forecast"
    return status, reason


def _long(cohort: Cohort, known: Known, by: str, keys: Any, names: list[str], values: Array) -> pd.DataFrame:
    """A row for each person and key at which `values` (people x keys x names) has an estimate."""
    row, key = np.nonzero(~np.isnan(values[..., 0]))
    return pd.DataFrame(
        {
            "participant": text(cohort.codes, known.person[row]),
            by: pd.Series(keys).array.take(key),
            **dict(zip(names, values[row, key].T, strict=True)),
        }
    )


def _validate_on_others(
    cohort: Cohort, model: Model, trained_on: Collection[str], seed: int
) -> Validation | None:
    people = cohort.first.person
    others = people[~pd.Index(cohort.codes[people]).isin(list(trained_on))]
    if len(others) < validation.FEWEST_PEOPLE:
        return None
    past = history(cohort, sample_people(others, seed))
    held = validation.hold_out(*past, model.strata, model.prognosis, model.baselines)
    return validation.validation(held, model.strata.method, seed)


def _model_gaps(forecasts: Forecasts) -> list[str]:
    if (~np.isnan(forecasts.next_state[:, 0]) & np.isnan(forecasts.next_state[:, -1])).any():
        return [
            "The model's cohort had too few deaths to learn from. There is no survival curve, and the "
            "next-state probabilities assume that the patient lives."
        ]
    return []
