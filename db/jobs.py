"""Jobs as callers see them. How workers take and keep them is in leases.py."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from db import clock
from db.bulk import among, matching, read_row, read_rows, read_value
from db.columns import Micros, SortedText, Values, metadata, owner
from db.engine import Connection
from db.participants import participants
from db.studies import studies

UNFINISHED = ("queued", "running")

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", SortedText, primary_key=True),
    owner("studies", "study_id"),
    owner("participants", "participant_id", nullable=True, index=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("queue", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("progress", sa.Double, nullable=False, default=0),
    sa.Column("params", sa.JSON, nullable=False),
    sa.Column("file_id", sa.Text),
    sa.Column("result", sa.JSON(none_as_null=True)),
    sa.Column("tables", sa.JSON, nullable=False, default=[]),
    sa.Column("figures", sa.JSON, nullable=False, default=[]),
    sa.Column("files", sa.JSON, nullable=False, default=[]),
    sa.Column("warnings", sa.JSON, nullable=False, default=[]),
    sa.Column("error", sa.Text),
    sa.Column("provenance", sa.JSON(none_as_null=True)),
    sa.Column("pinned", sa.Boolean, nullable=False, default=False),
    sa.Column("erased_participants", sa.Integer, nullable=False, default=0),
    # Who asked, which an import needs to know the reach of.
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("site", sa.Text),
    sa.Column("request_id", sa.Text),
    # `attempt` fences off an earlier claim's saves; `losses` counts the claims that died.
    sa.Column("attempt", sa.Integer, nullable=False, default=0),
    sa.Column("losses", sa.Integer, nullable=False, default=0),
    sa.Column("lease_until", Micros),
    sa.Column("created_at", Micros, nullable=False),
    sa.Column("started_at", Micros),
    sa.Column("finished_at", Micros),
    sa.Index(None, "status", "queue", "created_at"),
    sa.Index(None, "study_id", "created_at"),
    sa.Index(None, "study_id", "queue", "started_at"),
)

unfinished = jobs.c.status.in_(UNFINISHED)
_WITH_NAMES = (
    sa.select(jobs, studies.c.slug.label("study"), participants.c.code.label("participant"))
    .join_from(jobs, studies)
    .outerjoin(participants, participants.c.id == jobs.c.participant_id)
)


def add(connection: Connection, job: Values) -> None:
    connection.execute(jobs.insert(), {**job, "status": "queued", "created_at": clock.now(connection)})


def study_of(connection: Connection, job_id: str) -> int | None:
    return read_value(connection, sa.select(jobs.c.study_id).where(jobs.c.id == job_id), int)


def get(connection: Connection, job_id: str, *reach: sa.ColumnElement[bool]) -> Values | None:
    """The row, with the study's slug as `study` and the person's code as `participant`."""
    return read_row(connection, _WITH_NAMES.where(jobs.c.id == job_id, *reach))


def update(connection: Connection, job_id: str, changes: Values) -> None:
    connection.execute(jobs.update().where(jobs.c.id == job_id).values(changes))


def update_unfinished(connection: Connection, job_id: str, changes: Values) -> bool:
    return bool(
        connection.execute(jobs.update().where(jobs.c.id == job_id, unfinished).values(changes)).rowcount
    )


def still_unfinished(connection: Connection, job_ids: Sequence[str]) -> set[str]:
    return set(connection.scalars(sa.select(jobs.c.id).where(among(jobs.c.id, job_ids), unfinished)))


def count_waiting(connection: Connection, study_id: int, queue: str) -> int:
    waiting = (jobs.c.status == "queued") & (jobs.c.queue == queue) & (jobs.c.study_id == study_id)
    return connection.execute(sa.select(sa.func.count()).where(waiting)).scalar_one()


def waiting_for(connection: Connection, kind: str, participant_id: int) -> str | None:
    """A queued job of this kind about this person, kept from starting until this transaction ends."""
    query = sa.select(jobs.c.id).where(jobs.c.participant_id == participant_id, jobs.c.kind == kind)
    return read_value(connection, query.where(jobs.c.status == "queued").limit(1).with_for_update(), str)


def last_of_study(connection: Connection, study_id: int, kind: str) -> Values | None:
    query = sa.select(jobs.c.status, jobs.c.finished_at).where(
        jobs.c.study_id == study_id, jobs.c.kind == kind
    )
    return read_row(
        connection, query.where(jobs.c.participant_id.is_(None)).order_by(jobs.c.created_at.desc()).limit(1)
    )


def last_result_of_file(connection: Connection, participant_id: int, file_id: str) -> Values | None:
    query = sa.select(jobs.c.result).where(
        jobs.c.participant_id == participant_id, jobs.c.file_id == file_id, jobs.c.status == "succeeded"
    )
    return read_value(connection, query.order_by(jobs.c.finished_at.desc()).limit(1), dict)


def of_cohorts(connection: Connection, study_id: int) -> list[Values]:
    """Every job of the study that is not about one person, the unfinished ones locked."""
    of_study = (jobs.c.study_id == study_id) & jobs.c.participant_id.is_(None)
    connection.execute(sa.select(jobs.c.id).where(of_study, unfinished).with_for_update())
    return read_rows(connection, sa.select(jobs).where(of_study))


def census(connection: Connection) -> list[Values]:
    """For each queue and unfinished status: `jobs`, and when the `oldest` was created."""
    counts = sa.func.count().label("jobs"), sa.func.min(jobs.c.created_at).label("oldest")
    query = sa.select(jobs.c.queue, jobs.c.status, *counts).where(unfinished)
    return read_rows(connection, query.group_by(jobs.c.queue, jobs.c.status))


def listing(reach: sa.ColumnElement[bool], **wanted: Any) -> sa.Select[*tuple[Any, ...]]:
    query = _WITH_NAMES.with_only_columns(
        *jobs.c["id", "kind", "status", "progress"],
        participants.c.code.label("participant"),
        *jobs.c["error", "pinned", "created_at", "started_at", "finished_at"],
    )
    return query.where(reach, *matching(jobs, wanted))
