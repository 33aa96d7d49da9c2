"""Participants, and the zones that they were in before."""

from typing import Any

import sqlalchemy as sa

from db import clock
from db.bulk import among, matching, read_row, read_rows, upsert_into
from db.columns import Id, Micros, SortedText, Values, metadata, owner
from db.engine import Connection
from db.fields import columns_for
from db.imports import published
from neurocourse.records.participant import Participant

participants = sa.Table(
    "participants",
    metadata,
    sa.Column("id", Id, primary_key=True),
    owner("studies", "study_id"),
    sa.Column("code", SortedText, nullable=False),
    *columns_for(Participant),
    sa.Column("withdrawn_at", Micros),
    sa.Column("enrolled_at", Micros, nullable=False),
    sa.Column("received_at", Micros, nullable=False),
    sa.Column("import_id", Id),
    sa.UniqueConstraint("study_id", "code"),
    # The audit trail names people by id, so an erased person's is never given to another.
    sqlite_autoincrement=True,
)

# The zone they are in now is `participants.timezone`. Null, here too, means the study's.
past_zones = sa.Table(
    "past_zones",
    metadata,
    owner("participants", "participant_id", primary_key=True),
    sa.Column("until", Micros, primary_key=True),
    sa.Column("timezone", sa.Text),
)

DETAILS = [participants.c[name] for name in Participant.model_fields]
_BY_CODES = sa.select(participants).where(
    participants.c.study_id == sa.bindparam("study_id"),
    among(participants.c.code, "codes"),
    published(participants.c.import_id),
)


def by_codes(connection: Connection, study_id: int, codes: list[str]) -> dict[str, Values]:
    """Not limited to a caller: see `Scope.covers`."""
    found = read_rows(connection, _BY_CODES, {"study_id": study_id, "codes": codes})
    return {row["code"]: row for row in found}


def by_id(connection: Connection, participant_id: int) -> Values | None:
    return read_row(connection, sa.select(participants).where(participants.c.id == participant_id))


def enrol(connection: Connection, study_id: int, code: str, details: Values) -> Values | None:
    """None if the code is taken."""
    received = clock.stamp(connection)
    row = {"study_id": study_id, "code": code, "enrolled_at": received, "received_at": received, **details}
    insert = upsert_into(connection, participants).values(row).on_conflict_do_nothing()
    return read_row(connection, insert.returning(participants))


def lock(connection: Connection, study_id: int, code: str) -> Values | None:
    """The row, even if an import has only staged it, held against other changes."""
    query = sa.select(participants).where(participants.c.study_id == study_id, participants.c.code == code)
    return read_row(connection, query.with_for_update(key_share=True))


def update(connection: Connection, participant_id: int, changes: Values) -> Values:
    changes = {**changes, "received_at": clock.stamp(connection), "import_id": None}
    statement = participants.update().where(participants.c.id == participant_id).values(changes)
    return read_rows(connection, statement.returning(participants))[0]


def delete(connection: Connection, participant_id: int) -> None:
    connection.execute(participants.delete().where(participants.c.id == participant_id))


def listing(reach: sa.ColumnElement[bool], **wanted: str | None) -> sa.Select[*tuple[Any, ...]]:
    code = participants.c.code.label("participant")
    query = sa.select(code, *DETAILS, participants.c.enrolled_at, participants.c.withdrawn_at)
    return query.where(reach, *matching(participants, wanted))


def zones_before(connection: Connection, participant_ids: list[int]) -> list[Values]:
    query = sa.select(past_zones).where(among(past_zones.c.participant_id, participant_ids))
    return read_rows(connection, query.order_by(past_zones.c.participant_id, past_zones.c.until))


def end_zones_at(
    connection: Connection, participant_id: int, until: int | None, timezone: str | None
) -> None:
    """Make `timezone` the last of the past zones, left at `until`. With no time, forget them all."""
    later = past_zones.delete().where(past_zones.c.participant_id == participant_id)
    connection.execute(later if until is None else later.where(past_zones.c.until >= until))
    if until is not None:
        connection.execute(
            past_zones.insert().values(participant_id=participant_id, until=until, timezone=timezone)
        )
