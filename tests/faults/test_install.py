"""The wheel and the git URL, installed as a user would, run from another folder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from cli.demo.command import CHAPTERS
from tests import stack
from tests.service.driver import new_study

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    ran = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert ran.returncode == 0, ran.stdout[-3000:] + ran.stderr[-3000:]
    return ran.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The `bin` of an environment with the wheel, and no extra."""
    folder = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    run(sys.executable, "-m", "venv", folder / "env")
    (wheel,) = folder.glob("*.whl")
    run(folder / "env/bin/pip", "install", "--constraint", ROOT / "constraints.txt", wheel)
    return folder / "env/bin"


def test_the_wheel_runs_the_demo(installed, tmp_path):
    # A user's own folder of the same name as one of ours must not be imported.
    (tmp_path / "db").mkdir()
    (tmp_path / "db/__init__.py").write_text("raise SystemExit('the wrong db')")
    run(installed / "neurocourse", "demo", cwd=tmp_path)
    reports = list((tmp_path / "neurocourse-demo").glob("*.html"))
    assert len(reports) >= len(CHAPTERS) - 3  # Those of the extras are left out.
    assert all("Plotly.newPlot" in report.read_text() for report in reports)


def test_a_job_says_which_extra_it_lacks(installed, monkeypatch):
    monkeypatch.setattr(stack, "COMMAND", [installed / "neurocourse"])
    with stack.running() as service:
        study = new_study(service)
        study.enrol("A")
        for upload in ("meg", "mri"):
            job = study.send(f"participants/A/{upload}", b"any file")
            assert job["status"] == "failed" and f"pip install '.[{upload}]'" in job["error"]


def test_the_git_url_runs_the_demo(installed, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    run(installed / "pip", "uninstall", "--yes", "neurocourse")
    run(installed / "pip", "install", f"git+{ROOT.as_uri()}")
    run(installed / "neurocourse", "demo", "--only", "fatigue", cwd=tmp_path)
    assert (tmp_path / "neurocourse-demo/fatigue-phenotypes.html").exists()
