"""Every way a job can end, or go back to its queue, passes through here."""

from typing import Any

from db import clock, files, jobs, leases, outputs
from db.columns import Values
from db.engine import Connection
from services.queueing import wake_worker
from services.runtime import after_commit, drop_deleted_pages
from services.webhooks import announce_ending

MAX_LOSSES = 3


def end_job(connection: Connection, job: Values, status: str, **outcome: Any) -> bool:
    """False if it had ended already, so a job ends exactly once."""
    clock.stamp(connection)  # So that an export of all that has ended by now waits for this commit.
    ending = {"status": status, "finished_at": clock.now(connection), "lease_until": None, **outcome}
    if not jobs.update_unfinished(connection, job["id"], ending):
        return False
    if "tables" not in outcome:
        outputs.clear(connection, job["id"])
    if job["file_id"] and job["participant_id"] is None:  # An import's body may hold anyone.
        files.delete(connection, job["file_id"])
    elif job["file_id"] and files.delete_identified(connection, job["file_id"]):
        after_commit(connection, drop_deleted_pages)
    announce_ending(connection, job)
    return True


def requeue(connection: Connection, job: Values, *, lost: bool = False) -> None:
    """Whatever the running attempt tries to save from now on is refused."""
    back = {"status": "queued", "lease_until": None, "progress": 0, "losses": job["losses"] + lost}
    if jobs.update_unfinished(connection, job["id"], back):
        outputs.clear(connection, job["id"])
        wake_worker(connection, job["id"], job["queue"])


def retry_or_fail(connection: Connection, job: Values, cause: str) -> None:
    """For an attempt that died. The tries are bounded, as the job itself may be what kills its process."""
    if job["losses"] + 1 < MAX_LOSSES:
        requeue(connection, job, lost=True)
    else:
        end_job(connection, job, "failed", error=f"Given up after {MAX_LOSSES} tries: {cause}.")


def fail_attempt(connection: Connection, job: Values, error: str) -> None:
    """For a failure that another try would only repeat. Nothing happens if the attempt has lost the job."""
    if leases.hold(connection, job["id"], job["attempt"]):
        end_job(connection, job, "failed", error=error)
