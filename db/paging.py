"""Paging by key: a deep page costs what the first does, and rows added meanwhile shift nothing."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from db.bulk import read_arrow, stored_values
from db.engine import Connection

Query = sa.Select[*tuple[Any, ...]]


def key_types(query: Query, order: Sequence[str]) -> list[type]:
    """What a position in this order must hold."""
    return [str if isinstance(query.selected_columns[name].type, sa.String) else int for name in order]


def read_page(
    connection: Connection,
    query: Query,
    order: Sequence[str],
    after: Sequence[Any] | None,
    limit: int,
    *,
    newest_first: bool = False,
) -> tuple[pa.Table, tuple[Any, ...] | None]:
    """Up to `limit` rows past the position `after`, and the position to go on from, if there are more."""
    columns = [query.selected_columns[name] for name in order]
    if after is not None:
        query = query.where(_past(columns, after, newest_first))
    query = query.order_by(*(column.desc() if newest_first else column for column in columns))
    rows = read_arrow(connection, query.limit(limit + 1))
    if rows.num_rows <= limit:
        return rows, None
    return rows.slice(0, limit), stored_values(rows, order, limit - 1)


def _past(
    columns: Sequence[sa.ColumnElement[Any]], position: Sequence[Any], down: bool
) -> sa.ColumnElement[bool]:
    first = columns[0]
    # As a 64-bit number, so that Postgres compares a forged position instead of refusing it.
    value = position[0] if isinstance(position[0], str) else sa.literal(position[0], sa.BigInteger)
    beyond: sa.ColumnElement[bool] = first < value if down else first > value
    if len(columns) == 1:
        return beyond
    # The plain bound comes first so that an index can start there.
    return (first <= value if down else first >= value) & (beyond | _past(columns[1:], position[1:], down))
