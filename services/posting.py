"""Taking in records. Many callers' posts share one transaction, and each record gets its own answer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from db import admission, clock, history, imports, records
from db.bulk import insert_new_rows
from db.columns import Values, to_micros
from db.engine import Connection
from db.fields import to_stored
from neurocourse.records.base import OFFSET_UNKNOWN
from services.access import Access, Caller, admit, audit, require_taking_part, within_reach
from services.errors import Problem, from_validation
from services.freshness import mark_changed
from services.keys import Presented, caller_of, key_hashes, unauthenticated
from services.kinds import RecordKind
from services.showing import show_records
from services.validity import refuse_future
from services.zones import zone_histories

MAX_RECORDS = 10_000


@dataclass(slots=True)
class Post:
    sender: Caller | Presented
    study: str
    code: str
    kind: RecordKind
    items: Sequence[Any]
    """As parsed from JSON, not yet checked."""


@dataclass(slots=True)
class Stored:
    status: int
    """201 if new; 200 if a repeat or a correction."""
    record: dict[str, Any]


Answer = Stored | Problem


@dataclass(slots=True)
class _Entry:
    """A valid record on its way into the table."""

    access: Access
    person: Values
    fields: dict[str, Any]
    answers: list[Answer]
    position: int
    row: Values
    outcome: str = "create"


def post_records(connection: Connection, posts: Sequence[Post]) -> list[list[Answer] | Problem]:
    """For each post, an answer for each record, or the reason why none was looked at."""
    admissions = _admit(connection, posts)
    now = clock.stamp(connection)
    results: list[list[Answer] | Problem] = []
    entries: defaultdict[RecordKind, list[_Entry]] = defaultdict(list)
    for post, admitted in zip(posts, admissions, strict=True):
        if isinstance(admitted, Problem):
            results.append(admitted)
            continue
        answers: list[Any] = [None] * len(post.items)
        for position, item in enumerate(post.items):
            try:
                fields = post.kind.posted.model_validate(item).__dict__
                refuse_future(post.kind.schema, fields, now)
                entries[post.kind].append(_Entry(*admitted, fields, answers, position, {}))
            except ValidationError as error:
                answers[position] = from_validation(error.errors(include_url=False))
            except Problem as problem:
                answers[position] = problem
        results.append(answers)
    for kind, of_kind in entries.items():
        _put_on_local_clocks(connection, of_kind)
        for entry in of_kind:
            entry.row = new_row(
                kind, entry.person["id"], entry.fields, now, corrected=bool(entry.fields["reason"])
            )
        _store(connection, kind, of_kind)
        _answer(connection, kind, of_kind)
    return results


def new_row(
    kind: RecordKind, participant_id: int, fields: dict[str, Any], now: int, *, corrected: bool
) -> Values:
    bookkeeping = {"received_at": now, "import_id": None, "voided": False, "corrected": corrected}
    return {"participant_id": participant_id, **to_stored(kind.schema, fields), **bookkeeping}


def differences(kind: RecordKind, stored: Values, new: Values) -> list[str]:
    """The same instant written with another offset is no difference."""
    return [name for name in kind.schema.model_fields if stored[name] != new[name]]


def _admit(connection: Connection, posts: Sequence[Post]) -> list[tuple[Access, Values] | Problem]:
    hashes = key_hashes(post.sender for post in posts)
    found = admission.look_up(
        connection, hashes, {post.study for post in posts}, {post.code for post in posts}
    )
    admitted: list[tuple[Access, Values] | Problem] = []
    for post in posts:
        try:
            sender = post.sender
            caller = sender if isinstance(sender, Caller) else caller_of(connection, sender, found.keys)
            if caller is None:
                raise unauthenticated()
            access = admit(caller, found.studies.get(post.study), post.kind.writers)
            person = within_reach(access, found.people.get((access.study["id"], post.code)))
            require_taking_part(person)
            if len(post.items) > MAX_RECORDS:
                raise Problem(413, f"A list holds at most {MAX_RECORDS} records. Split it, or import a file.")
            admitted.append((access, person))
        except Problem as problem:
            admitted.append(problem)
    return admitted


def _put_on_local_clocks(connection: Connection, entries: list[_Entry]) -> None:
    """Give each time that ends in Z the offset of the zone that the person was in."""
    by_study: defaultdict[int, list[tuple[_Entry, str]]] = defaultdict(list)
    for entry in entries:
        for name, value in entry.fields.items():
            if getattr(value, "tzinfo", None) is OFFSET_UNKNOWN:
                by_study[entry.person["study_id"]].append((entry, name))
    for in_utc in by_study.values():
        people = {entry.person["id"]: entry.person for entry, _ in in_utc}
        zones = zone_histories(connection, in_utc[0][0].access.study, list(people.values()))
        for entry, name in in_utc:
            instant = entry.fields[name]
            entry.fields[name] = instant.astimezone(zones[entry.person["id"]].at(to_micros(instant)))


def _store(connection: Connection, kind: RecordKind, entries: list[_Entry]) -> None:
    """Set each entry's `outcome`, as if they had come one by one, and its `row` to what is now stored."""
    keys = [records.key_of(kind.table, entry.row) for entry in entries]
    first = {key: entry.row for key, entry in zip(reversed(keys), reversed(entries), strict=True)}
    # In key order, so that two gateways cannot deadlock.
    created = insert_new_rows(connection, kind.table, [first[key] for key in sorted(first)])
    if len(created) == len(entries):
        return
    found = records.lock_by_keys(connection, kind.table, sorted(first.keys() - created))
    staging = imports.disturb(connection, (row["import_id"] for row in found))
    current = {records.key_of(kind.table, row): row for row in found if row["import_id"] not in staging}
    to_write = {}
    for key, entry in zip(keys, entries, strict=True):
        stored, reason = current.get(key), entry.fields["reason"]
        if stored is None:
            current[key] = entry.row
            if key not in created:
                to_write[key] = entry.row
        elif reason and (stored["voided"] or any(stored[c.name] != entry.row[c.name] for c in kind.values)):
            history.keep(
                connection,
                kind.name,
                [stored],
                change="corrected",
                actor=entry.access.caller.id,
                reason=reason,
            )
            entry.outcome, entry.row["received_at"] = "correct", clock.stamp(connection)
            current[key] = to_write[key] = entry.row
        elif differing := differences(kind, stored, entry.row):
            entry.outcome = "conflict"
            entry.answers[entry.position] = Problem(
                409,
                f"{', '.join(differing)}: a record with this {' and '.join(kind.schema.key)} is stored with other"
                " values. To correct it, send it again with a `reason`.",
            )
        else:
            entry.outcome, entry.row = "repeat", stored
    records.overwrite(connection, kind.table, list(to_write.values()))


def _answer(connection: Connection, kind: RecordKind, entries: list[_Entry]) -> None:
    taken = [entry for entry in entries if entry.outcome != "conflict"]
    by_post: defaultdict[tuple[int, str], list[_Entry]] = defaultdict(list)
    for entry in taken:
        by_post[id(entry.answers), entry.outcome].append(entry)
    for (_, outcome), alike in by_post.items():
        audit(connection, alike[0].access, outcome, kind.name, alike[0].person["id"], count=len(alike))
    changed = [(entry.access, entry.person) for entry in taken if entry.outcome != "repeat"]
    queued = mark_changed(connection, kind.name, changed)
    shown = show_records(connection, kind, [(entry.person, entry.row) for entry in taken])
    for entry, record in zip(taken, shown, strict=True):
        record.setdefault("job", queued.get(entry.person["id"]))  # An image names the job that made it.
        entry.answers[entry.position] = Stored(201 if entry.outcome == "create" else 200, record)
