"""Runs on the connection that db/migrations.py passes in."""

from typing import Any, Literal

import sqlalchemy as sa
from alembic import context

from db.columns import metadata


def _as_plain_type(sort: str, item: Any, _context: Any) -> str | Literal[False]:
    """A migration must not import our column types, which may change after it is written."""
    return f"sa.{item.impl!r}" if sort == "type" and isinstance(item, sa.TypeDecorator) else False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
    render_item=_as_plain_type,
)
context.run_migrations()
