"""Adding a job. Its row is written in the caller's transaction, and a worker is woken after the commit."""

import uuid

from db import jobs
from db.engine import Connection
from neurocourse.outcome import Schema
from services.access import Access
from services.errors import Problem
from services.kinds import JobKind
from services.runtime import after_commit, settings_of


def require_room(connection: Connection, access: Access, kind: JobKind) -> None:
    limit = settings_of(connection).max_waiting_jobs
    if jobs.count_waiting(connection, access.study["id"], kind.queue) >= limit:
        raise Problem(
            429, f"This study has {limit} jobs waiting. Let some finish, or cancel them.", retry_after=30
        )


def queue_job(
    connection: Connection,
    access: Access,
    kind: JobKind,
    params: Schema,
    *,
    participant_id: int | None = None,
    file_id: str | None = None,
) -> str:
    job_id, caller = str(uuid.uuid4()), access.caller
    jobs.add(
        connection,
        {
            "id": job_id,
            "study_id": access.study["id"],
            "participant_id": participant_id,
            "kind": kind.name,
            "queue": kind.queue,
            "params": params.model_dump(mode="json"),
            "file_id": file_id,
            "actor": caller.id,
            "role": caller.role,
            "site": caller.site,
            "request_id": caller.request_id,
        },
    )
    wake_worker(connection, job_id, kind.queue)
    return job_id


def wake_worker(connection: Connection, job_id: str, queue: str) -> None:
    after_commit(connection, lambda runtime: runtime.broker.send_soon(job_id, queue))
