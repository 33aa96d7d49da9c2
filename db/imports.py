"""What makes an import all or nothing: its rows stay hidden until one last commit publishes them."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from db.bulk import among
from db.columns import Id, Micros, metadata, owner
from db.engine import Connection

imports = sa.Table(
    "imports",
    metadata,
    sa.Column("id", Id, primary_key=True),
    owner("studies", "study_id"),
    sa.Column("job_id", sa.Text, nullable=False),
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("kind", sa.Text),  # Null until staging begins, so until then there is nothing to clear.
    sa.Column("disturbed", sa.Boolean, nullable=False, default=False),
    sa.Column("published_at", Micros, index=True),
    sqlite_autoincrement=True,
)


def published(import_id: sa.ColumnElement[Any], as_of: int | None = None) -> sa.ColumnElement[bool]:
    """Whether a row with this `import_id` can be seen, now or at `as_of`."""
    hidden: sa.ColumnElement[bool] = imports.c.published_at.is_(None)
    if as_of is not None:
        hidden |= imports.c.published_at > as_of
    return import_id.is_(None) | import_id.not_in(sa.select(imports.c.id).where(hidden).correlate(None))


def disturb(connection: Connection, import_ids: Iterable[int | None]) -> set[int]:
    """Of these imports, mark and return the unpublished: a live write is taking over their rows.

    The row lock keeps each from publishing meanwhile.
    """
    ids = sorted({import_id for import_id in import_ids if import_id is not None})
    if not ids:
        return set()
    staging = among(imports.c.id, ids) & imports.c.published_at.is_(None)
    return set(
        connection.scalars(imports.update().where(staging).values(disturbed=True).returning(imports.c.id))
    )
