"""A whole database as one file that either kind of database can be restored from.

The file is a zip of manifest.json and an Arrow stream for each table. Tables are reflected, not taken
from today's definitions, so a backup of any older schema restores and is then migrated.
"""

import json
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import sqlalchemy as sa

from db import migrations
from db.bulk import arrow_batches, arrow_schema, load_rows
from db.engine import Connection, Database, is_postgres
from db.files import IDENTIFIED
from neurocourse.errors import InputError

FORMAT = 1
_NOT_DATA = ("alembic_version", "chores")
_ROWS_A_BATCH = 20_000
_BLOBS_A_BATCH = 8


def _reflect(connection: Connection) -> sa.MetaData:
    found = sa.MetaData()
    found.reflect(connection)
    return found


def _data_tables(connection: Connection) -> list[sa.Table]:
    """Each after those that it refers to."""
    return [table for table in _reflect(connection).sorted_tables if table.name not in _NOT_DATA]


def write_backup(database: Database, file: IO[bytes]) -> dict[str, int]:
    """From one snapshot, while the service runs. Gives the rows of each table."""
    with database.reading(snapshot=True) as connection, zipfile.ZipFile(file, "w") as archive:
        revision = migrations.revision_of(connection)
        if revision is None:
            raise InputError(
                "This database holds nothing. Check NEUROCOURSE_DATA_DIR or NEUROCOURSE_DATABASE_URL."
            )
        tables = _data_tables(connection)
        rows = {table.name: _write_table(connection, table, archive) for table in tables}
        manifest = {
            "format": FORMAT,
            "revision": revision,
            "rows": rows,
            "last_ids": _last_ids(connection, tables),
        }
        archive.writestr("manifest.json", json.dumps(manifest))
    return rows


def _write_table(connection: Connection, table: sa.Table, archive: zipfile.ZipFile) -> int:
    columns = [sa.cast(c, sa.Text).label(c.name) if isinstance(c.type, sa.JSON) else c for c in table.c]
    has_bulky_rows = any(isinstance(column.type, sa.LargeBinary) for column in table.c)
    batch_rows, written = _BLOBS_A_BATCH if has_bulky_rows else _ROWS_A_BATCH, 0
    with (
        archive.open(f"{table.name}.arrows", "w", force_zip64=True) as entry,
        pa.ipc.new_stream(
            entry, arrow_schema(columns), options=pa.ipc.IpcWriteOptions(compression="zstd")
        ) as stream,
    ):
        query = sa.select(*columns).where(_is_kept(table))
        for batch in arrow_batches(connection, query, batch_rows, streamed=True):
            stream.write_batch(batch)
            written += batch.num_rows
    return written


def _is_kept(table: sa.Table) -> sa.ColumnElement[bool]:
    """An identified upload that still waits for its job must not live on in a backup."""
    if table.name == "files":
        return table.c.kind != IDENTIFIED
    if table.name == "file_chunks":
        files = table.metadata.tables["files"]
        return table.c.file_id.in_(sa.select(files.c.id).where(_is_kept(files)))
    return sa.true()


def _last_ids(connection: Connection, tables: list[sa.Table]) -> dict[str, int]:
    """The highest id that each table has handed out. The audit trail may name one whose row has been erased."""
    numbered = [table for table in tables if "id" in table.c and isinstance(table.c.id.type, sa.Integer)]
    if is_postgres(connection):
        counters = "SELECT left(sequencename, -length('_id_seq')), last_value FROM pg_sequences"
    else:
        counters = "SELECT name, seq FROM sqlite_sequence"
    counted = {name: last for name, last in connection.execute(sa.text(counters))}  # noqa: C416
    return {
        table.name: max(
            counted.get(table.name) or 0, connection.scalar(sa.select(sa.func.max(table.c.id))) or 0
        )
        for table in numbered
    }


def restore_backup(database: Database, file: IO[bytes]) -> dict[str, int]:
    """Into a database that holds no data, in one transaction."""
    try:
        with zipfile.ZipFile(file) as archive, database.writing() as connection:
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] != FORMAT or not migrations.knows(manifest["revision"]):
                raise InputError("This backup was made by a newer neurocourse. Upgrade this installation.")
            _start_afresh(connection, manifest["revision"])
            for table in _data_tables(connection):
                if sum(_read_table(connection, table, archive)) != manifest["rows"][table.name]:
                    raise zipfile.BadZipFile
            _set_last_ids(connection, manifest["last_ids"])
            migrations.upgrade(connection)
    except (zipfile.BadZipFile, KeyError, pa.ArrowException):
        raise InputError("This file is not a whole neurocourse backup. Nothing was restored.") from None
    return dict(manifest["rows"])


def _start_afresh(connection: Connection, revision: str) -> None:
    if any(
        connection.scalar(sa.select(sa.exists().select_from(table))) for table in _data_tables(connection)
    ):
        raise InputError("This database already holds data or keys. Restore into an empty one.")
    if is_postgres(connection):
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    _reflect(connection).drop_all(connection)
    migrations.upgrade(connection, revision)


def _read_table(connection: Connection, table: sa.Table, archive: zipfile.ZipFile) -> Iterator[int]:
    with archive.open(f"{table.name}.arrows") as entry:
        while entry.read(2**20):  # The zip's checksum is verified only at the entry's end.
            pass
        entry.seek(0)
        for batch in pa.ipc.open_stream(entry):
            load_rows(connection, table, batch)
            yield batch.num_rows


def _set_last_ids(connection: Connection, last_ids: dict[str, Any]) -> None:
    for table, last in last_ids.items():
        values = {"table": table, "last": last}
        if not is_postgres(connection):
            connection.execute(sa.text("DELETE FROM sqlite_sequence WHERE name = :table"), values)
            connection.execute(sa.text("INSERT INTO sqlite_sequence VALUES (:table, :last)"), values)
        elif last:
            connection.execute(sa.text("SELECT setval(pg_get_serial_sequence(:table, 'id'), :last)"), values)
