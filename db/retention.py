"""Deleting old jobs, with their tables and models."""

from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from db import clock
from db.engine import Connection
from db.jobs import jobs
from db.latest import active_models, latest

_SPARED = jobs.c.pinned | jobs.c.id.in_(sa.select(active_models.c.job_id))


def unused_jobs(connection: Connection, kinds: Sequence[str], age: int, naming: Iterable[str]) -> list[str]:
    """Neither pinned, active, behind someone's summary, nor built on by a job that is still stored.

    `naming` are the parameters whose value is another job's id.
    """
    named = [jobs.c.params[name].as_string() for name in naming]
    in_use = {
        job_id
        for column in (*named, latest.c.job_id)
        for job_id in connection.scalars(sa.select(column).distinct())
    }
    old = jobs.c.kind.in_(kinds) & (jobs.c.finished_at < clock.now(connection) - age)
    return [
        job_id
        for job_id in connection.scalars(sa.select(jobs.c.id).where(old, ~_SPARED))
        if job_id not in in_use
    ]


def delete_jobs(connection: Connection, job_ids: Sequence[str]) -> None:
    """Except any that has been pinned or made active since it was found."""
    connection.execute(jobs.delete().where(jobs.c.id.in_(job_ids), ~_SPARED))
