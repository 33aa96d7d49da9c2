"""People with the times of their first and last ratings."""

import sqlalchemy as sa

from db.bulk import matching
from db.paging import Query
from db.participants import participants
from db.records import live


def raters(
    checkins: sa.Table, reach: sa.ColumnElement[bool], from_code: str = "", **wanted: int | str | None
) -> Query:
    """In order of code, from `from_code` on."""
    times = sa.select(checkins.c.time).where(checkins.c.participant_id == participants.c.id, live(checkins))
    query = sa.select(
        participants.c.code.label("participant"),
        *participants.c["id", "timezone", "start_date", "death_date", "enrolled_at", "withdrawn_at"],
        times.order_by(checkins.c.time).limit(1).scalar_subquery().label("first_rating"),
        times.order_by(checkins.c.time.desc()).limit(1).scalar_subquery().label("last_rating"),
    )
    query = query.where(reach, participants.c.code >= from_code, *matching(participants, wanted))
    return query.order_by(participants.c.code)
