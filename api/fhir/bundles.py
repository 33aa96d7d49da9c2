"""Batch and transaction Bundles."""

from collections import Counter
from http import HTTPStatus
from typing import Any

from api.fhir import outcomes
from api.fhir.asks import Answer, Ask, ask_of
from api.fhir.outgoing import WITHDRAWN
from api.fhir.shapes import MAX_ENTRIES, checked_entry, checked_resource
from api.fhir.terms import Json
from services.errors import FieldError, Problem

MAX_READS = 100
MAX_LOOKUPS = 1000
_MOST_NAMED = 50
_STATUS_LINES = {status.value: f"{status.value} {status.phrase}" for status in HTTPStatus}


def read_bundle(sent: Any, base: str) -> tuple[str, list[Ask | Problem]]:
    """Its type, and for each entry what it asks or why it cannot be read."""
    bundle = checked_resource(sent, "Bundle")
    entries = bundle.get("entry", [])
    if len(entries) > MAX_ENTRIES:
        raise Problem(413, f"A Bundle holds at most {MAX_ENTRIES} entries. Split it.")
    asks = [_read_entry(entry, base) for entry in entries]
    # Each of these costs queries of its own, while other writers wait.
    costly = Counter(ask.method == "GET" for ask in asks if isinstance(ask, Ask) and _needs_lookup(ask))
    if costly[True] > MAX_READS or costly[False] > MAX_LOOKUPS:
        raise Problem(
            413,
            f"A Bundle holds at most {MAX_READS} reads, and {MAX_LOOKUPS} entries that are Patients, updates,"
            " deletions, entered in error or conditional on a search. Split it.",
        )
    if bundle["type"] == "transaction":
        _refuse_overlaps(asks)
    return bundle["type"], asks


def _refuse_overlaps(asks: list[Ask | Problem]) -> None:
    """Or the outcome would depend on the order of the entries."""
    changed = set()
    for number, ask in enumerate(asks):
        if isinstance(ask, Ask) and ask.method in ("PUT", "DELETE"):
            identity = (ask.resource_type, ask.resource_id or tuple(ask.condition))
            if identity in changed:
                asks[number] = Problem(400, "A transaction updates or deletes a resource only once.")
            changed.add(identity)


def _needs_lookup(ask: Ask) -> bool:
    voids = isinstance(ask.resource, dict) and ask.resource.get("status") == WITHDRAWN
    return ask.method != "POST" or ask.resource_type == "Patient" or ask.searches_first or voids


def _read_entry(sent: Any, base: str) -> Ask | Problem:
    try:
        entry = checked_entry(sent)
        return ask_of(entry["request"], entry.get("resource"), base, entry.get("fullUrl", ""))
    except Problem as problem:
        return problem


def refusal(refused: dict[int, Problem]) -> Problem:
    """For a transaction, which stores nothing unless it can store everything."""
    errors = [
        FieldError(field=f"Bundle.entry[{number}]", message=problem.detail)
        for number, problem in sorted(refused.items())[:_MOST_NAMED]
    ]
    status = refused[min(refused)].status
    # The address that the Bundle went to is right, whatever was wrong with an entry's.
    return Problem(400 if status in (404, 405, 410) else status, "Nothing was stored.", errors)


def response_bundle(
    sort: str, asks: list[Ask | Problem], answers: list[Answer | Problem], preferred: str
) -> Json:
    entries = [
        _response_entry(
            answer, "representation" if isinstance(ask, Ask) and ask.method == "GET" else preferred
        )
        for ask, answer in zip(asks, answers, strict=True)
    ]
    return {"resourceType": "Bundle", "type": f"{sort}-response", **({"entry": entries} if entries else {})}


def _response_entry(answer: Answer | Problem, preferred: str) -> Json:
    response: Json = {"status": _STATUS_LINES[answer.status]}
    if isinstance(answer, Problem):
        return {"response": response | {"outcome": outcomes.failure(answer)}}
    if answer.location:
        response["location"] = answer.versioned_location
    if answer.version:
        response["etag"] = f'W/"{answer.version}"'
    if answer.warnings or answer.job or preferred == "OperationOutcome":
        response["outcome"] = outcomes.success(answer.warnings, answer.job)
    return (
        {"resource": answer.resource(), "response": response}
        if preferred == "representation" and answer.resource
        else {"response": response}
    )
