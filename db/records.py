"""The table of a record kind, and the queries that serve every kind."""

import operator
from collections.abc import Callable, Sequence
from datetime import date, datetime
from functools import cache
from typing import Any

import sqlalchemy as sa

from db.bulk import insert_rows, matching, read_rows
from db.columns import Days, Id, Micros, Values, metadata, owner, to_days, to_micros
from db.engine import Connection
from db.fields import columns_for
from db.imports import published
from db.participants import participants
from neurocourse.records.base import Record

_BOOKKEEPING = ("participant_id", "received_at", "import_id", "voided", "corrected")
_KEYS_A_QUERY = 200
_MINUTE = 60_000_000
_DAY = 1440 * _MINUTE


def record_table(name: str, schema: type[Record]) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        owner("participants", "participant_id"),
        *columns_for(schema),
        sa.Column("received_at", Micros, nullable=False),
        sa.Column("import_id", Id),
        # A voided row stays, so that a phone's retry cannot bring it back.
        sa.Column("voided", sa.Boolean, nullable=False, server_default=sa.false()),
        # A person's correction stands, whatever a worker computes later.
        sa.Column("corrected", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.PrimaryKeyConstraint("participant_id", *schema.key),
        sqlite_with_rowid=False,
    )


def value_columns(table: sa.Table) -> list[sa.Column[Any]]:
    return [column for column in table.c if column.name not in _BOOKKEEPING]


def key_of(table: sa.Table, row: Values) -> tuple[Any, ...]:
    return _key_getter(table)(row)


@cache
def _key_getter(table: sa.Table) -> Callable[[Values], tuple[Any, ...]]:
    return operator.itemgetter(*(column.name for column in table.primary_key))


def live(table: sa.Table, as_of: int | None = None) -> sa.ColumnElement[bool]:
    """Neither voided nor waiting for its import to end."""
    visible = ~table.c.voided & published(table.c.import_id, as_of)
    return visible if as_of is None else visible & (table.c.received_at <= as_of)


def lock_by_keys(connection: Connection, table: sa.Table, keys: Sequence[tuple[Any, ...]]) -> list[Values]:
    """The stored rows with these primary keys, hidden and voided ones too."""
    rows = []
    for start in range(0, len(keys), _KEYS_A_QUERY):
        # SQLite scans the table for a row-value IN, but looks each branch of an OR up.
        wanted = sa.or_(*(_has_key(table, key) for key in keys[start : start + _KEYS_A_QUERY]))
        rows += read_rows(connection, sa.select(table).where(wanted).with_for_update())
    return rows


def lock_of_person(connection: Connection, table: sa.Table, participant_id: int) -> list[Values]:
    query = sa.select(table).where(table.c.participant_id == participant_id)
    return read_rows(connection, query.with_for_update())


def overwrite(connection: Connection, table: sa.Table, rows: Sequence[Values]) -> None:
    key = ", ".join(f'"{column.name}"' for column in table.primary_key)
    values = ", ".join(
        f'"{column.name}" = excluded."{column.name}"' for column in table.c if not column.primary_key
    )
    insert_rows(connection, table, rows, f"ON CONFLICT ({key}) DO UPDATE SET {values}")


def delete(connection: Connection, table: sa.Table, rows: Sequence[Values]) -> None:
    for row in rows:
        connection.execute(table.delete().where(_has_key(table, key_of(table, row))))


def listing(
    table: sa.Table, people: sa.ColumnElement[bool], **wanted: int | str | None
) -> sa.Select[*tuple[Any, ...]]:
    """`people` is a condition on `participants`, from a `Scope`; `wanted` narrows it by their columns."""
    query = sa.select(participants.c.code.label("participant"), *value_columns(table), table.c.received_at)
    return query.join_from(participants, table).where(people, live(table), *matching(participants, wanted))


def between(
    when: sa.ColumnElement[Any],
    start: date | None,
    end: date | None,
    offset: sa.ColumnElement[Any] | None = None,
) -> list[sa.ColumnElement[bool]]:
    """From `start` to `end`, both included. A plain date is a whole day on the clock that `offset` gives."""
    conditions = []
    for edge, within, is_end in ((start, operator.ge, False), (end, operator.le, True)):
        if edge is None:
            continue
        if isinstance(when.type, Days):
            conditions.append(within(when, to_days(edge)))
        elif isinstance(edge, datetime):
            conditions.append(within(when, to_micros(edge)))
        else:
            limit = to_days(edge) * _DAY + (_DAY - 1 if is_end else 0)
            # The wider bound, on the column alone, lets an index start and stop.
            conditions.append(within(when, limit + (_DAY if is_end else -_DAY)))
            clock = when if offset is None else when + sa.cast(offset, sa.BigInteger) * _MINUTE
            conditions.append(within(clock, limit))
    return conditions


def dated_between(table: sa.Table, start: date | None, end: date | None) -> list[sa.ColumnElement[bool]]:
    when = list(table.primary_key)[1]
    return between(when, start, end, table.c.get(f"{when.name}_offset"))


def _has_key(table: sa.Table, key: tuple[Any, ...]) -> sa.ColumnElement[bool]:
    return sa.and_(*(column == value for column, value in zip(table.primary_key, key, strict=True)))
