"""A study in a scratch folder, whose jobs run in this process: the service's own code without its servers."""

import hashlib
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from api.report import render_report
from db import archive, leases, studies
from db.columns import SECOND
from db.engine import Connection
from db.jobs import UNFINISHED
from db.throwaway import prepare_throwaway
from neurocourse.outcome import Schema
from neurocourse.tabular.schema import ImportParams
from neurocourse_client import results as folders
from neurocourse_client.bars import bar, is_watched
from services import jobs, participants, records, results, uploads
from services.access import OPERATOR, Caller
from services.archive.moving import Export, open_restore
from services.archive.schema import RestoreParams
from services.archive.writing import write_archive
from services.catalogue import ANALYSES, JOB_KINDS, RECORD_KINDS, SETTINGS
from services.encoding import Encoder
from services.errors import Problem
from services.imports import open_import
from services.kinds import Analysis, Upload
from services.logs import configure_logging
from services.runtime import Runtime
from services.settings import Settings
from services.studies import NewStudy, create_study, put_setting
from workers.compute import run_job

ArgsT = ParamSpec("ArgsT")
AnswerT = TypeVar("AnswerT")
State = dict[str, Any]
"""A job, as the API gives it."""

_SLUG = "local"
_NO_LIMIT_MB = 2**30


class _NoBroker:
    def send_soon(self, job_id: str, queue_name: str) -> None:
        """Whoever queued the job runs it."""


class LocalStudy:
    def __init__(self, folder: Path, timezone: str) -> None:
        # Not from the environment, which may name a real database.
        self.runtime = Runtime(Settings.model_construct(data_dir=folder, max_upload_mb=_NO_LIMIT_MB))
        vars(self.runtime)["broker"] = _NoBroker()
        prepare_throwaway(self.runtime.database)
        self._call(create_study, NewStudy(slug=_SLUG, name="Local files", timezone=timezone))

    def _call(
        self,
        use_case: Callable[Concatenate[Connection, Caller, ArgsT], AnswerT],
        *args: ArgsT.args,
        **kwargs: ArgsT.kwargs,
    ) -> AnswerT:
        with self.runtime.writing() as connection:
            return use_case(connection, OPERATOR, *args, **kwargs)

    def job(self, job_id: str) -> State:
        return self._call(jobs.get_job, job_id).model_dump(mode="json")

    def _run(self, job: jobs.AnyJob) -> State:
        with bar(is_watched() and job.kind in ANALYSES, job.kind) as advance:
            while (state := self.job(job.id))["status"] in UNFINISHED:
                with self.runtime.writing() as connection:
                    claimed = leases.claim(connection, JOB_KINDS[job.kind].queue, SECOND)
                assert claimed is not None
                with tempfile.TemporaryDirectory(dir=self.runtime.settings.data_dir) as scratch:
                    if cause := run_job(self.runtime, claimed, Path(scratch), lambda done: advance(done, 1)):
                        raise OSError(f"In {tempfile.gettempdir()}, {cause}.")
            advance(1, 1)
        return state

    def _send(self, arrival: uploads.Arrival, file: Path, params: Schema) -> State:
        digest, stored = hashlib.sha256(), 0
        with file.open("rb") as content:
            while chunk := content.read(uploads.CHUNK_BYTES):
                self._call(uploads.add_chunk, arrival, stored, chunk)
                digest.update(chunk)
                stored += len(chunk)
        return self._run(self._call(uploads.close_file, arrival, stored, b"", digest.hexdigest(), params))

    def import_table(self, kind: str, file: Path, options: dict[str, Any]) -> State:
        params = ImportParams.model_validate({**options, "kind": kind})
        return self._send(self._call(open_import, _SLUG), file, params)

    def upload(self, code: str, upload: Upload, file: Path, options: dict[str, Any]) -> State:
        params = upload.params.model_validate(options)
        self._call(participants.put_participant, _SLUG, code, participants.ParticipantChange())
        return self._send(self._call(uploads.open_upload, _SLUG, code, upload), file, params)

    def restore(self, file: Path) -> State:
        return self._send(self._call(open_restore, _SLUG), file, RestoreParams())

    def set(self, name: str, value: dict[str, Any]) -> None:
        self._call(put_setting, _SLUG, name, SETTINGS[name].schema.model_validate(value))

    def analyse(self, analysis: Analysis, params: dict[str, Any]) -> State:
        return self._run(
            self._call(jobs.start_analysis, _SLUG, analysis, analysis.request.model_validate(params))
        )

    def codes(self) -> frozenset[str]:
        with self.runtime.reading() as connection:
            return frozenset(
                archive.ids_by_code(connection, studies.by_slugs(connection, [_SLUG])[_SLUG]["id"])
            )

    def offsets(self) -> dict[str, frozenset[int]]:
        """For each kind of record that has times, the UTC offsets among its first rows."""
        found = {}
        for name, kind in RECORD_KINDS.items():
            if column := next((each.name for each in kind.values if each.name.endswith("_offset")), None):
                rows = self._call(records.list_study_records, _SLUG, kind, records.StudyRecordQuery()).rows
                found[name] = frozenset(rows[column].drop_null().to_pylist())
        return {name: offsets for name, offsets in found.items() if offsets}

    def rows(self, job: State, table: str, limit: int) -> list[dict[str, Any]]:
        page = self._call(results.read_table, job["id"], table, results.TableQuery(limit=limit))
        return list(page.rows.to_pylist())

    def save(self, job: State, folder: Path) -> None:
        """As the client saves a server's job, and its model if another analysis can start from it."""
        writers = partial(self._write_table, job), partial(self._write_file, job)
        folders.write_folder(folder, job, *writers, partial(self._write_report, job))
        if model_of(job) or any(job["kind"] in each.model_from for each in ANALYSES.values()):
            chain = [job]
            with suppress(Problem):  # An archive may lack the start of the chain.
                while earlier := model_of(chain[-1]):
                    chain.append(self.job(earlier))
            with self.runtime.reading() as connection:
                study = studies.by_slugs(connection, [_SLUG])[_SLUG]
            with folders.private(folder / folders.MODEL).open("wb") as file:
                export = Export(study, only_jobs=[each["id"] for each in chain])
                write_archive(self.runtime.database, export, file.write)

    def _write_table(self, job: State, name: str, path: Path) -> None:
        encoder, query = Encoder("csv"), results.TableQuery(format="csv")
        with folders.private(path).open("wb") as file:
            while True:
                page = self._call(results.read_table, job["id"], name, query)
                file.write(encoder.add(page.rows))
                if not page.next:
                    break
                query.cursor = page.next
            file.write(encoder.finish())

    def _write_file(self, job: State, name: str, path: Path) -> None:
        folders.private(path).write_bytes(self._call(results.read_file, job["id"], name))

    def _write_report(self, job: State, path: Path) -> None:
        folders.private(path).write_text(
            render_report(self._call(results.gather_report, job["id"])), encoding="utf-8"
        )


def model_of(job: Mapping[str, Any]) -> str | None:
    """The job that it built on. Some analyses have a `model` that is only a choice of method."""
    return (
        job["params"].get("model") if job["kind"] in ANALYSES and ANALYSES[job["kind"]].model_from else None
    )


@contextmanager
def local_study(timezone: str) -> Iterator[LocalStudy]:
    configure_logging()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that the copy of the data is still removed.
    with tempfile.TemporaryDirectory(prefix="neurocourse-") as folder:
        study = LocalStudy(Path(folder), timezone)
        try:
            yield study
        finally:
            study.runtime.database.engine.dispose()
