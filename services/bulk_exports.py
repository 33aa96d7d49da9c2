"""Bulk exports. Their files are read from the records at each download, so erasure has no copy to find."""

import secrets
from collections.abc import Sequence

from db import bulk_exports, clock
from db.columns import SECOND, Values
from db.engine import Connection
from services.access import STAFF, Caller, audit, authorise
from services.errors import not_found

KEPT = 24 * 3600 * SECOND


def start_export(
    connection: Connection,
    caller: Caller,
    study: str,
    *,
    request: str,
    types: Sequence[str],
    since: int | None,
    settled_at: int,
) -> str:
    """Every write stamped before `settled_at` has ended, so the next export can start there and miss nothing."""
    access, export_id = authorise(connection, caller, study, STAFF), secrets.token_hex(16)
    asked = {"request": request, "types": list(types), "since": since, "asked_at": settled_at}
    bulk_exports.delete_asked_before(connection, settled_at - KEPT)
    bulk_exports.add(
        connection, {"id": export_id, "study_id": access.study["id"], "actor": caller.id, **asked}
    )
    audit(connection, access, "create", "bulk-export", reference=export_id)
    return export_id


def find_export(connection: Connection, caller: Caller, study: str, export_id: str) -> Values:
    """Only for whoever asked, since another key would get other files."""
    access = authorise(connection, caller, study, STAFF)
    export = bulk_exports.get(connection, export_id)
    if (
        export is None
        or (export["study_id"], export["actor"]) != (access.study["id"], caller.id)
        or export["asked_at"] + KEPT < clock.now(connection)
    ):
        raise not_found("export")
    return export


def delete_export(connection: Connection, caller: Caller, study: str, export_id: str) -> None:
    access = authorise(connection, caller, study, STAFF)
    find_export(connection, caller, study, export_id)
    bulk_exports.delete(connection, export_id)
    audit(connection, access, "delete", "bulk-export", reference=export_id)
