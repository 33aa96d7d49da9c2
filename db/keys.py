"""API keys and enrolment codes. Only hashes are stored."""

from typing import Any

import sqlalchemy as sa

from db import clock
from db.bulk import among, read_row, read_rows, read_value, upsert_into
from db.columns import Micros, SortedText, Values, metadata, owner
from db.engine import Connection
from db.participants import participants

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("id", SortedText, primary_key=True),
    sa.Column("hash", sa.Text, nullable=False, unique=True),
    sa.Column("role", sa.Text, nullable=False),
    owner("studies", "study_id", nullable=True),
    owner("participants", "participant_id", nullable=True, index=True),
    sa.Column("site", sa.Text),
    sa.Column("created_at", Micros, nullable=False),
    sa.Column("expires_at", Micros),
    sa.Column("revoked_at", Micros),
)

enrolment_codes = sa.Table(
    "enrolment_codes",
    metadata,
    owner("participants", "participant_id", primary_key=True),
    sa.Column("hash", sa.Text, nullable=False, unique=True),
    sa.Column("expires_at", Micros, nullable=False),
)

UNREVOKED = sa.select(
    keys.c.hash,
    keys.c.id,
    keys.c.role,
    keys.c.study_id,
    keys.c.site,
    keys.c.participant_id,
    keys.c.expires_at,
).where(among(keys.c.hash, "hashes"), keys.c.revoked_at.is_(None))


def add(connection: Connection, key: Values) -> None:
    connection.execute(keys.insert().values({**key, "created_at": clock.stamp(connection)}))


def unrevoked(connection: Connection, hashes: list[str]) -> dict[str, Values]:
    return {row["hash"]: row for row in read_rows(connection, UNREVOKED, {"hashes": hashes})}


def revoke(connection: Connection, key_id: str, study_id: int | None) -> Values | None:
    """With no study, any key."""
    statement = keys.update().where(keys.c.id == key_id)
    if study_id is not None:
        statement = statement.where(keys.c.study_id == study_id)
    first_time = sa.func.coalesce(keys.c.revoked_at, clock.stamp(connection))
    return read_row(connection, statement.values(revoked_at=first_time).returning(keys))


def listing(study_id: int | None) -> sa.Select[*tuple[Any, ...]]:
    """A study's keys or, with no study, the admins'."""
    times = keys.c.created_at, keys.c.expires_at, keys.c.revoked_at
    query = sa.select(keys.c.id, keys.c.role, participants.c.code.label("participant"), keys.c.site, *times)
    return query.outerjoin_from(keys, participants).where(keys.c.study_id == study_id)


def replace_enrolment_code(connection: Connection, participant_id: int, hashed: str, expires_at: int) -> None:
    new = {"hash": hashed, "expires_at": expires_at}
    insert = upsert_into(connection, enrolment_codes).values(participant_id=participant_id, **new)
    connection.execute(insert.on_conflict_do_update(index_elements=["participant_id"], set_=new))


def use_enrolment_code(connection: Connection, hashed: str) -> int | None:
    """Whose it was. Deleting is what makes it single-use, even for two calls at once."""
    valid = (enrolment_codes.c.hash == hashed) & (enrolment_codes.c.expires_at > clock.now(connection))
    return read_value(
        connection, enrolment_codes.delete().where(valid).returning(enrolment_codes.c.participant_id), int
    )
