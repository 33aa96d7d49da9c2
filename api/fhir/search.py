"""Searching and reading: which people, records and results stand behind each resource type."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal
from urllib.parse import unquote, urlencode

from api.fhir import ids, outgoing, patients, results
from api.fhir.parameters import (
    Parameters,
    Token,
    alternatives,
    bad_parameter,
    identified,
    matches,
    referenced,
    spans,
    tokens,
)
from api.fhir.terms import LABELS, MEASUREMENTS, OURS, Json, Terms, questionnaire_url
from db.engine import Connection
from db.searching import Span
from services import searching
from services.access import ANYONE, Access, Caller, authorise
from services.catalogue import RECORD_KINDS, STANDINGS
from services.errors import Problem, not_found
from services.fhir_maps import FORM_FIELDS, FhirMaps
from services.kinds import RecordKind, Standing
from services.searching import Criteria, Hit, Row, Source
from services.studies import setting

_ABOUT_A_PATIENT = {"_id": "token", "_lastUpdated": "date", "patient": "reference", "subject": "reference"}
PARAMETERS = {
    "Patient": {"_id": "token", "_lastUpdated": "date", "identifier": "token"},
    "Observation": {
        **_ABOUT_A_PATIENT,
        "code": "token",
        "category": "token",
        "date": "date",
        "status": "token",
    },
    "QuestionnaireResponse": {
        **_ABOUT_A_PATIENT,
        "questionnaire": "reference",
        "authored": "date",
        "status": "token",
    },
    "RiskAssessment": {**_ABOUT_A_PATIENT, "date": "date", "status": "token"},
    "Questionnaire": {"_id": "token", "url": "uri"},
}
DEFAULT_COUNT, MAX_COUNT = 100, 1000
_CONTROLS = ("_count", "_cursor", "_sort", "_summary", "_total", "_totalMethod", "_format", "_pretty")
_BY_IDENTIFIER = {f"{name}{joint}identifier" for name in ("patient", "subject") for joint in ".:"}
_SORTS: dict[str, Literal["when", "updated"]] = {
    "date": "when",
    "authored": "when",
    "_lastUpdated": "updated",
}


@dataclass(frozen=True)
class Study:
    """A caller in a study, within one transaction."""

    connection: Connection
    access: Access
    terms: Terms


def open_study(connection: Connection, caller: Caller, study: str, base: str) -> Study:
    access = authorise(connection, caller, study, ANYONE)
    return Study(connection, access, Terms(setting(connection, access.study["id"], FhirMaps), base))


def require_type(resource_type: str) -> None:
    if resource_type not in PARAMETERS:
        raise Problem(
            404, f"This resource type or operation is not served. The types are {', '.join(PARAMETERS)}."
        )


def sources_of(resource_type: str) -> list[Source]:
    if resource_type == "Patient":
        return [Source(None)]
    if resource_type == "QuestionnaireResponse":
        return [Source(RECORD_KINDS[kind]) for kind in FORM_FIELDS]
    if resource_type == "RiskAssessment":
        return [Source(standing) for standing in STANDINGS.values() if standing.key == results.ALS_PREDICTION]
    records = [Source(kind, partial(outgoing.members_of, kind)) for kind in RECORD_KINDS.values()]
    return records + [Source(standing) for standing in STANDINGS.values()]


def render(resource_type: str, of: RecordKind | Standing | None, row: Row, member: str, terms: Terms) -> Json:
    if of is None:
        return patients.patient(row, terms)
    if isinstance(of, Standing):
        return (
            results.observation(of, row)
            if resource_type == "Observation"
            else results.risk_assessment(of, row)
        )
    return (
        outgoing.observation(of, row, member, terms)
        if resource_type == "Observation"
        else outgoing.response(of, row)
    )


def rendered(study: Study, resource_type: str, sources: Sequence[Source], hits: Sequence[Hit]) -> list[Json]:
    return [render(resource_type, sources[hit.source].of, hit.row, hit.member, study.terms) for hit in hits]


def _id_of(source: Source, row: Row, member: str) -> str:
    if isinstance(source.of, RecordKind):
        return ids.record_id(source.of, row, member)
    return ids.result_id(source.of.key, row) if source.of else ids.patient_id(row)


def _with_ids(sources: list[Source], criteria: Criteria, wanted: list[str]) -> tuple[list[Source], Criteria]:
    addresses = [address for address in map(ids.address_of, wanted) if address]

    def narrowed(source: Source) -> Source:
        return replace(
            source, members=lambda row: [m for m in source.members(row) if _id_of(source, row, m) in wanted]
        )

    def subject(of: RecordKind | Standing | None) -> str | None:
        return of.key.replace("_", "-") if isinstance(of, Standing) else of.name if of else None

    criteria = replace(criteria, people=[*criteria.people, {address.person for address in addresses}])
    if len(addresses) == 1:
        criteria = replace(criteria, dated=[*criteria.dated, [Span(addresses[0].when, addresses[0].when)]])
    subjects = {address.subject for address in addresses}
    return [narrowed(source) for source in sources if subject(source.of) in subjects], criteria


def _with_code(source: Source, wanted: list[Token], terms: Terms) -> Source | None:
    of = source.of
    if not isinstance(of, RecordKind):
        return source if of and matches(wanted, [(results.RESULTS, of.key)]) else None
    if of.name == MEASUREMENTS:
        if (OURS + MEASUREMENTS, "") in wanted:
            return source
        names = {unquote(code) for system, code in wanted if system in (None, OURS + MEASUREMENTS)}
        names |= {
            name
            for code, (kind, name) in terms.targets.items()
            if kind == MEASUREMENTS and matches(wanted, [code])
        }
        names = {
            name for name in names if "\0" not in name and (source.names is None or name in source.names)
        }
        return replace(source, names=names) if names else None
    fields = {name for name in LABELS.get(of.name, ("",)) if matches(wanted, terms.codes_of(of.name, name))}
    are_stored = all(name in of.schema.model_fields for name in fields) and not of.derived
    narrowed = replace(
        source,
        members=lambda row: [member for member in source.members(row) if member in fields],
        any_of=sorted(fields) if are_stored else source.any_of,
    )
    return narrowed if fields else None


def _with_status(source: Source, wanted: set[str], usual: str) -> Source:
    def status(row: Row, member: str) -> str:
        if outgoing.is_withdrawn(row, member):
            return outgoing.WITHDRAWN
        return results.status(row) if "as_of" in row else usual

    return replace(source, members=lambda row: [m for m in source.members(row) if status(row, m) in wanted])


def is_understood(resource_type: str, name: str) -> bool:
    known = PARAMETERS.get(resource_type, {})
    if name in ("patient:Patient", "subject:Patient", "subject:Patient.identifier"):
        name = name.replace(":Patient", "")
    return (
        name in (*known, *_CONTROLS)
        or (name in _BY_IDENTIFIER and "patient" in known)
        or (name == "date" and "authored" in known)
    )


def plan(resource_type: str, parameters: Parameters, terms: Terms) -> tuple[list[Source], Criteria]:
    sources, criteria = sources_of(resource_type), Criteria()
    is_patient = resource_type == "Patient"
    for name, value in parameters:
        if name in _CONTROLS:
            continue
        name = name.replace(":Patient", "")
        if name == "identifier" or name in _BY_IDENTIFIER:
            if (people := identified(name, value, terms)) is not None:
                criteria = replace(criteria, people=[*criteria.people, people])
        elif name in ("patient", "subject") or (name == "_id" and is_patient):
            criteria = replace(criteria, people=[*criteria.people, referenced(value, terms)])
        elif name == "_id":
            sources, criteria = _with_ids(sources, criteria, alternatives(value))
        elif name in ("date", "authored"):
            criteria = replace(criteria, dated=[*criteria.dated, spans(name, value)])
        elif name == "_lastUpdated":  # Whoever keeps a copy must hear of what was voided.
            criteria = replace(
                criteria, updated=[*criteria.updated, spans(name, value)], voided=criteria.voided or None
            )
        elif name == "code":
            sources = [found for source in sources if (found := _with_code(source, tokens(value), terms))]
        elif name == "status":
            usual = "completed" if resource_type == "QuestionnaireResponse" else "final"
            sources = [_with_status(source, {code for _, code in tokens(value)}, usual) for source in sources]
            if outgoing.WITHDRAWN in value:
                criteria = replace(criteria, voided=True if value == outgoing.WITHDRAWN else None)
        else:
            is_survey = name == "category" and matches(tokens(value), [(outgoing.CATEGORIES, "survey")])
            forms = (
                LABELS if is_survey else {terms.form_of(url.partition("|")[0]) for url in alternatives(value)}
            )
            sources = [
                source for source in sources if isinstance(source.of, RecordKind) and source.of.name in forms
            ]
    if sort := dict(parameters).get("_sort"):
        if sort.removeprefix("-") not in _SORTS or (is_patient and "_lastUpdated" not in sort):
            raise bad_parameter(
                "_sort", "sort by one of date and _lastUpdated, with a minus before it for newest first"
            )
        criteria = replace(criteria, sort=_SORTS[sort.removeprefix("-")], descending=sort.startswith("-"))
    return sources, criteria


def _page_size(controls: dict[str, str]) -> int:
    if controls.get("_summary", "false") not in ("count", "false", "data"):
        raise bad_parameter("_summary", "only `count` is supported")
    count = controls.get("_count", str(DEFAULT_COUNT))
    if not (count.isascii() and count.isdecimal() and len(count) < 10):
        raise bad_parameter("_count", "give a whole number")
    return 0 if controls.get("_summary") == "count" else min(int(count), MAX_COUNT)


def _questionnaires(parameters: Parameters, terms: Terms) -> list[Json]:
    kinds = list(FORM_FIELDS)
    for name, value in parameters:
        if name in PARAMETERS["Questionnaire"]:
            kinds = [
                kind
                for kind in kinds
                if (kind if name == "_id" else questionnaire_url(kind)) in alternatives(value)
            ]
    return [outgoing.questionnaire(kind, terms) for kind in kinds]


def search(study: Study, resource_type: str, parameters: Parameters) -> Json:
    """A parameter that is not understood is refused, because ignoring a filter gives the wrong rows."""
    require_type(resource_type)
    if not all(is_understood(resource_type, name) for name, _ in parameters):
        known = ", ".join(PARAMETERS[resource_type])
        raise Problem(400, f"A search parameter is not supported. {resource_type} has {known}.")
    controls, total, following = dict(parameters), None, None
    limit, cursor = _page_size(controls), controls.get("_cursor")
    if resource_type == "Questionnaire":
        found = _questionnaires(parameters, study.terms)
        total, found = len(found), found if limit else []
    else:
        sources, criteria = plan(resource_type, parameters, study.terms)
        hits: list[Hit] = []
        if limit:
            hits, following = searching.search(
                study.connection, study.access, sources, criteria, limit, cursor
            )
        found = rendered(study, resource_type, sources, hits)
        if limit and not cursor and not following:
            total = len(found)
        elif not limit or controls.get("_total") == "accurate":
            total = searching.count(study.connection, study.access, sources, criteria)
    address = f"{study.terms.base}/{resource_type}"
    links = {"self": parameters}
    if following:
        links["next"] = [
            *((name, value) for name, value in parameters if name != "_cursor"),
            ("_cursor", following),
        ]
    bundle = {
        "resourceType": "Bundle",
        "type": "searchset",
        "total": total,
        "link": [
            {"relation": name, "url": f"{address}?{urlencode(query)}".rstrip("?")}
            for name, query in links.items()
        ],
        "entry": [
            {"fullUrl": f"{address}/{each['id']}", "resource": each, "search": {"mode": "match"}}
            for each in found
        ],
    }
    return {name: value for name, value in bundle.items() if value not in (None, [])}


def locate(study: Study, resource_type: str, resource_id: str) -> tuple[RecordKind | Standing | None, Hit]:
    """What stands behind an id, voided or not."""
    sources, criteria = plan(resource_type, [("_id", resource_id.replace(",", "\\,"))], study.terms)
    hits, _ = searching.search(study.connection, study.access, sources, replace(criteria, voided=None), 1)
    if not hits:
        raise not_found(resource_type)
    return sources[hits[0].source].of, hits[0]


def read(study: Study, resource_type: str, resource_id: str) -> Json:
    require_type(resource_type)
    if resource_type == "Questionnaire":
        if resource_id not in FORM_FIELDS:
            raise not_found(resource_type)
        return outgoing.questionnaire(resource_id, study.terms)
    of, hit = locate(study, resource_type, resource_id)
    if outgoing.is_withdrawn(hit.row, hit.member):
        raise Problem(410, "This record was voided, or this item removed from it.")
    return render(resource_type, of, hit.row, hit.member, study.terms)
