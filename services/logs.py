"""One JSON line an event, on stderr. No key, participant code or health value goes into one."""

import asyncio
import logging
import sys
import traceback
import warnings
from collections.abc import MutableMapping
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any

import structlog
from pydantic_core import to_json

log = structlog.get_logger()
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
"""The request being answered, or the one that asked for the job being run."""
_request_lines: list[bytes] = []


def configure_logging() -> None:
    structlog.configure(
        processors=[
            _add_request_id,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            structlog.processors.JSONRenderer(lambda event, **_: to_json(event, fallback=repr)),
        ],
        logger_factory=lambda *_: SimpleNamespace(info=_write, warning=_write, error=_write),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryLogs()], force=True)
    warnings.showwarning = _log_warning  # type: ignore[assignment]


def log_request(**fields: Any) -> None:
    """The gateway's line for each answer. Those of one turn of its loop share a write, which costs more than a line."""
    if not _request_lines:
        asyncio.get_running_loop().call_soon(_write_request_lines)
    _request_lines.append(to_json({**fields, "event": "request", "level": "info", "time": datetime.now(UTC)}))


def _write_request_lines() -> None:
    _write(b"\n".join(_request_lines))
    _request_lines.clear()


def _write(lines: bytes) -> None:
    """A log on a full disk or a closed pipe must not end the thread that writes to it."""
    with suppress(OSError):
        sys.stderr.buffer.write(lines + b"\n")
        sys.stderr.buffer.flush()


def _add_request_id(_logger: Any, _level: str, event: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    if current := request_id.get():
        event.setdefault("request_id", current)
    return event


def failure(error: BaseException) -> dict[str, Any]:
    """What failed and where. The message is left out, as it may quote the data."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": type(error).__name__,
        "stack": [f"{frame.filename}:{frame.lineno}" for frame in frames[-12:]],
    }


def _log_warning(_message: object, category: type[Warning], filename: str, lineno: int, *_: object) -> None:
    log.warning("library", warning=category.__name__, at=f"{filename}:{lineno}")


class _LibraryLogs(logging.Handler):
    """Passes on a library's message without its arguments, for the same reason."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        message = record.msg if isinstance(record.msg, str) else type(record.msg).__name__
        log.warning("library", logger=record.name, message=message, **(failure(error) if error else {}))
