"""Saving an outcome: big parts in transactions of their own, then one commit that makes it all visible."""

import platform
import sys
from itertools import chain
from typing import Any

import pandas as pd

import neurocourse
from db import outputs as stored_parts
from db.columns import Values, from_micros
from neurocourse.outcome import Outcome, Result, excluded_table
from services import outputs
from services.endings import end_job
from services.frames import from_frame
from services.kinds import Analysis
from workers.task import Task

_BYTES_A_TRANSACTION = 2**21
_LIBRARIES = (
    "numpy",
    "pandas",
    "pyarrow",
    "scipy",
    "numba",
    "sklearn",
    "statsmodels",
    "tslearn",
    "lifelines",
    "casadi",
    "mne",
    "nibabel",
    "nilearn",
    "pydicom",
)


def save(task: Task, outcome: Outcome[Result], error: str | None = None) -> None:
    job_id, tables = task.job["id"], dict(outcome.tables)
    if isinstance(task.kind, Analysis):
        tables["excluded"] = _with_left_out(tables.get("excluded"), task.left_out)
    parts = chain(
        *(outputs.table_parts(job_id, name, from_frame(frame)) for name, frame in tables.items()),
        outputs.model_parts(job_id, outcome.model),
        *(outputs.file_parts(job_id, name, content) for name, content in outcome.files.items()),
    )
    waiting: list[Values] = []
    for part in parts:
        waiting.append(part)
        if sum(len(each["data"]) for each in waiting) > _BYTES_A_TRANSACTION:
            with task.writing() as connection:
                stored_parts.add(connection, waiting)
            waiting = []
    ending = {
        "progress": 1,
        "result": outcome.result.model_dump(mode="json"),
        "tables": list(tables),
        "figures": outcome.figures,
        "files": list(outcome.files),
        "warnings": outcome.warnings,
        "error": error,
        "provenance": _provenance(task),
    }
    with task.writing() as connection:
        stored_parts.add(connection, waiting)
        for write in [] if error else task.last_writes:
            write(connection)
        end_job(connection, task.job, "failed" if error else "succeeded", **ending)


def _with_left_out(excluded: pd.DataFrame | None, left_out: list[tuple[str, str]]) -> pd.DataFrame:
    if excluded is None:
        return excluded_table(left_out)
    if not left_out:
        return excluded
    return pd.concat([excluded, excluded_table(left_out)]).sort_values("participant", kind="stable")


def _provenance(task: Task) -> dict[str, Any]:
    as_of = from_micros(task.as_of).isoformat()
    params = task.job["params"]
    libraries = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {
        "software": {
            "neurocourse": neurocourse.__version__,
            "python": platform.python_version(),
            **libraries,
        },
        "params": {**params, "as_of": as_of} if "as_of" in params else params,
        "seed": params.get("seed"),
        "input_digest": task.digest.hexdigest(),
        "as_of": as_of,
    }
