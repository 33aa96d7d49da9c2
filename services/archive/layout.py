"""Which files an archive has, and their columns. Writing and reading both go by this."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

import pyarrow as pa
import sqlalchemy as sa

from db import archive
from db.bulk import INSTANT, arrow_schema
from db.history import history
from db.participants import participants
from neurocourse.records.base import Record
from neurocourse.records.participant import Participant
from services.catalogue import JOB_KINDS, RECORD_KINDS, STANDINGS
from services.catalogue.archive import RESTORE

ARCHIVED_JOBS = sorted(JOB_KINDS.keys() - {*STANDINGS, RESTORE.name})
"""Refreshes are left out: the other installation runs its own."""
CHANGE = tuple(history.c["visible_from", "changed_at", "change", "reason", "actor"])
RAW_PART = ":"
"""Starts the name of a job's part that is not a table."""
_FILE_PART = ":file:"
_RESULT = re.compile(
    r"results/(?P<job>[0-9a-f-]+)/"
    r"((?P<table>[\w-]{1,64})\.parquet|(?P<arrays>[\w-]{1,64})\.npz|files/(?P<file>[\w.-]{1,64}))"
)


@dataclass(frozen=True)
class Sheet:
    """One table of an archive."""

    name: str
    table: sa.Table
    holds: Literal["rows", "records", "voided", "history"] = "rows"
    kind: str = ""
    record: type[Record] | None = None

    @cached_property
    def columns(self) -> list[sa.Column[Any]]:
        own = archive.own_columns(self.table)
        if self.holds == "history":
            return [*own, *CHANGE]
        return [column for column in own if column.name != "voided"]

    @cached_property
    def schema(self) -> pa.Schema:
        schema = arrow_schema(self.columns)
        if self.table is participants or "participant_id" in self.table.c:
            schema = schema.insert(0, pa.field("participant", pa.string()))
        if "import_id" in self.table.c and self.holds != "history":
            schema = schema.append(pa.field("published_at", INSTANT))
        return schema

    @cached_property
    def required(self) -> set[str]:
        person = self.table.c.get("participant_id")
        names = {column.name for column in self.columns if not column.nullable}
        is_named = self.table is participants or (person is not None and not person.nullable)
        return names | {"participant"} if is_named else names


@cache
def sheets() -> dict[str, Sheet]:
    """Each after those that it refers to. Voided records stand apart, so that nobody analyses them by mistake."""
    found = [
        Sheet("participants", participants, "rows", "participants", Participant),
        Sheet("history/participants", participants, "history", "participants", Participant),
    ]
    for name, kind in RECORD_KINDS.items():
        found += [
            Sheet(name, kind.table, "records", name, kind.schema),
            Sheet(f"voided/{name}", kind.table, "voided", name, kind.schema),
            Sheet(f"history/{name}", kind.table, "history", name, kind.schema),
        ]
    found += [Sheet(f"other/{table.name}", table) for table in archive.OTHER_TABLES]
    return {sheet.name: sheet for sheet in found}


def original_path(file_id: str) -> str:
    return f"originals/{file_id}"


def result_path(job_id: str, part: str) -> str:
    """A part is a table, `:model` or `:file:NAME`."""
    if part.startswith(_FILE_PART):
        return f"results/{job_id}/files/{part.removeprefix(_FILE_PART)}"
    return f"results/{job_id}/" + (f"{part[1:]}.npz" if part.startswith(RAW_PART) else f"{part}.parquet")


def result_at(path: str) -> tuple[str, str] | None:
    """The job and the part that `result_path` was given."""
    if not (named := _RESULT.fullmatch(path)):
        return None
    raw = _FILE_PART + named["file"] if named["file"] else f"{RAW_PART}{named['arrays']}"
    return named["job"], named["table"] or raw
