"""The audit trail: who did what to whom, and when. Triggers refuse any change to it."""

from typing import Any

import sqlalchemy as sa

from db import clock
from db.bulk import insert_rows, matching
from db.columns import Id, Micros, Values, metadata
from db.engine import Connection

# No references, because a row outlives the person, key and job that it names.
audit = sa.Table(
    "audit",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("study_id", Id),
    sa.Column("time", Micros, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("participant_id", Id),
    sa.Column("count", sa.Integer),
    sa.Column("reference", sa.Text),
    sa.Column("request_id", sa.Text),
    sa.Index(None, "study_id", "id"),
)


def append(connection: Connection, entries: list[Values]) -> None:
    if entries:
        time = clock.stamp(connection)
        insert_rows(connection, audit, [{**entry, "time": time} for entry in entries])


def listing(**wanted: int | str | None) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(*(column for column in audit.c if column.name != "study_id")).where(
        *matching(audit, wanted)
    )
