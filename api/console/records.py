"""One person's records of any kind: reading, adding, correcting and voiding them."""

from functools import cache
from typing import Any

from fastapi import Response
from pydantic import BaseModel, create_model

from api.calls import PersonCode, StudySlug
from api.console.entries import checked, first, from_query, parsed, typed_into, values_of
from api.console.forms import Form, form_of
from api.console.managing import PAGE_ROWS, listed
from api.console.pages import console_router, go_to, page
from api.console.session import Staff, Visit
from db.engine import Connection
from neurocourse.outcome import Schema
from neurocourse.records.base import Reason
from services import browsing, participants, records, studies
from services.access import Caller
from services.catalogue import RECORD_KINDS
from services.errors import Problem
from services.kinds import RecordKind
from services.paging import Paging
from services.posting import Post, post_records

router = console_router("/studies/{study}/participants/{code}/records/{kind}")

# A night's measures describe its old ends, so a correction leaves them blank.
_ASKED = {"nights": ["date", "onset", "wake", "reason"]}


class Voiding(Schema):
    reason: Reason


@cache
def _key_model(kind: RecordKind) -> type[BaseModel]:
    fields: dict[str, Any] = {
        name: (kind.schema.model_fields[name].annotation, kind.schema.model_fields[name])
        for name in kind.schema.key
    }
    return create_model("Key", **fields)


def _key_in_query(visit: Visit, kind: RecordKind) -> dict[str, Any]:
    return dict(from_query(_key_model(kind), visit.request))


def _is_correction(visit: Visit, kind: RecordKind) -> bool:
    return kind.schema.key[0] in parsed(visit.request.url.query)


def _form(kind: RecordKind, *, correcting: bool) -> Form:
    form = form_of(kind.posted).changed("reason", required=True, help="Kept in the record's history.")
    form = form.only(_ASKED[kind.name]) if kind.name in _ASKED else form
    if correcting:
        return form.without(kind.schema.key)
    return form if kind.computed else form.without(["reason"])


async def _zone_of(visit: Visit, study: str, code: str) -> str:
    person = await visit.read(participants.get_participant, study, code)
    return person.timezone or (await visit.read(studies.get_study, study)).timezone


@router.get("")
async def records_page(visit: Staff, study: StudySlug, code: PersonCode, kind: str) -> Response:
    of_kind = listed(RECORD_KINDS, kind)
    options = from_query(records.RecordQuery, visit.request, limit=PAGE_ROWS, format="json")
    return page(
        visit,
        "records",
        await visit.read(studies.get_study, study),
        code=code,
        kind=of_kind,
        options=options,
        found=await visit.read(browsing.newest_records, study, code, of_kind, options),
        history=await visit.read(records.list_history, study, code, of_kind, Paging(limit=200)),
    )


@router.get("/edit")
async def record_page(visit: Staff, study: StudySlug, code: PersonCode, kind: str) -> Response:
    """With a record's key in the query, its correction. Without, a new record."""
    of_kind, key, stored = listed(RECORD_KINDS, kind), {}, {}
    if _is_correction(visit, of_kind):
        stored = await visit.read(browsing.get_record, study, code, of_kind, _key_in_query(visit, of_kind))
        key = {name: stored[name] for name in of_kind.schema.key}
    return page(
        visit,
        "record",
        await visit.read(studies.get_study, study),
        code=code,
        kind=of_kind,
        key=key,
        zone=await _zone_of(visit, study, code),
        form=_form(of_kind, correcting=bool(key)).filled(stored),
        voiding=form_of(Voiding),
    )


def _post(
    connection: Connection, caller: Caller, study: str, code: str, kind: RecordKind, record: Any
) -> Any:
    (answers,) = post_records(connection, [Post(caller, study, code, kind, [record])])
    answer = answers if isinstance(answers, Problem) else answers[0]
    if isinstance(answer, Problem):
        raise answer
    return answer.record


@router.post("/edit")
async def save_record(visit: Staff, study: StudySlug, code: PersonCode, kind: str) -> Response:
    of_kind, typed = listed(RECORD_KINDS, kind), await typed_into(visit.request)
    correcting = _is_correction(visit, of_kind)
    record = values_of(_form(of_kind, correcting=correcting), typed, await _zone_of(visit, study, code))
    if correcting:
        checked(Voiding, {"reason": first(typed, "reason")})
        record |= _key_in_query(visit, of_kind)
    stored = await visit.write(_post, study, code, of_kind, record)
    said = " ".join(["The record was saved.", *stored["warnings"]])
    return go_to(f"/studies/{study}/participants/{code}/records/{kind}", said)


@router.post("/void")
async def void_record(
    visit: Staff, study: StudySlug, code: PersonCode, kind: str, stay: bool = False
) -> Response:
    of_kind = listed(RECORD_KINDS, kind)
    voiding = checked(Voiding, values_of(form_of(Voiding), await typed_into(visit.request)))
    await visit.write(
        records.void_record, study, code, of_kind, _key_in_query(visit, of_kind) | dict(voiding)
    )
    back = None if stay else f"/studies/{study}/participants/{code}/records/{kind}"
    return go_to(back, "The record was voided. It stays in the history.")
