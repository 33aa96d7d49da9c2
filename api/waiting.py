"""`?wait=`: one poller checks every awaited job, so a waiting request holds no thread or connection."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import Query

from api.calls import Call, transact
from db import jobs
from services.jobs import AnyJob, get_job
from services.runtime import Runtime

_POLL_SECONDS = 0.02
MAX_WAIT_SECONDS = 3600

Wait = Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the job to end.")]


class Poller:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.awaited: dict[asyncio.Event, str] = {}
        self.has_work = asyncio.Event()

    async def wait(self, job_id: str, seconds: float) -> None:
        ended = asyncio.Event()
        self.awaited[ended] = job_id
        self.has_work.set()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), seconds)
        finally:
            del self.awaited[ended]

    async def run(self) -> None:
        while await self.has_work.wait():
            await asyncio.sleep(_POLL_SECONDS)
            if self.awaited:
                await self._poll(dict(self.awaited))
            else:
                self.has_work.clear()

    async def _poll(self, awaited: dict[asyncio.Event, str]) -> None:
        ids = list(set(awaited.values()))
        try:
            going = await transact(
                self.runtime, lambda connection: jobs.still_unfinished(connection, ids), writes=False
            )
        except Exception:  # The database may be back before the waits run out.
            await asyncio.sleep(0.5)
            return
        for ended, job_id in awaited.items():
            if job_id not in going:
                ended.set()


async def awaited(call: Call, job: AnyJob, seconds: float) -> AnyJob:
    if not seconds or job.status not in jobs.UNFINISHED:
        return job
    await call.request.app.state.poller.wait(job.id, seconds)
    return await call.read(get_job, job.id)
