"""Earlier versions of records and of participants' details."""

from collections.abc import Sequence

import sqlalchemy as sa

from db import clock
from db.bulk import among, read_rows
from db.columns import Id, Micros, Values, metadata, owner
from db.engine import Connection
from db.imports import imports

history = sa.Table(
    "history",
    metadata,
    sa.Column("id", Id, primary_key=True),
    owner("participants", "participant_id"),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("before", sa.JSON, nullable=False),
    sa.Column("visible_from", Micros, nullable=False),
    sa.Column("changed_at", Micros, nullable=False, index=True),
    sa.Column("change", sa.Text, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Index(None, "participant_id", "kind", "id"),
)


def keep(
    connection: Connection,
    kind: str,
    rows: Sequence[Values],
    *,
    change: str,
    actor: str,
    reason: str | None = None,
) -> None:
    """Keep whole stored rows that are about to change. Stamp what replaces them after this, not before.

    A transaction that began later may have changed them first. The stamp is then moved on to its, or two
    versions would both stand at one moment.
    """
    if not rows:
        return
    import_ids = sorted({row["import_id"] for row in rows} - {None})
    query = sa.select(imports.c.id, imports.c.published_at).where(among(imports.c.id, import_ids))
    published_at = (
        {row["id"]: row["published_at"] for row in read_rows(connection, query)} if import_ids else {}
    )
    since = [published_at.get(row["import_id"]) or row["received_at"] for row in rows]
    clock.stamp_no_earlier(connection, max(since))
    shared = {
        "kind": kind,
        "changed_at": clock.stamp(connection),
        "change": change,
        "reason": reason,
        "actor": actor,
    }
    versions = [
        {
            "participant_id": row["participant_id"] if "participant_id" in row else row["id"],
            "before": row,
            "visible_from": visible_from,
            **shared,
        }
        for row, visible_from in zip(rows, since, strict=True)
    ]
    connection.execute(history.insert(), versions)


def of_person(connection: Connection, participant_id: int, kind: str, after: int, limit: int) -> list[Values]:
    query = sa.select(history).where(
        history.c.participant_id == participant_id, history.c.kind == kind, history.c.id > after
    )
    return read_rows(connection, query.order_by(history.c.id).limit(limit))


def current_at(connection: Connection, kind: str, as_of: int, people: sa.ColumnElement[bool]) -> list[Values]:
    """The rows that stood at `as_of` and have changed since. `people` is a condition on `participants`."""
    stood = (history.c.kind == kind) & (history.c.visible_from <= as_of) & (history.c.changed_at > as_of)
    query = sa.select(history.c.before).join(metadata.tables["participants"]).where(stood, people)
    return list(connection.scalars(query))
