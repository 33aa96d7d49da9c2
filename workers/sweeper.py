"""Periodic work. Every worker runs this loop, and the database picks one of them for each chore."""

import threading
import time
from collections.abc import Callable

from db import files, leases
from db.columns import SECOND
from services.archive.moving import clear_dead_archives
from services.endings import retry_or_fail
from services.freshness import due_refreshes, queue_refresh
from services.imports import clear_dead_imports
from services.kinds import QUEUES
from services.logs import failure, log
from services.retention import delete_old_jobs
from services.runtime import Runtime
from workers.pulse import beat
from workers.supervisor import clear_orphaned_scratch
from workers.webhooks import deliver_for_ever, trim_delivery_log

_TICK_SECONDS = 1
_OUTAGE_SECONDS = 5
_RENEWAL_SECONDS = 2
_UNSENT_AFTER = 1 * SECOND
_RESEND_AT_ONCE = 100
_ABANDONED_AFTER = 3600 * SECOND


def _recover_expired(runtime: Runtime) -> None:
    with runtime.writing() as connection:
        for job in leases.expired(connection):
            log.warning("lease expired", job=job["id"], request_id=job["request_id"])
            retry_or_fail(connection, job, "its worker stopped answering")


def _resend_waiting(runtime: Runtime) -> None:
    """Only into an empty queue, so that a long line does not grow by its own repeats."""
    for queue in QUEUES:
        with runtime.reading() as connection:
            waiting = leases.waiting_since(connection, queue, _UNSENT_AFTER, _RESEND_AT_ONCE)
        if waiting and runtime.broker.is_empty(queue):
            for job_id in waiting:
                runtime.broker.send(job_id, queue)


def _refresh_stale(runtime: Runtime) -> None:
    with runtime.reading() as connection:
        due = due_refreshes(connection)
    for standing, study_id in due:
        with runtime.writing() as connection:
            queue_refresh(connection, standing, study_id)


def _tidy(runtime: Runtime) -> None:
    with runtime.writing() as connection:
        files.delete_abandoned(connection, _ABANDONED_AFTER)
    runtime.database.drop_deleted_pages()


def _chores(runtime: Runtime) -> list[tuple[Callable[[Runtime], None], float]]:
    return [
        (_recover_expired, 2),
        (_resend_waiting, 2),
        (_refresh_stale, runtime.settings.refresh_seconds),
        (clear_dead_imports, 10),
        (clear_dead_archives, 10),
        (_tidy, 60),
        (delete_old_jobs, 3600),
        (trim_delivery_log, 3600),
    ]


def sweep_for_ever(runtime: Runtime) -> None:
    # Not a chore, because it waits on other people's servers.
    threading.Thread(target=deliver_for_ever, args=[runtime], name="webhooks", daemon=True).start()
    asked: dict[str, float] = {}
    reached = back_since = time.monotonic()
    while True:
        try:
            clear_orphaned_scratch(runtime)
        except OSError as error:
            log.warning("chore failed", chore="scratch", **failure(error))
        for chore, seconds in _chores(runtime):
            name = chore.__name__.strip("_")
            if name in asked and time.monotonic() - asked[name] < seconds:
                continue
            asked[name] = time.monotonic()
            try:
                with runtime.writing() as connection:
                    is_ours = leases.take_chore(connection, name, round(seconds * SECOND))
                beat(runtime.settings)
                if time.monotonic() - reached > _OUTAGE_SECONDS:
                    back_since = time.monotonic()
                reached = time.monotonic()
                # An outage lets every lease run out. Workers that are well get a moment to renew theirs.
                if is_ours and not (chore is _recover_expired and reached - back_since < _RENEWAL_SECONDS):
                    chore(runtime)
            except Exception as error:
                log.warning("chore failed", chore=name, **failure(error))
        time.sleep(_TICK_SECONDS)
