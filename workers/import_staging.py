"""Writing an import's hidden rows, in transactions short enough to leave room for posts."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from db import clock, leases, staging, studies
from db.columns import Values
from db.engine import Connection
from neurocourse.records.participant import Participant
from services.imports import clear_dead_imports
from services.kinds import RecordKind
from workers.task import Superseded, Task

_PEOPLE_A_BATCH = 2000
_FIRST_BATCH = 2000
# SQLite has one writer, so every post waits for a batch to end.
_SECONDS_A_BATCH = {"sqlite": 0.04, "postgresql": 0.3}
_WAIT_SECONDS = 0.2


@contextmanager
def _writing_with_study(task: Task) -> Iterator[Connection]:
    """Locks the study and then the job, as an erasure does, so that the two cannot deadlock."""
    with task.runtime.writing() as connection:
        studies.lock(connection, task.job["study_id"])
        if leases.hold(connection, task.job["id"], task.job["attempt"]) is None:
            raise Superseded
        yield connection


@dataclass(frozen=True)
class Stage:
    task: Task
    import_id: int

    def add_people(self, details: dict[str, Values]) -> None:
        blank = {**dict.fromkeys(Participant.model_fields), "site": self.task.access.caller.site}
        blank |= {"study_id": self.task.job["study_id"], "import_id": self.import_id}
        codes = sorted(details)
        for start in range(0, len(codes), _PEOPLE_A_BATCH):
            with _writing_with_study(self.task) as connection:
                stamps = dict.fromkeys(("enrolled_at", "received_at"), clock.stamp(connection))
                rows = [
                    {**blank, **stamps, "code": code, **details[code]}
                    for code in codes[start : start + _PEOPLE_A_BATCH]
                ]
                staging.add_people(connection, rows)

    def add_records(self, kind: RecordKind, rows: pa.Table) -> bool:
        """Whether every key was still free. `rows` come in key order, as posts take their locks."""
        dialect = self.task.runtime.database.engine.dialect.name
        with self.task.runtime.reading() as connection:
            rows = rows.append_column("received_at", pa.repeat(clock.now(connection), len(rows)))
        rows = staging.as_plain(rows).append_column("import_id", pa.repeat(self.import_id, len(rows)))
        done, size, all_free = 0, _FIRST_BATCH, True
        while done < len(rows):
            with self.task.writing() as connection:
                began = time.perf_counter()
                all_free &= staging.add_records(connection, kind.table, rows.slice(done, size))
                took = time.perf_counter() - began
            done += size
            size = max(_FIRST_BATCH // 4, min(2 * size, int(size * _SECONDS_A_BATCH[dialect] / took)))
            self.task.progress(0.3 + 0.65 * min(1, done / len(rows)))
        return all_free


def take_turn(task: Task) -> Stage:
    """A study stages one import at a time, or one could count on hidden rows that then go away."""
    study_id, import_id = task.job["study_id"], None
    while import_id is None:
        clear_dead_imports(task.runtime, study_id)
        with _writing_with_study(task) as connection:
            if not staging.unpublished(connection, study_id):
                import_id = staging.begin(connection, task.job)
        if import_id is None:
            time.sleep(_WAIT_SECONDS)
    return Stage(task, import_id)
