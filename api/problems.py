"""Every error leaves as an RFC 9457 problem document."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from db.engine import is_unavailable
from services.errors import Problem, ProblemDocument, from_validation
from services.logs import failure, log

MEDIA_TYPE = "application/problem+json"

DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "description": "The request cannot be served as it is. `detail` names the cause and the remedy.",
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}},
    },
    503: {
        "description": "The database is unavailable. Try again after `Retry-After`.",
        "model": ProblemDocument,
    },
}


def as_problem(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case RequestValidationError() if isinstance(error.body, bytes):
            return Problem(415, "Send JSON with the header `Content-Type: application/json`.")
        case RequestValidationError():
            return from_validation({**each, "loc": each["loc"][1:]} for each in error.errors())
        case HTTPException():
            return (
                error.__cause__
                if isinstance(error.__cause__, Problem)
                else Problem(error.status_code, error.detail)
            )
    if is_unavailable(error) or isinstance(error, TimeoutError):
        log.warning("database unavailable", **failure(error))
        return Problem(
            503, "The database is unavailable or full. Send the same request again.", retry_after=2
        )
    log.error("request crashed", **failure(error))
    return Problem(500, "An internal error. The server's log has it under this response's X-Request-ID.")


def problem_response(error: Exception) -> Response:
    problem = as_problem(error)
    headers = dict(getattr(error, "headers", None) or {})
    if problem.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if problem.retry_after is not None:
        headers["Retry-After"] = str(problem.retry_after)
    return Response(problem.document().model_dump_json(), problem.status, headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    """The edge answers for whatever else is raised."""

    async def handle(_request: Request, error: Exception) -> Response:
        return problem_response(error)

    for kind in (Problem, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, handle)
