"""Every route in the gateway's own table, tried with every kind of key that should not reach it.

A route that POLICY does not cover fails the test, so a new one cannot go unconsidered.
"""

import re

import pytest
from fastapi.routing import APIRoute, iter_route_contexts

from api.app import create_app
from neurocourse.blink.simulate import Settings, simulate
from services.catalogue import RECORD_KINDS
from services.runtime import Runtime
from services.settings import Settings as ServiceSettings
from tests.science.mri.planted import mosaic
from tests.service.driver import StudyDriver, new_study, ok
from tests.service.test_jobs import ratings

VICTIM, SECRET = "victim-7f3a", "secret-91c2"
WHEN = "2024-03-01T08:00:00+01:00"
ADMIN = {"admin"}
RESEARCH = ADMIN | {"researcher"}
OWN_STAFF = RESEARCH | {"hospital", "own site"}
OWN = OWN_STAFF | {"own phone"}
STAFF = OWN_STAFF | {"other site"}
STUDY = STAFF | OWN | {"other phone"}
KEYED = STUDY | {"other researcher", "other hospital"}
EVERYONE = KEYED | {"no key", "revoked"}

_PERSONAL = "checkins|sleep-diary|actigraphy"
# Who gets in, by the first pattern that matches. P is the victim, J a cohort's job, U the victim's upload.
POLICY = [
    (r"GET /(healthz|readyz|metrics|docs.*)$|POST /v1/enrol$|GET S/fhir/metadata$", EVERYONE),
    (r"GET /v1/studies$", KEYED),
    (r"POST /v1/studies$|POST S/archive|\w+ S/keys|DELETE P$|GET P/.*/original$", ADMIN),
    (r"\w+ S/(audit|archive|analyses|active-models)|PUT S/settings|\w+ J|\w+ U/pin$", RESEARCH),
    (rf"GET (U|P$|P/(summary|schedule|nights))|PUT P(/withdrawal)?$|\w+ P/({_PERSONAL})", OWN),
    (r"\w+ (P/|U/cancel$)", OWN_STAFF),
    (r"\w+ S/webhooks/", RESEARCH),
    (r"\w+ S/fhir/\$export/", {"researcher"}),  # Only the key that started it.
    (r"(GET|PUT) S/fhir/\{resource_type\}/\{resource_id\}", OWN),
    (r"\w+ S/fhir/?$|(GET|PUT|DELETE) S/fhir/\{resource_type|POST S/fhir/.*_search", STUDY),
    (rf"GET S(/(jobs|nights|{_PERSONAL}))?$", STUDY),
    (r"\w+ S/", STAFF),
]


def api_routes(tmp_path):
    """The console's pages have a test of their own, as they take a cookie."""
    app = create_app(Runtime(ServiceSettings(data_dir=tmp_path)))
    routes = [each for each in iter_route_contexts(app.routes) if isinstance(each.original_route, APIRoute)]
    return [
        (method, route.path) for route in routes if "console" not in route.tags for method in route.methods
    ]


class World:
    """A study with something behind every route, and a caller of every kind."""

    def __init__(self, service):
        study, other = new_study(service), new_study(service)
        self.study, self.document = study, ok(study.get("/openapi.json"))
        for code, site in ((VICTIM, "north"), ("neighbour", "south")):
            study.enrol(code, site=site, onset_site=SECRET if code == VICTIM else None)
            ok(study.post(f"participants/{code}/checkins", ratings(2)))
        other.enrol(VICTIM, site="north")
        person = f"participants/{VICTIM}"
        ok(study.post(f"{person}/measurements", {"time": WHEN, "name": SECRET, "value": 1}))
        counts = "".join(f"2024-03-01 {n // 60:02}:{n % 60:02},{n % 300}\n" for n in range(1440))
        self.jobs = {
            "J": study.analyse("cosinor"),
            "U": study.send(f"{person}/actigraphy", f"time,counts\n{counts}"),
        }
        self.emg = study.send(f"{person}/emg", simulate(Settings(trials=2, interval_s=1)).edf)
        self.files = {
            "emg": self.emg["file"],
            "meg": study.send(f"{person}/meg", b"Stored, though unread.")["file"],
            "mri": study.send(f"{person}/mri", mosaic()["0.dcm"])["file"],
        }
        revoked = ok(study.post("keys", {"role": "researcher"}))
        ok(study.delete(f"keys/{revoked['id']}"))
        keys = {
            "no key": "x",
            "revoked": revoked["key"],
            "other researcher": other.as_role("researcher").key,
            "other hospital": other.as_role("hospital", site="north").key,
            "other phone": study.as_role("participant", participant="neighbour").key,
            "other site": study.as_role("hospital", site="south").key,
            "own phone": study.as_role("participant", participant=VICTIM).key,
            "own site": study.as_role("hospital", site="north").key,
            "hospital": study.as_role("hospital").key,
            "researcher": study.as_role("researcher").key,
            "admin": study.key,
        }
        self.callers = {name: StudyDriver(service, study.slug, key) for name, key in keys.items()}
        del self.callers["no key"].http.headers["Authorization"]
        self.key_id = revoked["id"]

    def url(self, path, job):
        found = self.jobs[job]
        values = {
            "study": self.study.slug,
            "code": VICTIM,
            "job_id": found["id"],
            "name": found["figures" if "/figures/" in path else "tables"][0],
            "file_id": self.files.get(path.partition("/{file_id}")[0].split("/")[-1], self.jobs["U"]["file"]),
            "key_id": self.key_id,
            "resource_type": "Patient",
            "resource_id": VICTIM,
            "message_id": "none",
        }
        if "{webhook_id}" in path:
            values["webhook_id"] = ok(self.callers["researcher"].post("webhooks", NO_EVENTS))["id"]
        if "{version_id}" in path:
            values["version_id"] = ok(self.study.get(f"fhir/Patient/{VICTIM}"))["meta"]["versionId"]
        if "{export_id}" in path:
            started = self.callers["researcher"].get("fhir/$export", headers={"Prefer": "respond-async"})
            values["export_id"] = started.headers["content-location"].rsplit("/", 1)[1]
        return re.sub(r"\{(\w+)\}", lambda match: values.get(match[1], "none"), path)

    def body(self, method, path):
        """One that passes validation, so that only the caller's reach can be what refuses it."""
        if "{study}/fhir" in path and method in ("POST", "PUT") and not path.endswith("_search"):
            return (
                {"resourceType": "Patient", "id": VICTIM}
                if "{resource_type}" in path
                else {"resourceType": "Bundle", "type": "batch"}
            )
        if path.endswith("/webhooks") and method == "POST":
            return NO_EVENTS
        if path.endswith("{code}"):
            return {} if method == "PUT" else None
        content = (
            self.document["paths"]
            .get(path, {})
            .get(method.lower(), {})
            .get("requestBody", {})
            .get("content", {})
        )
        return self.example(content["application/json"]["schema"]) if "application/json" in content else None

    def example(self, schema):
        if "$ref" in schema:
            return self.example(self.document["components"]["schemas"][schema["$ref"].split("/")[-1]])
        if "examples" in schema or "enum" in schema:
            return schema.get("examples", schema.get("enum"))[0]
        if "anyOf" in schema:
            return self.example(schema["anyOf"][0])
        if schema["type"] == "object":
            return {name: self.example(schema["properties"][name]) for name in schema.get("required", [])}
        return {"date-time": WHEN, "date": WHEN[:10], "string": "x"}.get(
            schema.get("format", schema["type"]), 1
        )


NO_EVENTS = {"url": "http://127.0.0.1/never-called", "events": ["participant.alert"]}


def short_name(method, path, job):
    path = path.replace("/v1/studies/{study}", "S").replace("S/participants/{code}", "P")
    return f"{method} {path.replace('/v1/jobs/{job_id}', job)}"


@pytest.fixture
def world(service):
    return World(service)


def test_every_route_with_every_key(world, tmp_path):
    cases = [
        (method, path, job)
        for method, path in api_routes(tmp_path)
        for job in ("JU" if "{job_id}" in path else "J")
    ]
    # Withdrawal and erasure change what the others would find.
    cases.sort(
        key=lambda case: (short_name(*case) == "DELETE P", "withdrawal" in case[1], case[0] == "DELETE")
    )
    faults = []
    for method, path, job in cases:
        name = short_name(method, path, job)
        allowed = next((callers for pattern, callers in POLICY if re.match(pattern, name)), None)
        assert allowed, f"POLICY does not cover {name}"
        url, body = world.url(path, job), world.body(method, path)
        # One caller who is let in shows that the route works. More would only repeat what it changes.
        inside = [who for who in world.callers if who in allowed][: None if method == "GET" else 1]
        for who in [who for who in world.callers if who not in allowed] + inside:
            answer = world.callers[who].request(method, url, body)
            refusals = (401,) if who in ("no key", "revoked") else (403, 404)
            beyond_the_door = answer.status_code == 404 and re.search(
                "no such (record|delivery|file. It has)|code:", answer.text
            )
            if (answer.status_code in refusals and not beyond_the_door) == (
                who in allowed
            ) or answer.status_code >= 500:
                faults.append(f"{name} as {who}: {answer.status_code} {answer.text[:120]}")
            if who not in OWN and (
                SECRET in answer.text or (VICTIM in answer.text and VICTIM not in f"{url}{body}")
            ):
                faults.append(f"{name} as {who} leaks: {answer.text[:200]}")
            if answer.status_code == 202 and "/v1/jobs/" in answer.headers.get("location", ""):
                world.study.post(f"{answer.headers['location']}/cancel")
    assert not faults, "\n".join(faults)
    assert len(cases) > 6 * len(RECORD_KINDS)


def test_a_model_of_another_study_cannot_be_used(embedded):
    ours, theirs = new_study(embedded), new_study(embedded)
    theirs.enrol("P1")
    ok(theirs.post("participants/P1/checkins", ratings(2)))
    answers = [
        ours.post("analyses/als-prediction", {"model": model}).json()
        for model in (theirs.analyse("cosinor")["id"], "unknown")
    ]
    assert answers[0] == answers[1] and answers[0]["status"] == 422
