"""What FHIR R4 asks of versions, deletion and transactions, where items are parts of one record."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from email.utils import parsedate_to_datetime
from urllib.parse import quote

import psycopg
import pytest

from tests.service.driver import new_study, ok
from tests.service.fhir_driver import (
    FULL_VISIT,
    FVC,
    NOON,
    PAIN,
    SPEECH,
    WALKING,
    Fhir,
    address_of,
    concept,
    entry,
    form,
    observation,
    patient,
    reason,
    statuses,
    stored,
    with_ann,
)
from tests.stack import until

DAY = "2026-03-01"


@pytest.fixture
def fhir(embedded):
    return with_ann(new_study(embedded))


def correct(fhir, kind, **record):
    ok(fhir.study.post(f"participants/ann/{kind}", record | {"reason": "Not assessed"}))


def deletion(address):
    return {"request": {"method": "DELETE", "url": address}}


def test_sending_again_does_not_bring_back_what_a_correction_removed(study):
    fhir, speech = with_ann(study), observation("ann", SPEECH, 3)
    breath = observation("ann", FVC, valueQuantity={"value": 80, "unit": "%"})
    assert fhir.batch(speech, breath) + fhir.batch(observation("ann", WALKING, 2)) == [201] * 3
    correct(fhir, "alsfrs", date=DAY, q8=2)
    correct(fhir, "measurements", time=NOON, name="fvc", value=80)
    assert fhir.batch(speech, breath, form("ann", "alsfrs", DAY, {"q1": 3, "q8": 2})) == [409] * 3
    # What is new still joins, and the removal outlasts it.
    assert (
        fhir.batch(observation("ann", "82941-6", 1), observation("ann", SPEECH, 3, "2026-03-02")) == [201] * 2
    )
    assert "q1: a correction removed" in reason(fhir.create(speech))
    assert stored(fhir, "alsfrs", "q1", "q2", "q8") == [(None, 1, 2), (3, None, None)]
    assert stored(fhir, "measurements", "unit") == [(None,)]
    assert fhir.batch(speech | {"status": "amended"}) == [200]
    assert stored(fhir, "alsfrs", "q1")[0] == (3,)


def test_a_removed_item_is_gone_and_whoever_keeps_a_copy_hears_of_it(study):
    fhir = with_ann(study)
    rating = fhir.create(form("ann", "checkins", NOON, {"pain": 1, "fatigue": 2})).json()
    fhir.create(form("ann", "alsfrs", DAY, FULL_VISIT))
    (speech,) = fhir.find(f"Observation?code={SPEECH}")
    correct(fhir, "checkins", time=NOON, fatigue=2)
    address = f"Observation/{speech['id']}"
    assert [fhir.call(method, address).status_code for method in ("DELETE", "GET", "DELETE")] == [
        204,
        410,
        204,
    ]

    since = f"_lastUpdated=gt{quote(rating['meta']['lastUpdated'])}"
    gone = [
        each for each in fhir.find(f"Observation?{since}&_count=5") if each["status"] == "entered-in-error"
    ]
    assert {"pain", "q1", "bulbar", "total"} <= {each["id"].rpartition(".")[2] for each in gone}
    assert not any("valueQuantity" in each or each["id"].endswith("q5b") for each in gone)
    assert fhir.find("Observation?status=entered-in-error") == gone
    assert [each["status"] for each in fhir.find(f"Observation?{since}&code={PAIN}")] == ["entered-in-error"]
    assert fhir.find(f"Observation?code={PAIN},{SPEECH}") == []
    (panel,) = fhir.find(f"Observation?{since}&code=urn:neurocourse:records|checkins")
    assert len(panel["hasMember"]) == 1
    assert fhir.call("PUT", address, speech).status_code == 200
    assert stored(fhir, "alsfrs", "q1", "total") == [(4, 48)]


@pytest.mark.parametrize("way", ["delete first", "delete last", "entered in error"])
def test_a_transaction_that_replaces_a_visit_keeps_all_of_the_new_one(fhir, way):
    old, new = (form("ann", "alsfrs", DAY, FULL_VISIT | {"q1": score}) for score in (4, 1))
    address = address_of(fhir.create(old))
    entries = {
        "delete first": [deletion(address), entry(new)],
        "delete last": [entry(new), deletion(address)],
        "entered in error": [entry(old | {"status": "entered-in-error"}), entry(new)],
    }[way]
    for _ in range(2):
        assert max(statuses(fhir.bundle("transaction", entries))) < 300
        assert stored(fhir, "alsfrs", "q1", "q2", "total") == [(1, 4, 45)]


def test_a_transaction_does_not_depend_on_the_order_of_its_entries(fhir):
    update = entry(patient("bo", gender="other"), method="PUT", url="Patient/bo")
    assert statuses(fhir.bundle("transaction", [update, entry(patient("bo", gender="male"))])) == [200, 201]
    made = fhir.create(observation("ann", PAIN, 1))
    change = entry(observation("ann", PAIN, 2), method="PUT", url=address_of(made))
    refused = fhir.bundle("transaction", [change, deletion(address_of(made))])
    assert (refused.status_code, "only once" in reason(refused)) == (400, True)
    assert stored(fhir, "checkins", "pain") == [(1,)]


def test_a_location_names_the_version_and_can_be_read_while_that_is_current(fhir):
    made = fhir.create(observation("ann", PAIN, 1))
    shown, location = made.json(), made.headers["location"]
    assert location == f"{fhir.base}/Observation/{shown['id']}/_history/{shown['meta']['versionId']}"
    updated = datetime.fromisoformat(shown["meta"]["lastUpdated"]).replace(microsecond=0)
    for answer in (made, fhir.call("GET", location)):
        assert (answer.json(), parsedate_to_datetime(answer.headers["last-modified"])) == (shown, updated)
    amended = entry(observation("ann", PAIN, 2, status="amended"))
    answer = fhir.bundle("batch", [amended], prefer="return=OperationOutcome").json()["entry"][0]["response"]
    assert answer["outcome"]["issue"][0]["diagnostics"] == "Stored."
    reads = [{"request": {"method": "GET", "url": url}} for url in (location, answer["location"])]
    assert statuses(fhir.bundle("batch", [*reads, deletion(answer["location"])])) == [404, 200, 405]


def test_a_create_that_loses_a_race_does_not_overwrite_the_winner(production):
    study = new_study(production)
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    with ThreadPoolExecutor(1) as sender, psycopg.connect(production.database_url) as twin:
        twin.execute(
            "INSERT INTO participants (study_id, code, sex, enrolled_at, received_at)"
            " SELECT id, 'bo', 'F', 1, 1 FROM studies WHERE slug = %s",
            [study.slug],
        )
        late = sender.submit(Fhir(study).create, patient("bo", gender="male"), if_none_exist="identifier=bo")
        until(lambda: twin.execute(waiting).fetchone())
    assert (late.result().status_code, late.result().json()["gender"]) == (200, "female")


def test_no_value_or_rule_is_dropped_unsaid(fhir):
    part = [{"code": concept(PAIN), "valueInteger": 1}]
    assert fhir.batch(
        observation("ann", FVC, valueRange={"low": {"value": 1}}, component=part),
        observation("ann", PAIN, 1, implicitRules="https://ward.example/rules"),
        observation(
            "ann", FVC, valueQuantity={"value": 2, "unit": "L", "system": "urn:sct", "code": "25877"}
        ),
    ) == [422, 422, 201]
    assert (stored(fhir, "checkins", "pain"), stored(fhir, "measurements", "unit")) == ([], [("L",)])
