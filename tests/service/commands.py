"""Running `neurocourse`, and a docs page's shell blocks, as a user does."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.stack import COMMAND


def environment(study=None, **variables):
    own = {name: value for name, value in os.environ.items() if not name.startswith("NEUROCOURSE_")}
    if study:
        own |= {
            "NEUROCOURSE_URL": study.service.url,
            "NEUROCOURSE_KEY": study.key,
            "NEUROCOURSE_STUDY": study.slug,
        }
    return own | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{own['PATH']}", **variables}


def run(command, folder, variables, status=0):
    """Its stdout and stderr."""
    ran = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert ran.returncode == status and "Traceback" not in ran.stderr, ran.stdout + ran.stderr
    return ran.stdout, ran.stderr


def neurocourse(words, folder, study=None, status=0, **variables):
    words = words.split() if isinstance(words, str) else words
    return run([*COMMAND, *words], folder, environment(study, **variables), status)


def blocks(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


def run_shell_blocks(page, folder, variables):
    return run(["bash", "-c", "set -euo pipefail\n" + blocks(page, "bash")], folder, variables)[
        0
    ].splitlines()
