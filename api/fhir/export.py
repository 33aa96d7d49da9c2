"""Bulk Data `$export`. It is ready at once, because each file is streamed from the records when it is fetched."""

import asyncio
from collections.abc import AsyncIterator
from datetime import datetime
from email.utils import format_datetime
from urllib.parse import urlencode

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from api.calls import Authenticated, StudySlug, runtime_of
from api.fhir.addresses import Base, F
from api.fhir.parameters import Parameters, bad_parameter, parse_query, spans
from api.fhir.search import open_study, rendered, sources_of
from api.lists import json_response
from db import clock
from db.columns import EPOCH, Values, from_micros, to_micros
from db.engine import Connection
from db.searching import Span
from services import bulk_exports, searching
from services.access import Caller
from services.errors import Problem, not_found

router = APIRouter()

TYPES = ("Patient", "QuestionnaireResponse", "Observation", "RiskAssessment")
_NDJSON = "application/fhir+ndjson"
_RESOURCES_AT_ONCE = 5000


def _asked(parameters: Parameters) -> tuple[list[str], int | None]:
    types, since = [], None
    for name, value in parameters:
        if name == "_type":
            types += [each.strip() for each in value.split(",")]
        elif name == "_since":
            first = spans(name, f"eq{value}")[0].first
            assert first is not None
            since = to_micros(
                first if isinstance(first, datetime) else datetime.combine(first, EPOCH.timetz())
            )
        elif name != "_outputFormat" or value.replace(" ", "+") not in (
            _NDJSON,
            "application/ndjson",
            "ndjson",
        ):
            raise Problem(400, "An export takes only _type, _since and _outputFormat=ndjson.")
    if not set(types) <= set(TYPES):
        raise bad_parameter("_type", f"choose from {', '.join(TYPES)}")
    return [each for each in TYPES if each in types or not types], since


@router.get(F + "/$export", status_code=202, response_class=Response)
@router.get(F + "/Patient/$export", status_code=202, response_class=Response, name="start_patient_export")
async def start_export(call: Authenticated, study: StudySlug, base: Base) -> Response:
    """Everything that this key can read. Takes `_type` and `_since`; `Content-Location` leads to the manifest."""
    parameters = parse_query(call.request.url.query)
    types, since = _asked(parameters)
    path = call.request.url.path.rpartition("/fhir")[2]
    export_id = await call.write(
        bulk_exports.start_export,
        study,
        request=f"{path}?{urlencode(parameters)}".rstrip("?"),
        types=types,
        since=since,
        settled_at=await asyncio.to_thread(clock.settled_now, runtime_of(call.request).database),
    )
    return Response(status_code=202, headers={"Content-Location": f"{base}/$export/{export_id}"})


def _criteria(export: Values) -> searching.Criteria:
    if export["since"] is None:
        return searching.Criteria()
    return searching.Criteria(updated=[[Span(from_micros(export["since"]), None)]], voided=None)


def _manifest(connection: Connection, caller: Caller, slug: str, base: str, export_id: str) -> Response:
    export, study = (
        bulk_exports.find_export(connection, caller, slug, export_id),
        open_study(connection, caller, slug, base),
    )
    files = [
        {"type": each, "url": f"{base}/$export/{export_id}/{each}.ndjson"}
        for each in export["types"]
        if searching.has_any(connection, study.access, sources_of(each), _criteria(export))
    ]
    asked = {"transactionTime": from_micros(export["asked_at"]), "request": base + export["request"]}
    response = json_response({**asked, "requiresAccessToken": True, "output": files, "error": []})
    response.headers["Expires"] = format_datetime(
        from_micros(export["asked_at"] + bulk_exports.KEPT), usegmt=True
    )
    return response


@router.get(F + "/$export/{export_id}")
async def get_export_manifest(call: Authenticated, study: StudySlug, base: Base, export_id: str) -> Response:
    return await call.read(_manifest, study, base, export_id)


@router.delete(F + "/$export/{export_id}", status_code=202, response_class=Response)
async def delete_export(call: Authenticated, study: StudySlug, export_id: str) -> Response:
    await call.write(bulk_exports.delete_export, study, export_id)
    return Response(status_code=202)


@router.get(F + "/$export/{export_id}/{resource_type}.ndjson")
async def get_export_file(
    call: Authenticated, study: StudySlug, base: Base, export_id: str, resource_type: str
) -> Response:
    def lines(connection: Connection, caller: Caller, cursor: str | None) -> tuple[bytes, str | None]:
        export = bulk_exports.find_export(connection, caller, study, export_id)
        if resource_type not in export["types"]:
            raise not_found("file")
        opened, sources = open_study(connection, caller, study, base), sources_of(resource_type)
        hits, following = searching.search(
            connection, opened.access, sources, _criteria(export), _RESOURCES_AT_ONCE, cursor, "export"
        )
        return b"".join(
            to_json(each) + b"\n" for each in rendered(opened, resource_type, sources, hits)
        ), following

    async def content(data: bytes, cursor: str | None) -> AsyncIterator[bytes]:
        yield data
        while cursor:
            data, cursor = await call.read(lines, cursor)
            yield data

    return StreamingResponse(content(*await call.read(lines, None)), media_type=_NDJSON)
