"""What records held before they were corrected, from their history."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from db.bulk import among
from db.columns import Values
from db.engine import Connection
from db.history import history
from db.records import key_of

ADDED = "Added to through FHIR"
"""The reason of a change that only filled blanks. There is one for nearly every item that came alone."""


def before_corrections(
    connection: Connection, kind: str, table: sa.Table, keys: Collection[tuple[Any, ...]]
) -> list[Values]:
    """The earlier rows of the records with these primary keys. Any value that has since gone is in one of them."""
    if not keys:
        return []
    query = sa.select(history.c.before).where(
        among(history.c.participant_id, sorted({key[0] for key in keys})),
        history.c.kind == kind,
        history.c.reason.is_distinct_from(ADDED),
    )
    return [row for row in connection.scalars(query) if key_of(table, row) in keys]
