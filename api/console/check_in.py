"""The participant's page: what the phone app does, in a browser."""

from fastapi import Request, Response
from pydantic_core import from_json

from api.console.assets import asset_response
from api.console.entries import checked, first, typed_into
from api.console.pages import console_router, go_to, render
from api.console.session import PHONE_COOKIE, Phone, at_phone, require_own_page
from api.lists import json_response
from api.participants import Redemption, redeem_enrolment_code
from neurocourse.prompts.schema import MOST_DAYS_AHEAD
from services import browsing, participants, prompts, studies
from services.catalogue import RECORD_KINDS
from services.errors import Problem, invalid, not_found
from services.keys import Presented, hashed
from services.posting import Post

router = console_router()
_KINDS = ("checkins", "sleep-diary")


@router.get("/check-in")
async def check_in_page(request: Request) -> Response:
    try:
        visit = await at_phone(request)
    except Problem as problem:
        if problem.status not in (401, 403):
            raise
        return render("check_in", person=None)
    study, code = await visit.read(browsing.own_place)
    schedule = await visit.read(prompts.get_schedule, study, code, MOST_DAYS_AHEAD)
    response = render(
        "check_in",
        visit=visit,
        study=await visit.read(studies.get_study, study),
        person=await visit.read(participants.get_participant, study, code),
        schedule=schedule.model_dump(mode="json", include={"timezone", "prompts"}),
    )
    PHONE_COOKIE.set(request, response, visit.key)  # Browsers keep a cookie for 400 days at most.
    return response


@router.get("/check-in-worker.js")
async def service_worker(request: Request) -> Response:
    """A worker controls only pages at or below its own folder."""
    return await asset_response(request, "check-in-worker.js")


@router.post("/check-in/enrol")
async def enrol_phone(request: Request) -> Response:
    require_own_page(request)
    sent = checked(Redemption, {"code": first(await typed_into(request), "code")})
    response = go_to()
    PHONE_COOKIE.set(request, response, (await redeem_enrolment_code(request, sent)).key)
    return response


@router.post("/check-in/zone")
async def report_zone(visit: Phone) -> Response:
    zone = first(await typed_into(visit.request), "timezone")
    change = checked(participants.ParticipantChange, {"timezone": zone})
    await visit.write(participants.put_participant, *await visit.read(browsing.own_place), change)
    return go_to(say="Your time zone was changed.")


@router.post("/check-in/sign-out")
async def leave_phone(_visit: Phone) -> Response:
    response = go_to()
    PHONE_COOKIE.clear(response)
    return response


@router.post("/check-in/answers/{study}/{code}/{kind}")
async def send_answer(visit: Phone, study: str, code: str, kind: str) -> Response:
    """The address names whose answer it is, so one that was queued is never stored as a later user's."""
    if kind not in _KINDS:
        raise not_found("kind of answer")
    try:
        answer = from_json(await visit.request.body())
    except ValueError as error:
        raise invalid("body", f"not valid JSON ({error})") from None
    sender = Presented(visit.request.scope["request_id"], hashed(visit.key))
    posted = Post(sender, study, code, RECORD_KINDS[kind], [answer])
    (stored,) = await visit.request.app.state.writer.post(posted)
    if isinstance(stored, Problem):
        raise stored
    return json_response(stored.record, stored.status)
