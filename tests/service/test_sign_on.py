"""OpenID Connect, against an issuer on loopback."""

import json
import os
import socket
import struct
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from structlog.testing import capture_logs

from services import sign_on
from services.errors import Problem
from services.settings import Settings
from tests import stack
from tests.service.driver import StudyDriver, new_study, ok

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))


class Published(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked += 1
        document = self.server.keys if self.path == "/keys" else self.server.discovery
        if document == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(self.connection.detach())
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


@contextmanager
def issuing():
    with HTTPServer(("127.0.0.1", 0), Published) as issuer:
        issuer.url, issuer.asked = f"http://127.0.0.1:{issuer.server_port}", 0
        issuer.discovery = {"issuer": issuer.url, "jwks_uri": f"{issuer.url}/keys"}
        issuer.keys = {
            "keys": [{**jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True), "kid": "one"}]
        }
        threading.Thread(target=issuer.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield issuer
        finally:
            issuer.shutdown()


@pytest.fixture(scope="module")
def study():
    with issuing() as issuer:
        settings = {
            "oidc_issuer": issuer.url,
            "oidc_audience": "neurocourse",
            "oidc_role_claim": "realm_access.roles",
            "oidc_roles": '{"neurologist": "hospital", "scientist": "researcher"}',
        }
        with stack.running(workers=False, **settings) as service:
            study = new_study(service)
            study.enrol("ours", site="lisbon")
            study.enrol("theirs", site="porto")
            yield study


def bearer(study, key=KEY, algorithm="RS256", **changes):
    claims = {
        "iss": study.service.environment["NEUROCOURSE_OIDC_ISSUER"],
        "aud": "neurocourse",
        "sub": "u-17",
        "exp": time.time() + 600,
        "realm_access": {"roles": ["staff", "neurologist"]},
        "neurocourse_study": study.slug,
        "neurocourse_site": "lisbon",
        **changes,
    }
    claims = {name: value for name, value in claims.items() if value is not None}
    return StudyDriver(study.service, study.slug, jwt.encode(claims, key, algorithm, {"kid": "one"}))


def test_a_token_has_the_reach_of_its_claims(study):
    doctor = bearer(study)
    assert [row["participant"] for row in doctor.items("participants")] == ["ours"]
    ok(doctor.post("participants/ours/checkins", {"time": "2024-03-01T08:00:00Z", "pain": 1}))
    assert study.items("audit")[0]["actor"] == "oidc:u-17"
    assert doctor.get("audit").status_code == 403
    assert doctor.get(f"/v1/studies/{new_study(study.service).slug}").status_code == 404
    assert len(bearer(study, neurocourse_site="*").items("participants")) == 2
    assert bearer(study, realm_access={"roles": ["scientist"]}).items("audit")


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"key": OTHER_KEY}, 401),
        ({"key": None, "algorithm": "none"}, 401),
        ({"key": "a shared secret of thirty-two bytes", "algorithm": "HS256"}, 401),
        ({"aud": "another-application"}, 401),
        ({"iss": "another-issuer"}, 401),
        ({"exp": 1}, 401),
        ({"exp": None}, 401),
        ({"neurocourse_study": "no-such-study"}, 401),
        ({"neurocourse_study": None}, 403),
        ({"neurocourse_site": None}, 403),
        ({"realm_access": {"roles": ["admin"]}}, 403),
    ],
)
def test_other_tokens_are_refused(study, changes, status):
    caller = bearer(study, **changes)
    assert caller.get("participants").status_code == status
    assert caller.post("participants/ours/checkins", {}).status_code == status


def verifier(issuer, headers):
    """A call that verifies a sound token of this issuer."""
    claims = {"iss": issuer.url, "aud": "us", "sub": "u", "exp": time.time() + 600}
    claims |= {"neurocourse_role": "researcher", "neurocourse_study": "s"}
    checker = sign_on.Issuer(Settings(oidc_issuer=issuer.url, oidc_audience="us"))
    return lambda: checker.verify(jwt.encode(claims, KEY, "RS256", headers))


def test_an_issuer_with_one_key_need_not_name_it():
    with issuing() as issuer:
        assert verifier(issuer, {})().study == "s"


@pytest.mark.parametrize(
    ("document", "fault"),
    [
        ("keys", lambda _: "reset"),
        ("keys", lambda _: {"keys": []}),
        ("discovery", lambda _: []),
        ("discovery", lambda sound: sound | {"issuer": "https://another.example"}),
    ],
    ids=["connection reset", "no keys", "no document", "another issuer's"],
)
def test_the_issuers_fault_is_not_the_callers_and_it_is_left_alone_for_a_while(document, fault, monkeypatch):
    monkeypatch.setattr(sign_on, "_PAUSE_SECONDS", 3600)
    with issuing() as issuer, capture_logs() as logged:
        setattr(issuer, document, fault(getattr(issuer, document)))
        verify, asked = verifier(issuer, {"kid": "one"}), []
        for _ in range(2):
            with pytest.raises(Problem) as refused:
                verify()
            assert refused.value.status == 503
            asked.append(issuer.asked)
    assert (asked[0], [line["event"] for line in logged]) == (asked[1], ["issuer unusable"])
