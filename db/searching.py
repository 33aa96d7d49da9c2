"""People, records and results in one shape, so that one search can page through them all.

Each query has `participant` (the code), `person` (the id) and `updated` (when the row last changed for readers).
"""

from collections.abc import Collection, Sequence
from datetime import date, datetime, time
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa

from db.bulk import among, read_arrow
from db.columns import SECOND, Days, Micros, to_days
from db.engine import Connection
from db.imports import imports, published
from db.jobs import jobs
from db.latest import latest
from db.paging import Query
from db.participants import DETAILS, participants
from db.records import between, value_columns


class Span(NamedTuple):
    """First and last, both included."""

    first: date | None
    last: date | None
    wholly: bool = False
    """A record that has only a date must lie in it with all of its day, not just some."""


_WHO = participants.c.code.label("participant"), participants.c.id.label("person")


def _updated(table: sa.Table) -> sa.Label[int]:
    """An imported row counts from when its import showed it."""
    shown_at = sa.select(imports.c.published_at).where(imports.c.id == table.c.import_id).scalar_subquery()
    return sa.func.coalesce(shown_at, table.c.received_at, type_=Micros).label("updated")


def people() -> Query:
    return sa.select(*_WHO, *DETAILS, *participants.c["withdrawn_at", "received_at"], _updated(participants))


def records(table: sa.Table, voided: bool | None) -> Query:
    """With `voided`, the corrected ones too, since a correction may have removed an item."""
    kept = table.c["received_at", "voided", "corrected"]
    query = sa.select(*_WHO, *value_columns(table), *kept, _updated(table))
    query = query.join_from(participants, table).where(published(table.c.import_id))
    return (
        query
        if voided is None
        else query.where(table.c.voided | table.c.corrected if voided else ~table.c.voided)
    )


def results(name: str) -> Query:
    saved_at = sa.func.coalesce(jobs.c.finished_at, latest.c.as_of, type_=Micros).label("updated")
    query = sa.select(*_WHO, latest.c.as_of, saved_at).join_from(participants, latest)
    return query.outerjoin(jobs, jobs.c.id == latest.c.job_id).where(
        latest.c.name == name, latest.c.as_of > 0
    )


def about(query: Query, wanted: Collection[str | int]) -> Query:
    """People are named by code or by id."""
    codes, ids = (
        [each for each in wanted if isinstance(each, str)],
        [each for each in wanted if isinstance(each, int)],
    )
    either = [among(participants.c.code, codes)] if codes or not ids else []
    return query.where(sa.or_(*either, *([among(participants.c.id, ids)] if ids else [])))


def within(query: Query, name: str, spans: Sequence[Sequence[Span]]) -> Query:
    """In one span of each list."""
    when, offset = query.selected_columns[name], query.selected_columns.get(f"{name}_offset")
    return query.where(*(sa.or_(*(_in_span(when, offset, span) for span in either)) for either in spans))


def _in_span(
    when: sa.ColumnElement[Any], offset: sa.ColumnElement[Any] | None, span: Span
) -> sa.ColumnElement[bool]:
    conditions = between(when, span.first, span.last, offset)
    if span.wholly and isinstance(when.type, Days):
        for edge, whole_day in ((span.first, time.min), (span.last, time.max)):
            if isinstance(edge, datetime) and edge.time() != whole_day:
                conditions.append(when != to_days(edge))
    return sa.and_(sa.true(), *conditions)


def with_any(query: Query, names: Collection[str], *, or_corrected: bool) -> Query:
    filled = [query.selected_columns[name].is_not(None) for name in names]
    return query.where(sa.or_(*filled, query.selected_columns["corrected"] if or_corrected else sa.false()))


def named(query: Query, names: Collection[str]) -> Query:
    return query.where(among(query.selected_columns["name"], sorted(names)))


def led_by(query: Query, name: str) -> Query:
    """Adds `lead`: this time or date in microseconds, which can be compared between tables."""
    column = query.selected_columns[name]
    lead: sa.ColumnElement[int] = sa.type_coerce(column, sa.BigInteger)
    if isinstance(column.type, Days):
        lead = sa.cast(column, sa.BigInteger) * (86_400 * SECOND)
    return query.add_columns(lead.label("lead"))


def led_past(query: Query, lead: int, *, down: bool) -> Query:
    column = query.selected_columns["lead"]
    return query.where(column < lead if down else column > lead)


def read_at(connection: Connection, query: Query, order: Sequence[str], position: Sequence[Any]) -> pa.Table:
    values = (part if isinstance(part, str) else sa.literal(part, sa.BigInteger) for part in position)
    same = (query.selected_columns[name] == value for name, value in zip(order, values, strict=True))
    return read_arrow(connection, query.where(*same))
