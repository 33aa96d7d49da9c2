"""Sends webhook messages, signed as Standard Webhooks specifies.

Each webhook with messages due has a task of its own, so a slow receiver keeps only itself waiting.
"""

import asyncio
import base64
import hmac
import random
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import httpx
from pydantic_core import to_json

import neurocourse
from db import clock, participants, webhooks
from db.columns import SECOND, Values, from_micros
from services.logs import failure, log
from services.receivers import why_refused
from services.runtime import Runtime
from services.webhooks import SECRET_PREFIX, why_stopped

_HOUR = 3600
RETRY_AFTER_SECONDS = (5, 60, 300, 1800, 2 * _HOUR, 5 * _HOUR, 10 * _HOUR, 14 * _HOUR, 20 * _HOUR, 24 * _HOUR)
ANSWER_SECONDS = 15
_LEASE = 2 * ANSWER_SECONDS * SECOND
_POLL_SECONDS = 0.5
_OVERLOADED = (429, 502, 503, 504)
_LONGEST_REST_SECONDS = 300
_LOG_KEPT = 30 * 24 * _HOUR * SECOND


@dataclass(frozen=True)
class Attempt:
    webhook: Values
    message: Values
    body: bytes
    stopped: str | None


@dataclass(frozen=True)
class Reply:
    status: int | None = None
    error: str | None = None
    retry_after: int = 0


def signed_headers(secret: str, message_id: str, body: bytes) -> dict[str, str]:
    timestamp = str(int(time.time()))
    key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "user-agent": f"neurocourse/{neurocourse.__version__}",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }


def begin_attempt(runtime: Runtime, webhook_id: str) -> Attempt | None:
    with runtime.writing() as connection:
        message = webhooks.claim(connection, webhook_id, _LEASE)
        webhook = webhooks.get(connection, webhook_id)
        if message is None or webhook is None:
            return None
        person = message["participant_id"] and participants.by_id(connection, message["participant_id"])
    ids = {"study": webhook["study"], "participant": person["code"] if person else None, **message["ids"]}
    body = to_json({"type": message["event"], "timestamp": from_micros(message["created_at"]), "data": ids})
    return Attempt(webhook, message, body, why_stopped(webhook, message["last_attempt_at"]))


async def send(runtime: Runtime, attempt: Attempt, tls: ssl.SSLContext) -> Reply:
    url = attempt.webhook["url"]
    if attempt.stopped:
        return Reply(error=attempt.stopped)
    if refusal := why_refused(url, runtime.settings.webhook_hosts):  # The list may have changed.
        return Reply(error=f"Not sent: {refusal}.")
    headers = signed_headers(attempt.webhook["secret"], attempt.message["id"], attempt.body)
    try:
        async with (
            asyncio.timeout(ANSWER_SECONDS),
            httpx.AsyncClient(verify=tls, trust_env=False, follow_redirects=False, timeout=None) as client,
            client.stream("POST", url, content=attempt.body, headers=headers) as response,  # Left unread.
        ):
            status, pause = response.status_code, response.headers.get("retry-after", "")
    except TimeoutError:
        return Reply(error=f"No answer in {ANSWER_SECONDS} s.")
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        is_tls = "CERTIFICATE_VERIFY_FAILED" in str(error)
        return Reply(
            error="Its certificate is not trusted." if is_tls else f"No answer ({type(error).__name__})."
        )
    if 200 <= status < 300:
        return Reply(status)
    cause = "Redirects are not followed." if 300 <= status < 400 else "The receiver did not answer 2xx."
    return Reply(status, cause, _seconds_to_wait(pause))


def _seconds_to_wait(retry_after: str) -> int:
    """The header is a number of seconds or a date."""
    if retry_after.isdecimal() and len(retry_after) < 10:
        return int(retry_after)
    with suppress(ValueError, OverflowError):
        return round(parsedate_to_datetime(retry_after).timestamp() - time.time())
    return 0


def end_attempt(runtime: Runtime, attempt: Attempt, reply: Reply) -> None:
    tries, is_gone = attempt.message["attempts"], reply.status == 410
    changes = {"response_status": reply.status, "error": reply.error, "next_attempt_at": None}
    with runtime.writing() as connection:
        if is_gone:
            webhooks.mark_gone(connection, attempt.webhook["id"])
        if reply.error is None:
            changes["status"] = "delivered"
        elif is_gone or attempt.stopped or tries > len(RETRY_AFTER_SECONDS):
            changes["status"] = "failed"
        else:
            pause = max(RETRY_AFTER_SECONDS[tries - 1], min(reply.retry_after, RETRY_AFTER_SECONDS[-1]))
            changes["next_attempt_at"] = clock.now(connection) + round(
                pause * random.uniform(1, 1.1) * SECOND
            )
        webhooks.update_message(connection, changes, id=attempt.message["id"], attempts=tries)
    log.info("webhook attempt", message=attempt.message["id"], attempt=tries, status=reply.status)


async def _drain(runtime: Runtime, webhook_id: str, tls: ssl.SSLContext) -> None:
    try:
        while attempt := await asyncio.to_thread(begin_attempt, runtime, webhook_id):
            reply = await send(runtime, attempt, tls)
            await asyncio.to_thread(end_attempt, runtime, attempt, reply)
            if reply.status in _OVERLOADED:  # Its other messages would each spend a try, and add to the load.
                await asyncio.sleep(
                    min(max(reply.retry_after, RETRY_AFTER_SECONDS[0]), _LONGEST_REST_SECONDS)
                )
    except Exception as error:  # The message's lease runs out, and it is tried again.
        log.warning("webhook failed", webhook=webhook_id, **failure(error))


async def _deliver_for_ever(runtime: Runtime) -> None:
    tls = ssl.create_default_context()
    draining: dict[str, asyncio.Task[None]] = {}

    def due() -> list[str]:
        with runtime.reading() as connection:
            return webhooks.with_due_messages(connection)

    while True:
        await asyncio.sleep(_POLL_SECONDS)
        draining = {webhook_id: task for webhook_id, task in draining.items() if not task.done()}
        try:
            for webhook_id in set(await asyncio.to_thread(due)) - draining.keys():
                draining[webhook_id] = asyncio.create_task(_drain(runtime, webhook_id, tls))
        except Exception as error:
            log.warning("chore failed", chore="webhooks", **failure(error))


def deliver_for_ever(runtime: Runtime) -> None:
    asyncio.run(_deliver_for_ever(runtime))


def trim_delivery_log(runtime: Runtime) -> None:
    with runtime.writing() as connection:
        webhooks.delete_finished(connection, _LOG_KEPT)
