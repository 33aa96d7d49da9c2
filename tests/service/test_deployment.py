"""The compose file, the commands, and what the gateway loads."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import stack
from tests.service.driver import new_study, ok

ROOT = Path(__file__).parents[2]


def compose_config(**secrets):
    program = shutil.which("docker-compose") or stack.skip_without("docker-compose")
    command = [
        program,
        "--env-file",
        os.devnull,
        "--file",
        ROOT / "docker-compose.yml",
        "config",
        "--format",
        "json",
    ]
    return subprocess.run(
        command, env={"PATH": os.environ["PATH"], **secrets}, capture_output=True, text=True
    )


def test_compose_has_no_default_password():
    assert "POSTGRES_PASSWORD" in compose_config(REDIS_PASSWORD="b").stderr
    assert "REDIS_PASSWORD" in compose_config(POSTGRES_PASSWORD="a").stderr


def test_compose_runs_the_commands_that_the_tests_run():
    services = json.loads(compose_config(POSTGRES_PASSWORD="a", REDIS_PASSWORD="b").stdout)["services"]
    ours = {name: service for name, service in services.items() if "build" in service}
    assert sorted(service["command"][:3] for service in ours.values()) == [
        ["api", "--host", "0.0.0.0"],
        ["migrate"],
        ["worker", "--queue", "cohort"],
        ["worker", "--queue", "short"],
    ]
    assert all("healthcheck" in service for name, service in services.items() if name != "migrate")
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", [])] == [
        "127.0.0.1"
    ]
    assert all("migrate" in service["depends_on"] for name, service in ours.items() if name != "migrate")


def loaded_by(code):
    listing = f"import sys\n{code}\nprint(*{{name.split('.')[0] for name in sys.modules}})"
    return set(subprocess.check_output([sys.executable, "-c", listing], text=True).split())


def test_the_gateway_loads_no_science_even_to_draw():
    loaded = loaded_by(
        "import importlib, api.app\n"
        "from services.catalogue import JOB_KINDS\n"
        "[importlib.import_module(kind.figures) for kind in JOB_KINDS.values() if kind.figures]"
    )
    assert "plotly" in loaded
    assert not loaded & {
        "numba",
        "scipy",
        "sklearn",
        "lifelines",
        "statsmodels",
        "tslearn",
        "mne",
        "casadi",
        "nilearn",
    }


def test_the_command_starts_light():
    assert not loaded_by("import cli.main") & {
        "numpy",
        "pandas",
        "pyarrow",
        "pydantic",
        "sqlalchemy",
        "fastapi",
        "httpx",
    }


def test_probes_and_the_offline_reference(service):
    http = service.http("none")
    assert ok(http.get("/healthz")) == {"status": "ok"}
    assert "https://" not in http.get("/docs").text
    assert http.get("/static-offline-docs/swagger-ui-bundle.js").is_success
    stack.until(lambda: service.run("worker", "--check").returncode == 0)
    assert (service.folder / "data").stat().st_mode & 0o777 == 0o700


def test_openapi_types_every_analysis(embedded):
    document = ok(embedded.http().get("/openapi.json"))
    schemas = document["components"]["schemas"]

    def resolved(part):
        return schemas[part["content"]["application/json"]["schema"]["$ref"].split("/")[-1]]

    analyses = [item["post"] for path, item in document["paths"].items() if "/analyses/" in path]
    assert analyses
    for operation in analyses:
        request = resolved(operation["requestBody"])
        assert {"wave", "seed", "as_of"} <= set(request["properties"]), operation["summary"]
        assert request["examples"], operation["summary"]
        result = resolved(operation["responses"]["202"])["properties"]["result"]["anyOf"][0]["$ref"]
        assert "finding" in schemas[result.split("/")[-1]]["properties"]


def test_the_keys_commands(embedded):
    study = new_study(embedded)
    key = embedded.run(
        "keys", "create", "--role", "hospital", "--study", study.slug, "--site", "lisbon"
    ).stdout.strip()
    assert embedded.http(key).get(f"/v1/studies/{study.slug}").is_success
    key_id, role = embedded.run("keys", "list", "--study", study.slug).stdout.splitlines()[1].split("\t")[:2]
    assert role == "hospital"
    assert embedded.run("keys", "revoke", key_id).returncode == 0
    assert embedded.http(key).get(f"/v1/studies/{study.slug}").status_code == 401


@pytest.mark.parametrize(
    ("arguments", "setting", "told"),
    [
        (["worker", "--check"], {}, "No worker"),
        (["api"], {}, "neurocourse migrate"),
        (["migrate"], {"NEUROCOURSE_MAX_JSON_MB": "lots"}, "max_json_mb"),
        (["migrate"], {"NEUROCOURSE_DATABASE_URL": "nonsense"}, "database_url"),
    ],
)
def test_an_operators_mistake_is_told_in_a_line(tmp_path, arguments, setting, told):
    ran = stack.Service(tmp_path, {**os.environ, "NEUROCOURSE_DATA_DIR": str(tmp_path), **setting}).run(
        *arguments
    )
    assert (ran.returncode, told in ran.stderr, "Traceback" in ran.stderr) == (1, True, False)
