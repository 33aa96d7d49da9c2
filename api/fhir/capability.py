"""The CapabilityStatement. It is the same for every study, so it needs no key."""

import neurocourse
from api.fhir.search import PARAMETERS
from api.fhir.terms import Json

_WRITES = {
    "Patient": ("create", "update"),
    "Observation": ("create", "update", "delete"),
    "QuestionnaireResponse": ("create", "update", "delete"),
}
_BULK_DATA = "http://hl7.org/fhir/uv/bulkdata/OperationDefinition/"
_LAST_CHANGED = "2027-01-04"


def _resource(name: str) -> Json:
    is_patient, writes = name == "Patient", _WRITES.get(name, ())
    reads = ("read", "search-type") if name == "Questionnaire" else ("read", "vread", "search-type")
    described = {
        "type": name,
        "interaction": [{"code": code} for code in (*reads, *writes)],
        "versioning": "versioned-update" if writes else "versioned" if "vread" in reads else "no-version",
        "readHistory": False,
        "updateCreate": is_patient,
        "conditionalCreate": bool(writes),
        "conditionalUpdate": is_patient,
        "conditionalDelete": "not-supported",
        "searchParam": [{"name": parameter, "type": sort} for parameter, sort in PARAMETERS[name].items()],
    }
    export = [{"name": "export", "definition": _BULK_DATA + "patient-export"}]
    return described | {"operation": export} if is_patient else described


def capability_statement(base: str) -> Json:
    rest = {
        "mode": "server",
        "security": {
            "description": "Send `Authorization: Bearer KEY`. A key sees only what its role allows."
        },
        "resource": [_resource(name) for name in PARAMETERS],
        "interaction": [{"code": "transaction"}, {"code": "batch"}],
        "operation": [{"name": "export", "definition": _BULK_DATA + "export"}],
    }
    return {
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": _LAST_CHANGED,
        "kind": "instance",
        "software": {"name": "neurocourse", "version": neurocourse.__version__},
        "implementation": {"description": "One study's pseudonymous records and results", "url": base},
        "fhirVersion": "4.0.1",
        "format": ["json"],
        "rest": [rest],
    }
