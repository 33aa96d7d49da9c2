"""Imports: who may start one, the commit that publishes it, and clearing away one that never got there."""

from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from db import clock, history, records, staging
from db.columns import Values
from db.engine import Connection
from db.fields import from_stored
from neurocourse.errors import InputError
from neurocourse.records.participant import Participant
from services.access import STAFF, Access, Caller, authorise
from services.catalogue import RECORD_KINDS
from services.catalogue.imports import IMPORT
from services.freshness import mark_stale
from services.kinds import RecordKind
from services.runtime import Runtime
from services.uploads import Arrival, open_file
from services.webhooks import announce
from services.zones import record_move

PARTICIPANTS = "participants"
IMPORTABLE = [PARTICIPANTS, *(name for name, kind in RECORD_KINDS.items() if not kind.computed)]
MAX_FILE_MB = 256
MAX_CHANGES = 20_000
"""Of stored rows. They cannot be staged, so they all go into the last commit."""
CHANGED_MEANWHILE = "The study changed during the import in a way that the file contradicts. Send it again."

_CLEAR_PEOPLE = 100
_CLEAR_ROWS = 10_000


def open_import(connection: Connection, caller: Caller, study: str) -> Arrival:
    return open_file(connection, authorise(connection, caller, study, STAFF), IMPORT)


def changed_people(people: Sequence[Values], details: Mapping[str, Values]) -> list[tuple[Values, Values]]:
    """Each row before and after, of those whom `details`, by code, would change."""
    pairs = [(person, person | details.get(person["code"], {})) for person in people]
    return [(before, after) for before, after in pairs if before != after]


def change_people(connection: Connection, access: Access, changes: list[tuple[Values, Values]]) -> None:
    for before, after in changes:
        try:
            Participant(**from_stored(Participant, after))
        except ValidationError:
            raise InputError(CHANGED_MEANWHILE) from None
        if before["timezone"] not in (None, after["timezone"]):
            record_move(connection, before, clock.stamp(connection))
    history.keep(
        connection, PARTICIPANTS, [before for before, _ in changes], change="updated", actor=access.caller.id
    )
    staging.update_people(connection, [after for _, after in changes])
    mark_stale(connection, PARTICIPANTS, [before["id"] for before, _ in changes])
    regrouped = [before["id"] for before, after in changes if before["group"] != after["group"]]
    announce(connection, access.study["id"], "participant.group_changed", regrouped, result=None)


def correct_records(
    connection: Connection, access: Access, kind: RecordKind, rows: list[Values], reason: str | None
) -> None:
    """`rows` have `participant_id` and the values."""
    before = records.lock_by_keys(connection, kind.table, [records.key_of(kind.table, row) for row in rows])
    history.keep(connection, kind.name, before, change="corrected", actor=access.caller.id, reason=reason)
    bookkeeping = {
        "received_at": clock.stamp(connection),
        "import_id": None,
        "voided": False,
        "corrected": True,
    }
    records.overwrite(connection, kind.table, [row | bookkeeping for row in rows])


def _clear(runtime: Runtime, import_id: int, study_id: int, kind: str) -> None:
    """Delete what a dead import has staged, in short transactions."""
    with runtime.reading() as connection:
        people = staging.everyones_id(connection, study_id)
    for start in range(0, len(people), _CLEAR_PEOPLE):
        ids = people[start : start + _CLEAR_PEOPLE]
        more = True
        while more:
            with runtime.writing() as connection:
                more = kind != PARTICIPANTS and staging.delete_records(
                    connection, RECORD_KINDS[kind].table, import_id, ids, _CLEAR_ROWS
                )
                if not more:
                    staging.delete_people(connection, import_id, ids)


def clear_dead_imports(runtime: Runtime, study_id: int | None = None) -> None:
    """Those whose job failed, was cancelled or lost its worker."""
    with runtime.reading() as connection:
        found = staging.unpublished(connection, study_id)
    for each in found:
        if each["alive"]:
            continue
        if each["kind"]:
            _clear(runtime, each["id"], each["study_id"], each["kind"])
        with runtime.writing() as connection:
            staging.forget(connection, each["id"])
