"""The gateway."""

import asyncio
import gc
import socket
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import uvicorn
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

import neurocourse
from api import (
    archive,
    emg,
    imports,
    jobs,
    operations,
    participants,
    prompts,
    records,
    studies,
    uploads,
    webhooks,
)
from api.console import routes as console
from api.edge import Edge
from api.fhir import routes as fhir
from api.posts import RecordPosts
from api.problems import DOCUMENTED, answer_with_problems
from api.rate import RateLimit
from api.waiting import Poller
from api.writer import Writer
from db.engine import POOL_SIZE
from db.migrations import require_current
from services.logs import configure_logging
from services.runtime import Runtime

# Routes are tried in order.
_ROUTERS = (
    records,
    participants,
    prompts,
    emg,
    uploads,
    imports,
    jobs,
    studies,
    fhir,
    webhooks,
    archive,
    operations,
    console,
)
_DESCRIPTION = """Send `Authorization: Bearer KEY`. Errors are RFC 9457 problem documents. Lists are `{items, next}`;
`?format=csv` or `parquet` streams everything. A call that starts a job answers 202; `?wait=SECONDS` waits for it."""
_DRAIN_SECONDS = 15
# More than a batch of posts holds at once, so that most objects are gone before any collection.
_OBJECTS_A_COLLECTION = 20_000
# Longer than a proxy keeps an idle connection, or it could send a request into one that is closing.
_KEEP_ALIVE_SECONDS = 130


def create_app(runtime: Runtime) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(POOL_SIZE))
        app.state.writer, app.state.poller = Writer(runtime), Poller(runtime)
        running = [asyncio.create_task(each.run()) for each in (app.state.writer, app.state.poller)]
        yield
        for task in running:
            task.cancel()

    app: FastAPI = FastAPIOffline(
        title="neurocourse",
        version=neurocourse.__version__,
        description=_DESCRIPTION,
        lifespan=lifespan,
        responses=DOCUMENTED,
        redoc_url=None,
        # It would hand paths and refused values to any OpenTelemetry exporter on the host.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        strict_content_type=False,
        separate_input_output_schemas=False,
    )
    settings = runtime.settings
    app.state.runtime, app.state.rate_limit, app.state.issuer = runtime, RateLimit(settings), None
    if settings.oidc_issuer:
        from services.sign_on import Issuer  # Its cryptography is slow to load.

        app.state.issuer = Issuer(settings)
    for module in _ROUTERS:
        app.include_router(module.router)
    answer_with_problems(app)
    app.add_middleware(RecordPosts)
    app.add_middleware(Edge, body_limit=round(settings.max_json_mb * 2**20))
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "If-Match", "If-None-Exist", "Prefer"],
            expose_headers=["Content-Location", "ETag", "Location", "Retry-After", "X-Request-ID"],
        )
    return app


def run_gateway(host: str, port: int, listening_fd: int | None = None) -> None:
    configure_logging()
    runtime = Runtime()
    require_current(runtime.database)
    app = create_app(runtime)
    gc.freeze()  # Or every full collection walks all that was loaded, in the middle of requests.
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    config = uvicorn.Config(
        app,
        host,
        port,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    uvicorn.Server(config).run(None if listening_fd is None else [socket.socket(fileno=listening_fd)])
