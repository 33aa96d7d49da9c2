"""Each person's latest results, whether newer data has made them stale, and the models behind them."""

from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from db.bulk import among, insert_rows, read_rows, upsert_into
from db.columns import Id, Micros, Values, metadata, owner
from db.engine import Connection
from db.participants import participants

latest = sa.Table(
    "latest_results",
    metadata,
    owner("participants", "participant_id", primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    # Counters, not times: a write that commits late still counts as newer.
    sa.Column("revision", Id, nullable=False),
    sa.Column("computed_revision", Id, nullable=False, server_default="0"),
    sa.Column("value", sa.JSON(none_as_null=True)),
    sa.Column("reason", sa.Text),
    sa.Column("job_id", sa.Text),
    sa.Column("model", sa.Text),
    sa.Column("as_of", Micros),
)

active_models = sa.Table(
    "active_models",
    metadata,
    owner("studies", "study_id", primary_key=True),
    sa.Column("analysis", sa.Text, primary_key=True),
    owner("jobs", "job_id"),
)

_is_stale = latest.c.revision > latest.c.computed_revision
_BUMP = "ON CONFLICT (participant_id, name) DO UPDATE SET revision = latest_results.revision + 1"


def mark_stale(connection: Connection, names: Iterable[str], participant_ids: Iterable[int]) -> None:
    # Always in one order, so that two gateways cannot deadlock.
    people = sorted(set(participant_ids))
    rows = [
        {"participant_id": person, "name": name, "revision": 1} for name in sorted(names) for person in people
    ]
    insert_rows(connection, latest, rows, _BUMP)


def mark_all_stale(connection: Connection, study_id: int, name: str) -> None:
    """Everyone who has data for this result."""
    query = (
        sa.select(participants.c.id)
        .join(latest)
        .where(participants.c.study_id == study_id, latest.c.name == name)
    )
    mark_stale(connection, [name], connection.scalars(query))


def _kept_fresh(name: str) -> sa.ColumnElement[bool]:
    return (latest.c.name == name) & participants.c.withdrawn_at.is_(None)


def studies_with_stale(connection: Connection, name: str) -> list[int]:
    query = sa.select(participants.c.study_id).join(latest).where(_kept_fresh(name), _is_stale).distinct()
    return list(connection.scalars(query))


def to_refresh(
    connection: Connection, name: str, study_id: int, participant_id: int | None, limit: int
) -> list[Values]:
    """`id`, `code` and `revision` of one person, or else of the stale who have waited longest."""
    query = sa.select(participants.c.id, participants.c.code, latest.c.revision).join_from(
        participants, latest
    )
    who = _kept_fresh(name) & (_is_stale if participant_id is None else participants.c.id == participant_id)
    query = query.where(participants.c.study_id == study_id, who).order_by(latest.c.as_of.nulls_first())
    return read_rows(connection, query.limit(limit))


def save(connection: Connection, name: str, results: Sequence[Values]) -> None:
    """Each has `person` (an id) and `seen` (the revision it was computed from). An older one is dropped."""
    newer = (latest.c.participant_id == sa.bindparam("person")) & (
        latest.c.computed_revision <= sa.bindparam("seen")
    )
    statement = (
        latest.update().where(latest.c.name == name, newer).values(computed_revision=sa.bindparam("seen"))
    )
    if results:
        connection.execute(statement, sorted(results, key=lambda result: result["person"]))


def of_people(connection: Connection, name: str, participant_ids: Sequence[int]) -> dict[int, Values]:
    query = sa.select(latest).where(latest.c.name == name, among(latest.c.participant_id, participant_ids))
    return {row["participant_id"]: row for row in read_rows(connection, query)}


def models_of(connection: Connection, study_id: int) -> dict[str, str]:
    query = sa.select(active_models.c.analysis, active_models.c.job_id).where(
        active_models.c.study_id == study_id
    )
    return {row["analysis"]: row["job_id"] for row in read_rows(connection, query)}


def set_model(connection: Connection, study_id: int, analysis: str, job_id: str | None) -> None:
    if job_id is None:
        this = (active_models.c.study_id == study_id) & (active_models.c.analysis == analysis)
        connection.execute(active_models.delete().where(this))
        return
    insert = upsert_into(connection, active_models).values(
        study_id=study_id, analysis=analysis, job_id=job_id
    )
    key = list(active_models.primary_key)
    connection.execute(insert.on_conflict_do_update(index_elements=key, set_={"job_id": job_id}))
