"""Record posts await one writer, which commits whatever has queued in a single transaction.

A commit costs far more than a row, so under load many posts share one; alone, a post waits for nobody.
"""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from api.calls import patience
from db.engine import is_unavailable
from services.posting import Answer, Post, post_records
from services.runtime import Runtime

_RECORDS_A_BATCH = 500
_LONGEST_BATCH_SECONDS = 20


Result = list[Answer] | Exception


class Writer:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.waiting: asyncio.Queue[tuple[Post, asyncio.Future[Result]]] = asyncio.Queue()

    async def post(self, post: Post) -> list[Answer]:
        """Returns once the records are committed."""
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self.waiting.put_nowait((post, future))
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
                posts = [post for post, _ in batch]
                writing = asyncio.get_running_loop().run_in_executor(thread, self._write, posts)
                try:
                    results = await patience(self.runtime).wait_for(writing, _LONGEST_BATCH_SECONDS)
                except TimeoutError as error:
                    while not self.waiting.empty():
                        batch.append(self.waiting.get_nowait())
                    results = [error] * len(batch)
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)

    def _write(self, posts: list[Post]) -> Sequence[Result]:
        try:
            with self.runtime.writing() as connection:
                return post_records(connection, posts)
        except Exception as error:
            if len(posts) == 1 or is_unavailable(error):
                return [error] * len(posts)
        # One of them broke the transaction, and must not fail its neighbours.
        return [self._write([post])[0] for post in posts]
