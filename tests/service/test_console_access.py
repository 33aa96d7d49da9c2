"""Every console route with every kind of key, and what keeps other sites out."""

import re

import httpx
import pytest
from fastapi.routing import APIRoute, iter_route_contexts

from api.app import create_app
from services.runtime import Runtime
from services.settings import Settings
from tests.service.console_driver import ConsoleDriver
from tests.service.driver import new_study, ok
from tests.service.test_access import ADMIN, EVERYONE, OWN_STAFF, RESEARCH, SECRET, STAFF, VICTIM, WHEN, World

PHONES = {"own phone", "other phone"}
ANY_STAFF = STAFF | {"other researcher", "other hospital"}
# Who gets in, by the first pattern that matches. P is the victim, J a cohort's job, U the victim's upload.
POLICY = [
    (r"GET /(static|sign-in|check-in)|POST /(sign-in|check-in/enrol)", EVERYONE),
    (r"POST /check-in/answers", {"own phone"}),
    (r"POST /check-in", PHONES),
    (r"GET /$|POST /sign-out", ANY_STAFF),
    (r"POST /studies$|\w+ S/keys|POST P/erasure", ADMIN),
    (r"\w+ S/(audit|analyses|settings)|\w+ J|POST U/pin", RESEARCH),
    (r"\w+ [PU]", OWN_STAFF),
    (r"\w+ S", STAFF),
]
# Enough to pass validation, so that only the caller's reach can be what refuses.
FORMS = {
    "POST /studies": {"slug": "made-in-the-console", "name": "x", "timezone": "UTC"},
    "POST S/keys": {"role": "researcher"},
    "POST S/participants": {"participant": "newcomer"},
    "POST P/erasure": {"confirm": VICTIM},
    "POST P/records/{kind}/edit": {"value": "2", "reason": "x"},
    "POST P/records/{kind}/void": {"reason": "x"},
    "POST P/emg/{file_id}/edits": {"action": "reject", "trial": "1"},
    "POST /check-in/zone": {"timezone": "UTC"},
}
# What a caller who was let in can still fail to find.
BEYOND_THE_DOOR = "no such import|no such file. It has|code: this code|This key is unknown"


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    app = create_app(Runtime(Settings(data_dir=tmp_path_factory.mktemp("routes"))))
    found = [each for each in iter_route_contexts(app.routes) if isinstance(each.original_route, APIRoute)]
    return [(method, route.path) for route in found if "console" in route.tags for method in route.methods]


def short_name(method, path, job):
    path = path.replace("/studies/{study}", "S").replace("S/participants/{code}", "P")
    return f"{method} {path.replace('/jobs/{job_id}', job)}"


def address(world, path, job):
    named = {
        "/static/{name}": "/static/base.css",
        "/settings/{name}": "/settings/schedule",
        "/analyses/{name}": "/analyses/cosinor",
        "/uploads/{kind}": "/uploads/actigraphy",
        "{code}/{kind}": "{code}/checkins",
        "{kind}": "measurements",
    }
    for pattern, value in named.items():
        path = path.replace(pattern, value)
    query = {"time": WHEN, "name": SECRET} if "/records/" in path else {}
    query |= {"kind": "checkins"} if path.endswith("/import") else {}
    return str(httpx.URL(world.url(path, job), params=query))


def test_every_route_with_every_key(embedded, routes):
    world = World(embedded)
    browsers = {who: ConsoleDriver(world.study, caller.key) for who, caller in world.callers.items()}
    cases = [(method, path, job) for method, path in routes for job in ("JU" if "{job_id}" in path else "J")]
    last = ("/void", "/withdrawal", "/sign-out", "/erasure")  # They change what the others would find.
    cases.sort(key=lambda case: [case[1].endswith(end) for end in reversed(last)])
    faults = []
    for method, path, job in cases:
        name, url = short_name(method, path, job), address(world, path, job)
        allowed = next((callers for pattern, callers in POLICY if re.match(pattern, name)), None)
        assert allowed, f"POLICY does not cover {name}"
        inside = [who for who in browsers if who in allowed][: None if method == "GET" else 1]
        for who in [who for who in browsers if who not in allowed] + inside:
            # Both cookies, as someone could set them by hand whatever their role.
            key, browser = world.callers[who].key, browsers[who]
            headers = {
                "Cookie": f"neurocourse={key}; neurocourse_check_in={key}",
                "X-CSRF-Token": browser.token,
            }
            answer = browser.http.request(method, url, headers=headers, **body(name, method))
            refused = answer.status_code in (401, 403, 404) and not re.search(BEYOND_THE_DOOR, answer.text)
            if refused == (who in allowed) or answer.status_code >= 500:
                faults.append(f"{name} as {who}: {answer.status_code} {answer.text[:120]}")
            if who not in OWN_STAFF | {"own phone"} and (SECRET in answer.text or VICTIM in answer.text):
                faults.append(f"{name} as {who} leaks")
    assert not faults, "\n".join(faults)
    assert len(cases) > 60


def body(name, method):
    if "/answers/" in name:
        return {"json": {"time": WHEN, "pain": 1}}
    return {"data": FORMS.get(name, {})} if method == "POST" else {}


def test_nothing_changes_without_the_pages_own_token(embedded, routes):
    study = new_study(embedded)
    study.enrol("P1")
    browser, other = ConsoleDriver(study), ConsoleDriver(study.as_role("researcher"))
    assert browser.post("/sign-in", key=study.as_role("participant", participant="P1").key).is_success
    posts = [
        re.sub(r"\{\w+\}", "P1", path.replace("{study}", study.slug))
        for method, path in routes
        if method == "POST"
    ]
    for path in posts:
        assert browser.http.post(path).status_code == 403, path
        if path not in ("/sign-in", "/check-in/enrol"):
            answer = browser.http.post(path, headers={"X-CSRF-Token": other.token})
            assert (answer.status_code, "another site" in answer.text) == (403, True), path
    assert len(posts) > 15
    assert browser.http.get(f"/v1/studies/{study.slug}").status_code == 401


def test_the_key_stays_in_a_cookie_that_scripts_cannot_read(embedded):
    study = new_study(embedded).as_role("researcher")
    browser = ConsoleDriver(study)
    cookie = browser.post("/sign-in", key=study.key).headers["set-cookie"].lower()
    assert "httponly" in cookie and "samesite=lax" in cookie and "secure" not in cookie
    for path in ("", "participants", "/check-in", "/jobs/none"):
        page = browser.get(path)
        policy = page.headers["content-security-policy"]
        assert "default-src 'none'; script-src 'self';" in policy and "frame-ancestors 'none'" in policy
        assert ("unsafe" in policy) == (path == "")
        assert page.headers["cache-control"] == "no-store" and study.key not in page.text
    behind_tls = {"X-CSRF-Token": "none", "Origin": "https://127.0.0.1"}
    assert (
        "Secure"
        in browser.http.post("/sign-in", data={"key": study.key}, headers=behind_tls).headers["set-cookie"]
    )
    assert study.key not in embedded.logs()


@pytest.mark.parametrize("then", ["//127.0.0.1/", "http://127.0.0.1/", "/\\127.0.0.1", "javascript:1"])
def test_signing_in_leads_only_to_the_consoles_own_pages(embedded, then):
    study = new_study(embedded)
    assert ConsoleDriver(study).post("/sign-in", key=study.key, then=then).json()["go"] == "/"


def test_revoking_a_key_signs_its_browser_out_and_reads_are_audited(embedded):
    study = new_study(embedded)
    study.enrol("P1")
    issued = ok(study.post("keys", {"role": "hospital"}))
    browser = ConsoleDriver(study, issued["key"])
    browser.html("participants/P1")
    trail = {(row["actor"], row["action"], row["subject"]) for row in study.items("audit", participant="P1")}
    assert {(issued["id"], "read", "participants"), (issued["id"], "read", "summary")} <= trail
    ok(study.delete(f"keys/{issued['id']}"))
    assert browser.get("participants/P1").headers["location"].startswith("/sign-in?then=")
