"""A job's tables and model, in parts small enough to write, page and rewrite one at a time."""

import sqlalchemy as sa

from db.bulk import read_row, read_rows
from db.columns import Values, metadata, owner
from db.engine import Connection
from db.jobs import jobs

parts = sa.Table(
    "job_parts",
    metadata,
    owner("jobs", "job_id", primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    # The codes that the part holds, each between spaces, so that erasure opens only those it must.
    sa.Column("people", sa.Text, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)


def add(connection: Connection, new: list[Values]) -> None:
    if new:
        connection.execute(parts.insert(), new)


def get(connection: Connection, job_id: str, name: str, number: int) -> Values | None:
    return read_row(connection, sa.select(parts).where(_is(job_id, name, number)))


def replace(connection: Connection, part: Values) -> None:
    connection.execute(parts.update().where(_is(part["job_id"], part["name"], part["number"])).values(part))


def clear(connection: Connection, job_id: str) -> None:
    connection.execute(parts.delete().where(parts.c.job_id == job_id))


def naming(connection: Connection, study_id: int, code: str) -> list[Values]:
    """`job_id`, `name` and `number` of the parts that may hold this person. SQLite ignores letter case."""
    query = (
        sa.select(parts.c.job_id, parts.c.name, parts.c.number).join(jobs).where(jobs.c.study_id == study_id)
    )
    return read_rows(connection, query.where(parts.c.people.contains(f" {code} ", autoescape=True)))


def names_anyone(connection: Connection, job_id: str) -> bool:
    """Whether anyone is left who went into the job's results."""
    named = sa.exists().where(parts.c.job_id == job_id, parts.c.people != "", parts.c.name != "excluded")
    return bool(connection.scalar(sa.select(named)))


def _is(job_id: str, name: str, number: int) -> sa.ColumnElement[bool]:
    return (parts.c.job_id == job_id) & (parts.c.name == name) & (parts.c.number == number)
