"""Counts that describe a study at a glance."""

from typing import Any

import sqlalchemy as sa

from db.bulk import read_rows
from db.columns import SECOND, Values
from db.engine import Connection
from db.files import files
from db.paging import Query
from db.participants import participants
from db.records import live

Reach = sa.ColumnElement[bool]


def enrolment(connection: Connection, people: Reach) -> list[Values]:
    """`people` and `withdrawn` by `group`, `site` and the `day` on which they began."""
    enrolled_on = sa.cast(participants.c.enrolled_at, sa.BigInteger) // (86_400 * SECOND)
    day = sa.func.coalesce(participants.c.start_date, enrolled_on).label("day")
    each = sa.select(*participants.c["group", "site", "withdrawn_at"], day).where(people).subquery()
    counts = sa.func.count().label("people"), sa.func.count(each.c.withdrawn_at).label("withdrawn")
    by = each.c["group", "site", "day"]
    return read_rows(connection, sa.select(*by, *counts).group_by(*by))


def _of_each(table: sa.Table, column: sa.ColumnElement[Any]) -> Query:
    return sa.select(column).where(table.c.participant_id == participants.c.id, live(table))


def latest(connection: Connection, table: sa.Table, people: Reach) -> int | None:
    """The newest record's stored time or date, from one look into the index for each person."""
    when = list(table.primary_key)[1]
    newest = _of_each(table, when).order_by(when.desc()).limit(1).scalar_subquery()
    found: int | None = connection.scalar(
        sa.select(sa.func.max(newest)).select_from(participants).where(people)
    )
    return found


def records_held(connection: Connection, table: sa.Table, people: Reach) -> list[int]:
    """How many each person has. A join with GROUP BY would sort every record."""
    count = _of_each(table, sa.func.count()).select_from(table).scalar_subquery()
    return list(connection.scalars(sa.select(count).select_from(participants).where(people)))


def files_held(connection: Connection, people: Reach) -> list[Values]:
    query = sa.select(
        files.c.kind,
        sa.func.count().label("count"),
        sa.func.count(files.c.participant_id.distinct()).label("people"),
        sa.func.max(files.c.received_at).label("latest"),
    )
    query = query.join_from(participants, files).where(people, files.c.sha256.is_not(None))
    return read_rows(connection, query.group_by(files.c.kind))


def code_contains(text: str) -> Reach:
    return participants.c.code.icontains(text, autoescape=True)


def is_person(participant_id: int) -> Reach:
    return participants.c.id == participant_id
