"""Loads what `cohort-map` draws: measurements, or another job's table."""

import pandas as pd

from neurocourse.errors import InputError
from neurocourse.maps.analysis import analyse
from neurocourse.maps.schema import MapParams, MapResult
from neurocourse.outcome import Outcome
from services.cohort import ALL_WAVES, CohortFilter
from workers.task import EarlierJob, Task


def cohort_map(task: Task) -> Outcome[MapResult]:
    params = task.params(MapParams)
    cohort = task.load() if params.source_job else task.load("measurements")
    table = colours = None
    if params.source_job:
        source, table = _table_of(task, "source_job", params.source_job, params.table)
        _require_same_period(task.params(CohortFilter), source)
    if params.colour_job:
        _, colours = _table_of(task, "colour_job", params.colour_job, "participants")
    return analyse(
        params,
        task.progress,
        measurements=cohort.records.get("measurements"),
        table=table,
        participants=cohort.participants,
        colours=colours,
        model=task.earlier_job(params.model).arrays if params.model else None,
    )


def _table_of(task: Task, parameter: str, job_id: str, name: str) -> tuple[EarlierJob, pd.DataFrame]:
    try:
        job = task.earlier_job(job_id)
        table = job.table(name)
    except InputError as error:
        raise InputError(f"{parameter}: {error}") from None
    task.digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    return job, table


def _require_same_period(wanted: CohortFilter, source: EarlierJob) -> None:
    """A job's rows have no dates, so they cannot be narrowed to another period."""
    for name, value in wanted.model_dump(mode="json", include={"start", "end", "wave"}).items():
        if value not in (None, ALL_WAVES, source.params.get(name)):
            raise InputError(
                f"{name}: `source_job` covers another period. Run that job with this {name}, "
                "or choose its rows with `where`."
            )
