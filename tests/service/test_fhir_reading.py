"""Search, paging and bulk export, over records that came in through the rest of the API."""

import json
import os
from urllib.parse import quote

import pytest

from services.catalogue import RECORD_KINDS
from tests.service.driver import new_study, ok
from tests.service.fhir_driver import (
    FULL_VISIT,
    NOON,
    PSEUDONYM,
    Fhir,
    npm_validator,
    observation,
    reason,
    validated,
)
from tests.stack import until


def filled(study):
    for code, site in (("ann", "porto"), ("bo", "faro")):
        study.enrol(code, site=site)
        ratings = [
            {"time": f"2026-03-0{day}T00:30:00+01:00", "pain": day, "fatigue": 0.5} for day in (1, 2, 3)
        ]
        ok(study.post(f"participants/{code}/checkins", [*ratings, {"time": NOON, "anxiety": 0}]))
        ok(
            study.post(
                f"participants/{code}/measurements",
                [{"time": NOON, "name": name, "value": 1.5} for name in "abc"],
            )
        )
    ok(
        study.post(
            "participants/ann/alsfrs", [{"date": "2026-02-28", **FULL_VISIT}, {"date": "2026-03-02", "q1": 0}]
        )
    )
    ok(study.post("participants/bo/sleep-diary", {"wake": "2026-03-01T07:00:00+15:00"}))
    return Fhir(study)


@pytest.fixture(scope="module", params=["embedded", "production"])
def fhir(request):
    return filled(new_study(request.getfixturevalue(request.param)))


def ids(resources):
    return [each["id"] for each in resources]


def records(fhir, query=""):
    """Without the results, which workers add at their own pace."""
    found = fhir.find(f"Observation?{query}")
    return [each for each in found if each["code"]["coding"][0]["system"] != "urn:neurocourse:results"]


def test_npms_validator_is_in_use_and_can_fail():
    if npm_validator() is None:
        give_up = pytest.fail if os.environ.get("NEUROCOURSE_REQUIRE_SERVERS") else pytest.skip
        give_up("npm's `fhir` is not installed in tests/, so only fhir.resources checks what is emitted")
    faulty = observation("ann", "72514-3", 1, status="guessed")
    assert npm_validator()(faulty)
    assert npm_validator()({"resourceType": "Bundle", "type": "searchset", "entry": [{"resource": faulty}]})


@pytest.mark.parametrize(
    ("query", "values"),
    [
        ("patient=ann&code=http://loinc.org|72514-3", [1, 2, 3]),
        ("subject=Patient/ann,Patient/bo&code=72514-3&date=2026-03-02", [2, 2]),
        (f"patient.identifier={PSEUDONYM}|bo&code=pain&date=gt2026-03-01&date=le2026-03", [2, 3]),
        ("patient=ann&code=pain&date=lt2026-03-01T23:30:00Z", [1]),
        ("patient=ann&code=pain&date=le2026-03-02T00:30+01:00&_sort=-date", [2, 1]),
        ("patient=ann&code=pain&date=2026-03-01,ge2026-03-03", [1, 3]),
        ("patient=ann&code=pain&date=ne2026-03-02", [1, 3]),
        ("patient=ann&code=pain&date=ge0001-01-01&date=le9999-12-31T23:59:59-05:00", [1, 2, 3]),
        ("patient=ann&code=82953-1,82940-8", [4, 48, 0]),
        # A visit lasts its whole day, so it reaches past a time of that day, and does not lie wholly after it.
        ("code=q1&date=gt2026-02-28T10:00:00Z", [4, 0]),
        ("code=q1&date=sa2026-02-28T10:00:00Z", [0]),
        ("code=q1&date=eb2026-03-02T10:00:00Z", [4]),
        ("code=q1&date=2026-03-02T10:00:00Z", []),
        (f"patient.identifier={PSEUDONYM}|&code=pain&date=2026-03-02", [2, 2]),
        ("patient=bo&code=urn:neurocourse:checkins|anxiety,urn:neurocourse:measurements|b", [0, 1.5]),
        ("patient=bo&code=urn:neurocourse:measurements|", [1.5] * 3),
        ("patient=bo&code=a,anxiety&category=survey&status=final", [0]),
        ("code=urn:other|72514-3", []),
        ("patient=", []),
        ("patient=ann&patient=bo", []),
    ],
)
def test_searches_find_what_they_name(fhir, query, values):
    assert [each["valueQuantity"]["value"] for each in fhir.find(f"Observation?{query}")] == values


@pytest.mark.parametrize("sort", ["", "&_sort=date", "&_sort=-date", "&_sort=-_lastUpdated"])
def test_pages_hold_everything_once_and_in_order(fhir, sort):
    whole = records(fhir, f"_count=1000{sort}")
    assert len(set(ids(whole))) == len(whole) == 2 * (11 + 3) + 21 + 2 + 1
    assert ids(records(fhir, f"_count=4{sort}")) == ids(whole)
    if "date" in sort.partition("=")[2][:5]:
        times = [each["effectiveDateTime"] for each in whole if each["effectiveDateTime"].endswith("+01:00")]
        assert times == sorted(times, reverse="-" in sort)


def test_whatever_is_listed_or_referred_to_can_be_read(fhir):
    found = records(fhir, "patient=bo&date=le2026-03-01") + fhir.find(
        "Observation?code=82954-9&date=2026-03-02"
    )
    assert all(fhir.read(f"Observation/{each['id']}") == each for each in found)
    for reference in (*found[-1]["hasMember"], *found[-1]["derivedFrom"], found[-1]["subject"]):
        assert fhir.read(reference["reference"])
    (visit,) = fhir.find("QuestionnaireResponse?questionnaire=Questionnaire/alsfrs&authored=2026-02")
    (asked,) = fhir.find(f"Questionnaire?url={visit['questionnaire']}")
    assert {item["linkId"] for item in asked["item"]} - {item["linkId"] for item in visit["item"]} == {"q5b"}
    assert fhir.read("Questionnaire/checkins")["item"][3]["code"][0]["code"] == "72514-3"
    assert fhir.read("QuestionnaireResponse?_summary=count")["total"] == 10
    by_form = fhir.call("POST", "Patient/_search", b"identifier=bo").json()
    assert (by_form["total"], by_form["entry"][0]["resource"]["id"]) == (1, "bo")


def test_records_of_every_kind_and_results_are_observations(embedded):
    study = new_study(embedded)
    fhir = Fhir(study)
    examples = {name: kind.schema.model_json_schema().get("examples") for name, kind in RECORD_KINDS.items()}
    examples = {name: found[0] for name, found in examples.items() if found and name != "measurements"}
    for code in ("ann", "bo"):
        study.enrol(code)
        for name, example in examples.items():
            ok(study.post(f"participants/{code}/{name}", example | {"reason": "An example"}))
    wholes = fhir.find("Observation?code=urn:neurocourse:records|&_count=1&_sort=date")
    assert sorted(each["id"].split(".")[0] for each in wholes) == sorted([*examples] * 2)
    assert all(fhir.read(f"Observation/{each['id']}") == each for each in wholes)
    night = next(each for each in wholes if each["id"].startswith("nights"))
    assert fhir.call("DELETE", f"Observation/{night['id']}").status_code == 405

    ratings = [
        {"time": f"2026-02-{day:02}T{hour:02}:00:00+00:00", "fatigue": hour / 3 + day % 3 / 10}
        for day in range(1, 15)
        for hour in (8, 11, 14, 17, 20)
    ]
    ok(
        study.post(
            "participants/ann/sleep-diary", [{"wake": f"2026-02-{day:02}T07:00:00Z"} for day in range(1, 15)]
        )
    )
    ok(study.post("participants/ann/checkins", ratings))
    query = "Observation?code=urn:neurocourse:results|fatigue&status=final"
    curve, none = until(lambda: len(found := fhir.find(query)) == 2 and found)
    assert (
        curve["valueString"]
        == ok(study.get("participants/ann/summary"))["results"]["fatigue"]["value"]["phenotype"]
    )
    assert "No curve yet" in none["dataAbsentReason"]["text"]


def test_a_search_that_is_not_understood_is_refused(fhir):
    queries = (
        "patiant=ann",
        "date=yesterday",
        "date=ap2026",
        "date=" + ",".join(["2026"] * 21),
        "_sort=code",
        "_count=-1",
        "code=%00",
        "_cursor=0.0.x",
    )
    for query in (
        *queries,
        "_cursor=99.0.W10",
        "_include=Observation:subject",
        "patient.identifier=urn:mrn|1",
    ):
        refused = fhir.call("GET", f"Observation?{query}")
        assert refused.status_code in (400, 422), query
        assert reason(refused)
    for unknown in (
        "Observation/x",
        "Observation/checkins.1.2026-13-45",
        "Observation/alsfrs.1.5",
        "Patient/-0",
    ):
        assert fhir.call("GET", unknown).status_code == 404


def test_a_caller_who_asks_for_lenience_is_told_which_parameters_were_used(fhir):
    found = fhir.call(
        "GET", "Patient?_elements=id&identifier=bo&colour=red", prefer="handling=lenient"
    ).json()
    assert (found["total"], found["link"][0]["url"]) == (1, f"{fhir.base}/Patient?identifier=bo")


def exported(fhir, query=""):
    started = fhir.call("GET", f"$export{query}", prefer="respond-async")
    assert started.status_code == 202
    manifest = ok(fhir.study.http.get(started.headers["content-location"]))
    assert manifest["request"].startswith(f"{fhir.base}/$export")
    return started.headers["content-location"], manifest


def lines(fhir, manifest):
    texts = [fhir.study.http.get(each["url"]).text for each in manifest["output"]]
    return [validated(json.loads(line)) for text in texts for line in text.splitlines()]


def test_an_export_holds_what_the_key_can_read_and_nothing_of_the_erased(study):
    fhir = filled(study)
    address, manifest = exported(fhir)
    assert [each["type"] for each in manifest["output"]] == [
        "Patient",
        "QuestionnaireResponse",
        "Observation",
    ]
    everything = lines(fhir, manifest)
    assert all(
        each in everything
        for each in fhir.find("Patient") + fhir.find("QuestionnaireResponse") + records(fhir)
    )

    ward = Fhir(study.as_role("hospital", site="faro"))
    assert ward.call("GET", manifest["output"][0]["url"]).status_code == 404
    assert ids(lines(ward, exported(ward, "?_type=Patient")[1])) == ["bo"]
    assert Fhir(study.as_role("participant", participant="bo")).call("GET", "$export").status_code == 403
    assert fhir.call("GET", "Patient/$export?_typeFilter=Patient").status_code == 400

    ok(study.delete("participants/ann"))
    left = json.dumps(lines(fhir, manifest))
    assert "Patient/bo" in left
    assert '"ann"' not in left
    assert "Patient/ann" not in left
    assert [fhir.call(method, address).status_code for method in ("DELETE", "GET")] == [202, 404]


def test_a_copy_can_be_kept_up_to_date(study):
    fhir = filled(study)
    since = quote(exported(fhir)[1]["transactionTime"])
    ok(study.post("participants/bo/checkins/void", {"time": NOON, "reason": "Wrong person"}))
    assert study.send("imports/alsfrs", "participant,date,q1\nbo,2020-01-01,3\n")["status"] == "succeeded"
    changed = fhir.find(f"QuestionnaireResponse?_lastUpdated=gt{since}")
    assert [(each["status"], "item" in each) for each in changed] == [
        ("entered-in-error", False),
        ("completed", True),
    ]
    assert lines(fhir, exported(fhir, f"?_since={since}&_type=QuestionnaireResponse")[1]) == changed
    assert fhir.find(f"QuestionnaireResponse?_lastUpdated=gt{quote(changed[1]['meta']['lastUpdated'])}") == []
    assert fhir.find("QuestionnaireResponse?status=entered-in-error") == changed[:1]
    assert changed[0] not in fhir.find("QuestionnaireResponse")
