"""The routes under a study's /fhir."""

import asyncio
import re
from datetime import UTC, datetime
from email.utils import format_datetime
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic_core import from_json

from api.calls import Authenticated, Call, StudySlug
from api.fhir import bundles, export, outcomes
from api.fhir.addresses import Base, F
from api.fhir.asks import Answer, Ask, GoAgain, ask_of
from api.fhir.capability import capability_statement
from api.fhir.interactions import perform
from api.fhir.search import is_understood, open_study
from api.problems import DIALECTS
from db.engine import Connection
from services.access import Caller
from services.errors import Problem

DIALECTS[re.compile(r"/v1/studies/[^/]+/fhir(/|$)")] = outcomes.problem_as_outcome

_RESOURCE: dict[str, Any] = {"content": {outcomes.MEDIA_TYPE: {"schema": {"type": "object"}}}}
_BODY = {"requestBody": {"required": True, **_RESOURCE}}
_CONDITIONS = {"if-none-exist": "ifNoneExist", "if-match": "ifMatch"}
_MOST_UNDOINGS = 3


class _FhirResponse(Response):
    media_type = outcomes.MEDIA_TYPE


router = APIRouter(
    tags=["fhir"],
    default_response_class=_FhirResponse,
    responses={
        200: _RESOURCE,
        201: _RESOURCE,
        204: {"description": "Done."},
        **{status: {"description": "An OperationOutcome.", **_RESOURCE} for status in ("4XX", 503)},
    },
)
router.include_router(export.router)


async def _sent(request: Request) -> Any:
    if "xml" in request.headers.get("content-type", ""):
        raise Problem(415, "This server speaks JSON only. Send application/fhir+json.")
    body = await request.body()
    try:
        return from_json(body.decode("utf-8-sig"), allow_inf_nan=False)
    except UnicodeDecodeError:
        raise Problem(400, "body: FHIR's JSON is encoded in UTF-8, and this is not.") from None
    except ValueError as error:
        raise Problem(400, f"body: not valid JSON ({error})") from None


async def _perform(
    call: Call, study: str, base: str, asks: list[Ask | Problem], *, all_or_nothing: bool
) -> list[Answer | Problem]:
    def run(connection: Connection, caller: Caller) -> list[Answer | Problem]:
        answers = perform(open_study(connection, caller, study, base), asks)
        if all_or_nothing and (
            refused := {n: each for n, each in enumerate(answers) if isinstance(each, Problem)}
        ):
            raise bundles.refusal(refused)
        return answers

    only_reads = all(isinstance(ask, Problem) or ask.method == "GET" for ask in asks)
    for _ in range(_MOST_UNDOINGS):
        try:
            return await (call.read(run) if only_reads else call.write(run))
        except GoAgain as undone:
            asks = [undone.refused.get(number, ask) for number, ask in enumerate(asks)]
    raise Problem(409, "Entries of this Bundle contradict one another, so nothing was stored. Split it.")


def _preference(request: Request, name: str) -> str:
    wanted = re.search(rf'{name}\s*=\s*"?(\w+)', ",".join(request.headers.getlist("prefer")))
    return wanted[1] if wanted else ""


async def _interact(call: Call, study: str, base: str, method: str, url: str) -> Response:
    request = call.request
    asked = {
        name: request.headers[header] for header, name in _CONDITIONS.items() if header in request.headers
    }
    sent = await _sent(request) if method in ("POST", "PUT") else None
    ask = ask_of({"method": method, "url": url, **asked}, sent, base)
    if method == "GET" and _preference(request, "handling") == "lenient":
        ask.condition = [pair for pair in ask.condition if is_understood(ask.resource_type, pair[0])]
    (answer,) = await _perform(call, study, base, [ask], all_or_nothing=False)
    if isinstance(answer, Problem):
        raise answer
    headers = {"Location": f"{base}/{answer.versioned_location}"} if answer.location else {}
    resource = answer.resource() if answer.resource else {}
    if answer.version:
        updated = datetime.fromisoformat(resource["meta"]["lastUpdated"]).astimezone(UTC)
        headers |= {"ETag": f'W/"{answer.version}"', "Last-Modified": format_datetime(updated, usegmt=True)}
    wanted = "" if method == "GET" else _preference(request, "return")
    if not resource or wanted == "minimal":
        return Response(status_code=answer.status, headers=headers)
    body = outcomes.success(answer.warnings, answer.job) if wanted == "OperationOutcome" else resource
    return outcomes.fhir_response(body, answer.status, headers)


async def _as_requested(call: Call, study: str, base: str, path: str) -> Response:
    return await _interact(call, study, base, call.request.method, f"{path}?{call.request.url.query}")


@router.get(F + "/metadata")
async def get_capabilities(base: Base) -> Response:
    """Needs no key."""
    return outcomes.fhir_response(capability_statement(base))


@router.post(F, openapi_extra=_BODY)
@router.post(F + "/", include_in_schema=False)
async def post_bundle(call: Authenticated, study: StudySlug, base: Base) -> Response:
    """A batch, answered entry by entry, or a transaction, stored whole or not at all."""
    sort, asks = await asyncio.to_thread(bundles.read_bundle, await _sent(call.request), base)
    answers = await _perform(call, study, base, asks, all_or_nothing=sort == "transaction")
    preferred = _preference(call.request, "return")
    return await asyncio.to_thread(
        lambda: outcomes.fhir_response(bundles.response_bundle(sort, asks, answers, preferred))
    )


@router.post(F + "/{resource_type}/_search")
async def search_by_form(call: Authenticated, study: StudySlug, base: Base, resource_type: str) -> Response:
    """The same search with its parameters in a form, which keeps pseudonyms out of a proxy's log."""
    form = (await call.request.body()).decode(errors="replace")
    return await _interact(call, study, base, "GET", f"{resource_type}?{call.request.url.query}&{form}")


@router.get(F + "/{resource_type}", name="search_resources")
@router.post(F + "/{resource_type}", name="create_resource", openapi_extra=_BODY)
@router.put(F + "/{resource_type}", name="update_resource_by_condition", openapi_extra=_BODY)
async def on_type(call: Authenticated, study: StudySlug, base: Base, resource_type: str) -> Response:
    """`metadata` lists the resource types and their search parameters."""
    return await _as_requested(call, study, base, resource_type)


@router.get(F + "/{resource_type}/{resource_id}", name="read_resource")
@router.put(F + "/{resource_type}/{resource_id}", name="update_resource", openapi_extra=_BODY)
@router.delete(F + "/{resource_type}/{resource_id}", name="delete_resource")
async def on_instance(
    call: Authenticated, study: StudySlug, base: Base, resource_type: str, resource_id: str
) -> Response:
    """Updating a record corrects it and deleting voids it. The earlier version stays in its history."""
    return await _as_requested(call, study, base, f"{resource_type}/{resource_id}")


@router.get(F + "/{resource_type}/{resource_id}/_history/{version_id}")
async def read_version(
    call: Authenticated, study: StudySlug, base: Base, resource_type: str, resource_id: str, version_id: str
) -> Response:
    """Where a `Location` leads. Only the current version is served."""
    return await _as_requested(call, study, base, f"{resource_type}/{resource_id}/_history/{version_id}")
