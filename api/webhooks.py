"""Webhooks and their delivery log."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from api.calls import Authenticated, S, StudySlug
from api.lists import Listing, documented, list_response
from services import webhooks

router = APIRouter(tags=["webhooks"])
W = S + "/webhooks/{webhook_id}"


class Queued(BaseModel):
    id: str


@router.post(S + "/webhooks", status_code=201)
async def create_webhook(
    call: Authenticated, study: StudySlug, new: webhooks.NewWebhook
) -> webhooks.IssuedWebhook:
    """It hears of what this key can see. Messages hold ids only, signed as Standard Webhooks specifies."""
    return await call.write(webhooks.create_webhook, study, new)


@router.get(S + "/webhooks")
async def list_webhooks(call: Authenticated, study: StudySlug) -> Listing[webhooks.Webhook]:
    return Listing(items=await call.read(webhooks.list_webhooks, study), next=None)


@router.delete(W, status_code=204)
async def delete_webhook(call: Authenticated, study: StudySlug, webhook_id: str) -> None:
    """Its waiting messages and its log go with it."""
    await call.write(webhooks.delete_webhook, study, webhook_id)


@router.post(W + "/ping", status_code=202)
async def ping_webhook(call: Authenticated, study: StudySlug, webhook_id: str) -> Queued:
    """Queues a message of the type `webhook.ping`, to try a receiver."""
    return Queued(id=await call.write(webhooks.ping_webhook, study, webhook_id))


@router.get(W + "/deliveries", **documented())
async def list_deliveries(
    call: Authenticated,
    study: StudySlug,
    webhook_id: str,
    options: Annotated[webhooks.DeliveryQuery, Query()],
) -> Response:
    """Each message and how its last attempt went, newest first."""
    return await list_response(
        call, webhooks.list_deliveries, study, webhook_id, options=options, name="deliveries"
    )


@router.post(W + "/deliveries/{message_id}/retry", status_code=202)
async def redeliver(call: Authenticated, study: StudySlug, webhook_id: str, message_id: str) -> Queued:
    """Sends the message again now, under the same id."""
    await call.write(webhooks.redeliver, study, webhook_id, message_id)
    return Queued(id=message_id)
