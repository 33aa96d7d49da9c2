"""A process's database and broker, and the transactions that use cases run in."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from db import audit
from db.engine import Connection, Database, notes
from services.settings import Settings

if TYPE_CHECKING:
    from services.broker import Broker

_CHECKPOINT_TRIES = 10


class Runtime:
    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.database = Database(self.settings.database_address())

    @cached_property
    def broker(self) -> "Broker":
        from services.broker import Broker  # Celery is slow to load, and most commands need none.

        return Broker(self.settings)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Commits the block's writes together with their audit rows, then runs what waited for that."""
        with self.database.writing() as connection:
            kept = notes(connection)
            kept["settings"] = self.settings
            yield connection
            audit.append(connection, kept.get("audit", []))
        for action in kept.get("after_commit", []):
            action(self)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """What the block read is in the audit trail before it ends, and so before anyone sees it."""
        with self.database.reading() as connection:
            kept = notes(connection)
            kept["settings"] = self.settings
            yield connection
        if "audit" in kept:
            with self.database.writing() as connection:
                audit.append(connection, kept["audit"])


def after_commit(connection: Connection, action: Callable[[Runtime], object]) -> None:
    notes(connection).setdefault("after_commit", []).append(action)


def drop_deleted_pages(runtime: Runtime) -> None:
    """If a long read stays in the way, the workers' periodic checkpoint finishes this."""
    for _ in range(_CHECKPOINT_TRIES):
        if runtime.database.drop_deleted_pages():
            return
        time.sleep(0.1)


def settings_of(connection: Connection) -> Settings:
    settings: Settings = notes(connection)["settings"]
    return settings
