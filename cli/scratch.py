"""An embedded service on a scratch folder, for as long as a command needs it."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cli.failures import stop
from cli.processes import COMMAND, child_environment


@dataclass(frozen=True)
class Scratch:
    url: str
    key: str
    process: subprocess.Popen[str]


@contextmanager
def scratch_service(port: int = 0) -> Iterator[Scratch]:
    with (
        tempfile.TemporaryDirectory(prefix="neurocourse-") as folder,
        Path(folder, "service.log").open("w+") as log,
    ):
        # Without the operator's settings, which may point at a real database.
        environment = {name: value for name, value in child_environment().items() if not _is_setting(name)}
        environment |= {"NEUROCOURSE_DATA_DIR": folder, "NEUROCOURSE_REFRESH_SECONDS": "1"}
        serve = [*COMMAND, "serve", "--port", str(port)]
        with subprocess.Popen(
            serve, env=environment, stdout=subprocess.PIPE, stderr=log, text=True
        ) as process:
            try:
                assert process.stdout is not None
                announcement = process.stdout.readline().split()
                if not announcement:
                    stop(f"The service did not start. {Path(log.name).read_text().removeprefix('Error: ')}")
                create_key = [*COMMAND, "keys", "create", "--role", "admin"]
                key = subprocess.check_output(create_key, env=environment, text=True).strip()
                yield Scratch(announcement[-1], key, process)
            finally:
                process.terminate()


def _is_setting(name: str) -> bool:
    return name.upper().startswith("NEUROCOURSE_") and name in os.environ
