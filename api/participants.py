"""Participants: enrolment, details, summary, withdrawal and erasure."""

from typing import Annotated

import segno
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from api.calls import Authenticated, P, PersonCode, S, StudySlug, runtime_of, transact
from api.lists import documented, list_response
from neurocourse.outcome import Schema
from services import erasure, keys, participants, summary
from services.participants import ParticipantShown

router = APIRouter(tags=["participants"])


class Invitation(keys.EnrolmentCode):
    link: str = Field(
        description="This server's address and the code. The code is in the fragment, which no log sees."
    )
    qr_code: str = Field(description="The link as a PNG image, in a data URI.")


class Redemption(Schema):
    code: str = Field(max_length=100, examples=["7F3K-QW2M-X9TD-4HRB-C6NZ"])


@router.get(S + "/participants", **documented(ParticipantShown))
async def list_participants(
    call: Authenticated, study: StudySlug, options: Annotated[participants.ParticipantQuery, Query()]
) -> Response:
    return await list_response(
        call, participants.list_participants, study, options=options, name="participants"
    )


@router.put(P, responses={201: {"model": ParticipantShown, "description": "Enrolled"}})
async def enrol_or_update(
    call: Authenticated,
    study: StudySlug,
    code: PersonCode,
    change: participants.ParticipantChange,
    response: Response,
) -> ParticipantShown:
    person, is_new = await call.write(participants.put_participant, study, code, change)
    response.status_code = 201 if is_new else 200
    return person


@router.get(P)
async def get_participant(call: Authenticated, study: StudySlug, code: PersonCode) -> ParticipantShown:
    return await call.read(participants.get_participant, study, code)


@router.delete(P, status_code=204)
async def erase_participant(call: Authenticated, study: StudySlug, code: PersonCode) -> None:
    """Removes the person's records, history, files, keys and result rows. It cannot be undone."""
    await call.write(erasure.erase_participant, study, code)


@router.put(P + "/withdrawal")
async def withdraw(call: Authenticated, study: StudySlug, code: PersonCode) -> ParticipantShown:
    """Stops new data and leaves the person out of new analyses. What is stored stays."""
    return await call.write(participants.set_withdrawn, study, code, True)


@router.delete(P + "/withdrawal")
async def undo_withdrawal(call: Authenticated, study: StudySlug, code: PersonCode) -> ParticipantShown:
    return await call.write(participants.set_withdrawn, study, code, False)


@router.get(P + "/summary")
async def get_summary(call: Authenticated, study: StudySlug, code: PersonCode) -> summary.Summary:
    return await call.read(summary.get_summary, study, code)


@router.post(P + "/enrolment-codes", status_code=201)
async def create_enrolment_code(
    call: Authenticated, study: StudySlug, code: PersonCode, new: keys.NewEnrolmentCode | None = None
) -> Invitation:
    """A single-use code that the person's phone trades for its key at `POST /v1/enrol`."""
    made = await call.write(keys.create_enrolment_code, study, code, new or keys.NewEnrolmentCode())
    server = runtime_of(call.request).settings.public_url or str(call.request.base_url)
    link = f"{server.rstrip('/')}/check-in#{made.code}"
    return Invitation(**made.model_dump(), link=link, qr_code=segno.make_qr(link).png_data_uri(scale=8))


@router.post("/v1/enrol", status_code=201)
async def redeem_enrolment_code(request: Request, sent: Redemption) -> keys.Enrolled:
    """Needs no key."""
    request_id = request.scope["request_id"]
    return await transact(
        runtime_of(request),
        lambda connection: keys.redeem_enrolment_code(connection, sent.code, request_id),
        writes=True,
    )
