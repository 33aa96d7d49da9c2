"""Record posts await one writer, which commits whatever has queued in a single transaction.

A commit costs far more than a row, so under load many posts share one; alone, a post waits for nobody.
"""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from api.calls import patience
from db.engine import is_unavailable
from services.keys import Credential, identify, unauthenticated
from services.kinds import RecordKind
from services.posting import Answer, Post, post_records
from services.runtime import Runtime

_RECORDS_A_BATCH = 500
_LONGEST_BATCH_SECONDS = 20


@dataclass(slots=True)
class Request:
    credential: Credential
    request_id: str
    study: str
    code: str
    kind: RecordKind
    items: Sequence[Any]


Result = list[Answer] | Exception


class Writer:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.waiting: asyncio.Queue[tuple[Request, asyncio.Future[Result]]] = asyncio.Queue()

    async def post(self, request: Request) -> list[Answer]:
        """Returns once the records are committed."""
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self.waiting.put_nowait((request, future))
        result = await future
        if isinstance(result, Exception):
            raise result
        return result

    async def run(self) -> None:
        # A thread of its own, so that slow reads cannot keep ratings waiting.
        with ThreadPoolExecutor(1, "writer") as thread:
            while True:
                batch = [await self.waiting.get()]
                size = len(batch[0][0].items)
                while size < _RECORDS_A_BATCH and not self.waiting.empty():
                    batch.append(self.waiting.get_nowait())
                    size += len(batch[-1][0].items)
                requests = [request for request, _ in batch]
                writing = asyncio.get_running_loop().run_in_executor(thread, self._write, requests)
                try:
                    results = await patience(self.runtime).wait_for(writing, _LONGEST_BATCH_SECONDS)
                except TimeoutError as error:
                    while not self.waiting.empty():
                        batch.append(self.waiting.get_nowait())
                    results = [error] * len(batch)
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)

    def _write(self, requests: list[Request]) -> list[Result]:
        try:
            return self._commit(requests)
        except Exception as error:
            if len(requests) == 1 or is_unavailable(error):
                return [error] * len(requests)
        # One of them broke the transaction, and must not fail its neighbours.
        return [self._write([request])[0] for request in requests]

    def _commit(self, requests: list[Request]) -> list[Result]:
        with self.runtime.writing() as connection:
            callers = identify(connection, [(request.credential, request.request_id) for request in requests])
            posts = [
                Post(caller, request.study, request.code, request.kind, request.items)
                for caller, request in zip(callers, requests, strict=True)
                if caller is not None
            ]
            answers = iter(post_records(connection, posts))
            return [unauthenticated() if caller is None else next(answers) for caller in callers]
