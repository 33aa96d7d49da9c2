"""A study's data in bulk, as it stood at a given moment."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from db import history
from db.bulk import among, read_arrow
from db.columns import Values
from db.engine import Connection
from db.participants import DETAILS, participants
from db.records import live, value_columns
from db.scope import Scope


def people_at(
    connection: Connection, scope: Scope, as_of: int, codes: Sequence[str] | None = None
) -> pa.Table:
    """Columns `id`, `code`, the details and `withdrawn_at`."""
    reach = scope.people(as_of)
    if codes is not None:
        reach &= among(participants.c.code, codes)
    query = sa.select(participants.c.id, participants.c.code, *DETAILS, participants.c.withdrawn_at)
    unchanged = read_arrow(connection, query.where(reach, participants.c.received_at <= as_of))
    return _with_rows(unchanged, history.current_at(connection, "participants", as_of, reach))


def records_at(
    connection: Connection,
    kind: str,
    table: sa.Table,
    participant_ids: Sequence[int],
    as_of: int,
    *conditions: sa.ColumnElement[Any],
) -> pa.Table:
    """Columns `participant_id` and the values, in no order.

    `conditions` only spare reading rows that the caller will drop: earlier versions are not put to them.
    """
    query = sa.select(table.c.participant_id, *value_columns(table))
    query = query.where(among(table.c.participant_id, participant_ids), live(table, as_of), *conditions)
    changed = history.current_at(connection, kind, as_of, among(participants.c.id, participant_ids))
    return _with_rows(read_arrow(connection, query), [row for row in changed if not row["voided"]])


def _with_rows(table: pa.Table, rows: list[Values]) -> pa.Table:
    return pa.concat_tables([table, pa.Table.from_pylist(rows, table.schema)]) if rows else table
