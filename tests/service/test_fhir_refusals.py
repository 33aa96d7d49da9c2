"""What FHIR cannot use is refused with a reason, and never crashes the gateway."""

import copy
import json
import random

from tests.service.driver import new_study, ok
from tests.service.fhir_driver import (
    EXTENSIONS,
    FVC,
    LOINC,
    NOON,
    PAIN,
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


def test_every_error_is_an_operation_outcome(embedded):
    fhir = with_ann(new_study(embedded))
    assert fhir.call("GET", "metadata", authorization="").json()["fhirVersion"] == "4.0.1"
    too_many = [{"request": {"method": "GET", "url": "Patient"}}] * 101
    answers = {
        400: fhir.call("POST", "Patient", b"{"),
        401: fhir.call("GET", "Patient", authorization="Bearer wrong"),
        404: fhir.call("GET", "Patient/ann/_history/1/x"),
        405: fhir.call("PATCH", "Patient/ann"),
        406: fhir.call("GET", "Patient/ann", accept="application/fhir+xml"),
        413: fhir.call("POST", "", b" " * 9 * 2**20),
        415: fhir.call("POST", "Patient", b"<Patient/>", content_type="application/fhir+xml"),
    }
    assert [answer.status_code for answer in answers.values()] == list(answers)
    assert fhir.bundle("batch", too_many).status_code == 413
    assert fhir.call("POST", "Patient", json.dumps(patient("bo")).encode("utf-8-sig")).status_code == 201
    assert "UTF-8" in reason(fhir.call("POST", "Patient", json.dumps(patient("bo")).encode("utf-16")))


def test_mangled_resources_are_answered_and_never_crash(study):
    fhir = with_ann(study)
    chance = random.Random(7)
    odd = [
        None,
        True,
        -1,
        10**400,
        1e308,
        "",
        " ",
        "\0",
        "é" * 300,
        "Patient/-1",
        "Patient?",
        "0000",
        "2026-02-30",
        [],
        {},
        [[]],
        [{}],
    ]
    odd += [
        "2026-03-01T10:00:00+23:59",
        "1900-01-01",
        "PUT",
        "DELETE",
        "Observation/alsfrs.1.5",
        "Observation/checkins.1.2026-03-01",
    ]
    sound = [
        entry(
            patient("bo", birthDate="1970", extension=[{"url": EXTENSIONS + "site", "valueString": "x"}]),
            "urn:uuid:1",
            ifNoneExist="_id=bo",
        ),
        entry(
            observation("urn:uuid:1", FVC, 3, component=[{"code": concept(PAIN), "valueInteger": 2}]),
            ifNoneExist="code=x&date=2020",
        ),
        entry(form("ann", "alsfrs", NOON, {"q1": 1}, status="amended"), ifMatch='W/"1"'),
        entry(observation("ann", FVC, valueQuantity={"value": 1, "unit": "%"}, status="amended")),
        {"request": {"method": "GET", "url": "Observation?patient=ann"}},
    ]

    def mangled(value):
        if not isinstance(value, dict | list) or chance.random() < 0.05:
            return copy.deepcopy(chance.choice(odd))
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mangled(value[key])
        return value

    seen = set()
    for _ in range(3):
        seen |= set(statuses(fhir.bundle("batch", [mangled(copy.deepcopy(each)) for each in sound * 60])))
    assert {200, 201, 400, 404, 422} <= seen
    assert fhir.find("Observation")


def test_every_public_example_is_taken_or_refused_with_a_reason(embedded, reference_data):
    fhir = with_ann(new_study(embedded))
    files = {
        f"{path.parent.name}/{path.stem}": json.loads(path.read_text())
        for path in reference_data.glob("interop/fhir/*/*.json")
    }

    def send(name):
        sent = files[name]
        if sent["resourceType"] == "Patient":
            return fhir.call("PUT", f"Patient/{sent['id']}", sent)
        return fhir.call("POST", sent["resourceType"].replace("Bundle", ""), sent)

    def taken():
        answers = {name: send(name) for name in sorted(files, key=lambda name: "atient-" not in name)}
        assert all(answer.is_success or len(reason(answer)) > 20 for answer in answers.values())
        return {name for name, answer in answers.items() if answer.is_success}

    by_default = taken()
    assert by_default == {name for name in files if "atient-" in name} | {
        "r4/Bundle-bundle-request-simplesummary"
    }
    codes = ("29463-7", "8480-6", "9269-2", "9268-4", "9270-0", "9267-6", "44254-1", "44261-6")
    phq9 = files["uscore/QuestionnaireResponse-phq-9-example"]
    maps = {
        "codes": {f"{LOINC}|{code}": f"measurements.{code}" for code in codes},
        "items": {
            "Questionnaire/gcs": {
                "1.1": "measurements.9270-0",
                "1.2": "measurements.9268-4",
                "1.3": "measurements.9267-6",
            },
            phq9["questionnaire"]: {
                item["linkId"]: f"measurements.{item['linkId'][1:]}" for item in phq9["item"]
            },
        },
        "answers": {
            f"{LOINC}|{code}": score
            for code, score in {"LA6568-5": 0, "LA6569-3": 1, "LA6570-1": 2, "LA6573-5": 1}.items()
        },
    }
    ok(fhir.study.put("settings/fhir", maps))
    assert {name.split("-", 1)[1] for name in taken() - by_default} == {
        *("example", "glasgow", "blood-pressure-dar", "gcs", "phq-9-example"),
        *("PHQ9-item-example-44254-1", "PHQ9-item-example-44261-6"),
    }
    values = dict(stored(fhir, "measurements", "name", "value"))
    assert [values[code] for code in codes] == [185, 107, 13, 5, 4, 4, 2, 12]
