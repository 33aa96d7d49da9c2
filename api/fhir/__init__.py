"""FHIR R4: a translation onto the same use cases, records, roles and audit as the rest of the API."""
