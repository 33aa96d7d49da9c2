"""The routes of every record kind, made from the catalogue."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Response
from pydantic import BaseModel, create_model

from api.calls import Authenticated, P, PersonCode, S, StudySlug
from api.lists import documented, json_response, list_response
from neurocourse.outcome import Schema, extended
from neurocourse.records.base import Reason
from services import records
from services.catalogue import RECORD_KINDS
from services.errors import ProblemDocument
from services.kinds import RecordKind
from services.paging import Paging

router = APIRouter(tags=["records"])

_POSTING = """One record, or a list. New: 201. The same again: 200. Other values: 409, until sent with a `reason`.
A list is answered 200, with a status for each record. A 2xx means committed."""


def _fields(schema: type[BaseModel], names: Any = None) -> dict[str, Any]:
    return {
        name: (field.annotation, field)
        for name, field in schema.model_fields.items()
        if not names or name in names
    }


def _add_kind(kind: RecordKind) -> None:
    name, title, path = kind.name, kind.schema.__name__, f"{P}/{kind.name}"
    fields = _fields(kind.schema) | (_fields(kind.derived.schema) if kind.derived else {})
    listed = create_model(f"Listed{title}", participant=str, received_at=datetime, **fields)
    stored: Any = create_model(
        f"Stored{title}", __base__=listed, voided=bool, warnings=list[str], job=str | None
    )
    answer: Any = create_model(
        f"{title}Answer", status=int, record=stored | None, error=ProblemDocument | None
    )
    answers = create_model(f"{title}Answers", items=list[answer])
    key = _fields(kind.schema, kind.schema.key)
    voiding: Any = extended(f"Void{title}", Schema, reason=Reason, **key)
    retiming: Any = extended(f"Retime{title}", voiding, to=key[kind.schema.key[0]])
    posted: Any = kind.posted

    async def post(
        call: Authenticated,
        study: StudySlug,
        code: PersonCode,
        sent: Annotated[posted | list[posted], Body()],
    ) -> None:
        """Only this signature is used: api/posts.py serves the route."""

    router.add_api_route(
        path,
        post,
        methods=["POST"],
        name=f"post {name}",
        description=_POSTING,
        status_code=201,
        response_model=stored,
        responses={
            200: {"model": stored | answers, "description": "A repeat, a correction, or a list's answers"}
        },
    )

    @router.get(path, name=f"list a participant's {name}", **documented(listed))
    async def of_person(
        call: Authenticated,
        study: StudySlug,
        code: PersonCode,
        options: Annotated[records.RecordQuery, Query()],
    ) -> Response:
        return await list_response(call, records.list_records, study, code, kind, options=options, name=name)

    @router.get(f"{S}/{name}", name=f"list the study's {name}", **documented(listed))
    async def of_study(
        call: Authenticated, study: StudySlug, options: Annotated[records.StudyRecordQuery, Query()]
    ) -> Response:
        return await list_response(call, records.list_study_records, study, kind, options=options, name=name)

    @router.get(path + "/history", name=f"history of {name}", **documented())
    async def history(
        call: Authenticated, study: StudySlug, code: PersonCode, options: Annotated[Paging, Query()]
    ) -> Response:
        """The versions that were replaced, with when, why and by whom."""
        return await list_response(
            call, records.list_history, study, code, kind, options=options, name=f"{name}-history"
        )

    @router.post(path + "/void", name=f"void one of {name}", response_model=stored)
    async def void(call: Authenticated, study: StudySlug, code: PersonCode, sent: voiding) -> Response:
        """Takes a record out of lists and analyses. It stays in the history."""
        return json_response(await call.write(records.void_record, study, code, kind, dict(sent)))

    @router.post(path + "/retime", name=f"re-time one of {name}", response_model=stored)
    async def retime(call: Authenticated, study: StudySlug, code: PersonCode, sent: retiming) -> Response:
        """Moves a record `to` another time or date."""
        return json_response(await call.write(records.retime_record, study, code, kind, dict(sent)))


for _kind in RECORD_KINDS.values():
    _add_kind(_kind)
