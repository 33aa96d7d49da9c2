"""Requests for a bulk export. A row says what was asked, and holds no data."""

import sqlalchemy as sa

from db.bulk import read_row
from db.columns import Micros, Values, metadata, owner
from db.engine import Connection

bulk_exports = sa.Table(
    "bulk_exports",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    owner("studies", "study_id"),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("request", sa.Text, nullable=False),
    sa.Column("types", sa.JSON, nullable=False),
    sa.Column("since", Micros),
    sa.Column("asked_at", Micros, nullable=False, index=True),
)


def add(connection: Connection, export: Values) -> None:
    connection.execute(bulk_exports.insert(), export)


def get(connection: Connection, export_id: str) -> Values | None:
    return read_row(connection, sa.select(bulk_exports).where(bulk_exports.c.id == export_id))


def delete(connection: Connection, export_id: str) -> None:
    connection.execute(bulk_exports.delete().where(bulk_exports.c.id == export_id))


def delete_asked_before(connection: Connection, moment: int) -> None:
    connection.execute(bulk_exports.delete().where(bulk_exports.c.asked_at < moment))
