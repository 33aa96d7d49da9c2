"""schemathesis over the whole OpenAPI document: no 5xx, and no answer that breaks its schema."""

import os
import subprocess
import sys
from pathlib import Path

from tests import stack
from tests.service.driver import new_study, ok
from tests.service.test_jobs import fill

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
EXAMPLES = os.environ.get("NEUROCOURSE_TEST_EXAMPLES", "8")


def test_no_request_breaks_the_gateway_or_its_schema(postgres, tmp_path):
    # Postgres, as it refuses more than SQLite does. The workers stop once there is a finished job to ask about.
    with stack.running(postgres, max_waiting_jobs=100_000) as service:
        study = fill(new_study(service))
        job = study.analyse("cosinor")
        for queue in ("short", "cohort"):
            service.processes[queue].kill()
        ok(study.put(f"/v1/jobs/{job['id']}/pin"))
        known = {
            "study": study.slug,
            "code": "A",
            "job_id": job["id"],
            "name": "participants",
            "query.wait": 0,
        }
        lines = [f'"{name if "." in name else f"path.{name}"}" = {value!r}' for name, value in known.items()]
        # The person whom every other route asks about must not be the one erased or withdrawn.
        spare = [
            "[[operations]]",
            'include-path-regex = "participants/[^/]+(/withdrawal)?$"',
            'parameters = { "path.code" = "B" }',
        ]
        (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines, *spare]))
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
        options = [
            "--checks",
            CHECKS,
            "--max-examples",
            EXAMPLES,
            "--seed",
            "1",
            "--phases",
            "examples,fuzzing",
        ]
        options += [
            "--header",
            f"Authorization: Bearer {service.admin_key}",
            "--suppress-health-check",
            "all",
        ]
        ran = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
        crashes = [line for line in service.logs().splitlines() if "crashed" in line]
    assert ran.returncode == 0 and not crashes, "\n".join([ran.stdout[-20_000:], *crashes[:10]])
    print(ran.stdout[-1500:])
