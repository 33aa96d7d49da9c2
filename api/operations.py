"""Probes and metrics. They need no key, and say nothing about any study."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest

from api.calls import runtime_of, transact
from db.migrations import SchemaError, require_head
from services.errors import Problem
from services.health import queue_states
from services.kinds import QUEUES

router = APIRouter(tags=["operations"])

_JOBS = Gauge("neurocourse_jobs", "Unfinished jobs.", ["queue", "status"])
_OLDEST = Gauge(
    "neurocourse_oldest_queued_job_seconds", "How long the oldest queued job has waited.", ["queue"]
)


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
async def ready(request: Request) -> dict[str, str]:
    """The database answers and has this version's schema. Records are taken with or without a broker."""
    try:
        await transact(runtime_of(request), require_head, writes=False)
    except SchemaError as error:
        raise Problem(503, str(error), retry_after=10) from None
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    states = {
        (each.queue, each.status): each
        for each in await transact(runtime_of(request), queue_states, writes=False)
    }
    for queue in QUEUES:
        for status in ("queued", "running"):
            _JOBS.labels(queue, status).set(states[queue, status].jobs if (queue, status) in states else 0)
        _OLDEST.labels(queue).set(
            states[queue, "queued"].oldest_seconds if (queue, "queued") in states else 0
        )
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
