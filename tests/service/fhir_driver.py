"""A study's FHIR interface as tests drive it. Whatever it answers goes through two independent validators."""

import atexit
import json
import shutil
import subprocess
from functools import cache
from pathlib import Path

from fhir.resources.R4B import get_fhir_model_class

LOINC = "http://loinc.org"
PSEUDONYM = "urn:neurocourse:participant"
NOON = "2026-03-01T12:00:00+01:00"
FULL_VISIT = dict.fromkeys(["q1", "q2", "q3", "q4", "q5a", "q6", "q7", "q8", "q9", "q10", "q11", "q12"], 4)
PAIN, SPEECH, WALKING, TOTAL, PANEL = "72514-3", "82940-8", "82948-1", "82953-1", "82954-9"
FVC = "urn:neurocourse:measurements|fvc"
EXTENSIONS = "https://neurocourse.invalid/fhir/"
_HERE = Path(__file__).parent


@cache
def npm_validator():
    """None if it is not installed."""
    if not (shutil.which("node") and (_HERE.parent / "node_modules/fhir").is_dir()):
        return None
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen(["node", _HERE / "fhir_validator.js"], **pipes)
    atexit.register(process.communicate)

    def faults(resource):
        print(json.dumps(resource), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    return faults


def _has_blank(value):
    """FHIR's JSON forbids these, and neither validator minds."""
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value in (None, "", [], {}) or any(map(_has_blank, inner))


def validated(resource):
    get_fhir_model_class(resource["resourceType"]).model_validate(resource)
    assert not _has_blank(resource), resource
    if faults := npm_validator():
        assert faults(resource) == []
    return resource


class Fhir:
    def __init__(self, study):
        self.study, self.base = study, f"{study.service.url}/v1/studies/{study.slug}/fhir"

    def call(self, method, path, resource=None, **headers):
        url = path if path.startswith(self.study.service.url) else f"{self.base}/{path}".rstrip("/")
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        body = resource if isinstance(resource, bytes | None) else json.dumps(resource)
        response = self.study.http.request(method, url, content=body, headers=headers)
        assert response.status_code != 500
        if response.content:
            assert response.headers["content-type"] == "application/fhir+json"
            resource_type = validated(response.json())["resourceType"]
            assert response.is_success or resource_type == "OperationOutcome"
        return response

    def create(self, resource, **headers):
        return self.call("POST", resource["resourceType"], resource, **headers)

    def read(self, path):
        response = self.call("GET", path)
        assert response.status_code == 200, response.text
        return response.json()

    def find(self, path):
        """Every match, following the pages."""
        found = []
        while path:
            page = self.read(path)
            found += [entry["resource"] for entry in page.get("entry", [])]
            path = next((link["url"] for link in page["link"] if link["relation"] == "next"), None)
        return found

    def bundle(self, sort, entries, **headers):
        return self.call("POST", "", {"resourceType": "Bundle", "type": sort, "entry": entries}, **headers)

    def batch(self, *resources):
        """The status of each."""
        return statuses(self.bundle("batch", [entry(resource) for resource in resources]))


def statuses(response):
    assert response.status_code == 200, response.text
    return [int(each["response"]["status"][:3]) for each in response.json()["entry"]]


def address_of(response):
    """Of the resource that was written, whatever its version."""
    return response.headers["location"].partition("/_history/")[0]


def reason(response):
    return " ".join(issue["diagnostics"] for issue in response.json()["issue"])


def entry(resource, full_url=None, **request):
    asked = {"method": "POST", "url": resource["resourceType"], **request}
    return {"resource": resource, "request": asked, **({"fullUrl": full_url} if full_url else {})}


def patient(code, **more):
    return {"resourceType": "Patient", "identifier": [{"system": PSEUDONYM, "value": code}], **more}


def concept(token):
    system, _, code = token.rpartition("|")
    return {"coding": [{"system": system or LOINC, "code": code}]}


def _subject(whom):
    return {"reference": whom if ":" in whom or "Patient" in whom else f"Patient/{whom}"}


def observation(whom, token, value=None, when=NOON, **more):
    return {
        "resourceType": "Observation",
        "status": "final",
        "code": concept(token),
        "subject": _subject(whom),
        "effectiveDateTime": when,
        **({} if value is None else {"valueQuantity": {"value": value}}),
        **more,
    }


def form(whom, kind, when, answers, **more):
    value = "valueInteger" if kind == "alsfrs" else "valueDecimal"
    return {
        "resourceType": "QuestionnaireResponse",
        "questionnaire": f"urn:neurocourse:questionnaire:{kind}",
        "status": "completed",
        "subject": _subject(whom),
        "authored": when,
        "item": [{"linkId": name, "answer": [{value: score}]} for name, score in answers.items()],
        **more,
    }


def with_ann(study):
    study.enrol("ann")
    return Fhir(study)


def stored(fhir, kind, *fields):
    return [tuple(row[name] for name in fields) for row in fhir.study.items(kind)]
