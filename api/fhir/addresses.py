"""Where a study's FHIR interface is, and that the caller can read what it answers."""

from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, Request

from api.calls import S, StudySlug, runtime_of
from services.errors import Problem

F = S + "/fhir"


async def _base(request: Request, study: StudySlug) -> str:
    wanted = request.query_params.get("_format") or request.headers.get("accept") or "json"
    if "json" not in wanted and "*" not in wanted:
        raise Problem(406, "This server speaks JSON only. Accept application/fhir+json.")
    server = runtime_of(request).settings.public_url or str(request.base_url)
    return server.rstrip("/") + F.format(study=quote(study))


Base = Annotated[str, Depends(_base)]
