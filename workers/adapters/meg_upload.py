"""An uploaded FIF file to its result and the person's window means. Unlike the classifier, it needs mne."""

from datetime import date

from db import files, jobs, participants
from db.columns import from_micros
from db.engine import Connection
from neurocourse.meg.recording import read_recording
from neurocourse.meg.schema import MegParams, MegResult
from neurocourse.outcome import Outcome
from neurocourse.records.meg import WindowMean
from services.catalogue.meg import MEANS
from services.records import store_computed
from services.validity import refuse_future
from workers.task import Superseded, Task


def read_upload(task: Task) -> Outcome[MegResult]:
    params, person, file_id = task.params(MegParams), task.person, task.job["file_id"]
    assert person is not None
    with task.runtime.reading() as connection:
        file = files.get(connection, file_id)
        earlier = jobs.last_result_of_file(connection, person["id"], file_id)
    if file is None:
        raise Superseded
    refuse_future(WindowMean, {"date": params.date}, task.as_of)
    if earlier and params.date is None:  # A recording stays on its date until it is moved.
        params = params.model_copy(update={"date": date.fromisoformat(earlier["date"])})
        task.job["params"] = params.model_dump(mode="json")
    zone = task.zones().at(file["received_at"])
    received = from_micros(file["received_at"]).astimezone(zone).date()
    outcome = read_recording(task.file(), params, received=received, zone=zone, progress=task.progress)
    rows = outcome.tables["means"].assign(date=outcome.result.date, file=file_id).to_dict("records")
    means = [WindowMean.model_construct(**row) for row in rows] if params.in_cohort else []

    def keep(connection: Connection) -> None:
        # Two readings of a file take turns.
        participants.lock(connection, person["study_id"], person["code"])
        store_computed(
            connection, task.access, MEANS, person, means, replaces=lambda old: old["file"] == file_id
        )

    task.on_success(keep)
    return outcome
