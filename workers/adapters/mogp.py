"""ALS trajectory clusters, beside the progression groups."""

from neurocourse.mogp.analysis import analyse
from neurocourse.mogp.schema import MogpParams, MogpResult
from neurocourse.outcome import Outcome
from workers.adapters.als import load_als
from workers.task import Task


def mogp(task: Task) -> Outcome[MogpResult]:
    params = task.params(MogpParams)
    model = task.earlier_job(params.model).arrays if params.model else None
    visits, people, measurements = load_als(task, model)
    return analyse(visits, people, params, task.progress, measurements=measurements, model=model)
