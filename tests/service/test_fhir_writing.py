"""What goes in through FHIR, checked against what the rest of the API then shows."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.driver import new_study, ok
from tests.service.fhir_driver import (
    EXTENSIONS,
    FULL_VISIT,
    FVC,
    LOINC,
    NOON,
    PAIN,
    PANEL,
    PSEUDONYM,
    SPEECH,
    TOTAL,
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


@pytest.fixture
def fhir(embedded):
    return with_ann(new_study(embedded))


@pytest.fixture
def on_both(study):
    return with_ann(study)


def test_a_patient_is_stored_without_anything_that_identifies_them(fhir):
    sent = patient("bo", gender="female", birthDate="1961-07-23", name=[{"family": "Quixotry"}])
    sent |= {
        "address": [{"city": "Zzyzx"}],
        "extension": [{"url": EXTENSIONS + "onset-date", "valueDate": "2025-01-02"}],
    }
    sent["identifier"].append({"system": "urn:oid:1.2.3", "value": "MRN998877"})
    made = fhir.create(sent, prefer="return=OperationOutcome")
    assert (made.status_code, address_of(made)) == (201, f"{fhir.base}/Patient/bo")
    assert "name, address, the month and day of birthDate, other identifiers" in reason(made)
    person = ok(fhir.study.get("participants/bo"))
    assert (person["sex"], person["birth_year"], person["onset_date"]) == ("F", 1961, "2025-01-02")
    shown = fhir.read("Patient/bo")
    assert (shown["birthDate"], shown["extension"]) == ("1961", sent["extension"])
    assert fhir.create(sent).json() == shown
    service = fhir.study.service
    on_disk = (
        b"".join(path.read_bytes() for path in service.folder.glob("data/*.db*")) + service.logs().encode()
    )
    assert b"urn:oid" not in on_disk
    assert not any(secret in on_disk for secret in (b"Quixotry", b"Zzyzx", b"MRN998877", b"1961-07-23"))


def test_patients_are_created_once_and_updated_in_place(on_both):
    fhir, condition = on_both, f"identifier={PSEUDONYM}|bo"
    assert fhir.create(patient("bo", gender="male"), if_none_exist=condition).status_code == 201
    assert fhir.create(patient("bo", gender="other"), if_none_exist=condition).json()["gender"] == "male"
    assert fhir.create(patient("bo", gender="other")).status_code == 409
    assert fhir.create(patient("cy"), if_none_exist=condition).status_code == 422
    assert "only pseudonyms" in reason(fhir.create(patient("cy"), if_none_exist="identifier=urn:mrn|1"))
    version = fhir.call("GET", "Patient/bo").headers["etag"]
    died = patient("bo", deceasedDateTime="2026-02-14T23:42:00-05:00")
    assert fhir.call("PUT", "Patient/bo", died, if_match=version).json()["gender"] == "male"
    assert fhir.call("PUT", "Patient/bo", died, if_match=version).status_code == 412
    alive = fhir.call("PUT", f"Patient?{condition}", patient("bo", deceasedBoolean=False))
    assert alive.json()["deceasedDateTime"] == "2026-02-14"
    assert fhir.create(patient("cy", deceasedBoolean=True)).status_code == 422
    assert fhir.call("DELETE", "Patient/bo").status_code == 405
    given = fhir.create({"resourceType": "Patient"}).json()["id"]
    assert {row["participant"] for row in fhir.study.items("participants")} == {"ann", "bo", given}


def test_a_code_that_is_no_fhir_id_still_works(fhir):
    made = fhir.create(patient("site_1")).json()
    rating = fhir.create(observation(made["id"], PAIN, 3)).json()
    assert fhir.read(rating["subject"]["reference"])["identifier"][0]["value"] == "site_1"
    assert fhir.find("Observation?patient=site_1&code=72514-3") == [rating]


def test_a_visit_is_created_repeated_corrected_and_voided(on_both):
    fhir, visit = on_both, form("ann", "alsfrs", "2026-03-01", FULL_VISIT)
    made = fhir.create(visit)
    assert (made.status_code, fhir.create(visit).status_code) == (201, 200)
    address, shown = address_of(made), made.json()
    assert fhir.read(address) == shown == fhir.create(shown).json()

    worse = form("ann", "alsfrs", "2026-03-01", {"q1": 2})
    assert "q1: another value is stored" in reason(fhir.create(worse))
    shown["item"][0]["answer"] = [{"valueInteger": 2}]
    assert fhir.call("PUT", address, shown, if_match=made.headers["etag"]).status_code == 200
    assert fhir.call("PUT", address, shown, if_match=made.headers["etag"]).status_code == 412
    assert fhir.call("PUT", address, shown | {"authored": "2026-03-02"}).status_code == 422
    assert fhir.create(observation("ann", "82941-6", 3, "2026-03-01", status="corrected")).status_code == 200
    assert stored(fhir, "alsfrs", "q1", "q2", "total") == [(2, 3, 45)]
    assert fhir.create(worse | {"status": "amended"}).status_code == 200
    assert stored(fhir, "alsfrs", "q1", "q2", "total") == [(2, None, None)]

    assert fhir.call("DELETE", address).status_code == 204
    assert (fhir.call("GET", address).status_code, stored(fhir, "alsfrs", "q1")) == (410, [])
    assert fhir.create(worse).json()["status"] == "entered-in-error"
    assert "voided" in reason(fhir.create(visit))
    assert fhir.create(visit | {"status": "amended"}).json()["status"] == "completed"
    history = fhir.study.items("participants/ann/alsfrs/history")
    assert [(row["q1"], row["change"]) for row in history[:2]] == [(4, "corrected"), (2, "corrected")]
    assert history[3]["reason"] == "Withdrawn through FHIR"


def test_a_sum_is_kept_when_an_amendment_leaves_out_its_items(fhir):
    fhir.create(form("ann", "alsfrs", "2026-03-01", FULL_VISIT))
    assert (
        fhir.create(form("ann", "alsfrs", "2026-03-01", {"total": 48}, status="amended")).status_code == 200
    )
    assert stored(fhir, "alsfrs", "q1", "total") == [(None, 48)]


def test_items_sent_one_by_one_join_into_one_record(on_both):
    fhir = on_both
    assert fhir.batch(
        observation("ann", PANEL, hasMember=[{"reference": "urn:uuid:1"}]),
        observation("ann", SPEECH, 3),
        observation("ann", SPEECH, 3),
        observation("ann", SPEECH, 1),
        observation("ann", "82941-6", 9),
        observation("ann", PANEL, when="2026-01-01"),
    ) == [201, 201, 201, 409, 422, 404]
    walking = fhir.create(observation("ann", WALKING, 2, "2026-03-01"))
    assert (walking.status_code, fhir.create(observation("ann", SPEECH, 3)).status_code) == (201, 200)
    assert stored(fhir, "alsfrs", "date", "q1", "q2", "q8") == [("2026-03-01", 3, None, 2)]
    assert (
        fhir.create(observation("ann", SPEECH, status="entered-in-error")).json()["status"]
        == "entered-in-error"
    )
    assert stored(fhir, "alsfrs", "q1", "q8") == [(None, 2)]
    assert fhir.call("DELETE", address_of(walking)).status_code == 204
    assert stored(fhir, "alsfrs", "q1") == []


def test_items_sent_at_the_same_moment_are_all_kept(on_both):
    items = [observation("ann", f"urn:neurocourse:alsfrs|{name}", 3) for name in FULL_VISIT]
    with ThreadPoolExecutor(len(items)) as senders:
        answers = senders.map(lambda item: on_both.study.post("fhir/Observation", item).status_code, items)
    assert (set(answers), stored(on_both, "alsfrs", "total")) == ({201}, [(36,)])


def test_any_order_and_batching_of_items_gives_the_same_records(fhir):
    chance = random.Random(4)
    names = ("fatigue", "depression", "anxiety", "pain")
    truth = {f"2026-03-0{day}T09:00:00+01:00": [chance.randint(0, 10) for _ in names] for day in range(1, 8)}
    items = [
        observation("ann", f"urn:neurocourse:checkins|{name}", rating, when)
        for when, ratings in truth.items()
        for name, rating in zip(names, ratings, strict=True)
    ] * 2
    chance.shuffle(items)
    while items:
        size = chance.randint(1, 15)
        assert set(fhir.batch(*items[:size])) <= {200, 201}
        del items[:size]
    assert stored(fhir, "checkins", "time", *names) == [(when, *ratings) for when, ratings in truth.items()]


def test_times_land_on_the_persons_own_clock(fhir):
    fhir.study.enrol("ann", timezone="America/New_York")
    assert set(
        fhir.batch(
            observation("ann", TOTAL, 40, "2026-03-02T01:00:00Z"),
            observation("ann", TOTAL, 39, "2026-04-01T00:00:00Z"),
            observation("ann", TOTAL, 38, "2026-05-01T00:30:00+09:00"),
            observation("ann", PAIN, 2, "2026-03-02T01:00:00Z"),
            observation("ann", FVC, 80, "2026-07-01"),
        )
    ) == {201}
    assert stored(fhir, "alsfrs", "date") == [("2026-03-01",), ("2026-04-01",), ("2026-05-01",)]
    assert stored(fhir, "checkins", "time") == [("2026-03-01T20:00:00-05:00",)]
    assert stored(fhir, "measurements", "time") == [("2026-07-01T12:00:00-04:00",)]


def test_a_study_maps_its_hospitals_codes_items_and_answers(fhir):
    maps = {
        "identifier_system": "urn:trial:subject",
        "codes": {"urn:lab|FVC%": "measurements.fvc  sitting", f"{LOINC}|{SPEECH}": "alsfrs.q2"},
        "items": {"urn:ward:form": {"a": "alsfrs.q1", "b": "alsfrs.q3", "remarks": "ignore"}},
        "answers": {"urn:ward|normal": 4},
    }
    weighted = {"url": "http://hl7.org/fhir/StructureDefinition/ordinalValue", "valueDecimal": 1}
    sent = form("ann", "alsfrs", "2026-03-01", {}, questionnaire="urn:ward:form|2")
    sent["subject"] = {"identifier": {"system": "urn:trial:subject", "value": "ann"}}
    sent["item"] = [
        {
            "linkId": "group",
            "item": [{"linkId": "a", "answer": [{"valueCoding": {"system": "urn:ward", "code": "normal"}}]}],
        },
        {"linkId": "b", "answer": [{"valueCoding": {"code": "x", "extension": [weighted]}}]},
        {"linkId": f"/{WALKING}", "answer": [{"valueString": "2"}]},
        {"linkId": "remarks", "answer": [{"valueString": "Came with her son"}]},
    ]
    breath = observation("ann", "urn:lab|FVC%", valueQuantity={"value": 81.5, "unit": "percent", "code": "%"})
    assert fhir.batch(sent, breath) == [422, 422]
    assert fhir.study.put("settings/fhir", {"codes": {"urn:lab|x": "alsfrs.q13"}}).status_code == 422
    ok(fhir.study.put("settings/fhir", maps))
    pain = observation("ann", PAIN, valueCodeableConcept=concept("LA10139-6"))
    assert fhir.batch(sent, breath, pain, observation("ann", SPEECH, 0)) == [201] * 4
    assert stored(fhir, "alsfrs", "q1", "q2", "q3", "q8") == [(4, 0, 1, 2)]
    assert stored(fhir, "measurements", "name", "value", "unit") == [("fvc  sitting", 81.5, "%")]
    assert stored(fhir, "checkins", "pain") == [(7,)]
    (found,) = fhir.find("Observation?code=urn:lab|FVC%25")
    assert fhir.create(found | {"code": {"coding": found["code"]["coding"][1:]}}).status_code == 200


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"code": concept("1-8")}, "Observation.code: this code is not known"),
        ({"status": "preliminary"}, "Observation.status"),
        ({"valueQuantity": {"value": 11}}, "pain: Input should be less than or equal to 10"),
        ({"valueQuantity": {"value": True}}, "Observation.valueQuantity.value"),
        ({"valueQuantity": {"value": 3, "comparator": "<"}}, "comparator"),
        ({"valueQuantity": {"value": 3, "unit": "mm"}}, "another scale"),
        ({"valueInteger": 4}, "give one value"),
        ({"dataAbsentReason": {"text": "asleep"}}, "no value to store"),
        ({"modifierExtension": [{"url": "urn:negated"}]}, "may change the meaning"),
        ({"effectiveDateTime": "2026-03-01"}, "time of day"),
        ({"effectiveDateTime": "2026-03-01T08:00:00"}, "with its offset"),
        ({"effectiveDateTime": "2199-03-01T08:00:00Z"}, "in the future"),
        ({"subject": {"reference": "Patient/nobody"}}, "no such participant"),
        ({"subject": {"reference": "https://elsewhere.example/Patient/ann"}}, "remote"),
        ({"component": [{"code": concept(PAIN), "valueInteger": 1}]}, "given twice"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_reason(fhir, changes, cause):
    assert cause in reason(fhir.create(observation("ann", PAIN, 3) | changes))
    assert stored(fhir, "checkins", "pain") == []


def test_a_measurements_name_is_looked_up_as_it_is_stored(on_both):
    assert on_both.batch(observation("ann", f"{FVC}%00", 1)) == [422]
    spaced = f"{FVC}%C2%A0sitting"
    assert on_both.batch(observation("ann", spaced, 1)) == [201]
    assert on_both.batch(observation("ann", spaced, 2, status="amended")) == [200]
    assert stored(on_both, "measurements", "name", "value") == [("fvc sitting", 2)]


def test_a_transaction_resolves_references_and_is_all_or_nothing(on_both):
    fhir, uuid = on_both, "urn:uuid:0c3151bd-1cbf-4d64-b04d-cd9187a4c6e0"
    entries = [
        entry(form(uuid, "alsfrs", "2026-03-01", FULL_VISIT)),
        entry(patient("bo"), uuid, ifNoneExist=f"identifier={PSEUDONYM}|bo"),
        # The sender's own Patient/ann is our cy.
        entry(patient("cy", id="ann"), "https://ward.example/fhir/Patient/ann"),
        entry(observation("Patient/ann", PAIN, 1), "https://ward.example/fhir/Observation/9"),
        entry(
            observation(f"Patient?identifier={PSEUDONYM}|ann", PAIN, 2), ifNoneExist="identifier=urn:ward|9"
        ),
        {"request": {"method": "GET", "url": f"Observation?code={TOTAL}"}},
    ]
    refused = fhir.bundle("transaction", [*entries, entry(observation(uuid, PAIN, 99))])
    assert (refused.status_code, refused.json()["issue"][0]["expression"]) == (422, ["Bundle.entry[6]"])
    assert (stored(fhir, "participants", "participant"), stored(fhir, "checkins", "pain")) == ([("ann",)], [])

    taken = fhir.bundle("transaction", entries, prefer="return=representation")
    assert statuses(taken) == [201] * 5 + [200]
    first, *_, found = taken.json()["entry"]
    assert fhir.read(first["response"]["location"]) == first["resource"]
    assert found["resource"]["entry"][0]["resource"]["valueQuantity"]["value"] == 48
    assert stored(fhir, "checkins", "participant", "pain") == [("ann", 2), ("cy", 1)]
    assert statuses(fhir.bundle("transaction", entries)) == [200] * 6


def test_a_batch_answers_each_entry_and_stores_none_by_half(on_both):
    fhir = on_both
    pair = [{"code": concept(FVC), "valueInteger": 70}, {"code": concept(PAIN), "valueInteger": 12}]
    entries = [
        entry(observation("ann", "85354-9", component=pair)),
        entry(observation("ann", PAIN, 4)),
        entry(patient("bo", gender="?"), "urn:uuid:1"),
        entry(observation("urn:uuid:1", PAIN, 4)),
        entry({"resourceType": "Condition"}),
        {"resource": {}},
    ]
    assert statuses(fhir.bundle("batch", entries)) == [422, 201, 422, 422, 404, 422]
    assert (stored(fhir, "measurements", "value"), stored(fhir, "checkins", "pain")) == ([], [(4,)])
    later = observation("ann", PAIN, 9, "2026-03-01T13:00:00+01:00")
    conditions = (f"patient=ann&code={PAIN}&date=2026-03-01", "patient=ann", f"code={PAIN}&date=gt2026-03-01")
    assert statuses(fhir.bundle("batch", [entry(later, ifNoneExist=each) for each in conditions])) == [
        200,
        412,
        201,
    ]


def test_roles_and_audit_are_those_of_the_rest_of_the_api(fhir):
    ward, phone = (
        Fhir(fhir.study.as_role("hospital", site="porto")),
        Fhir(fhir.study.as_role("participant", participant="ann")),
    )
    assert ward.batch(
        patient("bo"), observation("bo", FVC, 70), observation("ann", PAIN, 1), patient("ann")
    ) == [201, 201, 404, 404]
    assert ok(fhir.study.get("participants/bo"))["site"] == "porto"
    assert phone.batch(
        observation("ann", PAIN, 1), observation("ann", TOTAL, 40), observation("bo", PAIN, 1), patient("cy")
    ) == [201, 403, 404, 403]
    visit = address_of(fhir.create(form("ann", "alsfrs", "2026-03-01", FULL_VISIT)))
    for outsider in (ward, phone):
        assert [outsider.call(method, visit).status_code for method in ("GET", "DELETE")] == [404, 404]
    assert [each["id"] for each in ward.find("Patient")] == ["bo"]
    assert [each["valueQuantity"]["value"] for each in ward.find("Observation")] == [70]
    assert [each["authored"] for each in phone.find("QuestionnaireResponse")] == [NOON]
    trail = {
        (row["role"], row["action"], row["subject"]) for row in fhir.study.items("audit", participant="bo")
    }
    assert {("hospital", "create", "measurements"), ("hospital", "read", "measurements")} <= trail
    ok(fhir.study.put("participants/bo/withdrawal"))
    assert (ward.create(observation("bo", PAIN, 1)).status_code, ward.read("Patient/bo")["active"]) == (
        403,
        False,
    )
