"""A person's latest results, and the active models that keep them coming."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from db import latest
from db.columns import Values, from_micros
from db.engine import Connection
from neurocourse.outcome import Schema
from services.access import ANYONE, RESEARCH, STAFF, Access, Caller, audit, authorise, authorise_person
from services.catalogue import RECORD_KINDS, STANDINGS
from services.frames import for_callers
from services.freshness import queue_refresh, why_off
from services.jobs import require_model
from services.kinds import Standing
from services.records import RecordQuery, read_records


class Latest(BaseModel):
    value: dict[str, Any] | None = None
    reason: str | None = Field(default=None, description="Why there is no value.")
    model: str | None = Field(default=None, description="The job whose model gave it.")
    job: str | None = None
    as_of: datetime | None = Field(default=None, description="The moment whose data it rests on.")
    stale: bool = Field(default=False, description="Whether newer data is waiting to be worked in.")


class Summary(BaseModel):
    participant: str
    results: dict[str, Latest]
    recent: dict[str, list[dict[str, Any]]] = Field(description="The newest records, by kind, newest first.")


class ActiveModel(Schema):
    model: str = Field(max_length=64)
    """The id of the job that made it."""


def latest_result(connection: Connection, access: Access, person: Values, standing: Standing) -> Latest:
    if reason := why_off(connection, access.study["id"], standing):
        return Latest(reason=reason)
    row = latest.of_people(connection, standing.key, [person["id"]]).get(person["id"])
    if row is None:
        return Latest(reason="There is no data yet.")
    if row["as_of"] is None:
        return Latest(reason="The first result is being computed.", stale=True)
    stale = row["revision"] > row["computed_revision"]
    return Latest.model_validate(
        {**row, "job": row["job_id"], "as_of": from_micros(row["as_of"]), "stale": stale}
    )


def get_summary(connection: Connection, caller: Caller, study: str, code: str) -> Summary:
    """A prognosis is for a clinician to give, so a participant's own key sees only the personal results."""
    access, person = authorise_person(connection, caller, study, code, ANYONE)
    results = {
        standing.key: latest_result(connection, access, person, standing)
        for standing in STANDINGS.values()
        if standing.personal or caller.role in STAFF
    }
    recent = {}
    for kind in RECORD_KINDS.values():
        if kind.in_summary and caller.role in kind.readers:
            newest = RecordQuery(limit=kind.in_summary)
            page = read_records(connection, access, kind, newest, person_id=person["id"], newest_first=True)
            recent[kind.name] = for_callers(page.rows).to_pylist()
    audit(connection, access, "read", "summary", person["id"])
    return Summary(participant=code, results=results, recent=recent)


def list_active_models(connection: Connection, caller: Caller, study: str) -> dict[str, str]:
    return latest.models_of(connection, authorise(connection, caller, study, RESEARCH).study["id"])


def set_active_model(
    connection: Connection, caller: Caller, study: str, standing: Standing, model: str | None
) -> None:
    """Everyone with data is scored again by the new model. None stops the scoring."""
    assert standing.scorer is not None
    access = authorise(connection, caller, study, RESEARCH)
    study_id = access.study["id"]
    if model is not None:
        require_model(connection, access, standing.scorer, model)
    latest.set_model(connection, study_id, standing.scorer.name, model)
    audit(connection, access, "update", f"active-models/{standing.scorer.name}", reference=model)
    if model is not None:
        latest.mark_all_stale(connection, study_id, standing.key)
        queue_refresh(connection, standing, study_id)
