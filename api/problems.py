"""Every error leaves as an RFC 9457 problem document."""

import difflib
import re
from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from db.engine import is_unavailable, lost_its_owner
from services.catalogue import ANALYSES, RECORD_KINDS, UPLOADS
from services.errors import Problem, ProblemDocument, from_validation
from services.logs import failure, log

MEDIA_TYPE = "application/problem+json"

DIALECTS: dict[re.Pattern[str], Callable[[Problem], Response]] = {}
"""By path, the interfaces whose callers expect errors in a form of their own."""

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


def is_outage(error: Exception) -> bool:
    return is_unavailable(error) or isinstance(error, TimeoutError)


def as_problem(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case RequestValidationError() if isinstance(error.body, bytes):
            return Problem(415, "Send JSON with the header `Content-Type: application/json`.")
        case RequestValidationError():
            return from_validation({**each, "loc": each["loc"][1:]} for each in error.errors())
        case HTTPException():
            cause = error.__cause__  # FastAPI turns whatever is raised while it reads a body into a 400.
            if isinstance(cause, Exception) and not isinstance(
                cause, ValueError | RecursionError | ClientDisconnect
            ):
                return as_problem(cause)
            return Problem(error.status_code, error.detail)
    if lost_its_owner(error):
        return Problem(404, "What this request is about was erased or deleted meanwhile.")
    if is_outage(error):
        log.warning("database unavailable", **failure(error))
        return Problem(
            503, "The database is unavailable or full. Send the same request again.", retry_after=2
        )
    log.error("request crashed", **failure(error))
    return Problem(500, "An internal error. The server's log has it under this response's X-Request-ID.")


def _no_such_route(path: str) -> Problem:
    near = difflib.get_close_matches(path.rsplit("/", 1)[-1][:64], [*RECORD_KINDS, *ANALYSES, *UPLOADS], 1)
    hint = f" Did you mean `{near[0]}`?" if near and not path.endswith(f"/{near[0]}") else ""
    return Problem(404, f"There is no such route; /docs lists them.{hint}")


def _as_document(problem: Problem) -> Response:
    return Response(problem.document().model_dump_json(), problem.status, media_type=MEDIA_TYPE)


def problem_response(error: Exception, path: str) -> Response:
    is_unknown_route = isinstance(error, HTTPException) and error.status_code == 404
    problem = _no_such_route(path) if is_unknown_route else as_problem(error)
    render = next((render for pattern, render in DIALECTS.items() if pattern.match(path)), _as_document)
    response = render(problem)
    headers = response.headers
    headers.update(getattr(error, "headers", None) or {})
    if problem.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if problem.retry_after is not None:
        headers["Retry-After"] = str(problem.retry_after)
    return response


def answer_with_problems(app: FastAPI) -> None:
    """The edge answers for whatever else is raised."""

    async def handle(request: Request, error: Exception) -> Response:
        return problem_response(error, request.scope["path"])

    for kind in (Problem, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, handle)
