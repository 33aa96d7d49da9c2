"""A person's blink-reflex visits, and clinicians' edits of a recording."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from api.calls import Authenticated, P, PersonCode, StudySlug
from api.jobs import job_response, starts_job
from api.lists import documented, list_response
from api.waiting import Wait
from services import emg
from services.catalogue.blink import EMG
from services.paging import Paging

router = APIRouter(tags=["device files"])


@router.get(P + "/emg/visits")
async def list_blink_visits(call: Authenticated, study: StudySlug, code: PersonCode) -> emg.Visits:
    """Each visit's recordings merged: features, latencies against today's limits, and the lesion hint."""
    return await call.read(emg.list_visits, study, code)


@router.post(P + "/emg/{file_id}/edits", **starts_job(EMG))
async def edit_emg_scoring(
    call: Authenticated, study: StudySlug, code: PersonCode, file_id: str, edit: emg.NewEdit, wait: Wait = 0
) -> Response:
    """Reject a trial or move an onset. The job scores the recording again with every edit so far."""
    return await job_response(call, await call.write(emg.edit_recording, study, code, file_id, edit), wait)


@router.get(P + "/emg/{file_id}/edits", **documented())
async def list_emg_edits(
    call: Authenticated, study: StudySlug, code: PersonCode, file_id: str, options: Annotated[Paging, Query()]
) -> Response:
    """Oldest first, with when, why and by whom."""
    return await list_response(call, emg.list_edits, study, code, file_id, options=options, name="emg-edits")
