"""Running our own commands as child processes."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

COMMAND = [sys.executable, "-P", "-m", "cli"]
"""-P keeps the current folder off the import path, where a stray `db` or `api` would shadow ours."""

_PARENT = "NEUROCOURSE_PARENT_PID"
_RESTART_PAUSE_SECONDS = 1
_DRAIN_SECONDS = 30


def child_environment() -> dict[str, str]:
    return {**os.environ, _PARENT: str(os.getpid())}


def end_with_parent() -> None:
    """If one of our commands started this process, stop when it has gone, however it went."""
    parent = os.environ.pop(_PARENT, None)

    def watch() -> None:
        while str(os.getppid()) == parent:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    if parent:
        threading.Thread(target=watch, name="parent", daemon=True).start()


def keep_running(commands: Sequence[Sequence[str]], shared_fds: Sequence[int] = ()) -> None:
    """Until SIGTERM or Ctrl-C, after which each child gets time to finish what it is doing."""

    def start(command: Sequence[str]) -> subprocess.Popen[bytes]:
        fds = shared_fds if command is commands[0] else ()
        return subprocess.Popen(
            [*COMMAND, *command], pass_fds=fds, env=child_environment(), stdin=subprocess.DEVNULL
        )

    stopping = threading.Event()
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop_signal, lambda *_: stopping.set())
    end_with_parent()
    children = [start(command) for command in commands]
    while not stopping.wait(_RESTART_PAUSE_SECONDS):
        children = [
            child if child.poll() is None else start(command)
            for child, command in zip(children, commands, strict=True)
        ]
    for child in children:
        child.terminate()
    deadline = time.monotonic() + _DRAIN_SECONDS
    for child in children:
        try:
            child.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            child.kill()
