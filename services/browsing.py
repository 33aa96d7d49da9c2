"""Reading as a person does: by part of a code, newest first, or in the order of a column."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from db import jobs, keys, overview, participants, records, studies
from db.bulk import matching, read_row
from db.engine import Connection
from db.fields import to_stored
from neurocourse.outcome import Schema
from neurocourse.records.base import Code, Label
from services import outputs
from services.access import ADMIN, STAFF, Caller, Role, audit, authorise, authorise_person, require_role
from services.catalogue import STANDINGS
from services.errors import invalid, not_found
from services.jobs import find_job
from services.kinds import RecordKind
from services.paging import Page, Paging, page_of
from services.participants import ParticipantQuery
from services.records import RecordQuery, read_records
from services.showing import fields_as_json

TABLE_ROWS = 25


class ParticipantSearch(ParticipantQuery):
    code: Label | None = None
    """Any part of it, in any case."""


class KeySearch(Paging):
    role: Role | None = None
    participant: Code | None = None


class TableView(Schema):
    sort: str | None = Field(default=None, max_length=300)
    descending: bool = False
    start: int = Field(default=0, ge=0, le=100_000)
    participant: Code | None = None


@dataclass(frozen=True)
class TableSlice:
    rows: pa.Table
    total: int


def own_place(connection: Connection, caller: Caller) -> tuple[str, str]:
    """The study and code of a participant's key."""
    require_role(caller, ("participant",))
    person = participants.by_id(connection, caller.participant_id or 0)
    if person is None:
        raise not_found("participant")
    return studies.by_id(connection, person["study_id"])["slug"], person["code"]


def find_participants(connection: Connection, caller: Caller, study: str, options: ParticipantSearch) -> Page:
    access = authorise(connection, caller, study, STAFF)
    query = participants.listing(access.scope.people(), group=options.group, site=options.site)
    if options.code:
        query = query.where(overview.code_contains(options.code))
    page = page_of(connection, query, ["participant"], options)
    audit(connection, access, "read", "participants", count=page.rows.num_rows)
    return page


def find_keys(connection: Connection, caller: Caller, study: str, options: KeySearch) -> Page:
    """Newest first. A study has a key for each phone, so a lost one must be found by its person."""
    query = keys.listing(authorise(connection, caller, study, ADMIN).study["id"])
    query = query.where(
        *matching(keys.keys, {"role": options.role}),
        *matching(participants.participants, {"code": options.participant}),
    )
    return page_of(connection, query, ["created_at", "id"], options, newest_first=True)


def list_asked_jobs(connection: Connection, caller: Caller, study: str, options: Paging) -> Page:
    """Newest first, without the refreshes, which in a live study would soon be all that shows."""
    query = jobs.listing(authorise(connection, caller, study, STAFF).scope.jobs([]))
    query = query.where(jobs.jobs.c.kind.not_in(list(STANDINGS)))
    return page_of(connection, query, ["created_at", "id"], options, newest_first=True)


def newest_records(
    connection: Connection, caller: Caller, study: str, code: str, kind: RecordKind, options: RecordQuery
) -> Page:
    access, person = authorise_person(connection, caller, study, code, kind.readers)
    page = read_records(connection, access, kind, options, person_id=person["id"], newest_first=True)
    audit(connection, access, "read", kind.name, person["id"], count=page.rows.num_rows)
    return page


def get_record(
    connection: Connection, caller: Caller, study: str, code: str, kind: RecordKind, key: Mapping[str, Any]
) -> dict[str, Any]:
    """As it was sent. A derived sum, offered for correction, would come back as a stated one."""
    access, person = authorise_person(connection, caller, study, code, kind.readers)
    stored = to_stored(kind.schema, dict(key))
    query = records.listing(kind.table, access.scope.people(), id=person["id"])
    query = query.where(*(kind.table.c[name] == stored[name] for name in kind.schema.key))
    row = read_row(connection, query)
    if row is None:
        raise not_found("record")
    audit(connection, access, "read", kind.name, person["id"], count=1)
    return fields_as_json(kind, row)


def _parts(connection: Connection, job: Mapping[str, Any], name: str) -> Iterator[pa.Table]:
    if name not in job["tables"]:
        raise not_found("table")
    for number in count():
        if (part := outputs.read_part(connection, job["id"], name, number)) is None:
            return
        yield part


def view_table(connection: Connection, caller: Caller, job_id: str, name: str, view: TableView) -> TableSlice:
    """The whole table is sorted, yet only a part of it and the leading rows are in memory at a time."""
    access, job = find_job(connection, caller, job_id)
    leading, total = None, 0
    for part in _parts(connection, job, name):
        if view.participant and "participant" in part.column_names:
            part = part.filter(pc.field("participant") == view.participant)
        total += part.num_rows
        leading = part if leading is None else pa.concat_tables([leading, part])
        leading = _leading(leading, view)
    if leading is None:
        raise not_found("table")
    rows = leading.slice(min(view.start, leading.num_rows))
    subject = f"{job['kind']}/{name}"
    audit(connection, access, "read", subject, job["participant_id"], count=rows.num_rows, reference=job_id)
    return TableSlice(rows, total)


def _leading(rows: pa.Table, view: TableView) -> pa.Table:
    if view.sort is None:
        return rows.slice(0, view.start + TABLE_ROWS)
    if rows.column_names.count(view.sort) != 1 or pa.types.is_nested(rows[view.sort].type):
        raise invalid("sort", "the table cannot be sorted by this column")
    order = pc.array_sort_indices(rows[view.sort], order="descending" if view.descending else "ascending")
    return rows.take(order[: view.start + TABLE_ROWS])


def count_exclusions(connection: Connection, caller: Caller, job_id: str) -> list[tuple[str, int]]:
    """The reasons in the table `excluded`, commonest first."""
    reasons: Counter[str] = Counter()
    for part in _parts(connection, find_job(connection, caller, job_id)[1], "excluded"):
        reasons.update(part["reason"].to_pylist())
    return reasons.most_common()
