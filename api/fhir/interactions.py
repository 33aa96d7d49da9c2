"""Carrying out interactions in one database transaction: Patients, then all records at once, then reads."""

from collections.abc import Sequence
from functools import partial

from api.fhir import ids, outgoing
from api.fhir.asks import Answer, Ask, GoAgain, answer_with
from api.fhir.enrolling import References, write_patient
from api.fhir.incoming import Reading, read_observation, read_response
from api.fhir.search import Study, locate, read, render, require_type, search
from api.fhir.shapes import checked_resource
from api.fhir.terms import LABELS, MEASUREMENTS
from services.errors import Problem, invalid
from services.kinds import RecordKind
from services.merging import Part, post_parts
from services.posting import Stored

_READERS = {"Observation": read_observation, "QuestionnaireResponse": read_response}
_TURNS = {"DELETE": 0, "POST": 1}
"""FHIR's order, whatever that of the entries. Updates come after these."""


def perform(study: Study, asks: Sequence[Ask | Problem]) -> list[Answer | Problem]:
    answers: dict[int, Answer | Problem] = {n: ask for n, ask in enumerate(asks) if isinstance(ask, Problem)}
    valid = [(number, ask) for number, ask in enumerate(asks) if isinstance(ask, Ask)]
    valid.sort(key=lambda numbered: _TURNS.get(numbered[1].method, len(_TURNS)))
    references, readings = References(study), []
    for number, ask in valid:
        if ask.resource_type == "Patient" and ask.method in ("POST", "PUT"):
            code = None
            try:
                code, answers[number] = write_patient(study, ask)
            except Problem as problem:
                answers[number] = problem
            references.learn(ask, code)
    for number, ask in valid:
        if number not in answers and ask.method != "GET":
            try:
                prepared = _prepare(study, ask, references)
            except Problem as problem:
                answers[number] = problem
                continue
            if isinstance(prepared, Answer):
                answers[number] = prepared
            else:
                readings.append((number, ask, prepared))
    if readings:
        answers |= _store(study, readings)
    for number, ask in valid:
        if ask.method == "GET":
            answers[number] = _get(study, ask)
    return [answers[number] for number in range(len(asks))]


def _get(study: Study, ask: Ask) -> Answer | Problem:
    try:
        if ask.resource_id:
            answer = answer_with(read(study, ask.resource_type, ask.resource_id))
            if ask.version is not None and str(ask.version) != answer.version:
                raise Problem(404, "Only the current version is served. Leave out `/_history/…`.")
            return answer
        return answer_with(search(study, ask.resource_type, ask.condition))
    except Problem as problem:
        return problem


def _prepare(study: Study, ask: Ask, references: References) -> Reading | Answer:
    """What is to be stored or, for a condition that is met already, the answer."""
    if ask.resource_type not in _READERS or ask.method not in ("POST", "PUT", "DELETE"):
        require_type(ask.resource_type)
        if (ask.resource_type, ask.method) == ("Patient", "DELETE"):
            raise Problem(
                405, "Erasure cannot be undone, so it is not offered here. An admin deletes the participant."
            )
        raise Problem(405, f"{ask.resource_type} does not take this method. See `metadata`.")
    if ask.method != "POST" and not ask.resource_id:
        raise Problem(
            405, "Records are not changed by condition. POST the resource with the status `amended`."
        )
    if ask.method == "DELETE":
        return _deletion(study, ask)
    sent = checked_resource(ask.resource, ask.resource_type)
    code = references.code(sent["subject"], ask)
    reading = _READERS[ask.resource_type](sent, code, study.terms, amends=ask.method == "PUT")
    if ask.method == "PUT":
        _require_same_record(study, ask, reading)
    elif ask.searches_first:
        condition = [(name, references.in_bundle.get(value) or value) for name, value in ask.condition]
        matched = search(study, ask.resource_type, [*condition, ("_count", "2")]).get("entry", [])
        if len(matched) > 1:
            raise Problem(412, "If-None-Exist matches more than one resource.")
        if matched:
            return answer_with(matched[0]["resource"], located=True)
    return reading


def _writable(study: Study, ask: Ask) -> tuple[RecordKind, dict[str, str], str]:
    if ids.address_of(ask.resource_id) is None:
        raise Problem(405, "This server gives records their ids. POST the resource instead.")
    of, hit = locate(study, ask.resource_type, ask.resource_id)
    if not isinstance(of, RecordKind) or of.name not in (*LABELS, MEASUREMENTS):
        raise Problem(405, "This resource can only be read here.")
    return of, hit.row, hit.member


def _require_same_record(study: Study, ask: Ask, reading: Reading) -> None:
    kind, row, field = _writable(study, ask)
    part, *others = reading.parts.values()
    when = row[kind.schema.key[0]]
    both_timed = "T" in when and "T" in part.when
    if (
        others
        or (part.kind, part.code, part.name, reading.shown_as)
        != (kind, row["participant"], row.get("name"), field)
        or (ids.micros(when) != ids.micros(part.when) if both_timed else when[:10] != part.when[:10])
    ):
        raise invalid(
            ask.resource_type, "its patient, time and code cannot change. Delete it, and POST the new one"
        )
    part.when, part.if_received_at = when, ask.version


def _deletion(study: Study, ask: Ask) -> Reading:
    kind, row, field = _writable(study, ask)
    if kind.derived and field in kind.derived.schema.model_fields:
        raise Problem(
            405, "A sum or stage follows from its visit. Amend or delete the QuestionnaireResponse."
        )
    reading = Reading(row["participant"], row[kind.schema.key[0]], "remove" if field else "void")
    part = reading.part(kind.name, row.get("name"), ask.resource_type)
    part.values, part.if_received_at = {field: None}, ask.version
    return reading


def _store(study: Study, readings: list[tuple[int, Ask, Reading]]) -> dict[int, Answer | Problem]:
    parts = [part for _, _, reading in readings for part in reading.parts.values()]
    post_parts(study.connection, study.access, parts)
    answers: dict[int, Answer | Problem] = {}
    half_stored = {}
    for number, ask, reading in readings:
        own = list(reading.parts.values())
        problems = [part.answer for part in own if isinstance(part.answer, Problem)]
        answers[number] = problems[0] if problems else _answer(study, ask, reading, own)
        if 0 < len(problems) < len(own):
            half_stored[number] = problems[0]
    if half_stored:  # These stood for several records, and not all were taken.
        raise GoAgain(half_stored)
    return answers


def _answer(study: Study, ask: Ask, reading: Reading, parts: list[Part]) -> Answer:
    """A resource that became several records is answered with the first."""
    kind, stored = parts[0].kind, parts[0].answer
    assert isinstance(stored, Stored)
    row = stored.record
    if ask.method == "DELETE":
        return Answer(204, job=row.get("job"))
    row["person"] = parts[0].person["id"]
    field = reading.shown_as
    resource_type = ask.resource_type if kind.name in LABELS else "Observation"
    return Answer(
        stored.status if len(parts) == 1 else max(part.answer.status for part in parts),
        f"{resource_type}/{ids.record_id(kind, row, field)}",
        outgoing.version(row),
        partial(render, resource_type, kind, row, field, study.terms),
        reading.notes + row["warnings"],
        row.get("job"),
    )
