"""A finished job's tables, figures and files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json

from db.columns import Values
from db.engine import Connection
from neurocourse.errors import InputError
from neurocourse.records.base import Code
from services import outputs
from services.access import Caller, audit
from services.catalogue import JOB_KINDS
from services.errors import Problem, invalid
from services.frames import to_frame
from services.jobs import AnyJob, find_job, get_job
from services.kinds import JobKind
from services.paging import Page, Paging, cursor_at, position_of

_REPORT_ROWS = 100


class TableQuery(Paging):
    participant: Code | None = None
    """Only this person's rows."""


def _require_listed(job: Values, sort: str, name: str) -> None:
    if name not in job[f"{sort}s"]:
        has = ", ".join(job[f"{sort}s"]) or f"none; it is {job['status']}"
        raise Problem(404, f"This job has no such {sort}. It has {has}.")


def read_table(connection: Connection, caller: Caller, job_id: str, name: str, options: TableQuery) -> Page:
    access, job = find_job(connection, caller, job_id)
    _require_listed(job, "table", name)
    number, skip = position_of(options.cursor, [int, int]) or [0, 0]
    pieces: list[pa.Table] = []
    wanted, position = options.rows, None
    while (
        0 <= number < 2**31
        and skip >= 0
        and (part := outputs.read_part(connection, job_id, name, number)) is not None
    ):
        if options.participant and "participant" in part.column_names:
            part = part.filter(pc.field("participant") == options.participant)
        pieces.append(part.slice(min(skip, part.num_rows), wanted))
        if part.num_rows - skip > wanted:
            position = [number, skip + wanted]
            break
        number, skip, wanted = number + 1, 0, wanted - pieces[-1].num_rows
    if not pieces:
        raise invalid("cursor", "pass the `next` of the page before, unchanged")
    rows = pa.concat_tables(pieces)
    subject = f"{job['kind']}/{name}"
    audit(
        connection,
        access,
        options.audit_action,
        subject,
        job["participant_id"],
        count=rows.num_rows,
        reference=job_id,
    )
    return Page(rows, cursor_at(position))


def read_file(connection: Connection, caller: Caller, job_id: str, name: str) -> bytes:
    access, job = find_job(connection, caller, job_id)
    _require_listed(job, "file", name)
    audit(connection, access, "export", f"{job['kind']}/{name}", job["participant_id"], reference=job_id)
    return outputs.read_file(connection, job_id, name)


def draw_figures(
    connection: Connection,
    caller: Caller,
    job_id: str,
    names: Sequence[str] | None,
    participant: str | None = None,
    options: Mapping[str, str] | None = None,
) -> dict[str, dict[str, Any]]:
    """Plotly JSON of the named figures, or of all."""
    from neurocourse.plotting import Stored  # Plotly loads on the first figure, not at start.

    access, job = find_job(connection, caller, job_id)
    for name in names or ():
        _require_listed(job, "figure", name)
    if not job["figures"]:
        return {}
    read = cache(lambda name: outputs.read_table(connection, job_id, name))
    stored = Stored(
        job["params"],
        job["result"],
        lambda name: to_frame(read(name)),
        participant,
        options or {},
        cache(lambda: outputs.read_model(connection, job_id)),
    )
    drawers = import_module(JOB_KINDS[job["kind"]].figures or "").FIGURES
    audit(connection, access, "read", f"{job['kind']}/figures", job["participant_id"], reference=job_id)
    try:
        return {name: from_json(drawers[name](stored).to_json()) for name in names or job["figures"]}
    except InputError as error:
        raise Problem(404, str(error)) from None


@dataclass(frozen=True)
class Report:
    job: AnyJob
    kind: JobKind
    figures: dict[str, dict[str, Any]]
    tables: dict[str, Page]
    """The first rows of each."""


def gather_report(connection: Connection, caller: Caller, job_id: str) -> Report:
    job = get_job(connection, caller, job_id)
    if job.result is None:
        raise Problem(409, f"This job has no result to report; it is {job.status}.")
    first_rows = TableQuery(limit=_REPORT_ROWS)
    tables = {name: read_table(connection, caller, job_id, name, first_rows) for name in job.tables}
    return Report(job, JOB_KINDS[job.kind], draw_figures(connection, caller, job_id, None), tables)
