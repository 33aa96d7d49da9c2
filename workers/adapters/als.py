"""ALS progression groups, transitions and predictions."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from neurocourse.als import prediction, stratification, transitions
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
from services.kinds import RefreshParams
from workers.task import EarlierJob, Task


def als_stratification(task: Task) -> Outcome[StratificationResult]:
    params = task.params(StratificationParams)
    cohort = task.load("alsfrs", "measurements")
    return stratification.analyse(
        cohort.records["alsfrs"],
        cohort.participants,
        params,
        task.progress,
        measurements=cohort.records["measurements"],
        model=task.earlier_job(params.model).arrays if params.model else None,
    )


def als_transitions(task: Task) -> Outcome[TransitionsResult]:
    params = task.params(TransitionsParams)
    source = task.earlier_job(params.model)
    visits, people, measurements = _load_for(task, source)
    return transitions.analyse(
        visits, people, params, task.progress, model=source.arrays, measurements=measurements
    )


def als_prediction(task: Task) -> Outcome[PredictionResult]:
    params = task.params(PredictionParams)
    source = task.earlier_job(params.model)
    visits, people, measurements = _load_for(task, source)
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
    visits, people, measurements = _load_for(task, source)
    outcome = prediction.predict(visits, people, model=source.arrays, measurements=measurements)
    task.save_latest(prediction.by_patient(outcome.tables))
    # A batch's predictions are read in the summaries; one person's job also shows their own.
    return outcome if task.person else replace(outcome, tables={}, figures=[])


def _load_for(task: Task, source: EarlierJob) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame | None]:
    """Visits, participants and, only if the model uses them, measurements."""
    on_scale = set(from_arrays(source.arrays).strata.method.features) <= set(FEATURE_MAXIMUM)
    cohort = task.load("alsfrs") if on_scale else task.load("alsfrs", "measurements")
    return cohort.records["alsfrs"], cohort.participants, cohort.records.get("measurements")


def _trained_on(task: Task, job: EarlierJob) -> list[str] | None:
    """The people of the stratification that began this chain of jobs, unless it is no longer stored."""
    with suppress(InputError):
        while job.params["model"]:
            job = task.earlier_job(job.params["model"])
        return list(job.table("participants")["participant"])
    return None
