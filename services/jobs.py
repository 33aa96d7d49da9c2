"""Starting analyses, and reading, cancelling and pinning jobs."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from db import clock, jobs, participants, studies
from db.columns import Values, from_micros, to_micros
from db.engine import Connection
from db.records import between
from neurocourse.outcome import Schema
from neurocourse.records.base import Code, Day, Instant, Label
from services.access import (
    ANYONE,
    RESEARCH,
    STAFF,
    Access,
    Caller,
    admit,
    audit,
    authorise,
    authorise_person,
    require_role,
)
from services.catalogue import JOB_KINDS
from services.cohort import CohortFilter, Waves, chosen_waves
from services.endings import end_job
from services.errors import Problem, invalid, not_found
from services.kinds import Analysis
from services.paging import Page, Paging, page_of
from services.queueing import queue_job, require_room
from services.studies import setting

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ParamsT = TypeVar("ParamsT")
ResultT = TypeVar("ResultT")

_PERSONAL_KINDS = [name for name, kind in JOB_KINDS.items() if getattr(kind, "personal", False)]


class Provenance(BaseModel):
    software: dict[str, str] = Field(
        description="Versions of neurocourse, Python and the libraries that ran."
    )
    params: dict[str, Any] = Field(
        description="Post these to the same analysis to repeat it on the same data."
    )
    seed: int | None
    input_digest: str = Field(description="SHA-256 of the data that was read, whatever order it arrived in.")
    as_of: datetime = Field(description="The moment whose data was read.")


class Job(BaseModel, Generic[ParamsT, ResultT]):
    id: str
    kind: str
    study: str
    participant: str | None = Field(description="Whom the job is about, unless it is a cohort.")
    status: Status
    progress: float = Field(description="0 to 1.")
    params: ParamsT
    result: ResultT | None
    tables: list[str]
    figures: list[str]
    files: list[str] = Field(description="What it offers for download.")
    warnings: list[str]
    error: str | None
    provenance: Provenance | None
    file: str | None = Field(description="The uploaded file that the job reads.")
    pinned: bool
    erased_participants: int = Field(
        description="How many people whose data went into it have since been erased."
    )
    attempts: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


AnyJob = Job[dict[str, Any], dict[str, Any]]


class JobQuery(Paging):
    kind: Label | None = None
    status: Status | None = None
    participant: Code | None = None
    start: Instant | Day | None = None
    """Created from this time, or date in UTC."""
    end: Instant | Day | None = None


def shown(job: Values) -> AnyJob:
    times = {
        name: job[name] and from_micros(job[name]) for name in ("created_at", "started_at", "finished_at")
    }
    return AnyJob.model_validate({**job, **times, "attempts": job["attempt"], "file": job["file_id"]})


def find_job(connection: Connection, caller: Caller, job_id: str) -> tuple[Access, Values]:
    study_id = jobs.study_of(connection, job_id)
    if study_id is not None and caller.study_id in (None, study_id):
        access = admit(caller, studies.by_id(connection, study_id), ANYONE)
        if job := jobs.get(connection, job_id, access.scope.jobs(_PERSONAL_KINDS)):
            return access, job
    raise not_found("job")


def get_job(connection: Connection, caller: Caller, job_id: str) -> AnyJob:
    access, job = find_job(connection, caller, job_id)
    if job["result"] is not None:
        audit(connection, access, "read", job["kind"], job["participant_id"], reference=job_id)
    return shown(job)


def list_jobs(connection: Connection, caller: Caller, study: str, options: JobQuery) -> Page:
    access = authorise(connection, caller, study, ANYONE)
    person = None
    if options.participant:
        person = authorise_person(connection, caller, study, options.participant, ANYONE)[1]["id"]
    reach = access.scope.jobs(_PERSONAL_KINDS)
    query = jobs.listing(reach, kind=options.kind, status=options.status, participant_id=person)
    query = query.where(*between(jobs.jobs.c.created_at, options.start, options.end))
    return page_of(connection, query, ["created_at", "id"], options, newest_first=True)


def require_model(connection: Connection, access: Access, analysis: Analysis, model: str) -> None:
    job = jobs.get(connection, model, access.scope.jobs(_PERSONAL_KINDS)) if model.isprintable() else None
    if (
        job is None
        or job["kind"] not in analysis.model_from
        or job["status"] != "succeeded"
        or not job["result"]
    ):
        raise invalid(
            "model", f"give the id of a succeeded {' or '.join(analysis.model_from)} job of this study"
        )


def start_analysis(
    connection: Connection, caller: Caller, study: str, analysis: Analysis, params: Schema
) -> AnyJob:
    """Whatever can be refused without reading the data is refused here, and not by a failed job."""
    assert isinstance(params, CohortFilter)
    access = authorise(connection, caller, study, RESEARCH)
    as_of = to_micros(params.as_of) if params.as_of else None
    if as_of and as_of > clock.now(connection):
        raise invalid("as_of", "this is in the future")
    chosen_waves(params, setting(connection, access.study["id"], Waves, as_of))
    if params.participants:
        studies.wait_for_erasure(connection, access.study["id"])  # Or the job would keep an erased code.
        known = participants.by_codes(connection, access.study["id"], params.participants)
        if unknown := [code for code in params.participants if code not in known]:
            raise invalid("participants", f"not enrolled: {', '.join(unknown[:10])}")
    if (model := getattr(params, "model", None)) is not None and analysis.model_from:
        require_model(connection, access, analysis, model)
    require_room(connection, access, analysis)
    job_id = queue_job(connection, access, analysis, params)
    audit(connection, access, "analyse", analysis.name, reference=job_id)
    return get_job(connection, caller, job_id)


def cancel_job(connection: Connection, caller: Caller, job_id: str) -> AnyJob:
    """The job ends at once. Its worker notices within a second and stops the computation."""
    access, job = find_job(connection, caller, job_id)
    require_role(caller, STAFF)
    if end_job(connection, job, "cancelled"):
        audit(connection, access, "cancel", job["kind"], job["participant_id"], reference=job_id)
    elif job["status"] != "cancelled":
        raise Problem(409, "This job has already ended.")
    return get_job(connection, caller, job_id)


def pin_job(connection: Connection, caller: Caller, job_id: str, pinned: bool) -> AnyJob:
    access, job = find_job(connection, caller, job_id)
    require_role(caller, RESEARCH)
    jobs.update(connection, job_id, {"pinned": pinned})
    audit(
        connection, access, "pin" if pinned else "unpin", job["kind"], job["participant_id"], reference=job_id
    )
    return get_job(connection, caller, job_id)
