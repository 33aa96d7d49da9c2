"""Connections and the two kinds of transaction."""

import errno
import fcntl
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json, to_json
from sqlalchemy import Connection
from sqlalchemy.pool import ConnectionPoolEntry

__all__ = ["Connection", "Database", "is_postgres", "is_unavailable", "json_text", "lost_its_owner", "notes"]

POOL_SIZE = 10
_IDLE_SECONDS = 0.5
_POSTGRES_OPTIONS = {
    "connect_timeout": 2,
    # A host that has vanished is noticed in seconds, not hours.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}
# A frozen process must not hold row locks for ever.
_POSTGRES_SETTINGS = "-c idle_in_transaction_session_timeout=10s -c jit=off"
_SQLITE_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")


def is_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def is_unavailable(error: BaseException) -> bool:
    """Whether the database is down, busy or full, so that the same call may work later."""
    if isinstance(error, sa.exc.DBAPIError) and error.connection_invalidated:
        return True
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return isinstance(error, sa.exc.OperationalError | sa.exc.TimeoutError)


def lost_its_owner(error: BaseException) -> bool:
    """Whether a row was refused because what it belongs to was deleted after this transaction had read it."""
    return isinstance(error, sa.exc.IntegrityError) and getattr(error.orig, "sqlstate", None) == "23503"


def json_text(value: Any) -> str:
    return to_json(value, inf_nan_mode="null").decode()


class Database:
    def __init__(self, url: str) -> None:
        address = sa.make_url(url)
        self.file = Path(address.database or "") if address.get_backend_name() == "sqlite" else None
        if not self.file:
            options = " ".join([_POSTGRES_SETTINGS, *address.normalized_query.get("options", ())])
            address = address.update_query_dict({"options": options})
        self.engine = sa.create_engine(
            address,
            pool_size=POOL_SIZE,
            max_overflow=POOL_SIZE,
            pool_timeout=3,
            pool_use_lifo=True,
            hide_parameters=True,
            json_serializer=json_text,
            json_deserializer=from_json,
            connect_args={"timeout": 30} if self.file else _POSTGRES_OPTIONS,
        )
        if self.file:
            sa.event.listen(self.engine, "connect", _prepare_sqlite)
        else:
            sa.event.listen(self.engine, "checkout", _check_if_it_was_idle)
            sa.event.listen(self.engine, "handle_error", _leave_a_read_only_server)

    @contextmanager
    def reading(self, *, snapshot: bool = False) -> Iterator[Connection]:
        """A transaction that only reads. With `snapshot`, all its queries see one moment."""
        with self.engine.connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
            elif snapshot:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            with _own_notes(connection):
                yield connection
                # A rollback would make psycopg forget its prepared statements.
                connection.commit()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that commits unless its block raises. Keep it short: SQLite has one writer."""
        with self._turn_to_write(), self.engine.connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            with _own_notes(connection):
                yield connection
                connection.commit()

    def answers(self) -> bool:
        """Whether a new connection can be made, whatever has become of the pooled ones."""
        if self.file:
            return True
        try:
            sa.create_engine(
                self.engine.url, poolclass=sa.NullPool, connect_args=_POSTGRES_OPTIONS
            ).connect().close()
        except sa.exc.DBAPIError:
            return False
        return True

    def drop_deleted_pages(self) -> bool:
        """Empty SQLite's log, which still holds deleted content. False if a reader was in the way."""
        if not self.file:
            return True
        with self._turn_to_write(), self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout = 200")
            busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            connection.exec_driver_sql("PRAGMA busy_timeout = 30000")
        return not busy

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        """SQLite's own lock is polled, so a busy writer could keep it from the others for ever.

        Whoever waits holds the turnstile, so the last writer cannot come straight back in.
        """
        with ExitStack() as held:
            if self.file:
                lock = held.enter_context(self.file.with_suffix(".lock").open("ab", buffering=0))
                with self.file.with_suffix(".turnstile").open("ab", buffering=0) as turnstile:
                    fcntl.flock(turnstile, fcntl.LOCK_EX)
                    fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def notes(connection: Connection) -> dict[str, Any]:
    """Scratch space that lasts as long as the transaction."""
    found: dict[str, Any] = connection.info["notes"]
    return found


@contextmanager
def _own_notes(connection: Connection) -> Iterator[None]:
    info = connection.info
    info["notes"] = {}
    try:
        yield
    finally:
        info.pop("notes", None)


def _check_if_it_was_idle(connection: Any, record: ConnectionPoolEntry, _proxy: object) -> None:
    """The server may have restarted meanwhile. A busy connection is spared the round trip."""
    now = time.monotonic()
    last_used, record.info["last_used"] = record.info.get("last_used", now), now
    if now - last_used > _IDLE_SECONDS:
        try:
            connection.autocommit = True  # Or this would begin the caller's transaction.
            connection.execute("")
            connection.autocommit = False
        except connection.Error as error:
            raise sa.exc.InvalidatePoolError from error


def _leave_a_read_only_server(context: sa.engine.ExceptionContext) -> None:
    """After a failover, a new connection finds the new primary. Some hosts also answer a full disk this way."""
    if getattr(context.original_exception, "sqlstate", None) == "25006":
        context.is_disconnect = True


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # We say BEGIN ourselves.
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
