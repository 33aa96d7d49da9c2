"""Record posts, served ahead of FastAPI's routing, which would cost more than storing them does.

api/records.py declares the same routes, for OpenAPI. The writer authenticates and validates, in the
transaction that it shares among many posts.
"""

import re
from types import SimpleNamespace
from typing import Any

from fastapi import Request, Response
from pydantic_core import from_json
from starlette.types import ASGIApp, Receive, Scope, Send

from api.calls import P, presented_key, presenting
from api.lists import json_response
from services.catalogue import RECORD_KINDS
from services.errors import Problem
from services.kinds import RecordKind
from services.posting import Post, Stored

_PATH = re.compile(P.format(study="([^/]+)", code="([^/]+)") + f"/({'|'.join(RECORD_KINDS)})")
_ROUTES = {name: SimpleNamespace(path=f"{P}/{name}") for name in RECORD_KINDS}


class RecordPosts:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = _PATH.fullmatch(scope["path"]) if scope.get("method") == "POST" else None
        if found is None:
            return await self.app(scope, receive, send)
        study, code, name = found.groups()
        scope["route"] = _ROUTES[name]  # For the edge's log line and metric.
        response = await _post(Request(scope, receive), study, code, RECORD_KINDS[name])
        return await response(scope, receive, send)


async def _post(request: Request, study: str, code: str, kind: RecordKind) -> Response:
    caller = await presenting(request, presented_key(request))
    try:
        sent = from_json(await request.body())
    except ValueError as error:
        raise Problem(422, f"body: not valid JSON ({error})") from None
    items = sent if isinstance(sent, list) else [sent]
    answers = await request.app.state.writer.post(Post(caller, study, code, kind, items))
    if isinstance(sent, list):
        return json_response({"items": [_list_item(answer) for answer in answers]})
    if isinstance(answers[0], Problem):
        raise answers[0]
    return json_response(answers[0].record, answers[0].status)


def _list_item(answer: Stored | Problem) -> dict[str, Any]:
    if isinstance(answer, Problem):
        return {"status": answer.status, "record": None, "error": answer.document()}
    return {"status": answer.status, "record": answer.record, "error": None}
