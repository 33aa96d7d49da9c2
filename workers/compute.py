"""The computing process. It runs one job at a time for its supervisor, which may kill it at any moment.

It is sent a job's row. It answers with progress (a number), then None or the cause of a failure worth retrying.
"""

import ctypes
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import takewhile
from multiprocessing.connection import Connection as Pipe
from pathlib import Path

from db.columns import Values
from db.engine import is_unavailable
from neurocourse.errors import InputError
from neurocourse.outcome import Outcome, Progress, Result
from services.catalogue import JOB_KINDS
from services.endings import fail_attempt
from services.errors import Problem
from services.logs import configure_logging, failure, log, request_id
from services.runtime import Runtime
from workers.saving import save
from workers.task import Refused, Superseded, Task, open_task

_PR_SET_PDEATHSIG = 1
_PROGRESS_SECONDS = 0.1


def _adapter(name: str) -> Callable[[Task], Outcome[Result]]:
    module, function = name.split(":")
    adapter: Callable[[Task], Outcome[Result]] = getattr(import_module(module), function)
    return adapter


def _attempt(runtime: Runtime, job: Values, scratch: Path, progress: Progress) -> None:
    task = open_task(runtime, job, scratch, progress)
    try:
        outcome = _adapter(task.kind.adapter)(task)
    except Refused as refusal:
        save(task, refusal.outcome, str(refusal))
    else:
        save(task, outcome)


def _explain(error: Exception, job: Values) -> str:
    if isinstance(error, InputError | Problem):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and (extra := JOB_KINDS[job["kind"]].extra):
        return (
            f"The workers lack the `{extra}` extra. In a clone of neurocourse, run: pip install '.[{extra}]'"
        )
    if isinstance(error, MemoryError):
        return "The job ran out of memory. Narrow the cohort, or give the worker more."
    log.error("job crashed", job=job["id"], **failure(error))
    return f"An internal error ({type(error).__name__}). The worker's log has it under job {job['id']}."


def run_job(runtime: Runtime, job: Values, scratch: Path, progress: Progress) -> str | None:
    """The job ends here, unless this gives back a cause for trying again."""
    try:
        _attempt(runtime, job, scratch, progress)
    except Superseded:
        return None
    except Exception as error:
        if is_unavailable(error):
            return "the database was unavailable or full"
        if not scratch.exists():
            return "its scratch folder was removed"
        with runtime.writing() as connection:
            fail_attempt(connection, job, _explain(error, job))
    return None


def _reporter(pipe: Pipe) -> Progress:
    last = 0.0

    def report(done: float) -> None:
        nonlocal last
        if time.monotonic() - last > _PROGRESS_SECONDS and 0 <= done <= 1:
            last = time.monotonic()
            try:
                pipe.send(float(done))
            except ConnectionError:
                raise Superseded from None

    return report


def _load_adapters_while_idle(pipe: Pipe, queue: str) -> None:
    """Then the slower step: a module's `warm_up`, if it has one."""
    kinds = [kind for kind in JOB_KINDS.values() if kind.queue == queue and not kind.extra]
    modules = dict.fromkeys(kind.adapter.split(":")[0] for kind in kinds)
    steps = [partial(import_module, name) for name in modules] + [partial(_warm_up, name) for name in modules]
    for step in takewhile(lambda _: not pipe.poll(), steps):
        with suppress(Exception):  # The job that needs it will report it.
            step()


def _warm_up(module: str) -> None:
    getattr(import_module(module), "warm_up", lambda: None)()


def main(pipe: Pipe, queue: str, scratch: Path, supervisor: int) -> None:
    if sys.platform == "linux":  # Elsewhere an orphan ends when it next uses the pipe.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != supervisor:
        return  # It died while we were loading. A job that it left in the pipe is the sweeper's to requeue.
    os.nice(10)  # On a shared host, callers come before computing.
    tempfile.tempdir = str(scratch)  # Whatever a library spills is private, and goes with the attempt.
    configure_logging()
    runtime = Runtime()
    if runtime.settings.preload:
        _load_adapters_while_idle(pipe, queue)
    with suppress(EOFError, ConnectionError):
        while True:
            job = pipe.recv()
            request_id.set(job["request_id"])
            pipe.send(run_job(runtime, job, scratch, _reporter(pipe)))


if __name__ == "__main__":
    main(Pipe(int(sys.argv[1])), sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]))
