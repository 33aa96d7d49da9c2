"""The list of participants, and one person's page: timeline, results, details and invitation."""

import asyncio
from typing import Any

from fastapi import Response

from api.calls import PersonCode, StudySlug
from api.console.entries import checked, first, from_query, typed_into, values_of
from api.console.forms import Form, form_of, with_zones
from api.console.managing import PAGE_ROWS
from api.console.pages import console_router, go_to, page, render
from api.console.session import Staff, Visit
from api.lists import json_response
from api.participants import create_enrolment_code
from db.engine import Connection
from neurocourse.records.base import Code
from neurocourse.records.participant import Participant
from services import browsing, emg, erasure, jobs, overview, participants, studies, summary
from services.access import Caller
from services.catalogue import RECORD_KINDS, STANDINGS, UPLOADS
from services.errors import FieldError, Problem, invalid
from services.participants import ParticipantChange
from services.records import RecordQuery

router = console_router("/studies/{study}/participants")
_TIMELINE_KINDS = (
    "checkins",
    "sleep-diary",
    "nights",
    "alsfrs",
    "updrs",
    "blink-features",
    "measurements",
    "alerts",
)
_TIMELINE_RECORDS = 10_000


class Enrolling(Participant):
    participant: Code
    """A pseudonym such as P001, never a name."""


def _details(visit: Visit, model: type[Participant]) -> Form:
    """A key that is limited to a site enrols there, and cannot move anyone."""
    form = with_zones(form_of(model)).changed("timezone", help="Blank for the study's zone.")
    return form.without(["site"]) if visit.caller.site else form


@router.get("")
async def participants_page(visit: Staff, study: StudySlug) -> Response:
    options = from_query(browsing.ParticipantSearch, visit.request, limit=PAGE_ROWS, format="json")
    return page(
        visit,
        "participants",
        await visit.read(studies.get_study, study),
        found=await visit.read(browsing.find_participants, study, options),
        options=options,
        enrolment=await visit.read(overview.get_enrolment, study),
        form=_details(visit, Enrolling).changed("participant", label="Code"),
    )


def _enrol(connection: Connection, caller: Caller, study: str, code: str, change: ParticipantChange) -> None:
    """Raising undoes the update, so a mistyped code changes nobody else's details."""
    if not participants.put_participant(connection, caller, study, code, change)[1]:
        message = "someone with this code is already enrolled"
        raise Problem(409, f"participant: {message}", [FieldError(field="participant", message=message)])


@router.post("")
async def enrol(visit: Staff, study: StudySlug) -> Response:
    values = values_of(_details(visit, Enrolling), await typed_into(visit.request))
    code = checked(Enrolling, values).participant
    del values["participant"]
    await visit.write(_enrol, study, code, checked(ParticipantChange, values))
    return go_to(f"/studies/{study}/participants/{code}", f"{code} was enrolled.")


@router.get("/{code}")
async def participant_page(visit: Staff, study: StudySlug, code: PersonCode) -> Response:
    person = await visit.read(participants.get_participant, study, code)
    held = {each.name: each for each in await visit.read(overview.list_held, study, code)}
    return page(
        visit,
        "participant",
        await visit.read(studies.get_study, study),
        plots=True,
        person=person,
        held=held,
        has_timeline=not held.keys().isdisjoint(_TIMELINE_KINDS),
        summary=await visit.read(summary.get_summary, study, code),
        visits=(await visit.read(emg.list_visits, study, code)).items if "emg" in held else [],
        jobs=await visit.read(jobs.list_jobs, study, jobs.JobQuery(participant=code, limit=6)),
        standings=STANDINGS,
        kinds=RECORD_KINDS,
        uploads=UPLOADS,
        form=_details(visit, Participant).filled(person.model_dump(mode="json")),
    )


@router.get("/{code}/timeline")
async def timeline_figure(visit: Staff, study: StudySlug, code: PersonCode) -> Response:
    held = {each.name for each in await visit.read(overview.list_held, study, code)}
    newest = RecordQuery(limit=_TIMELINE_RECORDS)
    pages = {
        name: await visit.read(browsing.newest_records, study, code, RECORD_KINDS[name], newest)
        for name in _TIMELINE_KINDS
        if name in held
    }
    results = (await visit.read(summary.get_summary, study, code)).results

    def draw() -> dict[str, Any]:
        from api.console.timeline import timeline  # Plotly loads on the first figure, not at start.

        return timeline(pages, {key: latest.value for key, latest in results.items() if latest.value})

    return json_response(await asyncio.to_thread(draw))


@router.post("/{code}/details")
async def change_details(visit: Staff, study: StudySlug, code: PersonCode) -> Response:
    """Sends what differs from the page as it was shown, so that it undoes nobody else's change."""
    await visit.read(participants.get_participant, study, code)
    form, typed = _details(visit, Participant), await typed_into(visit.request)
    values = values_of(form, typed)
    edited = [
        each.name for each in form.controls if first(typed, each.name) != first(typed, f"{each.name}~was")
    ]
    change = checked(ParticipantChange, {name: values.get(name) for name in edited})
    await visit.write(participants.put_participant, study, code, change)
    return go_to(say="The details were saved.")


@router.post("/{code}/invitation")
async def invite(visit: Staff, study: StudySlug, code: PersonCode) -> Response:
    invitation = await create_enrolment_code(visit, study, code)
    return render("invitation", invitation=invitation, study=await visit.read(studies.get_study, study))


@router.post("/{code}/withdrawal")
async def set_withdrawn(visit: Staff, study: StudySlug, code: PersonCode, undo: bool = False) -> Response:
    await visit.write(participants.set_withdrawn, study, code, not undo)
    return go_to(say=f"{code} takes part again." if undo else f"{code} has withdrawn.")


@router.post("/{code}/erasure")
async def erase(visit: Staff, study: StudySlug, code: PersonCode) -> Response:
    if first(await typed_into(visit.request), "confirm") != code:
        raise invalid("confirm", "type the participant's code to confirm")
    await visit.write(erasure.erase_participant, study, code)
    return go_to(f"/studies/{study}/participants", "The participant was erased.")
