"""Webhooks, and their messages. One table is both the outbox and the delivery log."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from db import clock
from db.bulk import among, matching, read_row, read_rows
from db.columns import Micros, SortedText, Values, metadata, owner
from db.engine import Connection
from db.keys import keys
from db.participants import participants
from db.studies import studies

webhooks = sa.Table(
    "webhooks",
    metadata,
    sa.Column("id", SortedText, primary_key=True),
    owner("studies", "study_id", index=True),
    # It hears of what this key may see, for as long as the key is valid.
    owner("keys", "key_id"),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("events", sa.JSON, nullable=False),
    sa.Column("secret", sa.Text, nullable=False),
    sa.Column("created_at", Micros, nullable=False),
    sa.Column("gone_at", Micros),
)

deliveries = sa.Table(
    "webhook_deliveries",
    metadata,
    sa.Column("id", SortedText, primary_key=True),
    owner("webhooks", "webhook_id"),
    owner("participants", "participant_id", nullable=True, index=True),
    sa.Column("event", sa.Text, nullable=False),
    sa.Column("ids", sa.JSON, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("response_status", sa.Integer),
    sa.Column("error", sa.Text),
    sa.Column("created_at", Micros, nullable=False),
    sa.Column("last_attempt_at", Micros),
    sa.Column("next_attempt_at", Micros),
    sa.Index(None, "webhook_id", "created_at"),
    sa.Index(None, "webhook_id", "next_attempt_at"),
)

_WITH_KEY = sa.select(
    webhooks, studies.c.slug.label("study"), *keys.c["role", "site", "expires_at", "revoked_at"]
).select_from(webhooks.join(keys).join(studies, studies.c.id == webhooks.c.study_id))


def _held_unless_being_deleted(query: sa.Select[*tuple[Any, ...]], table: sa.Table) -> sa.Executable:
    """Waiting for an erasure could deadlock with it, and a message about its row would go anyway."""
    return query.with_for_update(of=table, read=True, key_share=True, skip_locked=True)


def add(connection: Connection, webhook: Values) -> None:
    connection.execute(webhooks.insert(), {**webhook, "created_at": clock.stamp(connection)})


def is_key(connection: Connection, caller_id: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(keys.c.id == caller_id))))


def get(connection: Connection, webhook_id: str) -> Values | None:
    """With the study's slug as `study`, and its key's `role`, `site`, `expires_at` and `revoked_at`."""
    return read_row(connection, _WITH_KEY.where(webhooks.c.id == webhook_id))


def of_study(connection: Connection, study_id: int, *, hold: bool = False) -> list[Values]:
    query = _WITH_KEY.where(webhooks.c.study_id == study_id).order_by(webhooks.c.created_at, webhooks.c.id)
    return read_rows(connection, _held_unless_being_deleted(query, webhooks) if hold else query)


def mark_gone(connection: Connection, webhook_id: str) -> None:
    gone = webhooks.update().where(webhooks.c.id == webhook_id).values(gone_at=clock.now(connection))
    connection.execute(gone)


def delete(connection: Connection, webhook_id: str) -> None:
    connection.execute(webhooks.delete().where(webhooks.c.id == webhook_id))


def hold_people(connection: Connection, participant_ids: Sequence[int]) -> list[Values]:
    query = sa.select(*participants.c["id", "study_id", "site"])
    query = query.where(among(participants.c.id, participant_ids))
    return read_rows(connection, _held_unless_being_deleted(query, participants))


def enqueue(connection: Connection, messages: Sequence[Values]) -> None:
    if messages:
        now = clock.now(connection)
        fresh = {"status": "pending", "attempts": 0, "created_at": now, "next_attempt_at": now}
        connection.execute(deliveries.insert(), [{**message, **fresh} for message in messages])


def _is_due(webhook_id: str | sa.ColumnElement[str], now: int) -> sa.ColumnElement[bool]:
    return (deliveries.c.webhook_id == webhook_id) & (deliveries.c.next_attempt_at <= now)


def with_due_messages(connection: Connection) -> list[str]:
    due = sa.exists().where(_is_due(webhooks.c.id, clock.now(connection)))
    return list(connection.scalars(sa.select(webhooks.c.id).where(due)))


def claim(connection: Connection, webhook_id: str, lease: int) -> Values | None:
    """The message that has been due longest. It falls due again after `lease`, should its sender die."""
    now = clock.now(connection)
    first = sa.select(deliveries.c.id).where(_is_due(webhook_id, now)).order_by(deliveries.c.next_attempt_at)
    message_id = connection.scalar(first.limit(1).with_for_update(skip_locked=True))
    begun = {"attempts": deliveries.c.attempts + 1, "last_attempt_at": now, "next_attempt_at": now + lease}
    statement = deliveries.update().where(deliveries.c.id == message_id).values(begun)
    return read_row(connection, statement.returning(deliveries))


def update_message(connection: Connection, changes: Values, **which: str | int) -> bool:
    statement = deliveries.update().where(*matching(deliveries, which)).values(changes)
    return bool(connection.execute(statement).rowcount)


def delete_finished(connection: Connection, age: int) -> None:
    old = deliveries.c.next_attempt_at.is_(None) & (
        deliveries.c.last_attempt_at < clock.now(connection) - age
    )
    connection.execute(deliveries.delete().where(old))


def listing(webhook_id: str, status: str | None) -> sa.Select[*tuple[Any, ...]]:
    query = sa.select(
        *deliveries.c["id", "event"],
        participants.c.code.label("participant"),
        deliveries.c.ids["job"].as_string().label("job"),
        *deliveries.c["status", "attempts", "response_status", "error"],
        *deliveries.c["created_at", "last_attempt_at", "next_attempt_at"],
    )
    wanted = matching(deliveries, {"webhook_id": webhook_id, "status": status})
    return query.outerjoin_from(deliveries, participants).where(*wanted)
