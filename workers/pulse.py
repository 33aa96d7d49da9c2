"""A file that a worker touches while its loop turns, for a container's health check."""

import socket
import time
from pathlib import Path

from services.settings import Settings

_SILENT_SECONDS = 60


def _file(settings: Settings) -> Path:
    return settings.private_folder("pulse") / socket.gethostname()


def beat(settings: Settings) -> None:
    _file(settings).touch()


def is_beating(settings: Settings) -> bool:
    return _file(settings).exists() and time.time() - _file(settings).stat().st_mtime < _SILENT_SECONDS
