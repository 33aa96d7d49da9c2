"""Records as Observations and QuestionnaireResponses, and the Questionnaires that those answer."""

from api.fhir import ids
from api.fhir.terms import LABELS, MEASUREMENTS, OURS, UCUM, Json, Terms, questionnaire_url
from db.columns import from_micros
from db.fields import field_types
from services.fhir_maps import FORM_FIELDS
from services.kinds import RecordKind
from services.searching import Row

CATEGORIES = "http://terminology.hl7.org/CodeSystem/observation-category"
WITHDRAWN = "entered-in-error"
_SURVEY = [{"coding": [{"system": CATEGORIES, "code": "survey"}]}]
_CORE = "http://hl7.org/fhir/StructureDefinition/"
_HIGHEST_SUMS = {"total": 48, "bulbar": 12, "respiratory": 12, "upper_limb": 8, "lower_limb": 8, "trunk": 8}


def version(row: Row) -> str:
    return str(ids.micros(row.get("received_at") or row["updated"]))


def header(resource_type: str, resource_id: str, row: Row) -> Json:
    meta = {"versionId": version(row), "lastUpdated": row.get("updated") or row["received_at"]}
    return {"resourceType": resource_type, "id": resource_id, "meta": meta}


def subject(row: Row) -> Json:
    return {"reference": f"Patient/{ids.patient_id(row)}"}


def date_time(text: str) -> str:
    """FHIR allows no offset beyond 14 hours."""
    return from_micros(ids.micros(text)).isoformat() if "T" in text and text[-5:] > "14:00" else text


def value_of(value: object) -> Json:
    if isinstance(value, bool):
        return {"valueBoolean": value}
    if isinstance(value, int):
        return {"valueInteger": value}
    return {"valueQuantity": {"value": value}} if isinstance(value, float) else {"valueString": str(value)}


def component(system: str, name: str, value: Json) -> Json:
    return {"code": {"coding": [{"system": system, "code": name}]}, **value}


def members_of(kind: RecordKind, row: Row) -> list[str]:
    """A form is a panel, named by no field, and an Observation for each field that is filled or was."""
    removed = row.get("removed", ())
    return [
        name for name in LABELS.get(kind.name, ("",)) if not name or row[name] is not None or name in removed
    ]


def is_withdrawn(row: Row, member: str) -> bool:
    return bool(row.get("voided") or (member and row[member] is None))


def observation(kind: RecordKind, row: Row, field: str, terms: Terms) -> Json:
    is_measurement, is_gone = kind.name == MEASUREMENTS, is_withdrawn(row, field)
    resource = {
        **header("Observation", ids.record_id(kind, row, field), row),
        "status": WITHDRAWN if is_gone else "final",
        "code": terms.concept(kind.name, row["name"] if is_measurement else field),
        "subject": subject(row),
        "effectiveDateTime": date_time(row[kind.schema.key[0]]),
    }
    if is_gone:
        return resource
    if is_measurement:
        unit = {"unit": row["unit"]} if row["unit"] else {}
        return resource | {"valueQuantity": {"value": row["value"], **unit}}
    if kind.name not in LABELS:
        return resource | {"component": _components(kind, row)}
    whole = ids.record_id(kind, row)
    resource |= {"category": _SURVEY, "derivedFrom": [{"reference": f"QuestionnaireResponse/{whole}"}]}
    if not field:
        members = (
            ids.record_id(kind, row, name) for name in members_of(kind, row)[1:] if row[name] is not None
        )
        return resource | {"hasMember": [{"reference": f"Observation/{member}"} for member in members]}
    if isinstance(row[field], str):
        return resource | {"valueString": row[field]}
    return resource | {
        "valueQuantity": {"value": row[field], "unit": "score", "system": UCUM, "code": "{score}"}
    }


def _components(kind: RecordKind, row: Row) -> list[Json]:
    types = field_types(kind.schema) | (field_types(kind.derived.schema) if kind.derived else {})
    return [
        component(
            OURS + kind.name,
            name,
            {"valueDateTime": date_time(row[name])} if sort in ("date", "date-time") else value_of(row[name]),
        )
        for name, sort in types.items()
        if row[name] not in (None, "")
    ]


def _answer_type(kind: str) -> str:
    return "decimal" if kind == "checkins" else "integer"


def response(kind: RecordKind, row: Row) -> Json:
    resource = {
        **header("QuestionnaireResponse", ids.record_id(kind, row), row),
        "questionnaire": questionnaire_url(kind.name),
        "status": WITHDRAWN if row["voided"] else "completed",
        "subject": subject(row),
        "authored": date_time(row[kind.schema.key[0]]),
    }
    value = f"value{_answer_type(kind.name).title()}"
    items = [
        {"linkId": name, "text": LABELS[kind.name][name], "answer": [{value: row[name]}]}
        for name in FORM_FIELDS[kind.name]
        if row[name] is not None
    ]
    return resource if row["voided"] else resource | {"item": items}


def questionnaire(kind: str, terms: Terms) -> Json:
    value = f"value{_answer_type(kind).title()}"
    highest = 10 if kind == "checkins" else 4
    items = [
        {
            "extension": [
                {"url": _CORE + "minValue", value: 0},
                {"url": _CORE + "maxValue", value: _HIGHEST_SUMS.get(name, highest)},
            ],
            "linkId": name,
            "code": terms.concept(kind, name)["coding"],
            "text": LABELS[kind][name],
            "type": _answer_type(kind),
        }
        for name in FORM_FIELDS[kind]
    ]
    about = (
        "Symptoms at this moment, each from 0 (none) to 10 (worst). Answer at least one."
        if kind == "checkins"
        else "Items run from 0 (no function) to 4 (normal). Score one form of item 5. Sums are optional."
    )
    return {
        "resourceType": "Questionnaire",
        "id": kind,
        "url": questionnaire_url(kind),
        "name": kind.capitalize(),
        "title": LABELS[kind][""],
        "status": "active",
        "subjectType": ["Patient"],
        "description": about,
        "code": terms.concept(kind)["coding"],
        "item": items,
    }
