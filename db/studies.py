"""Studies and their settings."""

from typing import Any

import sqlalchemy as sa

from db import clock
from db.bulk import among, read_row, read_rows, upsert_into
from db.columns import Id, Micros, SortedText, Values, metadata, owner
from db.engine import Connection

studies = sa.Table(
    "studies",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("slug", SortedText, nullable=False, unique=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("timezone", sa.Text, nullable=False),
    sa.Column("created_at", Micros, nullable=False),
)

# Only ever added to, so that a job can be run again under the settings of its day.
settings = sa.Table(
    "study_settings",
    metadata,
    owner("studies", "study_id", primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("set_at", Micros, primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
)

HIDDEN = "~"
"""Starts the slug of a study that is still arriving. No slug of a user's can."""

BY_SLUGS = sa.select(studies).where(among(studies.c.slug, "slugs"))


def create(connection: Connection, slug: str, name: str, timezone: str) -> Values | None:
    """None if the slug is taken."""
    row = {"slug": slug, "name": name, "timezone": timezone, "created_at": clock.stamp(connection)}
    insert = upsert_into(connection, studies).values(row).on_conflict_do_nothing()
    return read_row(connection, insert.returning(studies))


def by_slugs(connection: Connection, slugs: list[str]) -> dict[str, Values]:
    return {row["slug"]: row for row in read_rows(connection, BY_SLUGS, {"slugs": slugs})}


def by_id(connection: Connection, study_id: int) -> Values:
    return read_rows(connection, sa.select(studies).where(studies.c.id == study_id))[0]


def listing(only_id: int | None) -> sa.Select[*tuple[Any, ...]]:
    query = sa.select(studies.c.slug, studies.c.name, studies.c.timezone, studies.c.created_at)
    query = query.where(~studies.c.slug.startswith(HIDDEN))
    return query if only_id is None else query.where(studies.c.id == only_id)


def lock(connection: Connection, study_id: int) -> None:
    """Until this transaction ends, no job can be added to the study."""
    connection.execute(sa.select(studies.c.id).where(studies.c.id == study_id).with_for_update())


def wait_for_erasure(connection: Connection, study_id: int) -> None:
    """An erasure under way ends first, and none begins until this transaction has ended."""
    query = sa.select(studies.c.id).where(studies.c.id == study_id)
    connection.execute(query.with_for_update(read=True, key_share=True))


def get_setting(connection: Connection, study_id: int, name: str, as_of: int | None = None) -> Any:
    query = sa.select(settings.c.value).where(settings.c.study_id == study_id, settings.c.name == name)
    if as_of is not None:
        query = query.where(settings.c.set_at <= as_of)
    return connection.scalar(query.order_by(settings.c.set_at.desc()).limit(1))


def put_setting(connection: Connection, study_id: int, name: str, value: Any) -> None:
    row = {"study_id": study_id, "name": name, "set_at": clock.stamp(connection), "value": value}
    insert = upsert_into(connection, settings).values(row)
    key = list(settings.primary_key)
    connection.execute(
        insert.on_conflict_do_update(index_elements=key, set_={"value": insert.excluded.value})
    )
