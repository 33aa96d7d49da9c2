"""What an adapter is given: its job's parameters and data, and ways to have more saved with the result."""

import hashlib
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from numpy.typing import NDArray

from db import clock, files, jobs, latest, leases, participants, studies
from db.columns import Values, to_micros
from db.engine import Connection
from neurocourse.errors import InputError
from neurocourse.outcome import Outcome, Progress, Result, Schema
from services import outputs
from services.access import ANYONE, Access, Caller, admit
from services.catalogue import JOB_KINDS
from services.cohort import ALL_WAVES, CohortFilter
from services.frames import to_frame
from services.freshness import active_model
from services.kinds import JobKind, Standing
from services.runtime import Runtime
from services.studies import setting
from services.uploads import CHUNK_BYTES
from services.webhooks import announce_new_groups
from services.zones import ZoneHistory, zone_histories
from workers.loading import Cohort, load_cohort

SchemaT = TypeVar("SchemaT", bound=Schema)
REFRESH_BATCH = 5000


class Superseded(Exception):
    """The job was cancelled, erased or given to another worker, so this attempt must save nothing."""


class Refused(InputError):
    """A failure that comes with a result and tables, such as an import's bad rows."""

    def __init__(self, message: str, outcome: Outcome[Result]) -> None:
        super().__init__(message)
        self.outcome = outcome


@dataclass(frozen=True)
class EarlierJob:
    """What another job of the study left behind."""

    id: str
    kind: str
    params: dict[str, Any]
    result: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    table: Callable[[str], pd.DataFrame]


@dataclass
class Task:
    runtime: Runtime
    job: Values
    kind: JobKind
    request: Schema
    access: Access
    """That of whoever asked for the job."""
    person: Values | None
    as_of: int
    """The moment whose data and settings the job reads."""
    scratch: Path
    """A private folder, emptied when the attempt ends."""
    progress: Progress
    digest: "hashlib._Hash" = field(default_factory=hashlib.sha256)
    left_out: list[tuple[str, str]] = field(default_factory=list)
    last_writes: list[Callable[[Connection], object]] = field(default_factory=list)
    _stale: list[Values] = field(default_factory=list)

    def params(self, schema: type[SchemaT]) -> SchemaT:
        assert isinstance(self.request, schema)
        return self.request

    def setting(self, schema: type[SchemaT]) -> SchemaT:
        with self.runtime.reading() as connection:
            value = setting(connection, self.access.study["id"], schema, self.as_of)
        self.digest.update(value.model_dump_json().encode())
        return value

    def load(self, *kinds: str, **narrowed: Any) -> Cohort:
        """The job's people and their records. `narrowed` overrides fields of the cohort filter.

        An analysis loads whom its filter names, a refresh those who are stale, an upload its one person.
        """
        wanted = self.request if isinstance(self.request, CohortFilter) else self._own_people()
        with self.runtime.database.reading(snapshot=True) as connection:
            cohort = load_cohort(
                connection, self.access, wanted.model_copy(update=narrowed), kinds, self.as_of
            )
        for frame in (cohort.participants, *cohort.records.values()):
            self.digest.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
        self.left_out = cohort.left_out
        return cohort

    def _own_people(self) -> CohortFilter:
        people = [self.person] if self.person else self._stale
        return CohortFilter.model_construct(
            participants=[person["code"] for person in people], wave=ALL_WAVES
        )

    def zones(self) -> ZoneHistory:
        """Where the job's one person has been."""
        assert self.person is not None
        with self.runtime.reading() as connection:
            return zone_histories(connection, self.access.study, [self.person])[self.person["id"]]

    def file(self, file_id: str | None = None) -> Path:
        """The job's uploaded file, or another, copied to the scratch folder."""
        file_id = file_id or self.job["file_id"]
        path = self.scratch / file_id
        with self.runtime.database.reading(snapshot=True) as connection, path.open("wb") as copy:
            if files.get(connection, file_id) is None:
                raise InputError("The file is no longer stored. Send it again.")
            if files.is_absent(connection, file_id):
                raise InputError("The file came in an archive without its content. Upload it again.")
            for chunk in files.content(connection, file_id):
                self.digest.update(chunk)
                copy.write(chunk)
        return path

    def keep_instead(self, path: Path) -> None:
        """For an identified upload: if the job succeeds, this becomes its file. The same twice is stored once."""
        person, file_id, digest = self.person, uuid.uuid4().hex, hashlib.sha256()
        assert person is not None
        with self.writing() as connection:
            files.begin(connection, file_id, person["study_id"], person["id"], self.kind.name)
        with path.open("rb") as source:
            while data := source.read(4 * CHUNK_BYTES):
                digest.update(data)
                with self.writing() as connection:
                    files.append(connection, file_id, source.tell() - len(data), data)

        def publish(connection: Connection) -> None:
            participants.lock(connection, person["study_id"], person["code"])
            kept = files.complete_once(connection, file_id, person["id"], self.kind.name, digest.hexdigest())
            jobs.update(connection, self.job["id"], {"file_id": kept})

        self.on_success(publish)

    def earlier_job(self, job_id: str) -> EarlierJob:
        with self.runtime.reading() as connection:
            job = jobs.get(connection, job_id, jobs.jobs.c.study_id == self.access.study["id"])
            if job is None or job["status"] != "succeeded" or job["result"] is None:
                raise InputError("The job that this one builds on has no result, or is no longer stored.")
            arrays = outputs.read_model(connection, job_id)

        def table(name: str) -> pd.DataFrame:
            if name not in job["tables"]:
                raise InputError(f"The job that this one builds on has no table `{name}`.")
            with self.runtime.reading() as connection:
                return to_frame(outputs.read_table(connection, job_id, name))

        return EarlierJob(job_id, job["kind"], job["params"], job["result"], arrays, table)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A short transaction that goes ahead only while this attempt still has the job."""
        with self.runtime.writing() as connection:
            if leases.hold(connection, self.job["id"], self.job["attempt"]) is None:
                raise Superseded
            yield connection

    def on_success(self, write: Callable[[Connection], object]) -> None:
        """Have `write` run in the commit that ends the job, so it happens exactly once or not at all."""
        self.last_writes.append(write)

    def save_latest(self, results: Mapping[str, dict[str, Any] | str]) -> None:
        """For a refresh: by code, each person's value or the reason why there is none."""
        assert isinstance(self.kind, Standing)
        standing, rows = self.kind, []
        shared = {"job_id": self.job["id"], "model": self.job["params"]["model"], "as_of": self.as_of}
        for person in self._stale:
            found = results.get(person["code"], "There is too little data.")
            value, reason = (None, found) if isinstance(found, str) else (found, None)
            rows.append(
                {
                    "person": person["id"],
                    "seen": person["revision"],
                    "value": value,
                    "reason": reason,
                    **shared,
                }
            )
        self.on_success(
            lambda connection: announce_new_groups(connection, self.job["study_id"], standing, rows)
        )
        self.on_success(lambda connection: latest.save(connection, standing.key, rows))


def open_task(runtime: Runtime, job: Values, scratch: Path, progress: Progress) -> Task:
    kind = JOB_KINDS[job["kind"]]
    # A job about one person must still find them if they have changed site since it was asked for.
    site = None if job["participant_id"] else job["site"]
    caller = Caller(job["actor"], job["role"], job["study_id"], site, None, job["request_id"])
    with runtime.reading() as connection:
        access = admit(caller, studies.by_id(connection, job["study_id"]), ANYONE)
        person = participants.by_id(connection, job["participant_id"]) if job["participant_id"] else None
        if job["participant_id"] and person is None:
            raise Superseded
        # Revisions are read before the moment is fixed, so a write in between leaves its person stale.
        stale = []
        if isinstance(kind, Standing):
            stale = latest.to_refresh(
                connection, kind.key, job["study_id"], job["participant_id"], REFRESH_BATCH
            )
            # Those revisions may count a change of model, so the one that the job was queued with will not do.
            if model := active_model(connection, job["study_id"], kind):
                job["params"] = {**job["params"], "model": model}
    request = kind.request.model_validate(job["params"])
    asked = getattr(request, "as_of", None)
    now = clock.settled_now(runtime.database)
    return Task(
        runtime,
        job,
        kind,
        request,
        access,
        person,
        to_micros(asked) if asked else now,
        scratch,
        progress,
        _stale=stale,
    )
