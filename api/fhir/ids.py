"""Resource ids, made from what identifies a person or a record, since nothing else is stored."""

import hashlib
import re
from datetime import date, datetime
from functools import lru_cache
from typing import NamedTuple

from db.columns import from_micros, to_micros
from neurocourse.records.base import CODE_PATTERN
from services.catalogue import RECORD_KINDS
from services.kinds import RecordKind
from services.searching import Row

_CODE = re.compile(CODE_PATTERN)
_NUMBERED_PATIENT = re.compile(r"-([0-9]{1,15})")
_ID = re.compile(
    r"([a-z0-9-]+)\.([0-9]{1,15})(?:\.([0-9]{4}-[0-9]{2}-[0-9]{2}|-?[0-9]{1,16})(?:\.([a-z0-9-]+))?)?"
)


class Address(NamedTuple):
    subject: str
    """A record kind, or a result's name."""
    person: int
    when: date | None
    detail: str


def is_code(text: str) -> bool:
    return bool(_CODE.fullmatch(text))


def patient_id(row: Row) -> str:
    """FHIR's ids allow no underscore. No code starts with a hyphen, so the stand-in cannot clash."""
    code: str = row["participant"]
    return f"-{row['person']}" if "_" in code else code


def person_named(resource_id: str) -> str | int | None:
    """The code, or the internal id."""
    if numbered := _NUMBERED_PATIENT.fullmatch(resource_id):
        return int(numbered[1])
    return resource_id if is_code(resource_id) else None


def record_id(kind: RecordKind, row: Row, field: str = "") -> str:
    when, key = row[kind.schema.key[0]], kind.schema.key
    whole = f"{kind.name}.{row['person']}.{micros(when) if 'T' in when else when}"
    if len(key) > 1:
        return f"{whole}.{hashlib.sha256(repr([row[name] for name in key[1:]]).encode()).hexdigest()[:16]}"
    return f"{whole}.{field.replace('_', '-')}" if field else whole


def result_id(name: str, row: Row) -> str:
    return f"{name.replace('_', '-')}.{row['person']}"


@lru_cache(maxsize=256)  # A record's items share their times.
def micros(instant: str) -> int:
    return to_micros(datetime.fromisoformat(instant))


def address_of(resource_id: str) -> Address | None:
    """Where to look. Whether something there has this very id is for the caller to check."""
    match = _ID.fullmatch(resource_id)
    if match is None or (match[1] in RECORD_KINDS and not match[3]):
        return None
    try:
        is_date = "-" in (match[3] or "")[1:]
        when = (
            None if not match[3] else date.fromisoformat(match[3]) if is_date else from_micros(int(match[3]))
        )
    except ValueError:
        return None
    return Address(match[1], int(match[2]), when, (match[4] or "").replace("-", "_"))
