"""An uploaded recording to its result and the person's nights."""

from datetime import timedelta, timezone
from typing import Any

import pandas as pd

from db.columns import from_micros
from neurocourse.actigraphy.analysis import analyse
from neurocourse.actigraphy.clock import Clock
from neurocourse.actigraphy.schema import ActigraphyParams, ActigraphyResult
from neurocourse.outcome import Outcome
from neurocourse.records.base import FUTURE_TOLERANCE
from neurocourse.records.nights import Night
from services.nights import store_nights
from workers.task import Task

_MEASURES = ("sleep_minutes", "efficiency", "wake_after_onset_minutes")


def read_upload(task: Task) -> Outcome[ActigraphyResult]:
    ratings = task.load("checkins").records["checkins"]
    params = task.params(ActigraphyParams)
    outcome = analyse(task.file(), Clock(task.zones().at), params, ratings, task.progress)
    person, file_id, nights = task.person, task.job["file_id"], outcome.tables["nights"]
    assert person is not None
    past = nights["wake"] <= from_micros(task.as_of) + FUTURE_TOLERANCE
    if not past.all():
        outcome.warnings.append("Nights in the future were not stored. Check the device's clock.")
    found = [_night(row, file_id) for row in nights[past].to_dict("records")]
    task.on_success(lambda connection: store_nights(connection, task.access, person, file_id, found))
    return outcome


def _night(row: dict[str, Any], file_id: str) -> Night:
    fields = {"date": row["date"], "wake": _local(row, "wake"), "source": row["source"], "file": file_id}
    if row["complete"]:
        fields |= {"onset": _local(row, "onset"), **{name: row[name] for name in _MEASURES}}
    return Night.model_construct(**fields)


def _local(row: dict[str, Any], name: str) -> Any:
    return (
        pd.Timestamp(row[name]).to_pydatetime().astimezone(timezone(timedelta(minutes=row[f"{name}_offset"])))
    )
