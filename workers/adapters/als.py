"""ALS progression groups, transitions and predictions."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from neurocourse.als import prediction, stratification, transitions
from neurocourse.als.cohort import seen_at
from neurocourse.als.model import from_arrays
from neurocourse.als.scale import FEATURE_MAXIMUM
from neurocourse.als.schema import (
    PredictionParams,
    PredictionResult,
    Predictions,
    StratificationParams,
    StratificationResult,
    TransitionsParams,
    TransitionsResult,
)
from neurocourse.errors import InputError
from neurocourse.outcome import Outcome
from services.cohort import ALL_WAVES, CohortFilter
from services.kinds import RefreshParams
from workers.task import EarlierJob, Task


def als_stratification(task: Task) -> Outcome[StratificationResult]:
    params = task.params(StratificationParams)
    model = task.earlier_job(params.model).arrays if params.model else None
    visits, people, measurements = load_als(task, model, all_measurements=True)
    return stratification.analyse(
        visits, people, params, task.progress, measurements=measurements, model=model
    )


def als_transitions(task: Task) -> Outcome[TransitionsResult]:
    params = task.params(TransitionsParams)
    source = task.earlier_job(params.model)
    visits, people, measurements = load_als(task, source.arrays)
    return transitions.analyse(
        visits, people, params, task.progress, model=source.arrays, measurements=measurements
    )


def als_prediction(task: Task) -> Outcome[PredictionResult]:
    params = task.params(PredictionParams)
    source = task.earlier_job(params.model)
    visits, people, measurements = load_als(task, source.arrays)
    return prediction.analyse(
        visits,
        people,
        params,
        task.progress,
        model=source.arrays,
        measurements=measurements,
        trained_on=_trained_on(task, source),
    )


def refresh_predictions(task: Task) -> Outcome[Predictions]:
    source = task.earlier_job(task.params(RefreshParams).model or "")
    if not source.arrays:
        reason = "The active model's job found no groups, so it predicts nothing."
        task.save_latest(dict.fromkeys(task.load().participants["participant"], reason))
        return Outcome(Predictions(finding=reason))
    visits, people, measurements = load_als(task, source.arrays)
    outcome = prediction.predict(visits, people, model=source.arrays, measurements=measurements)
    task.save_latest(prediction.by_patient(outcome.tables))
    # A batch's predictions are read in the summaries; one person's job also shows their own.
    return outcome if task.person else replace(outcome, tables={}, figures=[])


def load_als(
    task: Task, model: Mapping[str, NDArray[Any]] | None, *, all_measurements: bool = False
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame | None]:
    """Visits, participants and, only if they are asked for or the model uses them, measurements."""
    features = [] if model is None else from_arrays(model).strata.method.features
    measured = all_measurements or not set(features) <= set(FEATURE_MAXIMUM)
    wanted, whole = task.request, None
    if isinstance(wanted, CohortFilter) and (wanted.end or wanted.wave not in (None, ALL_WAVES)):
        whole = task.load("alsfrs", end=None, wave=ALL_WAVES).records["alsfrs"]
    cohort = task.load("alsfrs", "measurements") if measured else task.load("alsfrs")
    people = cohort.participants if whole is None else seen_at(cohort.participants, whole)
    return cohort.records["alsfrs"], people, cohort.records.get("measurements")


def _trained_on(task: Task, job: EarlierJob) -> list[str] | None:
    """The people of the stratification that began this chain of jobs, unless it is no longer stored."""
    with suppress(InputError):
        while job.params["model"]:
            job = task.earlier_job(job.params["model"])
        return list(job.table("participants")["participant"])
    return None
