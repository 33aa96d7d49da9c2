"""Records that arrive in parts, such as a visit whose items come one by one, at once or days apart.

Parts of one record are joined and posted like any record. Adding to a stored one is a correction of it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from typing import Any, Literal

from pydantic import ValidationError

from db import imports, participants, records, removals
from db.columns import EPOCH, Values, to_days, to_micros
from db.engine import Connection
from db.fields import field_types
from services.access import Access, audit, require_role, require_taking_part, within_reach
from services.errors import Problem, from_validation, not_found
from services.kinds import RecordKind
from services.posting import Post, Stored, post_records
from services.records import void_record
from services.showing import fields_as_json, show_records
from services.zones import zone_histories

Change = Literal["add", "amend", "replace", "remove", "void"]
"""`add` fills blanks only; `amend` overwrites its own fields; `replace` also clears the other items."""


@dataclass(slots=True)
class Part:
    code: str
    kind: RecordKind
    when: str
    """An ISO 8601 date, or time with an offset. Either serves for any kind."""
    values: dict[str, Any]
    name: str | None = None
    change: Change = "add"
    if_received_at: int | None = None
    """Refuse the change unless this is the version stored."""
    person: Values = field(init=False)
    answer: Stored | Problem = field(init=False)


@dataclass(slots=True)
class _Record:
    parts: list[Part]
    key: dict[str, Any]
    stored_key: tuple[Any, ...]
    earlier: list[Values] = field(default_factory=list)
    """Its rows before each correction."""


def post_parts(connection: Connection, access: Access, parts: Sequence[Part]) -> None:
    """Gives each part its `answer`."""
    by_kind: defaultdict[RecordKind, list[Part]] = defaultdict(list)
    for part in _admitted(connection, access, parts):
        by_kind[part.kind].append(part)
    for kind, of_kind in by_kind.items():
        _fit_times(connection, access, kind, of_kind)
        left = _post_whole(connection, access, kind, _grouped(kind, of_kind))
        if left:
            _merge_with_stored(connection, access, kind, left)


def _admitted(connection: Connection, access: Access, parts: Sequence[Part]) -> list[Part]:
    people = participants.by_codes(connection, access.study["id"], list({part.code for part in parts}))
    admitted = []
    for part in parts:
        try:
            require_role(access.caller, part.kind.writers)
            part.person = within_reach(access, people.get(part.code))
            if part.change != "void":
                require_taking_part(part.person)
            admitted.append(part)
        except Problem as problem:
            part.answer = problem
    return admitted


def _is_dated(kind: RecordKind) -> bool:
    return field_types(kind.schema)[kind.schema.key[0]] == "date"


def _fit_times(connection: Connection, access: Access, kind: RecordKind, parts: list[Part]) -> None:
    """A time becomes its date on the local clock, and a date its noon, as the kind needs."""
    is_dated = _is_dated(kind)
    misfits = [part for part in parts if ("T" in part.when) == is_dated]
    people = list({part.code: part.person for part in misfits}.values())
    zones = zone_histories(connection, access.study, people) if people else {}
    for part in misfits:
        sent, history = datetime.fromisoformat(part.when), zones[part.person["id"]]
        if not is_dated:
            zone = history.at(to_micros(datetime.combine(sent, time(12), EPOCH.tzinfo)))
            part.when = datetime.combine(sent, time(12), zone).isoformat()
        elif part.when.endswith("Z") and sent.time() != time():  # Midnight UTC is a padded date.
            part.when = sent.astimezone(history.at(to_micros(sent))).date().isoformat()
        else:
            part.when = sent.date().isoformat()


def _grouped(kind: RecordKind, parts: list[Part]) -> list[_Record]:
    is_dated, when_field = _is_dated(kind), kind.schema.key[0]
    stored_when = {
        when: to_days(date.fromisoformat(when)) if is_dated else to_micros(datetime.fromisoformat(when))
        for when in {part.when for part in parts}
    }
    grouped: dict[tuple[Any, ...], _Record] = {}
    for part in parts:
        identity = (part.person["id"], stored_when[part.when], part.name)
        if identity in grouped:
            grouped[identity].parts.append(part)
        elif part.name is None:
            grouped[identity] = _Record([part], {when_field: part.when}, identity[:2])
        else:
            grouped[identity] = _Record([part], {when_field: part.when, "name": part.name}, identity)
    return list(grouped.values())


def _post(
    connection: Connection, access: Access, kind: RecordKind, items: list[tuple[_Record, dict[str, Any]]]
) -> list[tuple[_Record, Stored | Problem]]:
    by_code: defaultdict[str, list[tuple[_Record, dict[str, Any]]]] = defaultdict(list)
    for pair in items:
        by_code[pair[0].parts[0].code].append(pair)
    posts = [
        Post(access.caller, access.study["slug"], code, kind, [fields for _, fields in own])
        for code, own in by_code.items()
    ]
    return [
        (record, answers if isinstance(answers, Problem) else answers[position])
        for own, answers in zip(
            by_code.values(), post_records(connection, posts) if posts else [], strict=True
        )
        for position, (record, _) in enumerate(own)
    ]


def _joined(record: _Record) -> dict[str, Any] | None:
    """The whole record, if its parts only add to it and agree."""
    fields = dict(record.key)
    for part in record.parts:
        if part.change != "add" or part.if_received_at is not None:
            return None
        for name, value in part.values.items():
            if fields.setdefault(name, value) != value:
                return None
    return fields


def _post_whole(
    connection: Connection, access: Access, kind: RecordKind, grouped: list[_Record]
) -> list[_Record]:
    """Most records are new or a repeat, and need no look at what is stored. Gives back the others."""
    joined = [(record, _joined(record)) for record in grouped]
    left = [record for record, fields in joined if fields is None]
    for record, answer in _post(
        connection, access, kind, [(record, fields) for record, fields in joined if fields]
    ):
        if isinstance(answer, Problem):
            left.append(record)
        else:
            for part in record.parts:
                part.answer = answer
    return left


def _merge_with_stored(connection: Connection, access: Access, kind: RecordKind, left: list[_Record]) -> None:
    found = records.lock_by_keys(connection, kind.table, sorted(record.stored_key for record in left))
    staging = imports.disturb(connection, (row["import_id"] for row in found))
    rows = {records.key_of(kind.table, row): row for row in found if row["import_id"] not in staging}
    held = [(record.parts[0].person, rows[record.stored_key]) for record in left if record.stored_key in rows]
    shown = {
        records.key_of(kind.table, row): each
        for (_, row), each in zip(held, show_records(connection, kind, held), strict=True)
    }
    corrected = {
        record.stored_key: record for record in left if rows.get(record.stored_key, {}).get("corrected")
    }
    for version in removals.before_corrections(connection, kind.name, kind.table, corrected):
        corrected[records.key_of(kind.table, version)].earlier.append(version)
    to_post = []
    adding: set[int] = set()
    for record in left:
        row, seen = rows.get(record.stored_key), shown.get(record.stored_key, {})
        before = _filled(fields_as_json(kind, row)) if row and not row["voided"] else record.key
        after = _fold(kind, record, before, row, seen, adding)
        if not record.parts:
            continue
        if after == before:
            if row:
                audit(connection, access, "repeat", kind.name, row["participant_id"], count=1)
            _answer(record, Stored(200, seen) if row else not_found("record"), adding)
        elif _is_empty(kind, after):
            asked = kind.schema.model_validate(before).__dict__ | {"reason": "Withdrawn through FHIR"}
            voided = void_record(
                connection, access.caller, access.study["slug"], record.parts[0].code, kind, asked
            )
            _answer(record, Stored(200, voided), adding)
        else:
            only_adds = all(part.change == "add" for part in record.parts)
            reason = removals.ADDED if only_adds else "Amended through FHIR"
            to_post.append((record, after | {"reason": reason if row else None}))
    for record, answer in _post(connection, access, kind, to_post):
        _answer(record, answer, adding)


def _answer(record: _Record, answer: Stored | Problem, adding: set[int]) -> None:
    for part in record.parts:
        is_added = isinstance(answer, Stored) and id(part) in adding
        part.answer = Stored(201, answer.record) if isinstance(answer, Stored) and is_added else answer


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _items(kind: RecordKind) -> Sequence[str]:
    return kind.schema.at_least_one or ("value",)


def _is_empty(kind: RecordKind, fields: dict[str, Any]) -> bool:
    return fields.keys().isdisjoint(_items(kind))


def _fold(
    kind: RecordKind,
    record: _Record,
    fields: dict[str, Any],
    row: Values | None,
    seen: Values,
    adding: set[int],
) -> dict[str, Any]:
    """The fields after each part in turn. A part that is refused gets its answer and leaves the record."""
    taken, is_voided, earlier = [], bool(row and row["voided"]), record.earlier
    if is_voided:
        seen = {}
    for part in record.parts:
        try:
            if part.if_received_at not in (None, row and row["received_at"]):
                raise Problem(412, "This record has changed since that version. Read it again.")
            if is_voided and part.change == "add" and part.values:
                raise Problem(409, "This record was voided. To restore it, send it as amended.")
            changed = _applied(kind, part, fields, seen, earlier)
            if not _is_empty(kind, changed):
                kind.schema.model_validate(changed)
        except ValidationError as error:
            part.answer = from_validation(error.errors(include_url=False))
        except Problem as problem:
            part.answer = problem
        else:
            if part.change == "add" and changed != fields:
                adding.add(id(part))
            if part.change in ("remove", "void"):  # What follows takes its place, and repeats nothing.
                gone = part.values if part.change == "remove" else _items(kind)
                seen = {name: seen[name] for name in fields if name in seen and name not in gone}
                earlier = [version | dict.fromkeys(gone) for version in earlier]
            taken.append(part)
            fields = changed
    record.parts = taken
    return fields


def _applied(
    kind: RecordKind, part: Part, fields: dict[str, Any], seen: Values, earlier: Sequence[Values]
) -> dict[str, Any]:
    """`seen` is the stored record as callers see it. A sum sent back as it was derived is not a stated one."""
    if part.change == "add":
        new = {
            name: value
            for name, value in part.values.items()
            if value not in (fields.get(name), seen.get(name))
        }
        if differing := [name for name in new if name in fields]:
            raise Problem(
                409,
                f"{', '.join(differing)}: another value is stored for this time. To correct it, send it as amended.",
            )
        if removed := [name for name in new if any(version[name] == new[name] for version in earlier)]:
            raise Problem(
                409,
                f"{', '.join(removed)}: a correction removed this value. To restore it, send it as amended.",
            )
        return fields | new
    if part.change in ("remove", "void"):
        return _filled(fields | dict.fromkeys(part.values if part.change == "remove" else _items(kind)))
    cleared = dict.fromkeys(_items(kind) if part.change == "replace" else ())
    # Once an item has gone, the sums that it went into stand only if they are stored.
    loses_an_item = any(name in fields and name not in part.values for name in cleared)
    derived = kind.derived.schema.model_fields if kind.derived and not loses_an_item else {}
    stated = {
        name: value
        for name, value in part.values.items()
        if name in fields or name not in derived or value != seen.get(name)
    }
    return _filled(fields | cleared | stated)
