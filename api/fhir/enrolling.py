"""Writing Patients, and finding whom a reference means."""

import secrets
from dataclasses import dataclass, field

from api.fhir import ids, outgoing, patients
from api.fhir.asks import Answer, Ask, GoAgain
from api.fhir.parameters import Parameters, identified, parse_query, referenced
from api.fhir.search import Study, locate
from api.fhir.shapes import checked_resource
from api.fhir.terms import Json
from db import participants
from db.columns import Values, from_micros
from db.fields import from_stored
from neurocourse.records.participant import Participant
from services.access import STAFF, audit, require_role, within_reach
from services.errors import Problem, invalid, not_found
from services.participants import put_participant
from services.searching import Row


def _code_of(study: Study, person: str | int | None) -> str:
    if person is None:
        raise not_found("Patient")
    return person if isinstance(person, str) else locate(study, "Patient", f"-{person}")[1].row["participant"]


def _code_matched(study: Study, condition: Parameters) -> str:
    name, value = condition[0] if len(condition) == 1 else ("", "")
    people = (
        referenced(value, study.terms)
        if name == "_id"
        else identified(name or "condition", value, study.terms)
    )
    if name not in ("identifier", "_id") or people is None or len(people) != 1:
        raise Problem(
            400,
            f"A condition on Patient names one pseudonym: identifier={study.terms.identifier_system}|CODE.",
        )
    return _code_of(study, people.pop())


def _row(person: Values) -> Row:
    details = {
        name: value and (str(value) if name.endswith("_date") else value)
        for name, value in from_stored(Participant, person).items()
    }
    return details | {
        "participant": person["code"],
        "person": person["id"],
        "withdrawn_at": person["withdrawn_at"],
        "received_at": from_micros(person["received_at"]).isoformat(),
    }


def _held(study: Study, code: str, *, locked: bool = False) -> Values | None:
    if locked:
        participants.lock(study.connection, study.access.study["id"], code)
    person = participants.by_codes(study.connection, study.access.study["id"], [code]).get(code)
    return person and within_reach(study.access, person)


def write_patient(study: Study, ask: Ask) -> tuple[str, Answer]:
    """The person's code, and the answer."""
    sent, caller = checked_resource(ask.resource, "Patient"), study.access.caller
    change = patients.read_patient(sent)
    named = {patients.pseudonym(sent.get("identifier", ()), study.terms, "Patient.identifier")} - {None}
    if ask.resource_id:
        named.add(_code_of(study, ids.person_named(ask.resource_id)))
    elif ask.condition or ask.method == "PUT":
        named.add(_code_matched(study, ask.condition))
    if len(named) > 1:
        raise invalid("Patient.identifier", "the pseudonym differs from the one that the request names")
    if ask.method == "POST":
        require_role(caller, STAFF)
    code = next(iter(named), None) or f"P{secrets.token_hex(6)}"
    person, is_new, job = _held(study, code, locked=ask.version is not None), False, None
    if ask.version not in (None, person and person["received_at"]):
        raise Problem(412, "This Patient has changed since that version. Read it again.")
    if person and ask.method == "POST":
        stored = from_stored(Participant, person)
        differing = [name for name in change.model_fields_set if getattr(change, name) != stored[name]]
        if differing and not ask.condition:
            raise Problem(
                409, f"{', '.join(sorted(differing))}: this pseudonym is enrolled with other values. Use PUT."
            )
        audit(study.connection, study.access, "read", "participants", person["id"])
    else:
        shown, is_new = put_participant(study.connection, caller, study.access.study["slug"], code, change)
        # Another request enrolled them meanwhile, and its values stand.
        if ask.method == "POST" and not is_new:
            raise GoAgain({})
        person, job = _held(study, code), shown.job
    assert person is not None
    row = _row(person)
    answer = Answer(201 if is_new else 200, f"Patient/{ids.patient_id(row)}", outgoing.version(row), job=job)
    answer.warnings = patients.not_stored(ask.resource, row, study.terms)
    answer.resource = lambda: patients.patient(row, study.terms)
    return code, answer


@dataclass
class References:
    study: Study
    in_bundle: dict[str, str | None] = field(default_factory=dict)
    """The codes of the Bundle's own Patients, under each name that they go by. None if one was refused."""
    _resolved: dict[str, str] = field(default_factory=dict)

    def learn(self, ask: Ask, code: str | None) -> None:
        own_id = ask.resource.get("id") if isinstance(ask.resource, dict) else None
        for name in filter(None, (ask.full_url, f"Patient/{own_id}" if own_id else "")):
            # Two servers' Patient/1 may be two people, and then the short name means neither.
            self.in_bundle[name] = code if self.in_bundle.get(name, code) == code else None

    def code(self, subject: Json, ask: Ask) -> str:
        path = f"{ask.resource_type}.subject"
        reference = subject.get("reference", "").partition("/_history/")[0]
        if not reference:
            if code := patients.pseudonym([subject.get("identifier", {})], self.study.terms, path):
                return code
            raise invalid(path, "give a reference to a Patient, or the pseudonym as its identifier")
        if self.in_bundle:
            on_senders_server = f"{ask.full_url.rpartition(f'/{ask.resource_type}/')[0]}/{reference}"
            for name in (on_senders_server, reference):
                if name in self.in_bundle:
                    if code := self.in_bundle[name]:
                        return code
                    raise invalid(path, "the Patient entry that this names was refused, or there are two")
        if reference not in self._resolved:
            self._resolved[reference] = self._on_this_server(reference, path)
        return self._resolved[reference]

    def _on_this_server(self, reference: str, path: str) -> str:
        local = reference.removeprefix(f"{self.study.terms.base}/")
        if local.startswith("Patient?"):
            return _code_matched(self.study, parse_query(local.removeprefix("Patient?")))
        if not local.startswith("Patient/"):
            raise invalid(
                path, "name a Patient of this study or of this Bundle; a contained or remote one is unknown"
            )
        return _code_of(self.study, ids.person_named(local.removeprefix("Patient/")))
