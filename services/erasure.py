"""Erasing a person. What hangs on their row goes with it; this finds their copies elsewhere."""

from typing import Any

import pyarrow.compute as pc

from db import files, jobs, participants, studies
from db import outputs as stored_parts
from db.columns import Values
from db.engine import Connection
from services import outputs
from services.access import ADMIN, Caller, audit, authorise_person
from services.catalogue.imports import IMPORT
from services.endings import end_job, requeue
from services.runtime import after_commit, drop_deleted_pages

_LISTS_OF_CODES = ("participants", "enrolled")


def erase_participant(connection: Connection, caller: Caller, study: str, code: str) -> None:
    access, person = authorise_person(connection, caller, study, code, ADMIN)
    studies.lock(connection, access.study["id"])
    cohort_jobs = jobs.of_cohorts(connection, access.study["id"])
    for job in cohort_jobs:
        _interrupt(connection, job)
    files.delete_unowned(connection, access.study["id"])
    used_by = _drop_result_rows(connection, access.study["id"], code)
    for job in cohort_jobs:
        _forget(connection, job, code, used=job["id"] in used_by)
    participants.delete(connection, person["id"])
    audit(connection, access, "erase", "participants", person["id"])
    after_commit(connection, drop_deleted_pages)


def _interrupt(connection: Connection, job: Values) -> None:
    """A job under way may have read the person already, and an import's file could enrol them again."""
    if job["status"] in jobs.UNFINISHED and job["file_id"]:
        end_job(
            connection,
            job,
            "cancelled",
            error="A participant was erased meanwhile. Send the file again without them.",
        )
    elif job["status"] == "running":
        requeue(connection, job)


def _drop_result_rows(connection: Connection, study_id: int, code: str) -> set[str]:
    used_by = set()
    for part in stored_parts.naming(connection, study_id, code):
        rows = outputs.read_part(connection, part["job_id"], part["name"], part["number"])
        if rows is None:  # Retention has just deleted the job.
            continue
        others = rows.filter(pc.not_equal(rows["participant"], code).fill_null(True))
        if others.num_rows < rows.num_rows:
            stored_parts.replace(
                connection, outputs.table_part(part["job_id"], part["name"], part["number"], others)
            )
            used_by.add(part["job_id"])
    return used_by


def _forget(connection: Connection, job: Values, code: str, *, used: bool) -> None:
    scrubbed = {name: _without(job[name], code) for name in ("params", "result", "provenance")}
    if job["kind"] == IMPORT.name and _in_options(job["params"], code):
        # The other options may describe them too, as `set=sex:F` does.
        scrubbed["params"] = {"kind": job["params"]["kind"]}
        scrubbed["provenance"] = job["provenance"] and {**job["provenance"], "params": scrubbed["params"]}
    changes = {name: value for name, value in scrubbed.items() if value != job[name]}
    if not (used or changes):
        return
    if scrubbed["params"].get("participants") == []:
        end_job(connection, job, "cancelled", error="Everyone that it named has been erased.")
    if used and not stored_parts.names_anyone(connection, job["id"]):
        # With nobody else in it, even its averages describe this person.
        stored_parts.clear(connection, job["id"])
        changes |= {"result": None, "tables": [], "figures": [], "files": [], "warnings": []}
    jobs.update(connection, job["id"], {**changes, "erased_participants": job["erased_participants"] + 1})


def _in_options(params: Values, code: str) -> bool:
    """As in `set=participant:CODE`, for a file that is all one person's, or `recode=participant:OLD=CODE`."""
    pairs = (each.partition(":") for name in ("set", "recode") for each in params.get(name, ()))
    return any(field == "participant" and code in map(str.strip, text.split("=")) for field, _, text in pairs)


def _without(value: Any, code: str) -> Any:
    if not isinstance(value, dict):
        return value
    return {
        name: [each for each in item if each != code]
        if name in _LISTS_OF_CODES and isinstance(item, list)
        else _without(item, code)
        for name, item in value.items()
    }
