"""Claims a job, hands it to the computing process, and watches it from outside.

A long C call starves that process's threads and signal handlers, so the lease, cancelling and the
limits on time and memory are all kept here.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection as Pipe
from pathlib import Path

import psutil

from db import leases
from db.columns import SECOND, Values
from db.engine import is_unavailable
from services.endings import fail_attempt, requeue, retry_or_fail
from services.logs import log
from services.runtime import Runtime

_LOOK_SECONDS = 0.1
_RENEW_SECONDS = 0.5
_DRAIN_SECONDS = 20
_IDLE_MEMORY_BYTES = 2**30
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)


class Supervisor:
    def __init__(self, runtime: Runtime, queue: str, stopping: Callable[[], bool]) -> None:
        self.runtime = runtime
        self.queue = queue
        self.stopping = stopping
        self.lease = round(runtime.settings.job_lease_seconds * SECOND)
        self.scratch = _scratch_root(runtime) / str(os.getpid())
        # A container's worker comes back under its old pid, so the sweeper takes what it left to be in use.
        shutil.rmtree(self.scratch, ignore_errors=True)
        self._start()

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "workers.compute",
                    str(theirs.fileno()),
                    self.queue,
                    str(self.scratch),
                    str(os.getpid()),
                ],
                pass_fds=[theirs.fileno()],
                env={**os.environ, **_ONE_THREAD},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C is for the supervisor, which drains.
            )
        self.pipe = Pipe(ours.detach())

    def stop(self) -> None:
        if self.process.returncode is None:  # Once it has been waited for, its number may be another's.
            os.killpg(self.process.pid, signal.SIGKILL)  # With any program that it started.
        self.process.wait()
        self.pipe.close()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _restart(self) -> None:
        self.stop()
        self._start()

    def run_next(self) -> None:
        with self.runtime.writing() as connection:
            job = leases.claim(connection, self.queue, self.lease)
        if job is None:
            return
        if self.process.poll() is not None:
            self._restart()
        started = time.monotonic()
        log.info(
            "job started",
            job=job["id"],
            kind=job["kind"],
            attempt=job["attempt"],
            request_id=job["request_id"],
        )
        self.scratch.mkdir(parents=True, exist_ok=True)
        try:
            self.pipe.send(job)
            self._watch(job, started)
        except (EOFError, ConnectionError):
            self._restart()
            self._lose(job, "its process crashed or was killed")
        except Exception:
            self._restart()  # Left computing, it would lose its folder, and its answer pass for the next job's.
            raise
        finally:
            shutil.rmtree(self.scratch, ignore_errors=True)
        log.info(
            "job left",
            job=job["id"],
            seconds=round(time.monotonic() - started, 3),
            request_id=job["request_id"],
        )
        if self._memory() > _IDLE_MEMORY_BYTES:
            self._restart()

    def _watch(self, job: Values, started: float) -> None:
        progress, renewed, drain_from = 0.0, started, None
        while True:
            if self.pipe.poll(_LOOK_SECONDS):
                message = self.pipe.recv()
                if not isinstance(message, float):
                    return self._lose(job, message) if message else None
                progress = max(progress, message)
            now = time.monotonic()
            if broken := self._broken_limit(now - started):
                self._restart()
                with self.runtime.writing() as connection:
                    return fail_attempt(connection, job, broken)
            if self.stopping() and now - (drain_from := drain_from or now) > _DRAIN_SECONDS:
                self._restart()
                return self._lose(job, None)
            if now - renewed > _RENEW_SECONDS:
                renewed = now
                if not self._renew(job, progress):
                    return None if self._answers_soon() else self._restart()

    def _answers_soon(self) -> bool:
        """A job that has just ended cannot be renewed either, and its process is worth keeping warm."""
        deadline = time.monotonic() + 3 * _LOOK_SECONDS
        while self.pipe.poll(max(deadline - time.monotonic(), 0)):
            if not isinstance(self.pipe.recv(), float):
                return True
        return False

    def _broken_limit(self, seconds: float) -> str | None:
        settings = self.runtime.settings
        if seconds > settings.job_time_limit_seconds:
            return f"The job ran past the time limit of {settings.job_time_limit_seconds:g} s."
        if self._memory() > settings.job_memory_limit_mb * 2**20:
            return f"The job went past the memory limit of {settings.job_memory_limit_mb:g} MB."
        return None

    def _memory(self) -> int:
        try:
            return int(psutil.Process(self.process.pid).memory_info().rss)
        except psutil.Error:
            return 0

    def _renew(self, job: Values, progress: float) -> bool:
        try:
            with self.runtime.writing() as connection:
                return leases.renew(connection, job["id"], job["attempt"], self.lease, progress)
        except Exception as error:
            if not is_unavailable(error):
                raise
            return True  # Compute on. The save will tell whether the job is still ours.

    def _lose(self, job: Values, cause: str | None) -> None:
        """With no cause the worker is stopping, which is not held against the job."""
        with self.runtime.writing() as connection:
            if held := leases.hold(connection, job["id"], job["attempt"]):
                retry_or_fail(connection, held, cause) if cause else requeue(connection, held)


def _scratch_root(runtime: Runtime) -> Path:
    return runtime.settings.private_folder("scratch", socket.gethostname())


def clear_orphaned_scratch(runtime: Runtime) -> None:
    """A killed worker leaves its copy of an upload behind."""
    for folder in _scratch_root(runtime).iterdir():
        if folder.name.isdigit() and not psutil.pid_exists(int(folder.name)):
            shutil.rmtree(folder, ignore_errors=True)
