"""Keeping one night a date for a person, however their recordings overlap."""

from collections.abc import Mapping, Sequence
from typing import Any

from db import participants, records
from db.columns import Values
from db.engine import Connection
from db.fields import from_stored
from neurocourse.records.nights import Night
from services.access import Access
from services.catalogue import RECORD_KINDS
from services.records import store_computed


def store_nights(
    connection: Connection, access: Access, person: Values, file_id: str, found: Sequence[Night]
) -> None:
    """A correction always stands. Otherwise a night seen whole beats one seen in part, then the newer wins.

    Reading a file again replaces all that it gave before.
    """
    kind = RECORD_KINDS["nights"]
    participants.lock(connection, person["study_id"], person["code"])  # Two uploads take turns.
    stored = [
        {**from_stored(Night, row), "corrected": row["corrected"]}
        for row in records.lock_of_person(connection, kind.table, person["id"])
    ]

    def is_outranked(night: Night) -> bool:
        return any(
            _same_sleep(night, other)
            for other in stored
            if other["corrected"] or (night.onset is None and other["onset"] and other["file"] != file_id)
        )

    kept = [night for night in found if not is_outranked(night)]
    store_computed(
        connection,
        access,
        kind,
        person,
        kept,
        replaces=lambda other: other["file"] == file_id or any(_same_sleep(night, other) for night in kept),
    )


def _same_sleep(night: Night, other: Mapping[str, Any]) -> bool:
    """Two recordings can put one waking on either side of midnight."""
    return bool(night.date == other["date"] or abs(night.wake - other["wake"]).total_seconds() < 6 * 3600)
