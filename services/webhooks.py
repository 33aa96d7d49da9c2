"""Subscribing to a study's events, and announcing them. Workers send what is announced."""

import base64
import secrets
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from db import clock, jobs, latest, studies, webhooks
from db.columns import Values, from_micros
from db.engine import Connection
from db.scope import Scope
from neurocourse.outcome import Schema
from services.access import STAFF, Access, Caller, audit, authorise
from services.errors import Problem, invalid, not_found
from services.kinds import Standing
from services.paging import Page, Paging, page_of
from services.receivers import why_refused
from services.runtime import settings_of

Event = Literal["job.ended", "participant.group_changed", "participant.alert"]
SECRET_PREFIX = "whsec_"
MAX_WEBHOOKS = 100


class NewWebhook(Schema):
    model_config = ConfigDict(json_schema_extra={"examples": [{"url": "https://hooks.example.org/study"}]})

    url: str = Field(max_length=2000)
    """On a host that the operator has listed."""
    events: list[Event] = Field(default=list(get_args(Event)), min_length=1)


class Webhook(BaseModel):
    id: str
    url: str
    events: list[Event]
    role: str = Field(description="With `site`, the reach of the key that made it.")
    site: str | None
    created_at: datetime
    stopped: str | None = Field(description="Why it gets no more messages.")


class IssuedWebhook(Webhook):
    secret: str = Field(description="Verifies its messages. Shown only this once.")


class DeliveryQuery(Paging):
    status: Literal["pending", "delivered", "failed"] | None = None


def why_stopped(webhook: Values, now: int) -> str | None:
    if webhook["gone_at"] is not None:
        return "The receiver answered 410 Gone."
    if webhook["revoked_at"] is not None or (webhook["expires_at"] or now + 1) <= now:
        return "The key that made this webhook has expired or been revoked."
    return None


def _shown(webhook: Values, now: int) -> Webhook:
    return Webhook.model_validate(
        {**webhook, "created_at": from_micros(webhook["created_at"]), "stopped": why_stopped(webhook, now)}
    )


def _within_reach(connection: Connection, access: Access) -> dict[str, Values]:
    """A key shares its webhooks with the keys that have the same reach, so that it can be replaced."""
    caller = access.caller
    return {
        webhook["id"]: webhook
        for webhook in webhooks.of_study(connection, access.study["id"])
        if caller.role == "admin" or (webhook["role"], webhook["site"]) == (caller.role, caller.site)
    }


def _authorise(connection: Connection, caller: Caller, study: str, webhook_id: str) -> Access:
    access = authorise(connection, caller, study, STAFF)
    if webhook_id not in _within_reach(connection, access):
        raise not_found("webhook")
    return access


def create_webhook(connection: Connection, caller: Caller, study: str, new: NewWebhook) -> IssuedWebhook:
    access = authorise(connection, caller, study, STAFF)
    if not webhooks.is_key(connection, caller.id):
        raise Problem(
            403, "A webhook lasts as long as the key that makes it, so use a key and not a sign-on token."
        )
    if refusal := why_refused(new.url, settings_of(connection).webhook_hosts):
        raise invalid("url", refusal)
    studies.lock(connection, access.study["id"])
    if len(webhooks.of_study(connection, access.study["id"])) >= MAX_WEBHOOKS:
        raise Problem(409, f"A study has at most {MAX_WEBHOOKS} webhooks. Delete one first.")
    webhook_id = secrets.token_hex(8)
    secret = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    owners = {"study_id": access.study["id"], "key_id": caller.id}
    events = sorted(set(new.events))
    webhooks.add(connection, {"id": webhook_id, "url": new.url, "events": events, "secret": secret, **owners})
    audit(connection, access, "create", "webhook", reference=webhook_id)
    made = _shown(_within_reach(connection, access)[webhook_id], clock.now(connection))
    return IssuedWebhook(**dict(made), secret=secret)


def list_webhooks(connection: Connection, caller: Caller, study: str) -> list[Webhook]:
    access, now = authorise(connection, caller, study, STAFF), clock.now(connection)
    return [_shown(webhook, now) for webhook in _within_reach(connection, access).values()]


def delete_webhook(connection: Connection, caller: Caller, study: str, webhook_id: str) -> None:
    access = _authorise(connection, caller, study, webhook_id)
    webhooks.delete(connection, webhook_id)
    audit(connection, access, "delete", "webhook", reference=webhook_id)


def ping_webhook(connection: Connection, caller: Caller, study: str, webhook_id: str) -> str:
    """Queues a message about nothing, and gives its id."""
    access = _authorise(connection, caller, study, webhook_id)
    message = _message(webhook_id, "webhook.ping", None, {})
    webhooks.enqueue(connection, [message])
    audit(connection, access, "ping", "webhook", reference=webhook_id)
    return str(message["id"])


def list_deliveries(
    connection: Connection, caller: Caller, study: str, webhook_id: str, options: DeliveryQuery
) -> Page:
    access = _authorise(connection, caller, study, webhook_id)
    query = webhooks.listing(webhook_id, options.status)
    page = page_of(connection, query, ["created_at", "id"], options, newest_first=True)
    audit(connection, access, options.audit_action, "webhook", count=page.rows.num_rows, reference=webhook_id)
    return page


def redeliver(connection: Connection, caller: Caller, study: str, webhook_id: str, message_id: str) -> None:
    access = _authorise(connection, caller, study, webhook_id)
    due = {"status": "pending", "next_attempt_at": clock.now(connection)}
    if not webhooks.update_message(connection, due, id=message_id, webhook_id=webhook_id):
        raise not_found("delivery")
    audit(connection, access, "redeliver", "webhook", reference=webhook_id)


def _message(webhook_id: str, event: str, person: int | None, ids: Mapping[str, str | None]) -> Values:
    about = {"participant_id": person, "event": event, "ids": ids}
    return {"id": f"msg_{secrets.token_hex(16)}", "webhook_id": webhook_id, **about}


def _listeners(connection: Connection, study_id: int, event: Event) -> dict[str, Scope]:
    return {
        webhook["id"]: Scope(study_id, webhook["role"], webhook["site"])
        for webhook in webhooks.of_study(connection, study_id, hold=True)
        if event in webhook["events"] and not why_stopped(webhook, clock.stamp(connection))
    }


def announce(
    connection: Connection, study_id: int, event: Event, participant_ids: Sequence[int], **ids: str | None
) -> None:
    """Queue, in this transaction, a message about each person to each webhook whose key can see them.

    `ids` join the study's slug and the person's code in the message. Never pass a code or a health value.
    """
    if participant_ids and (listeners := _listeners(connection, study_id, event)):
        messages = [
            _message(webhook_id, event, person["id"], ids)
            for person in webhooks.hold_people(connection, participant_ids)
            for webhook_id, scope in listeners.items()
            if scope.covers(person)
        ]
        webhooks.enqueue(connection, messages)


def announce_ending(connection: Connection, job: Values) -> None:
    if job["participant_id"] is not None:
        announce(connection, job["study_id"], "job.ended", [job["participant_id"]], job=job["id"])
        return
    messages = [
        _message(webhook_id, "job.ended", None, {"job": job["id"]})
        for webhook_id, scope in _listeners(connection, job["study_id"], "job.ended").items()
        if jobs.get(connection, job["id"], scope.jobs([]))
    ]
    webhooks.enqueue(connection, messages)


def announce_new_groups(
    connection: Connection, study_id: int, standing: Standing, results: Sequence[Values]
) -> None:
    """Call it with what `latest.save` is about to be given."""
    if not standing.groups:
        return

    def groups(result: Values) -> list[object]:
        return [(result["value"] or {}).get(name) for name in standing.groups]

    before = latest.of_people(connection, standing.key, [result["person"] for result in results])
    moved = [
        result["person"]
        for result in results
        if (old := before.get(result["person"]))
        and old["computed_revision"] <= result["seen"]
        and groups(old) != groups(result)
    ]
    announce(connection, study_id, "participant.group_changed", moved, result=standing.key)
