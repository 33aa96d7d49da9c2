"""One clock for every host: the database's. All times are microseconds since 1970."""

import time

import sqlalchemy as sa

from db.engine import Connection, Database, is_postgres, notes

_WRITER_MARK = 7_401_001
_POSTGRES_NOW = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint"
_NOW = sa.text(f"SELECT {_POSTGRES_NOW}")
STAMP = sa.select(sa.literal_column(_POSTGRES_NOW, sa.BigInteger)).select_from(
    sa.text(f"pg_advisory_xact_lock_shared({_WRITER_MARK})")
)
_WRITERS = sa.text(
    "SELECT virtualtransaction FROM pg_locks WHERE locktype = 'advisory' AND objid = :mark"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
).bindparams(mark=_WRITER_MARK)


def now(connection: Connection) -> int:
    if is_postgres(connection):
        return int(connection.execute(_NOW).scalar_one())
    return time.time_ns() // 1000


def stamp(connection: Connection) -> int:
    """The time that this transaction writes on whatever it receives."""
    kept = notes(connection)
    if "stamp" not in kept:
        kept["stamp"] = connection.scalar(STAMP) if is_postgres(connection) else now(connection)
    return int(kept["stamp"])


def adopt_stamp(connection: Connection, taken: int) -> None:
    """For a query that had `STAMP` as a part of it."""
    notes(connection).setdefault("stamp", taken)


def stamp_no_earlier(connection: Connection, than: int) -> None:
    notes(connection)["stamp"] = max(stamp(connection), than)


def settled_now(database: Database) -> int:
    """The present, once every write stamped before it has ended.

    Reading "as of" such a time gives the same rows today and next year.
    """
    with database.writing() as connection:  # On SQLite, having the turn to write is proof enough.
        moment = now(connection)
        if is_postgres(connection):
            in_flight = set(connection.scalars(_WRITERS))
            while in_flight:
                time.sleep(0.005)
                in_flight &= set(connection.scalars(_WRITERS))
    return moment
