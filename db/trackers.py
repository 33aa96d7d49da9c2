"""Each person's live trackers, as far as they have got."""

from collections.abc import Sequence

import sqlalchemy as sa

from db.bulk import among, read_rows
from db.columns import Values, metadata, owner
from db.engine import Connection

trackers = sa.Table(
    "trackers",
    metadata,
    owner("participants", "participant_id", primary_key=True),
    sa.Column("series", sa.Text, primary_key=True),
    sa.Column("seen", sa.Integer, nullable=False),
    sa.Column("digest", sa.Text, nullable=False),
    # Named arrays of numbers, as lists. JSON writes each float with the digits that restore it exactly.
    sa.Column("state", sa.JSON, nullable=False),
)


def of_people(connection: Connection, participant_ids: Sequence[int]) -> list[Values]:
    return read_rows(connection, sa.select(trackers).where(among(trackers.c.participant_id, participant_ids)))


def replace(connection: Connection, participant_ids: Sequence[int], rows: Sequence[Values]) -> None:
    """Make `rows` all the trackers of these people."""
    connection.execute(trackers.delete().where(among(trackers.c.participant_id, participant_ids)))
    if rows:
        connection.execute(trackers.insert(), rows)
