"""A study's rows without this installation's own numbering, and the hidden study that they arrive in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from db import emg
from db.bulk import among, load_rows, read_rows
from db.columns import Values
from db.engine import Connection
from db.files import IDENTIFIED, chunks, files
from db.history import history
from db.imports import imports, published
from db.jobs import jobs, unfinished
from db.latest import active_models
from db.outputs import parts
from db.paging import Query
from db.participants import participants, past_zones
from db.staging import as_plain
from db.studies import HIDDEN, settings, studies
from db.trackers import trackers
from neurocourse.errors import InputError

OTHER_TABLES = (settings, past_zones, files, jobs, active_models, emg.scorings, emg.edits, trackers)
"""What an archive holds beside people, records, their history and contents. Each after those it refers to."""
LEFT_BEHIND = (
    "audit",
    "bulk_exports",
    "chores",
    "enrolment_codes",
    "keys",
    "latest_results",
    "mri_keys",
    "webhook_deliveries",
    "webhooks",
)
"""These belong to the installation, or are computed again."""


_LOCAL_NUMBERS = ("study_id", "participant_id", "import_id")
_ROWS_A_DELETE = 10


def own_columns(table: sa.Table) -> list[sa.Column[Any]]:
    """Those that mean the same in any installation."""
    return [
        column
        for column in table.c
        if column.name not in (*_LOCAL_NUMBERS, "code")
        and not (column.name == "id" and isinstance(column.type, sa.Integer))
    ]


def _as_text(column: sa.Column[Any]) -> sa.ColumnElement[Any]:
    return sa.cast(column, sa.Text).label(column.name) if isinstance(column.type, sa.JSON) else column


def rows_of(table: sa.Table, study_id: int) -> Query:
    """In an order that another installation repeats. People go by code, imports by when they were published."""
    query = sa.select(*map(_as_text, own_columns(table))).select_from(table)
    order: list[Any] = [column for column in table.primary_key if column.name not in _LOCAL_NUMBERS]
    if table is participants or "participant_id" in table.c:
        query = query.with_only_columns(participants.c.code.label("participant"), *query.selected_columns)
        order.insert(0, participants.c.code.nulls_first() if table is jobs else participants.c.code)
    if "participant_id" in table.c:
        query = query.join(participants, participants.c.id == table.c.participant_id, isouter=table is jobs)
    if "import_id" in table.c:
        query = query.add_columns(imports.c.published_at).outerjoin(
            imports, imports.c.id == table.c.import_id
        )
        query = query.where(published(table.c.import_id))
    if table is files:
        query = query.where(files.c.sha256.is_not(None), files.c.kind != IDENTIFIED)
    if "study_id" in table.c:
        query = query.where(table.c.study_id == study_id)
    elif "participant_id" in table.c:
        query = query.where(participants.c.study_id == study_id)
    else:
        query = query.join(files).where(files.c.study_id == study_id)
    return query.order_by(*order)


def finished_jobs(study_id: int, kinds: Sequence[str], only: Sequence[str] | None) -> Query:
    query = rows_of(jobs, study_id).where(~unfinished, jobs.c.kind.in_(kinds))
    return query if only is None else query.where(among(jobs.c.id, only))


def part_names(connection: Connection, job_id: str) -> list[str]:
    return sorted(connection.scalars(sa.select(parts.c.name).where(parts.c.job_id == job_id).distinct()))


def ids_by_code(connection: Connection, study_id: int) -> dict[str, int]:
    query = sa.select(participants.c.code, participants.c.id).where(
        participants.c.study_id == study_id, published(participants.c.import_id)
    )
    return {row["code"]: row["id"] for row in read_rows(connection, query)}


def count_people(connection: Connection, participant_ids: Sequence[int]) -> int:
    query = sa.select(sa.func.count()).where(among(participants.c.id, participant_ids))
    return connection.execute(query).scalar_one()


def is_empty(connection: Connection, study_id: int) -> bool:
    return not any(
        connection.scalar(sa.select(sa.exists().where(table.c.study_id == study_id)))
        for table in (participants, settings)
    )


def taken(connection: Connection, table: sa.Table, ids: Sequence[str]) -> list[str]:
    return list(connection.scalars(sa.select(table.c.id).where(among(table.c.id, ids))))


def add_published_import(connection: Connection, study_id: int, job_id: str, published_at: int) -> int:
    row = {"study_id": study_id, "job_id": job_id, "attempt": 0, "published_at": published_at}
    return int(connection.execute(imports.insert().values(row).returning(imports.c.id)).scalar_one())


@contextmanager
def refusing_bad_rows(name: str) -> Iterator[None]:
    try:
        yield
    except (sa.exc.IntegrityError, sa.exc.DataError):
        raise InputError(f"The archive's `{name}` has a row twice, or one that cannot be stored.") from None


def add_rows(connection: Connection, table: sa.Table, rows: pa.Table) -> None:
    load_rows(connection, table, as_plain(rows))


def add_chunk(connection: Connection, file_id: str, position: int, data: bytes) -> None:
    """Unlike `files.append`, it leaves the time at which the file was received."""
    connection.execute(chunks.insert(), {"file_id": file_id, "position": position, "data": data})


def add_versions(connection: Connection, versions: list[Values]) -> None:
    connection.execute(history.insert(), versions)


def with_records(connection: Connection, table: sa.Table, study_id: int) -> list[int]:
    has_any = sa.exists().where(table.c.participant_id == participants.c.id)
    return list(
        connection.scalars(sa.select(participants.c.id).where(participants.c.study_id == study_id, has_any))
    )


def hand_over(connection: Connection, hidden_id: int, study_id: int, details: Values) -> None:
    """Everything else hangs on the rows that move."""
    for table in (imports, participants, *OTHER_TABLES):
        if "study_id" in table.c:
            connection.execute(table.update().where(table.c.study_id == hidden_id).values(study_id=study_id))
    connection.execute(studies.delete().where(studies.c.id == hidden_id))
    if details:
        connection.execute(studies.update().where(studies.c.id == study_id).values(details))


def hidden_slug(job: Values) -> str:
    return f"{HIDDEN}{job['id']}{HIDDEN}{job['attempt']}"


def abandoned(connection: Connection) -> list[str]:
    """The slugs of hidden studies whose attempt no longer has its job."""
    # In this order, since a job runs before its study is made.
    slugs = connection.scalars(sa.select(studies.c.slug).where(studies.c.slug.startswith(HIDDEN))).all()
    running = read_rows(connection, sa.select(jobs.c.id, jobs.c.attempt).where(jobs.c.status == "running"))
    return sorted(set(slugs) - set(map(hidden_slug, running)))


def delete_some(connection: Connection, slug: str) -> bool:
    """A little of a hidden study. Tells whether more remains. By slug, as SQLite reuses a study's id."""
    assert slug.startswith(HIDDEN)
    this = sa.select(studies.c.id).where(studies.c.slug == slug).scalar_subquery()
    for table in (jobs, files, participants):
        some = sa.select(table.c.id).where(table.c.study_id == this).limit(_ROWS_A_DELETE).correlate(None)
        if connection.execute(table.delete().where(table.c.id.in_(some))).rowcount:
            return True
    connection.execute(studies.delete().where(studies.c.slug == slug))
    return False
