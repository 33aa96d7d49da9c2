"""Loads a cohort for `als-mogp`."""

from neurocourse.mogp.analysis import analyse
from neurocourse.mogp.schema import MogpParams, MogpResult
from neurocourse.outcome import Outcome
from workers.task import Task


def mogp(task: Task) -> Outcome[MogpResult]:
    params = task.params(MogpParams)
    model = task.earlier_job(params.model).arrays if params.model else None
    cohort = task.load("alsfrs") if model is None else task.load("alsfrs", "measurements")
    return analyse(
        cohort.records["alsfrs"],
        cohort.participants,
        params,
        task.progress,
        measurements=cohort.records.get("measurements"),
        model=model,
    )
