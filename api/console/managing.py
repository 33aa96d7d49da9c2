"""A study's keys, settings, audit trail and exports."""

from collections.abc import Mapping
from typing import TypeVar

from fastapi import Response

from api.calls import StudySlug
from api.console.entries import checked, from_query, typed_into, values_of
from api.console.forms import form_of
from api.console.pages import console_router, go_to, page, render
from api.console.session import Staff
from api.lists import list_response
from services import browsing, keys, participants, records, studies
from services.access import RESEARCH, require_role
from services.catalogue import RECORD_KINDS, SETTINGS
from services.errors import not_found

router = console_router("/studies/{study}")
EntryT = TypeVar("EntryT")
PAGE_ROWS = 50


def listed(catalogue: Mapping[str, EntryT], name: str) -> EntryT:
    if name not in catalogue:
        raise not_found("page")
    return catalogue[name]


@router.get("/keys")
async def keys_page(visit: Staff, study: StudySlug) -> Response:
    options = from_query(browsing.KeySearch, visit.request, limit=PAGE_ROWS, format="json")
    found = await visit.read(browsing.find_keys, study, options)
    shown = await visit.read(studies.get_study, study)
    return page(visit, "keys", shown, found=found, options=options, form=form_of(keys.NewKey))


@router.post("/keys")
async def issue_key(visit: Staff, study: StudySlug) -> Response:
    zone = (await visit.read(studies.get_study, study)).timezone
    new = checked(keys.NewKey, values_of(form_of(keys.NewKey), await typed_into(visit.request), zone))
    return render("issued_key", issued=await visit.write(keys.create_key, study, new), role=new.role)


@router.post("/keys/{key_id}/revoke")
async def revoke_key(visit: Staff, study: StudySlug, key_id: str) -> Response:
    await visit.write(keys.revoke_key, study, key_id)
    return go_to(say="The key was revoked.")


@router.get("/settings/{name}")
async def settings_page(visit: Staff, study: StudySlug, name: str) -> Response:
    schema = listed(SETTINGS, name).schema
    value = await visit.read(studies.get_setting, study, name)
    require_role(visit.caller, RESEARCH)
    form = form_of(schema).filled(value.model_dump(mode="json", exclude_defaults=True))
    found = await visit.read(studies.get_study, study)
    return page(visit, "settings", found, names=list(SETTINGS), name=name, about=schema.__doc__, form=form)


@router.post("/settings/{name}")
async def save_setting(visit: Staff, study: StudySlug, name: str) -> Response:
    schema = listed(SETTINGS, name).schema
    value = checked(schema, values_of(form_of(schema), await typed_into(visit.request)))
    await visit.write(studies.put_setting, study, name, value)
    return go_to(say="The setting was saved.")


@router.get("/audit")
async def audit_page(visit: Staff, study: StudySlug) -> Response:
    options = from_query(studies.AuditQuery, visit.request, limit=PAGE_ROWS, format="json")
    found = await visit.read(studies.list_audit, study, options)
    return page(visit, "audit", await visit.read(studies.get_study, study), found=found, options=options)


@router.get("/exports/{kind}")
async def export(visit: Staff, study: StudySlug, kind: str) -> Response:
    if kind == "participants":
        everyone = participants.ParticipantQuery(format="csv")
        return await list_response(visit, participants.list_participants, study, options=everyone, name=kind)
    of_kind, options = listed(RECORD_KINDS, kind), records.StudyRecordQuery(format="csv")
    return await list_response(visit, records.list_study_records, study, of_kind, options=options, name=kind)
