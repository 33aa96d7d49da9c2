"""The phone's schedule, and adherence to it."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from api.calls import Authenticated, P, PersonCode, S, StudySlug
from api.lists import documented, list_response
from neurocourse.prompts.schema import MOST_DAYS_AHEAD
from services import prompts

router = APIRouter(tags=["prompts"])


@router.get(P + "/schedule")
async def get_schedule(
    call: Authenticated,
    study: StudySlug,
    code: PersonCode,
    days: Annotated[int, Query(ge=1, le=MOST_DAYS_AHEAD, description="How far ahead.")] = MOST_DAYS_AHEAD,
) -> prompts.Schedule:
    """The next prompts with their windows, for a phone to follow offline. Set the rules at `settings/schedule`."""
    return await call.read(prompts.get_schedule, study, code, days)


@router.get(S + "/adherence", **documented(prompts.AdherenceDay))
async def list_adherence(
    call: Authenticated, study: StudySlug, options: Annotated[prompts.AdherenceQuery, Query()]
) -> Response:
    """Prompts due, answered and missed, by when each rating was given, and who has gone quiet."""
    return await list_response(call, prompts.list_adherence, study, options=options, name="adherence")
