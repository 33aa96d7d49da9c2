"""Writing an archive from one snapshot, front to back, with a batch of rows in memory at a time."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count, takewhile
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json

import neurocourse
from db import archive, clock, files
from db import outputs as stored_parts
from db.bulk import arrow_batches
from db.columns import from_micros
from db.engine import Connection, Database
from db.history import history
from db.jobs import jobs
from services import outputs
from services.archive import layout
from services.archive.dictionary import README, dictionary
from services.archive.formats import write_rows
from services.archive.layout import Sheet
from services.archive.moving import Export
from services.archive.schema import FORMAT, MANIFEST, ArchivedStudy, Manifest

_ROWS_A_BATCH = 50_000
_BULKY_ROWS_A_BATCH = 500


class _Onward(io.RawIOBase):
    """Hands on what is written. It cannot seek, so no byte changes after it has gone."""

    def __init__(self, *receivers: Callable[[bytes], object]) -> None:
        self.receivers = receivers

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        for receive in self.receivers:
            receive(data)
        return len(data)


class _Packer:
    def __init__(self, packed: zipfile.ZipFile) -> None:
        self.packed = packed
        self.sha256: dict[str, str] = {}

    @contextmanager
    def member(self, path: str) -> Iterator[_Onward]:
        # Not ZIP_STORED for the rest: some programs cannot read that without the size in front.
        self.packed.compresslevel = 1 if path.endswith(".csv") else 0
        digest = hashlib.sha256()
        with self.packed.open(path, "w", force_zip64=True) as member:
            yield _Onward(digest.update, member.write)
        self.sha256[path] = digest.hexdigest()

    def add_bytes(self, path: str, chunks: Iterable[bytes]) -> None:
        with self.member(path) as member:
            for chunk in chunks:
                member.write(chunk)

    def add_rows(self, path: str, batches: Iterator[pa.Table]) -> bool:
        """Tells whether there were any."""
        first = next(batches, None)
        if first is not None:
            with self.member(path) as member:
                write_rows(member, path.rpartition(".")[2], first.schema, chain([first], batches))
        return first is not None


def write_archive(database: Database, export: Export, write: Callable[[bytes], object]) -> None:
    """If it fails, what was written has no manifest, and is refused wherever it is sent."""
    with (
        database.reading(snapshot=True) as connection,
        zipfile.ZipFile(_Onward(write), "w", zipfile.ZIP_DEFLATED) as packed,
    ):
        packer, study, moment = _Packer(packed), export.study, clock.now(connection)
        export.people = list(archive.ids_by_code(connection, study["id"]).values())
        written = {}
        for sheet in layout.sheets().values():
            path = f"{sheet.name}.{export.format}"
            is_wanted = export.only_jobs is None or sheet.table is jobs
            if is_wanted and packer.add_rows(path, _rows(connection, export, sheet)):
                written[path] = sheet
        _add_contents(connection, export, packer)
        packer.add_rows("dictionary.csv", iter([dictionary(written)] if written else []))
        packer.add_bytes("README.txt", [README.encode()])
        manifest = Manifest(
            format=FORMAT,
            software=neurocourse.__version__,
            exported_at=from_micros(moment),
            study=ArchivedStudy(**{**study, "created_at": from_micros(study["created_at"])}),
            originals=export.originals,
            sha256=packer.sha256,
        )
        packed.writestr(MANIFEST, manifest.model_dump_json(indent=1), compresslevel=1)


def _rows(connection: Connection, export: Export, sheet: Sheet) -> Iterator[pa.Table]:
    study_id, table = export.study["id"], sheet.table
    if sheet.holds == "history":
        query = archive.rows_of(history, study_id).where(history.c.kind == sheet.kind)
    elif table is jobs:
        query = archive.finished_jobs(study_id, layout.ARCHIVED_JOBS, export.only_jobs)
    else:
        query = archive.rows_of(table, study_id)
    if sheet.holds in ("records", "voided"):
        query = query.where(table.c.voided == (sheet.holds == "voided"))
    batch_rows = _ROWS_A_BATCH if sheet.record else _BULKY_ROWS_A_BATCH
    for batch in arrow_batches(connection, query, batch_rows, streamed=True):
        rows = pa.table(batch)
        if sheet.holds == "history":
            rows = _spread(rows, sheet)
        elif table is files.files and not export.originals:
            rows = _marked_absent(rows)
        yield rows.select(sheet.schema.names)


def _spread(versions: pa.Table, sheet: Sheet) -> pa.Table:
    """The earlier values as columns, like the records themselves."""
    before = pa.Table.from_pylist([from_json(text) for text in versions["before"].to_pylist()], sheet.schema)
    beside = {"participant", *(column.name for column in layout.CHANGE)}
    return pa.table({name: (versions if name in beside else before)[name] for name in sheet.schema.names})


def _marked_absent(listed: pa.Table) -> pa.Table:
    marked = pc.replace_substring_regex(
        listed["sha256"], f"^({files.ABSENT})?", files.ABSENT, max_replacements=1
    )
    changed = {"sha256": marked, "bytes": pa.repeat(0, listed.num_rows)}
    return pa.table({name: changed.get(name, listed[name]) for name in listed.column_names})


def _add_contents(connection: Connection, export: Export, packer: _Packer) -> None:
    def ids(sheet: str) -> list[str]:
        return [
            each
            for rows in _rows(connection, export, layout.sheets()[sheet])
            for each in rows["id"].to_pylist()
        ]

    for job_id in ids("other/jobs"):
        for name in archive.part_names(connection, job_id):
            _add_result(connection, packer, job_id, name)
    for file_id in ids("other/files") if export.originals else ():
        if files.chunk_at(connection, file_id, 0):
            packer.add_bytes(layout.original_path(file_id), files.content(connection, file_id))


def _add_result(connection: Connection, packer: _Packer, job_id: str, name: str) -> None:
    read = stored_parts.get if name.startswith(layout.RAW_PART) else outputs.read_part
    parts: Iterator[Any] = takewhile(
        lambda part: part is not None, (read(connection, job_id, name, number) for number in count())
    )
    if name.startswith(layout.RAW_PART):
        packer.add_bytes(layout.result_path(job_id, name), (part["data"] for part in parts))
    else:
        packer.add_rows(layout.result_path(job_id, name), parts)
