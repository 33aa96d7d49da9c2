"""What is refused, and that it is refused before it costs anything."""

import socket
from urllib.parse import urlsplit

import pytest

from tests import stack
from tests.service.driver import new_study, ok

SETTINGS = {
    "participant_requests_a_minute": 5,
    "max_waiting_jobs": 2,
    "max_upload_mb": 2,
    "cors_origins": "https://app.example",
}


@pytest.fixture(scope="module")
def limited():
    with stack.running(workers=False, **SETTINGS) as service:
        yield service


@pytest.fixture
def study(limited):
    study = new_study(limited)
    study.enrol("P1")
    return study


def status_without_a_body(study, path, key, length):
    """Announces a body and never sends it, so an answer proves that none was awaited."""
    address = urlsplit(study.service.url)
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        head = f"POST /v1/studies/{study.slug}/{path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key}\r\n"
        connection.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode())
        return int(connection.recv(12)[9:])


@pytest.mark.parametrize(
    "path", ["participants/P1/actigraphy", "imports/checkins", "participants/P1/checkins", "analyses/cosinor"]
)
def test_a_big_body_is_not_read_from_a_stranger_nor_a_huge_one_from_anyone(study, path):
    assert status_without_a_body(study, path, "wrong", 2**20) == 401
    assert status_without_a_body(study, path, study.key, 2**40) == 413


def test_an_upload_cut_off_at_the_limit_leaves_nothing(study):
    assert study.post("participants/P1/actigraphy", content=iter([bytes(2**20)] * 3)).status_code == 413
    assert study.items("participants/P1/actigraphy") == study.items("jobs") == []


@pytest.mark.parametrize(
    "body",
    ["[" * 100_000, '{"a":' * 50_000, '{"seed": 1e999}', '{"seed": ' + "9" * 9000 + "}", '{"\\ud800": 1}'],
    ids=range(5),
)
def test_odd_json_is_refused(study, body):
    assert study.post("analyses/cosinor", content=body).status_code in (400, 422)


def test_a_keys_rate(study):
    phone = study.as_role("participant", participant="P1")
    # Twice the limit and one, so that it is passed even if a new minute begins meanwhile.
    answers = [phone.post("participants/P1/checkins", []) for _ in range(11)]
    assert [answer.status_code for answer in answers[:5]] == [200] * 5
    assert any(answer.status_code == 429 and int(answer.headers["retry-after"]) > 0 for answer in answers)
    assert study.get("participants").status_code == 200


def test_a_studys_waiting_jobs(study):
    first, _, third = (study.post("analyses/cosinor", {}) for _ in range(3))
    assert (first.status_code, third.status_code) == (202, 429)
    assert new_study(study.service).post("analyses/cosinor", {}).status_code == 202
    waiting = next(
        line
        for line in study.get("/metrics").text.splitlines()
        if 'oldest_queued_job_seconds{queue="cohort"' in line
    )
    assert float(waiting.split()[1]) > 0
    assert ok(study.post(f"/v1/jobs/{first.json()['id']}/cancel"))["status"] == "cancelled"
    assert study.post("analyses/cosinor", {}).status_code == 202


def test_cors_is_closed_except_to_the_listed_origins(limited, embedded):
    def allowed(service, origin):
        asking = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization,content-type",
        }
        answer = service.http().options("/v1/studies", headers=asking)
        return answer.is_success and answer.headers.get("access-control-allow-origin") == origin

    assert allowed(limited, "https://app.example")
    assert not allowed(limited, "https://other.example")
    assert not allowed(embedded, "https://app.example")
