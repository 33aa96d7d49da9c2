"""The embedded broker's folder, and the settings that Celery would take from elsewhere."""

import os

from services.broker import TASK, Broker
from services.settings import Settings


def test_the_folder_holds_only_messages_and_another_applications_settings_are_ignored(tmp_path, monkeypatch):
    for name in ("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL"):
        monkeypatch.setenv(name, "memory://")
    monkeypatch.setenv("CELERY_CONFIG_MODULE", "another_application")
    monkeypatch.chdir(tmp_path)
    broker = Broker(Settings(data_dir=tmp_path, broker_url=None))
    assert broker.app.conf.broker_read_url == broker.app.conf.broker_write_url == "filesystem://localhost"
    for job in ("emptied", "whole"):
        broker.send(job, "short")
    # Whatever else were kept here, a crash could leave half-written.
    first, _ = sorted(path for path in tmp_path.rglob("*") if path.is_file())
    os.truncate(first, 0)
    assert (broker.is_empty("short"), broker.is_empty("cohort")) == (False, True)
    with broker.app.connection_for_read() as connection:
        message = connection.default_channel.basic_get("short", no_ack=True)
    assert (message.headers["task"], message.decode()[0], broker.is_empty("short")) == (TASK, ["whole"], True)
