"""An archive into an empty study. It is built up in a hidden one, which one last commit hands over."""

import hashlib
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from db import archive, files, studies
from db import outputs as stored_parts
from db.columns import Values, to_micros
from db.engine import Connection
from db.jobs import jobs
from db.participants import participants
from db.staging import as_plain
from neurocourse.errors import InputError
from neurocourse.outcome import Outcome
from neurocourse.tabular.findings import plural
from services import outputs
from services.access import audit
from services.archive import layout
from services.archive.layout import Sheet
from services.archive.moving import clear_dead_archives, clear_hidden_study, require_empty
from services.archive.reading import NEWER, Unpacker, opened
from services.archive.schema import RestoreResult
from services.catalogue import RECORD_KINDS
from services.freshness import mark_stale
from workers import archive_checks as checks
from workers.task import Task

# SQLite has one writer, so every post waits for a transaction to end.
_ROWS_A_TRANSACTION = {"sqlite": 8000, "postgresql": 50_000}
_VERSIONS_A_TRANSACTION = 2000
_FOR_PEOPLE_ONLY = ("README.txt", "dictionary.csv")


def restore_study(task: Task) -> Outcome[RestoreResult]:
    clear_dead_archives(task.runtime)  # An earlier attempt's rows would look like ids in use.
    slug = archive.hidden_slug(task.job)
    with opened(task.file(), task.runtime.settings.max_upload_mb) as source:
        with task.writing() as connection:
            hidden = studies.create(connection, slug, "An archive on its way in", "UTC")
        assert hidden is not None
        loader = _Loader(task, source, hidden["id"])
        try:
            loader.load()
        except BaseException:
            with suppress(Exception):  # Failing that, the sweeper clears it.
                clear_hidden_study(task.runtime, slug)
            raise
    task.on_success(partial(_publish, loader))
    return _outcome(loader)


class _Loader:
    def __init__(self, task: Task, source: Unpacker, study_id: int) -> None:
        self.task, self.source, self.study_id = task, source, study_id
        self.rows: Counter[str] = Counter()
        self.people: dict[str, int] = {}
        self.imports: dict[int, int] = {}
        """An id for each time of publication."""
        self.listed: dict[str, dict[str, Values]] = {"jobs": {}, "files": {}}
        """By their ids in the archive."""
        self.new_ids: dict[str, str] = {}

    def load(self) -> None:
        for table, kept in ((jobs, ["id"]), (files.files, ["id", "sha256", "bytes"])):
            for rows in self._read(layout.sheets()[f"other/{table.name}"]):
                self.listed[table.name] |= {row["id"]: row for row in rows.select(kept).to_pylist()}
            with self.task.runtime.reading() as connection:
                for old in archive.taken(connection, table, list(self.listed[table.name])):
                    self.new_ids[old] = str(uuid.uuid4()) if table is jobs else uuid.uuid4().hex
        for sheet in layout.sheets().values():
            with archive.refusing_bad_rows(sheet.name):
                self._load_sheet(sheet)
        for file in self.listed["files"].values():
            self._load_original(file)
        for path in sorted(self.source.unread - set(_FOR_PEOPLE_ONLY)):
            self._load_result(path)

    def _read(self, sheet: Sheet) -> Iterator[pa.Table]:
        for path in sorted(
            {f"{sheet.name}.parquet", f"{sheet.name}.csv"} & self.source.manifest.sha256.keys()
        ):
            for rows in self.source.tables(path, sheet.schema):
                yield checks.checked(sheet, rows)

    def _load_sheet(self, sheet: Sheet) -> None:
        is_history = sheet.holds == "history"
        dialect = self.task.runtime.database.engine.dialect.name
        step = _VERSIONS_A_TRANSACTION if is_history else _ROWS_A_TRANSACTION[dialect]
        for rows in self._read(sheet):
            for key in sheet.table.foreign_keys:
                if key.column.table.name in self.listed:
                    checks.require_among(sheet, rows, key.parent.name, self.listed[key.column.table.name])
            self.rows[sheet.name] += rows.num_rows
            rows = self._numbered(sheet, self._with_new_ids(rows))
            for start in range(0, rows.num_rows, step):
                some = rows.slice(start, step)
                versions = _versions(sheet, some) if is_history else []
                with self.task.writing() as connection:
                    if is_history:
                        archive.add_versions(connection, versions)
                    else:
                        archive.add_rows(connection, sheet.table, some)
        if sheet.name == "participants":
            with self.task.runtime.reading() as connection:
                self.people = archive.ids_by_code(connection, self.study_id)
        self.task.progress(self.source.share_read)

    def _numbered(self, sheet: Sheet, rows: pa.Table) -> pa.Table:
        """With this installation's numbers for the study, its people and its imports."""
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        if "participant" in columns:
            codes = columns.pop("participant")
            if sheet.table is participants:
                columns["code"] = codes
            if sheet.name != "participants":
                checks.require_among(sheet, rows, "participant", self.people)
                columns["participant_id"] = _looked_up(codes, self.people)
        if "published_at" in columns:
            times = columns.pop("published_at").cast(pa.int64())
            for time in set(pc.unique(times).drop_null().to_pylist()) - self.imports.keys():
                with self.task.writing() as connection:
                    self.imports[time] = archive.add_published_import(
                        connection, self.study_id, self.task.job["id"], time
                    )
            columns["import_id"] = _looked_up(times, self.imports)
        if "study_id" in sheet.table.c:
            columns["study_id"] = pa.repeat(self.study_id, rows.num_rows)
        if sheet.holds == "voided":
            columns["voided"] = pa.repeat(True, rows.num_rows)
        return pa.table(columns)

    def _with_new_ids(self, rows: pa.Table) -> pa.Table:
        """An id can stand anywhere in text, as in a job's parameters or a night's `file`."""
        for position, field in enumerate(rows.schema if self.new_ids else ()):
            if pa.types.is_string(field.type):
                texts = pc.unique(rows.column(position)).drop_null().to_pylist()
                new = {
                    text: checks.ID.sub(lambda old: self.new_ids.get(old[0], old[0]), text) for text in texts
                }
                rows = rows.set_column(position, field, _looked_up(rows.column(position), new, pa.string()))
        return rows

    def _load_original(self, file: Values) -> None:
        file_id: str = file["id"]
        path, digest, size = layout.original_path(file_id), hashlib.sha256(), 0
        for chunk in self.source.chunks(path) if path in self.source.unread else ():
            with self.task.writing() as connection:
                archive.add_chunk(connection, self.new_ids.get(file_id, file_id), size, chunk)
            digest.update(chunk)
            size += len(chunk)
        if size != file["bytes"] or (size and digest.hexdigest() != file["sha256"]):
            raise InputError(f"`{path}` is missing, or is not the file that `other/files` lists.")
        self.task.progress(self.source.share_read)

    def _load_result(self, path: str) -> None:
        job_id, name = layout.result_at(path) or ("", "")
        if job_id not in self.listed["jobs"]:
            raise InputError(f"The archive's `{path[:100]}` is not known here. {NEWER}")
        job_id = self.new_ids.get(job_id, job_id)
        pieces = self.source.chunks(path) if name.startswith(layout.RAW_PART) else self.source.tables(path)
        for number, piece in enumerate(pieces):
            if isinstance(piece, bytes):
                part = {"job_id": job_id, "name": name, "number": number, "people": "", "data": piece}
            elif "participant" in piece.column_names and piece["participant"].type != pa.string():
                raise InputError(f"`{path}`, column `participant`: it must hold text.")
            else:  # Whom the part names is found anew, as erasure rests on it.
                part = outputs.table_part(job_id, name, number, self._with_new_ids(piece))
            with self.task.writing() as connection:
                stored_parts.add(connection, [part])
        self.task.progress(self.source.share_read)


def _looked_up(
    keys: pa.ChunkedArray, values: dict[Any, Any], kind: pa.DataType | None = None
) -> pa.ChunkedArray:
    distinct = pc.unique(keys).drop_null()
    found = pa.array([values[key] for key in distinct.to_pylist()], kind or pa.int64())
    return found.take(pc.index_in(keys, distinct))


def _versions(sheet: Sheet, rows: pa.Table) -> list[Values]:
    """As `history.keep` wrote them, with the whole earlier row in `before`."""
    versions = []
    for before in as_plain(rows).to_pylist():
        version = {column.name: before.pop(column.name) for column in layout.CHANGE}
        version |= {"participant_id": before["participant_id"], "kind": sheet.kind}
        if sheet.table is participants:
            before["id"] = before.pop("participant_id")
        versions.append({**version, "before": {**before, "import_id": None}})
    return versions


def _publish(loader: _Loader, connection: Connection) -> None:
    task, study = loader.task, loader.source.manifest.study
    study_id = task.job["study_id"]
    studies.lock(connection, study_id)
    require_empty(connection, study_id)
    details = {"name": study.name, "timezone": study.timezone, "created_at": to_micros(study.created_at)}
    archive.hand_over(connection, loader.study_id, study_id, details if loader.people else {})
    for name, kind in RECORD_KINDS.items():
        if loader.rows[name]:
            mark_stale(connection, name, archive.with_records(connection, kind.table, study_id))
    audit(connection, task.access, "import", "archive", count=loader.rows.total(), reference=task.job["id"])


def _outcome(loader: _Loader) -> Outcome[RestoreResult]:
    rows = loader.rows
    counts = (
        plural(rows["participants"], "participant"),
        plural(sum(rows[name] for name in RECORD_KINDS), "record"),
        plural(rows["other/files"], "device file"),
        plural(rows["other/jobs"], "job"),
    )
    warnings = []
    if any(not file["bytes"] for file in loader.listed["files"].values()):
        warnings.append(
            "Device files came without their content. Their results stand, but cannot be made again."
        )
    if loader.new_ids:
        warnings.append(
            "This installation has some of these jobs or files already, so the copies have new ids."
        )
    finding = f"Stored {', '.join(counts[:-1])} and {counts[-1]}."
    return Outcome(RestoreResult(finding=finding, rows=+rows, new_ids=loader.new_ids), warnings=warnings)
