"""Listing, voiding and re-timing records of any kind, and reading their history."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa
from pydantic import ValidationError

from db import clock, history, imports, participants, records
from db.bulk import INSTANT, arrow_schema, insert_new_rows
from db.columns import Values, to_micros
from db.engine import Connection
from db.fields import from_stored, to_stored
from neurocourse.records.base import OFFSET_UNKNOWN, Day, Instant, Label, Record
from services.access import Access, Caller, audit, authorise, authorise_person, require_taking_part
from services.errors import Problem, from_validation, invalid, not_found
from services.freshness import mark_changed
from services.kinds import RecordKind
from services.paging import Page, Paging, cursor_at, page_of, position_of
from services.posting import differences, new_row
from services.showing import show_records, with_derived
from services.validity import refuse_future
from services.zones import zone_histories


class RecordQuery(Paging):
    start: Instant | Day | None = None
    """From this time, or this date on the record's own clock."""
    end: Instant | Day | None = None
    """Up to and including this time or date."""


class StudyRecordQuery(RecordQuery):
    group: Label | None = None
    site: Label | None = None


def list_records(
    connection: Connection, caller: Caller, study: str, code: str, kind: RecordKind, options: RecordQuery
) -> Page:
    access, person = authorise_person(connection, caller, study, code, kind.readers)
    page = read_records(connection, access, kind, options, person_id=person["id"])
    audit(connection, access, options.audit_action, kind.name, person["id"], count=page.rows.num_rows)
    return page


def list_study_records(
    connection: Connection, caller: Caller, study: str, kind: RecordKind, options: StudyRecordQuery
) -> Page:
    access = authorise(connection, caller, study, kind.readers)
    page = read_records(connection, access, kind, options, group=options.group, site=options.site)
    audit(
        connection, access, options.audit_action, kind.name, caller.participant_id, count=page.rows.num_rows
    )
    return page


def read_records(
    connection: Connection,
    access: Access,
    kind: RecordKind,
    options: RecordQuery,
    *,
    person_id: int | None = None,
    newest_first: bool = False,
    **wanted: str | None,
) -> Page:
    """For use cases, which authorise and audit."""
    query = records.listing(kind.table, access.scope.people(), id=person_id, **wanted)
    query = query.where(*records.dated_between(kind.table, options.start, options.end))
    order = kind.schema.key if person_id else ("participant", *kind.schema.key)
    page = page_of(connection, query, order, options, newest_first=newest_first)
    if kind.derived is None:
        return page
    people = participants.by_codes(
        connection, access.study["id"], page.rows["participant"].unique().to_pylist()
    )
    return Page(with_derived(kind, page.rows, list(people.values())), page.next)


def _lock(connection: Connection, kind: RecordKind, person: Values, key: dict[str, Any]) -> Values | None:
    wanted = records.key_of(kind.table, {"participant_id": person["id"], **to_stored(kind.schema, key)})
    found = records.lock_by_keys(connection, kind.table, [wanted])
    return None if not found or imports.disturb(connection, [found[0]["import_id"]]) else found[0]


def _void(
    connection: Connection, access: Access, kind: RecordKind, row: Values, change: str, reason: str
) -> Values:
    history.keep(connection, kind.name, [row], change=change, actor=access.caller.id, reason=reason)
    voided = {
        **row,
        "voided": True,
        "corrected": True,
        "received_at": clock.stamp(connection),
        "import_id": None,
    }
    records.overwrite(connection, kind.table, [voided])
    return voided


def _answer(
    connection: Connection, access: Access, kind: RecordKind, person: Values, row: Values, action: str
) -> dict[str, Any]:
    audit(connection, access, action, kind.name, person["id"], count=1)
    queued = mark_changed(connection, kind.name, [(access, person)])
    # An MR image has a `job` of its own, which is part of its key.
    return {"job": queued.get(person["id"]), **show_records(connection, kind, [(person, row)])[0]}


def void_record(
    connection: Connection, caller: Caller, study: str, code: str, kind: RecordKind, asked: dict[str, Any]
) -> dict[str, Any]:
    """`asked` has the record's key fields and a `reason`."""
    access, person = authorise_person(connection, caller, study, code, kind.writers)
    row = _lock(connection, kind, person, asked)
    if row is None:
        raise not_found("record")
    if not row["voided"]:
        row = _void(connection, access, kind, row, "voided", asked["reason"])
    return _answer(connection, access, kind, person, row, "void")


def retime_record(
    connection: Connection, caller: Caller, study: str, code: str, kind: RecordKind, asked: dict[str, Any]
) -> dict[str, Any]:
    """As `void_record`, with the time or date `to` move it to. A voided row stays behind, against a retry."""
    access, person = authorise_person(connection, caller, study, code, kind.writers)
    require_taking_part(person)
    row, when = _lock(connection, kind, person, asked), kind.schema.key[0]
    to, reason = asked["to"], asked["reason"]
    if row is None or row["voided"]:
        raise not_found("record")
    if isinstance(to, datetime) and to.tzinfo is OFFSET_UNKNOWN:
        to = to.astimezone(zone_histories(connection, access.study, [person])[person["id"]].at(to_micros(to)))
    try:
        fields = kind.schema(**{**from_stored(kind.schema, row), when: to}).__dict__
    except ValidationError as error:
        raise from_validation(error.errors()) from None
    refuse_future(kind.schema, fields, clock.stamp(connection))
    moved = new_row(kind, person["id"], fields, clock.stamp(connection), corrected=True)
    if moved[when] == row[when]:
        raise invalid("to", "the record is already there. To change only its offset, send a correction")
    # Only an insert waits for a post of the same time that has yet to commit.
    is_taken = not insert_new_rows(connection, kind.table, [moved])
    if is_taken and (in_the_way := _lock(connection, kind, person, {**asked, when: to})):
        if not in_the_way["voided"]:
            raise Problem(409, f"to: another record has this {when}. Void that one first.")
        history.keep(connection, kind.name, [in_the_way], change="corrected", actor=caller.id, reason=reason)
    _void(connection, access, kind, row, "retimed", reason)
    moved["received_at"] = clock.stamp(connection)
    records.overwrite(connection, kind.table, [moved])
    return _answer(connection, access, kind, person, moved, "retime")


def list_history(
    connection: Connection, caller: Caller, study: str, code: str, kind: RecordKind, options: Paging
) -> Page:
    """Each version that was replaced, oldest change first, with why and by whom."""
    access, person = authorise_person(connection, caller, study, code, kind.readers)
    after = position_of(options.cursor, [int]) or [0]
    versions = history.of_person(connection, person["id"], kind.name, after[0], options.rows + 1)
    shown = versions[: options.rows]
    change = [
        ("changed_at", INSTANT),
        ("change", pa.string()),
        ("reason", pa.string()),
        ("actor", pa.string()),
    ]
    schema = pa.schema(
        [("participant", pa.string()), *arrow_schema(kind.values), ("received_at", INSTANT), *change]
    )
    rows = [
        {**version["before"], "participant": code, **{name: version[name] for name, _ in change}}
        for version in shown
    ]
    audit(connection, access, options.audit_action, f"{kind.name}/history", person["id"], count=len(rows))
    more = len(versions) > len(shown)
    return Page(pa.Table.from_pylist(rows, schema), cursor_at([shown[-1]["id"]]) if more else None)


def store_computed(
    connection: Connection,
    access: Access,
    kind: RecordKind,
    person: Values,
    computed: Sequence[Record],
    replaces: Callable[[dict[str, Any]], bool] = lambda _: True,
) -> None:
    """Make `computed` the person's records of this kind, leaving alone whatever someone corrected or voided.

    A stored record that is not among them goes if `replaces` says so of its fields.
    """
    now = clock.stamp(connection)
    rows = [new_row(kind, person["id"], record.__dict__, now, corrected=False) for record in computed]
    fresh = {records.key_of(kind.table, row): row for row in rows}
    outdated, gone = [], []
    for stored in records.lock_of_person(connection, kind.table, person["id"]):
        key = records.key_of(kind.table, stored)
        if stored["corrected"] or (key in fresh and not differences(kind, stored, fresh[key])):
            fresh.pop(key, None)
        elif key in fresh:
            outdated.append(stored)
        elif replaces(from_stored(kind.schema, stored)):
            gone.append(stored)
    history.keep(connection, kind.name, outdated + gone, change="recomputed", actor=access.caller.id)
    records.delete(connection, kind.table, gone)
    received = {"received_at": clock.stamp(connection)}
    records.overwrite(connection, kind.table, [row | received for row in fresh.values()])
    if fresh or gone:
        audit(connection, access, "compute", kind.name, person["id"], count=len(fresh) + len(gone))
        mark_changed(connection, kind.name, [(access, person)])
