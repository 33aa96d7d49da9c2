"""The Celery app that both sides share, and the sending of job ids, off the request's path.

A message only wakes a worker. One that is lost is sent again by the sweeper; a repeat finds nothing to do.
"""

import os
import queue
import threading
import time
import uuid
from functools import cached_property
from pathlib import Path
from typing import Any

from celery import Celery
from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads

from services.logs import failure, log
from services.settings import Settings

TASK = "neurocourse.run_job"


class _RenamingChannel(filesystem.Channel):  # type: ignore[misc]
    """The stock channel lets a worker read a half-written message, and moves it through /tmp.

    It also keeps its bindings in files that it writes in place, and never gets past one that a crash left empty.
    Without fanout they stay in memory, and each process declares its own.
    """

    supports_fanout = False
    get_table = virtual.Channel.get_table

    def _put(self, queue: str, payload: dict[str, Any], **_: Any) -> None:
        message = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4().hex}.{queue}.msg")
        draft = message.with_suffix(".draft")
        draft.write_text(dumps(payload))
        draft.rename(message)

    def _get(self, queue_name: str) -> Any:
        for message in sorted(Path(self.data_folder_in).glob(f"*.{queue_name}.msg")):
            try:
                text = message.read_text()
                message.unlink()
                return loads(text)
            except (FileNotFoundError, ValueError):  # Another worker took it, or a power cut emptied it.
                continue
        raise queue.Empty


class FolderTransport(filesystem.Transport):  # type: ignore[misc]
    Channel = _RenamingChannel


def celery_app(settings: Settings) -> Celery:
    # Celery would prefer these to our own settings, and they may belong to another application.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        os.environ.pop(name, None)
    app = Celery("neurocourse", set_as_current=False)
    app.conf.update(
        task_ignore_result=True,
        task_acks_late=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
    )
    if settings.broker_url:
        app.conf.broker_url = settings.broker_url.get_secret_value()
        app.conf.broker_transport_options = {
            "socket_timeout": 3,
            "socket_connect_timeout": 1,
            "max_retries": 0,
        }
    else:
        messages = str(settings.private_folder("broker", "messages"))
        app.conf.broker_url = "filesystem://localhost"
        app.conf.broker_transport = f"{__name__}:FolderTransport"
        app.conf.broker_transport_options = {
            "data_folder_in": messages,
            "data_folder_out": messages,
            "polling_interval": 0.02,
        }
    return app


class Broker:
    def __init__(self, settings: Settings) -> None:
        self.app = celery_app(settings)

    def send_soon(self, job_id: str, queue_name: str) -> None:
        self._outbox.put((job_id, queue_name))

    def send(self, job_id: str, queue_name: str) -> None:
        self.app.send_task(TASK, args=[job_id], queue=queue_name)

    def is_empty(self, queue_name: str) -> bool:
        with self.app.connection_for_write() as connection:
            return not connection.default_channel.queue_declare(queue_name).message_count

    @cached_property
    def _outbox(self) -> queue.SimpleQueue[tuple[str, str]]:
        outbox: queue.SimpleQueue[tuple[str, str]] = queue.SimpleQueue()
        threading.Thread(target=self._keep_sending, args=[outbox], name="publisher", daemon=True).start()
        return outbox

    def _keep_sending(self, outbox: queue.SimpleQueue[tuple[str, str]]) -> None:
        while True:
            job_id, queue_name = outbox.get()
            try:
                self.send(job_id, queue_name)
            except Exception as error:
                log.warning("broker unreachable", job=job_id, **failure(error))
                while not outbox.empty():  # The sweeper sends these once the broker is back.
                    outbox.get()
