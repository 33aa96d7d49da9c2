"""A hospital's whole path, from enrolment to a prediction: with a real FHIR client, and as the docs give it."""

import json
import os
import re
import shutil
import subprocess
from datetime import date
from pathlib import Path

import pytest
from fhirpy import SyncFHIRClient
from fhirpy.base.exceptions import OperationOutcome
from standardwebhooks import Webhook

from api.fhir.terms import LOINC, Terms
from neurocourse.als.simulate import simulate
from services.fhir_maps import FhirMaps
from tests.service.driver import new_study, ok
from tests.service.fhir_driver import FULL_VISIT, PSEUDONYM, Fhir, entry, form, patient, validated
from tests.service.receiver import receiving
from tests.stack import until

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def clinic(embedded):
    study, cohort = new_study(embedded), simulate(150, seed=3)
    study.send("imports/participants", cohort.participants.to_csv(index=False))
    study.send("imports/alsfrs", cohort.visits.to_csv(index=False))
    model = study.analyse("als-stratification", stability_runs=0)
    ok(study.put("active-models/als-prediction", {"model": model["id"]}))
    return study


def test_fhirpy_enrols_posts_pages_and_reads_the_prediction(clinic):
    hospital = clinic.as_role("hospital", site="porto")
    client = SyncFHIRClient(Fhir(hospital).base, authorization=f"Bearer {hospital.key}")

    def resource(fields):
        return client.resource(fields["resourceType"], **fields)

    def risk():
        return until(
            lambda: client.resources("RiskAssessment").search(patient=person, status="final").first()
        )

    same = client.resources("Patient").search(identifier=f"{PSEUDONYM}|PT-1")
    person, is_new = same.get_or_create(resource(patient("PT-1", gender="male")))
    assert (is_new, same.get_or_create(resource(patient("PT-1")))[1]) == (True, False)
    person["birthDate"] = "1958-02-03"
    assert person.save().refresh()["birthDate"] == "1958"

    visits = [form("PT-1", "alsfrs", f"2025-0{1 + 3 * n}-10", FULL_VISIT | {"q8": 4 - n}) for n in range(3)]
    resource(visits[0]).save()
    assert "too little data" in validated(risk().serialize())["note"][0]["text"]
    client.resource("Bundle", type="transaction", entry=[entry(each) for each in visits[1:]]).save()
    with pytest.raises(OperationOutcome, match="q1"):
        resource(form("PT-1", "alsfrs", "2025-01-10", {"q1": 0})).save()

    totals = (
        client.resources("Observation").search(patient=person, code=f"{LOINC}|82953-1").sort("-date").limit(1)
    )
    assert [each["valueQuantity"]["value"] for each in totals] == [46, 47, 48]
    assert totals.search(date__ge=date(2025, 4, 10)).count() == 2

    found = risk()
    summary = ok(hospital.get("participants/PT-1/summary"))["results"]["als-prediction"]["value"]
    chances = {
        each["outcome"]["coding"][0]["code"]: each["probabilityDecimal"] / 100
        for each in validated(found.serialize())["prediction"]
    }
    assert {state: chances[state] for state in summary["next_states"]} == pytest.approx(
        summary["next_states"]
    )
    assert chances["12m"] == pytest.approx(1 - summary["survival_12m"])
    basis = validated(found["basis"][0].to_resource().serialize())
    scores = {each["code"]["coding"][0]["code"]: each.get("valueQuantity") for each in basis["component"]}
    assert (basis["valueString"], scores["score_6m"]["value"]) == (
        summary["progression"],
        summary["score_6m"],
    )

    own = Fhir(clinic.as_role("participant", participant="PT-1"))
    assert own.find("RiskAssessment") == own.find("Observation?code=als-prediction") == []
    hospital.enrol("PT-1", death_date="2025-09-01")
    assert "prediction" not in validated(risk().serialize())


@pytest.mark.skipif(not all(map(shutil.which, ["bash", "curl", "jq"])), reason="needs bash, curl and jq")
def test_the_walk_through_runs_as_written(clinic, tmp_path):
    blocks = re.findall(r"```bash\n(.*?)```", (DOCS / "hospital.md").read_text(), re.DOTALL)
    script = "set -euo pipefail\n" + "".join(blocks) + "echo $SECRET"
    with receiving() as receiver:
        given = {
            "STUDY": f"{clinic.service.url}/v1/studies/{clinic.slug}",
            "KEY": clinic.as_role("hospital", site="lisbon").key,
            "RECEIVER": f"{receiver.url}/hook",
        }
        ran = subprocess.run(
            ["bash", "-c", script], env=os.environ | given, cwd=tmp_path, capture_output=True, text=True
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        *said, secret = ran.stdout.splitlines()
        assert said[:5] == ["4.0.1", "1961", "completed", "201 Created", "201 Created"]
        assert {"2025-07-10 total 37", "2025-01-10 total 43", "RiskAssessment.ndjson"} <= set(said)
        assert any(line.startswith("Death within 12 months") for line in said)

        def heard():
            messages = [Webhook(secret).verify(body, headers) for headers, body in receiver.at("/hook")]
            return {
                (each["type"], each["data"]["participant"], each["data"].get("result")) for each in messages
            }

        expected = {("job.ended", "LX-001", None), ("participant.group_changed", "LX-001", "als-prediction")}
        until(lambda: heard() == expected, what="both kinds of message")

        # A refresh that leaves the group as it was announces only its own end.
        (webhook,) = ok(clinic.get("webhooks"))["items"]
        before = clinic.items(f"webhooks/{webhook['id']}/deliveries")
        ok(clinic.get(f"/v1/jobs/{clinic.enrol('LX-001', last_seen_date='2025-07-10')['job']}", wait=120))
        after = clinic.items(f"webhooks/{webhook['id']}/deliveries")
        assert {row["event"] for row in after[: len(after) - len(before)]} == {"job.ended"}
    for name in ("Observation", "RiskAssessment"):
        lines = (tmp_path / f"{name}.ndjson").read_text().splitlines()
        assert {validated(json.loads(line))["subject"]["reference"] for line in lines} == {"Patient/LX-001"}


def test_the_documented_codes_and_map_are_the_real_ones():
    page = (DOCS / "fhir.md").read_text()
    built_in = {
        code: field for (system, code), (_, field) in Terms(FhirMaps(), "").targets.items() if system == LOINC
    }
    listed = {code: name for name, code in re.findall(r"^\| `?(\w+).*\| (\d{5}-\d) \|", page, re.MULTILINE)}
    assert {code: name.lower() for code, name in listed.items()} == built_in | {"82954-9": "alsfrs"}
    assert FhirMaps.model_validate_json(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1]).answers
