"""Issuing, checking and revoking keys, and the single-use codes that a phone trades for one."""

import hashlib
import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from db import clock, keys, participants, studies
from db.columns import SECOND, Values, from_micros, to_micros
from db.engine import Connection
from neurocourse.outcome import Schema
from neurocourse.records.base import Code, Instant, Label
from services.access import (
    ADMIN,
    ANYONE,
    STAFF,
    Access,
    Caller,
    SignedOn,
    admit,
    audit,
    authorise,
    authorise_person,
    require_role,
    require_taking_part,
)
from services.errors import Problem, invalid, not_found
from services.paging import Page, Paging, page_of

PARTICIPANT_PREFIX = "ncp_"

# Crockford's base 32 has no look-alike letters. Twenty of them are 100 bits.
_CODE_LETTERS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_LOOK_ALIKES = str.maketrans("OIL", "011", " -")


@dataclass(slots=True)
class Presented:
    """Who a request says that it is from: a key's hash, or what a verified sign-on token says."""

    request_id: str
    hash: str = ""
    token: SignedOn | None = None


class NewKey(Schema):
    model_config = ConfigDict(json_schema_extra={"examples": [{"role": "hospital", "site": "lisbon"}]})

    role: Literal["researcher", "hospital", "participant"]
    participant: Code | None = None
    """Whose key it is, for the role `participant`."""
    site: Label | None = None
    """Limits a `hospital` key to this site's participants."""
    expires_at: Instant | None = None

    @model_validator(mode="after")
    def _fits_role(self) -> Self:
        if (self.role == "participant") != (self.participant is not None):
            raise ValueError("give `participant` with the role participant, and only then")
        if self.site is not None and self.role != "hospital":
            raise ValueError("only a hospital key can be limited to a `site`")
        return self


class IssuedKey(BaseModel):
    id: str
    key: str = Field(description="Shown only this once.")


class NewEnrolmentCode(Schema):
    valid_hours: float = Field(default=72, gt=0, le=24 * 60)


class EnrolmentCode(BaseModel):
    code: str
    expires_at: datetime


class Enrolled(IssuedKey):
    study: str
    participant: str


def hashed(secret: str) -> str:
    """Keys are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _issue(connection: Connection, **reach: object) -> IssuedKey:
    prefix = PARTICIPANT_PREFIX if reach["role"] == "participant" else "nc_"
    issued = IssuedKey(id=secrets.token_hex(8), key=f"{prefix}{secrets.token_urlsafe(32)}")
    keys.add(connection, {"id": issued.id, "hash": hashed(issued.key), **reach})
    return issued


def _issue_in_study(
    connection: Connection, access: Access, participant_id: int | None, **reach: object
) -> IssuedKey:
    issued = _issue(connection, study_id=access.study["id"], participant_id=participant_id, **reach)
    audit(connection, access, "create", "key", participant_id, reference=issued.id)
    return issued


def _expiry(connection: Connection, expires_at: datetime | None) -> int | None:
    if expires_at is not None and to_micros(expires_at) <= clock.now(connection):
        raise invalid("expires_at", "this is in the past")
    return None if expires_at is None else to_micros(expires_at)


def create_admin_key(connection: Connection, caller: Caller, expires_at: datetime | None = None) -> IssuedKey:
    require_role(caller, ADMIN)
    return _issue(connection, role="admin", expires_at=_expiry(connection, expires_at))


def create_key(connection: Connection, caller: Caller, study: str, new: NewKey) -> IssuedKey:
    access = authorise(connection, caller, study, ADMIN)
    person = (
        authorise_person(connection, caller, study, new.participant, ADMIN)[1]["id"]
        if new.participant
        else None
    )
    expires_at = _expiry(connection, new.expires_at)
    return _issue_in_study(connection, access, person, role=new.role, site=new.site, expires_at=expires_at)


def list_keys(connection: Connection, caller: Caller, study: str | None, options: Paging) -> Page:
    """With no study, the admins' keys."""
    study_id = authorise(connection, caller, study, ADMIN).study["id"] if study else None
    require_role(caller, ADMIN)
    return page_of(connection, keys.listing(study_id), ["created_at", "id"], options)


def revoke_key(connection: Connection, caller: Caller, study: str | None, key_id: str) -> None:
    """With no study, any key."""
    study_id = authorise(connection, caller, study, ADMIN).study["id"] if study else None
    require_role(caller, ADMIN)
    key = keys.revoke(connection, key_id, study_id)
    if key is None:
        raise not_found("key")
    if key["study_id"] is not None:
        access = admit(caller, studies.by_id(connection, key["study_id"]), ADMIN)
        audit(connection, access, "revoke", "key", key["participant_id"], reference=key_id)


def unauthenticated() -> Problem:
    return Problem(
        401, "Send a valid key as `Authorization: Bearer KEY`. It may have expired or been revoked."
    )


def identify(connection: Connection, presented: Presented) -> Caller | None:
    """Never cached, so revoking takes effect at once."""
    return caller_of(connection, presented, keys.unrevoked(connection, key_hashes([presented])))


def key_hashes(senders: Iterable[Presented | Caller]) -> list[str]:
    return [each.hash for each in senders if isinstance(each, Presented) and each.hash]


def caller_of(connection: Connection, presented: Presented, unrevoked: Mapping[str, Values]) -> Caller | None:
    if presented.token:
        return _signed_on_caller(connection, presented.token, presented.request_id)
    key = unrevoked.get(presented.hash)
    if key is None or (key["expires_at"] is not None and key["expires_at"] <= time.time() * SECOND):
        return None
    reach = key["study_id"], key["site"], key["participant_id"]
    return Caller(key["id"], key["role"], *reach, presented.request_id)


def _signed_on_caller(connection: Connection, token: SignedOn, request_id: str) -> Caller | None:
    study = studies.by_slugs(connection, [token.study]).get(token.study) if token.study else None
    if study is None and token.role != "admin":
        return None
    return Caller(
        f"oidc:{token.subject}", token.role, study["id"] if study else None, token.site, None, request_id
    )


def create_enrolment_code(
    connection: Connection, caller: Caller, study: str, code: str, new: NewEnrolmentCode
) -> EnrolmentCode:
    """It takes the place of any code that the person has not used yet."""
    access, person = authorise_person(connection, caller, study, code, STAFF)
    require_taking_part(person)
    letters = "".join(secrets.choice(_CODE_LETTERS) for _ in range(20))
    expires_at = clock.now(connection) + round(new.valid_hours * 3600 * SECOND)
    keys.replace_enrolment_code(connection, person["id"], hashed(letters), expires_at)
    audit(connection, access, "create", "enrolment-code", person["id"])
    spaced = "-".join(letters[start : start + 4] for start in range(0, 20, 4))
    return EnrolmentCode(code=spaced, expires_at=from_micros(expires_at))


def redeem_enrolment_code(connection: Connection, code: str, request_id: str) -> Enrolled:
    person_id = keys.use_enrolment_code(connection, hashed(code.upper().translate(_LOOK_ALIKES)))
    person = None if person_id is None else participants.by_id(connection, person_id)
    if person is None:
        raise Problem(404, "code: this code is unknown, used or expired. Ask the study for a new one.")
    require_taking_part(person)
    study = studies.by_id(connection, person["study_id"])
    access = admit(
        Caller("enrolment-code", "participant", study["id"], None, person_id, request_id), study, ANYONE
    )
    issued = _issue_in_study(connection, access, person_id, role="participant")
    return Enrolled(id=issued.id, key=issued.key, study=study["slug"], participant=person["code"])
