"""Answers in FHIR's media type, and errors and warnings as OperationOutcome."""

from collections.abc import Iterable, Mapping

from fastapi import Response
from pydantic_core import to_json

from api.fhir.terms import Json
from services.errors import Problem

MEDIA_TYPE = "application/fhir+json"
_ISSUE_TYPES = {
    400: "invalid",
    401: "login",
    403: "forbidden",
    404: "not-found",
    405: "not-supported",
    406: "not-supported",
    409: "conflict",
    410: "deleted",
    412: "conflict",
    413: "too-long",
    415: "not-supported",
    422: "processing",
    429: "throttled",
    503: "transient",
}
_ROOTS = ("Bundle", "Observation", "Patient", "QuestionnaireResponse")


def fhir_response(resource: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(resource), status, headers, MEDIA_TYPE)


def failure(problem: Problem) -> Json:
    shared = {"severity": "error", "code": _ISSUE_TYPES.get(problem.status, "exception")}
    issues = [
        {
            **shared,
            "diagnostics": f"{error.field}: {error.message}",
            **({"expression": [error.field]} if error.field.startswith(_ROOTS) else {}),
        }
        for error in problem.errors
    ]
    return {
        "resourceType": "OperationOutcome",
        "issue": issues or [{**shared, "diagnostics": problem.detail}],
    }


def success(warnings: Iterable[str], job: str | None) -> Json:
    issues = [("warning", warning) for warning in warnings]
    if job:
        issues.append(("information", f"The job {job} is refreshing this patient's results."))
    return {
        "resourceType": "OperationOutcome",
        "issue": [
            {"severity": severity, "code": "informational", "diagnostics": text}
            for severity, text in issues or [("information", "Stored.")]
        ],
    }


def problem_as_outcome(problem: Problem) -> Response:
    return fhir_response(failure(problem), problem.status)
