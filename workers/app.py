"""A Celery worker for one queue."""

import os
import signal
import threading

from celery import signals
from celery.apps.worker import Worker
from celery.worker import state

from db.migrations import require_current
from services.broker import TASK
from services.logs import configure_logging, failure, log
from services.runtime import Runtime
from workers.supervisor import Supervisor
from workers.sweeper import sweep_for_ever


class _Worker(Worker):  # type: ignore[misc]
    def install_platform_tweaks(self, worker: Worker) -> None:
        """Celery answers a hang-up by starting anew, which would outlive the command that started this worker."""
        on_hang_up = signal.getsignal(signal.SIGHUP)
        super().install_platform_tweaks(worker)
        signal.signal(signal.SIGHUP, on_hang_up)


def work(queue: str) -> None:
    runtime = Runtime()
    supervisor = Supervisor(runtime, queue, stopping=lambda: state.should_stop is not None)
    require_current(runtime.database)
    app = runtime.broker.app

    def run_job(_job_id: str) -> None:
        """Any message is a turn for the job that is next in line, which need not be the one it names."""
        try:
            supervisor.run_next()
        except Exception as error:  # The lease runs out, and the sweeper takes it from there.
            log.warning("supervision failed", **failure(error))

    app.task(name=TASK)(run_job)
    signals.setup_logging.connect(lambda **_: configure_logging(), weak=False)
    configure_logging()
    threading.Thread(target=sweep_for_ever, args=[runtime], name="sweeper", daemon=True).start()
    try:
        app.subclass_with_self(_Worker)(
            hostname=f"{queue}-{os.getpid()}@%h",
            queues=[queue],
            pool_cls="solo",
            concurrency=1,
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()
    finally:
        supervisor.stop()
