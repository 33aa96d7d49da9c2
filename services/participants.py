"""Enrolling, updating, reading and withdrawing participants."""

from datetime import datetime
from typing import Any

from pydantic import ValidationError

from db import clock, history, imports, participants
from db.columns import Values, from_micros, to_micros
from db.engine import Connection
from db.fields import from_stored, to_stored
from neurocourse.records.base import Instant, Label
from neurocourse.records.participant import Participant
from services.access import (
    ANYONE,
    STAFF,
    Access,
    Caller,
    audit,
    authorise,
    authorise_person,
    require_taking_part,
    within_reach,
)
from services.errors import Problem, from_validation, not_found
from services.freshness import mark_changed
from services.paging import Page, Paging, page_of
from services.validity import refuse_future
from services.webhooks import announce
from services.zones import record_move

_ZONE_FIELDS = {"timezone", "timezone_since"}


class ParticipantChange(Participant):
    """An omitted field stays as it is; null clears it."""

    timezone_since: Instant | None = None
    """When the person moved to `timezone`; null if they were always in it. By default now, or always
    if staff give a person their first zone."""


class ParticipantShown(Participant):
    participant: str
    enrolled_at: datetime
    withdrawn_at: datetime | None
    job: str | None = None
    """The job that this change queued, if the study has an active model."""


class ParticipantQuery(Paging):
    group: Label | None = None
    site: Label | None = None


def _shown(person: Values, job: str | None = None) -> ParticipantShown:
    times = {name: person[name] and from_micros(person[name]) for name in ("enrolled_at", "withdrawn_at")}
    return ParticipantShown(**from_stored(Participant, person), **times, participant=person["code"], job=job)


def put_participant(
    connection: Connection, caller: Caller, study: str, code: str, change: ParticipantChange
) -> tuple[ParticipantShown, bool]:
    """The person as stored, and whether they are new."""
    access = authorise(connection, caller, study, ANYONE)
    given = change.model_fields_set
    if caller.role == "participant":
        authorise_person(connection, caller, study, code, ANYONE)
        if not given <= _ZONE_FIELDS:
            raise Problem(403, "A participant key can change only `timezone` and `timezone_since`.")
    if caller.site is not None and "site" in given and change.site != caller.site:
        raise Problem(403, "site: this key enrols only into its own site.")
    refuse_future(ParticipantChange, change.__dict__, clock.stamp(connection), exempt=("start_date",))

    details = to_stored(Participant, {name: getattr(change, name) for name in given})
    as_new = {**dict.fromkeys(Participant.model_fields), "site": caller.site, **details}
    person = participants.enrol(connection, access.study["id"], code, as_new)
    if person is None:
        held = participants.lock(connection, access.study["id"], code)
        if held is not None and imports.disturb(connection, [held["import_id"]]):
            person = participants.update(connection, held["id"], as_new)
        elif held is None or not access.scope.covers(held):
            raise not_found("participant")
        else:
            return _update(connection, access, held, change, details), False
    audit(connection, access, "create", "participants", person["id"])
    return _shown(person), True


def _update(
    connection: Connection, access: Access, person: Values, change: ParticipantChange, details: Values
) -> ParticipantShown:
    if access.caller.role == "participant":
        require_taking_part(person)
    try:
        Participant(**from_stored(Participant, {**person, **details}))
    except ValidationError as error:
        raise from_validation(error.errors()) from None
    changes = {name: value for name, value in details.items() if value != person[name]}
    if "timezone_since" in change.model_fields_set:
        record_move(connection, person, to_micros(change.timezone_since) if change.timezone_since else None)
    elif "timezone" in changes and (person["timezone"] or access.caller.role == "participant"):
        record_move(connection, person, clock.stamp(connection))
    audit(connection, access, "update", "participants", person["id"])
    if not changes:
        return _shown(person)
    updated = change_details(connection, access, person, changes)
    return _shown(updated, mark_changed(connection, "participants", [(access, updated)]).get(person["id"]))


def change_details(connection: Connection, access: Access, person: Values, changes: dict[str, Any]) -> Values:
    history.keep(connection, "participants", [person], change="updated", actor=access.caller.id)
    if changes.get("group", person["group"]) != person["group"]:
        announce(connection, person["study_id"], "participant.group_changed", [person["id"]], result=None)
    return participants.update(connection, person["id"], changes)


def get_participant(connection: Connection, caller: Caller, study: str, code: str) -> ParticipantShown:
    access, person = authorise_person(connection, caller, study, code, ANYONE)
    audit(connection, access, "read", "participants", person["id"])
    return _shown(person)


def list_participants(connection: Connection, caller: Caller, study: str, options: ParticipantQuery) -> Page:
    access = authorise(connection, caller, study, STAFF)
    query = participants.listing(access.scope.people(), group=options.group, site=options.site)
    page = page_of(connection, query, ["participant"], options)
    audit(connection, access, options.audit_action, "participants", count=page.rows.num_rows)
    return page


def set_withdrawn(
    connection: Connection, caller: Caller, study: str, code: str, withdrawn: bool
) -> ParticipantShown:
    """A person may withdraw by themselves. Taking part again goes through staff."""
    access, _ = authorise_person(connection, caller, study, code, ANYONE if withdrawn else STAFF)
    person = within_reach(access, participants.lock(connection, access.study["id"], code))
    if withdrawn != (person["withdrawn_at"] is not None):
        when = clock.stamp(connection) if withdrawn else None
        person = change_details(connection, access, person, {"withdrawn_at": when})
        audit(connection, access, "withdraw" if withdrawn else "rejoin", "participants", person["id"])
    return _shown(person)
