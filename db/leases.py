"""How a worker claims a job, keeps it and gives it up. The broker only wakes workers."""

import sqlalchemy as sa

from db import clock
from db.bulk import read_row, read_rows, upsert_into
from db.columns import Micros, Values, metadata
from db.engine import Connection
from db.jobs import jobs
from db.studies import studies

chores = sa.Table(
    "chores",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("due_at", Micros, nullable=False),
)


def claim(connection: Connection, queue: str, lease: int) -> Values | None:
    """Start the oldest waiting job of the study that was served longest ago, so studies take turns."""
    waiting = (jobs.c.status == "queued") & (jobs.c.queue == queue)
    served = jobs.alias("served")
    last_served = sa.select(sa.func.max(served.c.started_at)).where(
        served.c.study_id == studies.c.id, served.c.queue == queue
    )
    in_line = sa.select(studies.c.id).where(studies.c.id.in_(sa.select(jobs.c.study_id).where(waiting)))
    for study_id in connection.scalars(in_line.order_by(last_served.scalar_subquery().nulls_first())).all():
        oldest = sa.select(jobs.c.id).where(waiting, jobs.c.study_id == study_id).order_by(jobs.c.created_at)
        if job_id := connection.scalar(oldest.limit(1).with_for_update(skip_locked=True)):
            now = clock.now(connection)
            started = {"status": "running", "attempt": jobs.c.attempt + 1, "started_at": now, "progress": 0}
            statement = jobs.update().where(jobs.c.id == job_id).values(**started, lease_until=now + lease)
            return read_row(connection, statement.returning(jobs))
    return None


def _held(job_id: str, attempt: int) -> sa.ColumnElement[bool]:
    return (jobs.c.id == job_id) & (jobs.c.attempt == attempt) & (jobs.c.status == "running")


def hold(connection: Connection, job_id: str, attempt: int) -> Values | None:
    """The job if this attempt still has it, which then stays so until the transaction ends."""
    return read_row(connection, sa.select(jobs).where(_held(job_id, attempt)).with_for_update(key_share=True))


def renew(connection: Connection, job_id: str, attempt: int, lease: int, progress: float) -> bool:
    changes = {"lease_until": clock.now(connection) + lease, "progress": progress}
    return bool(connection.execute(jobs.update().where(_held(job_id, attempt)).values(changes)).rowcount)


def expired(connection: Connection) -> list[Values]:
    query = sa.select(jobs).where(jobs.c.status == "running", jobs.c.lease_until < clock.now(connection))
    return read_rows(connection, query.with_for_update(skip_locked=True))


def waiting_since(connection: Connection, queue: str, age: int, limit: int) -> list[str]:
    old = (
        (jobs.c.status == "queued")
        & (jobs.c.queue == queue)
        & (jobs.c.created_at < clock.now(connection) - age)
    )
    return list(connection.scalars(sa.select(jobs.c.id).where(old).order_by(jobs.c.created_at).limit(limit)))


def take_chore(connection: Connection, name: str, every: int) -> bool:
    """True for the one worker, of all that ask, whose turn it is to do this periodic work."""
    now = clock.now(connection)
    insert = upsert_into(connection, chores).values(name=name, due_at=now + every)
    taken = insert.on_conflict_do_update(
        index_elements=[chores.c.name], set_={"due_at": now + every}, where=chores.c.due_at <= now
    )
    return connection.scalar(taken.returning(chores.c.name)) is not None
