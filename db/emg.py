"""Each EMG recording's current scoring, and the clinicians' edits of it."""

from typing import Any

import sqlalchemy as sa

from db import clock
from db.bulk import read_row, read_rows, upsert_into
from db.columns import Days, Id, Micros, Values, metadata, owner
from db.engine import Connection
from db.jobs import jobs, unfinished

scorings = sa.Table(
    "emg_scorings",
    metadata,
    owner("files", "file_id", primary_key=True),
    owner("participants", "participant_id", index=True),
    sa.Column("job_id", sa.Text, nullable=False),
    sa.Column("asked_at", Micros, nullable=False),
    sa.Column("date", Days, nullable=False),
    sa.Column("visit", sa.Text, nullable=False),
    sa.Column("params", sa.JSON, nullable=False),
    sa.Column("averages", sa.JSON, nullable=False),
    # Each trial's time and condition, by which an edit is checked.
    sa.Column("trials", sa.JSON, nullable=False),
)

edits = sa.Table(
    "emg_edits",
    metadata,
    sa.Column("id", Id, primary_key=True),
    owner("files", "file_id", index=True),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("time_s", sa.Double),
    sa.Column("condition", sa.Text),
    sa.Column("eye", sa.Text),
    sa.Column("component", sa.Text),
    sa.Column("onset_ms", sa.Double),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("job", sa.Text, nullable=False),
    sa.Column("made_at", Micros, nullable=False),
)


def save_scoring(connection: Connection, scoring: Values) -> None:
    """Jobs may end out of order; the one that was asked for last stands."""
    insert = upsert_into(connection, scorings).values(scoring)
    newer = scorings.c.asked_at <= scoring["asked_at"]
    connection.execute(insert.on_conflict_do_update(index_elements=["file_id"], set_=scoring, where=newer))


def scoring_of(connection: Connection, file_id: str) -> Values | None:
    return read_row(connection, sa.select(scorings).where(scorings.c.file_id == file_id))


def scorings_of_person(connection: Connection, participant_id: int) -> list[Values]:
    query = sa.select(*(column for column in scorings.c if column.name != "trials"))
    query = query.where(scorings.c.participant_id == participant_id)
    return read_rows(connection, query.order_by(scorings.c.date, scorings.c.visit, scorings.c.file_id))


def params_under_way(connection: Connection, participant_id: int, file_id: str) -> list[dict[str, Any]]:
    of_file = (jobs.c.participant_id == participant_id) & (jobs.c.file_id == file_id)
    return list(connection.scalars(sa.select(jobs.c.params).where(of_file, unfinished)))


def add_edit(connection: Connection, edit: Values) -> None:
    connection.execute(edits.insert().values(**edit, made_at=clock.stamp(connection)))


def edit_listing(file_id: str) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(*(column for column in edits.c if column.name != "file_id")).where(
        edits.c.file_id == file_id
    )


def edits_of(connection: Connection, file_id: str) -> list[Values]:
    return read_rows(connection, edit_listing(file_id).order_by(edits.c.id))
