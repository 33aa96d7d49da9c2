from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from tests.service.driver import StudyDriver, new_study, ok
from tests.stack import until

P = "participants/P1"
RATING = {"time": "2024-03-01T08:00:00+01:00", "fatigue": 4}


def test_an_omitted_field_stays_and_null_clears(study):
    made = study.put(
        P, {"group": "ms", "sex": "female", "onset_date": "2020-02-03", "timezone": "europe/berlin"}
    )
    assert made.status_code == 201
    changed = study.put(P, {"group": None, "birth_year": 1970})
    assert changed.status_code == 200
    expected = {
        "group": None,
        "sex": "F",
        "birth_year": 1970,
        "onset_date": "2020-02-03",
        "timezone": "Europe/Berlin",
    }
    for shown in (changed.json(), ok(study.get(P)), study.items("participants")[0]):
        assert expected.items() <= shown.items()


def test_bad_details_are_named(study):
    study.enrol("P1", onset_date="2020-02-03")
    bad = {
        "name": "Ann",
        "timezone": "Mars/Base",
        "birth_year": True,
        "death_date": "2019-01-01",
        "last_seen_date": "2199-01-01",
    }
    for field, value in bad.items():
        answer = study.put(P, {field: value})
        assert (answer.status_code, field in answer.json()["detail"]) == (422, True), field
    assert study.put("participants/Ann%20Smith", {}).status_code == 422
    assert study.request("PUT", P, content="a=1", headers={"Content-Type": "text/plain"}).status_code == 415
    assert (
        study.post("/v1/studies", {"slug": study.slug, "name": "again", "timezone": "UTC"}).status_code == 409
    )


def test_a_reported_move_keeps_the_zone_before_it(study):
    study.enrol("P1")
    phone = study.as_role("participant", participant="P1")
    ok(phone.put(P, {"timezone": "Asia/Tokyo"}))
    assert phone.put(P, {"group": "mine"}).status_code == 403
    later = (datetime.now(UTC) + timedelta(minutes=5)).strftime("%Y-%m-%dT%H:%M:%SZ")
    answers = ok(
        phone.post(f"{P}/checkins", [{"time": time, "pain": 1} for time in ("2024-07-01T12:00:00Z", later)])
    )
    assert [each["record"]["time"][-6:] for each in answers["items"]] == ["+01:00", "+09:00"]

    study.enrol("P1", timezone="America/Lima", timezone_since=None)
    assert ok(phone.post(f"{P}/checkins", {"time": "2024-07-02T12:00:00Z", "pain": 1}))["time"].endswith(
        "-05:00"
    )


def test_a_hospital_enrols_only_into_its_own_site(study):
    study.enrol("theirs", site="porto", group="kept")
    lisbon = study.as_role("hospital", site="lisbon")
    assert lisbon.enrol("ours")["site"] == "lisbon"
    assert lisbon.put("participants/new", {"site": "porto"}).status_code == 403
    assert lisbon.put("participants/ours", {"site": None}).status_code == 403
    assert lisbon.put("participants/theirs", {"site": "lisbon", "group": "taken"}).status_code == 404
    assert [row["participant"] for row in lisbon.items("participants")] == ["ours"]
    assert ok(study.get("participants/theirs"))["group"] == "kept"


def test_keys_expire_and_are_revoked_at_once(study):
    study.enrol("P1")
    made = ok(study.post("keys", {"role": "participant", "participant": "P1"}))
    phone = StudyDriver(study.service, study.slug, made["key"])
    assert phone.post(f"{P}/checkins", RATING).status_code == 201
    ok(study.delete(f"keys/{made['id']}"))
    refused = phone.post(f"{P}/checkins", RATING)
    assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")
    (listed,) = study.items("keys")
    assert listed["revoked_at"] and made["key"] not in str(listed)

    def issue():
        """On a slow machine the second may be over before the request is read."""
        expires_at = (datetime.now(UTC) + timedelta(seconds=1)).isoformat()
        return study.post("keys", {"role": "researcher", "expires_at": expires_at}).json().get("key")

    brief = StudyDriver(study.service, study.slug, until(issue))
    until(lambda: brief.get("participants").status_code == 401)
    for wrong in ({"role": "admin"}, {"role": "participant"}, {"role": "researcher", "site": "x"}):
        assert study.post("keys", wrong).status_code == 422


def test_a_withdrawal_stops_a_file_that_is_still_arriving(study):
    study.enrol("P1")

    def content():
        yield bytes(32 * 2**20)  # More than sockets buffer, so the upload has been let in.
        ok(study.put(f"{P}/withdrawal"))
        yield b"the rest"

    assert study.post(f"{P}/actigraphy", content=content()).status_code == 403
    assert study.items("actigraphy") == []


def test_invitations_made_at_once_all_succeed(study):
    study.enrol("P1")
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: study.post(f"{P}/enrolment-codes").status_code, range(16))) == {201}


def test_an_enrolment_code_is_traded_once(study):
    study.enrol("P1")
    replaced, invitation = (ok(study.post(f"{P}/enrolment-codes")) for _ in range(2))
    assert invitation["qr_code"].startswith("data:image/png;base64,") and invitation["link"].endswith(
        invitation["code"]
    )
    anonymous = StudyDriver(study.service, study.slug, "none")
    assert anonymous.post("/v1/enrol", {"code": replaced["code"]}).status_code == 404
    as_typed = invitation["code"].lower().replace("-", " ").replace("0", "o")
    enrolled = ok(anonymous.post("/v1/enrol", {"code": as_typed}))
    assert (enrolled["study"], enrolled["participant"]) == (study.slug, "P1")
    assert (
        StudyDriver(study.service, study.slug, enrolled["key"]).post(f"{P}/checkins", RATING).status_code
        == 201
    )
    assert anonymous.post("/v1/enrol", {"code": as_typed}).status_code == 404

    expired = ok(study.post(f"{P}/enrolment-codes", {"valid_hours": 1e-9}))
    assert anonymous.post("/v1/enrol", {"code": expired["code"]}).status_code == 404


def test_withdrawal_stops_new_data(study):
    study.enrol("P1")
    phone = study.as_role("participant", participant="P1")
    ok(phone.post(f"{P}/checkins", RATING))
    assert ok(phone.put(f"{P}/withdrawal"))["withdrawn_at"]
    later = {**RATING, "time": "2024-03-02T08:00:00+01:00"}
    assert (
        phone.post(f"{P}/checkins", later).status_code
        == study.post(f"{P}/checkins", later).status_code
        == 403
    )
    assert len(study.items("checkins")) == 1
    assert phone.delete(f"{P}/withdrawal").status_code == 403
    ok(study.delete(f"{P}/withdrawal"))
    assert phone.post(f"{P}/checkins", later).status_code == 201


def test_the_audit_trail_has_writes_reads_and_exports_but_no_values(study):
    study.enrol("SECRETCODE")
    made = ok(study.post("keys", {"role": "researcher"}))
    researcher = StudyDriver(study.service, study.slug, made["key"])
    posted = study.post("participants/SECRETCODE/checkins", {**RATING, "fatigue": 7.3125})
    researcher.items("participants/SECRETCODE/checkins")
    researcher.get("checkins", format="csv")

    export, read, write = study.items("audit")[:3]
    assert (export["action"], export["subject"], export["actor"], export["count"]) == (
        "export",
        "checkins",
        made["id"],
        1,
    )
    assert (read["action"], read["role"], read["participant_id"]) == (
        "read",
        "researcher",
        write["participant_id"],
    )
    assert (write["action"], write["request_id"]) == ("create", posted.headers["x-request-id"])
    assert [row["action"] for row in study.items("audit", participant="SECRETCODE")] == [
        "read",
        "create",
        "create",
    ]
    assert not new_study(study.service).items("audit", action="export")
    for text in (study.get("audit").text, study.service.logs(), study.get("/metrics").text):
        assert "SECRETCODE" not in text and made["key"] not in text and ":7.3125" not in text
