"""OpenID Connect, against an issuer on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from tests import stack
from tests.service.driver import StudyDriver, new_study, ok

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))


class Published(BaseHTTPRequestHandler):
    def do_GET(self):
        public = {**jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True), "kid": "one"}
        keys_at = f"http://127.0.0.1:{self.server.server_port}/keys"
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            json.dumps({"keys": [public]} if self.path == "/keys" else {"jwks_uri": keys_at}).encode()
        )


@pytest.fixture(scope="module")
def study():
    with HTTPServer(("127.0.0.1", 0), Published) as issuer:
        threading.Thread(target=issuer.serve_forever, daemon=True).start()
        settings = {
            "oidc_issuer": f"http://127.0.0.1:{issuer.server_port}",
            "oidc_audience": "neurocourse",
            "oidc_role_claim": "realm_access.roles",
            "oidc_roles": '{"neurologist": "hospital", "scientist": "researcher"}',
        }
        with stack.running(workers=False, **settings) as service:
            study = new_study(service)
            study.enrol("ours", site="lisbon")
            study.enrol("theirs", site="porto")
            yield study
        issuer.shutdown()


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
