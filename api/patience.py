"""Telling a slow query from a database that has stopped answering.

A frozen server accepts a query and says nothing, so no driver's timeout can tell the two apart.
Whenever a call is slow, a new connection is tried: if that fails too, the caller gets a 503 at once.
"""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from db.engine import Database

AnswerT = TypeVar("AnswerT")
_SLOW_SECONDS = 1


class Patience:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.thread = ThreadPoolExecutor(1, "probe")  # The others may all be stuck.
        self.probe: asyncio.Future[bool] | None = None

    async def wait_for(self, work: asyncio.Future[AnswerT], at_most: float) -> AnswerT:
        """Raises TimeoutError. Work that has begun goes on, and may still commit."""
        deadline = time.monotonic() + at_most
        try:
            while not (await asyncio.wait([work], timeout=_SLOW_SECONDS))[0]:
                if (time.monotonic() > deadline or not await self._answers()) and not work.done():
                    raise TimeoutError
            return work.result()
        finally:
            work.cancel()

    def _answers(self) -> asyncio.Future[bool]:
        if self.probe is None or self.probe.done():
            self.probe = asyncio.get_running_loop().run_in_executor(self.thread, self.database.answers)
        return asyncio.shield(self.probe)
