"""Who is calling, what their role allows, and the audit row for what they did."""

from dataclasses import dataclass
from typing import Literal

from db import participants, studies
from db.columns import Values
from db.engine import Connection, notes
from db.scope import Scope
from services.errors import Problem, not_found

Role = Literal["admin", "researcher", "hospital", "participant"]
Roles = tuple[Role, ...]

ADMIN: Roles = ("admin",)
RESEARCH: Roles = ("admin", "researcher")
STAFF: Roles = ("admin", "researcher", "hospital")
ANYONE: Roles = ("admin", "researcher", "hospital", "participant")


@dataclass(frozen=True, slots=True)
class Caller:
    id: str
    role: Role
    study_id: int | None = None
    site: str | None = None
    participant_id: int | None = None
    request_id: str | None = None


@dataclass(frozen=True)
class SignedOn:
    """What a verified sign-on token says of its bearer."""

    subject: str
    role: Role
    study: str | None
    site: str | None


OPERATOR = Caller("operator", "admin")
"""Whoever runs a command on the server itself."""
SERVICE = Caller("service", "admin")
"""The workers, for what they do unasked."""


@dataclass(frozen=True, slots=True)
class Access:
    """A caller who has been let into a study."""

    caller: Caller
    study: Values
    scope: Scope


def require_role(caller: Caller, roles: Roles) -> None:
    if caller.role not in roles:
        raise Problem(403, f"A {caller.role} key cannot do this. It takes the role {' or '.join(roles)}.")


def admit(caller: Caller, study: Values | None, roles: Roles) -> Access:
    if study is None or (caller.role != "admin" and caller.study_id != study["id"]):
        raise not_found("study")
    require_role(caller, roles)
    return Access(caller, study, Scope(study["id"], caller.role, caller.site, caller.participant_id))


def authorise(connection: Connection, caller: Caller, study: str, roles: Roles) -> Access:
    return admit(caller, studies.by_slugs(connection, [study]).get(study), roles)


def within_reach(access: Access, person: Values | None) -> Values:
    if person is None or not access.scope.covers(person):
        raise not_found("participant")
    return person


def authorise_person(
    connection: Connection, caller: Caller, study: str, code: str, roles: Roles
) -> tuple[Access, Values]:
    access = authorise(connection, caller, study, roles)
    return access, within_reach(
        access, participants.by_codes(connection, access.study["id"], [code]).get(code)
    )


def require_taking_part(person: Values) -> None:
    if person["withdrawn_at"] is not None:
        raise Problem(403, "This participant has withdrawn, so no new data is taken.")


def audit(
    connection: Connection,
    access: Access,
    action: str,
    subject: str,
    participant_id: int | None = None,
    *,
    count: int | None = None,
    reference: str | None = None,
) -> None:
    """Note an entry, which the transaction writes as it ends. `reference` is a job's, key's or file's id."""
    caller = access.caller
    notes(connection).setdefault("audit", []).append(
        {
            "study_id": access.study["id"],
            "actor": caller.id,
            "role": caller.role,
            "action": action,
            "subject": subject,
            "participant_id": participant_id,
            "count": count,
            "reference": reference,
            "request_id": caller.request_id,
        }
    )
