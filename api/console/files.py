"""Tables to import, device files, and the corrections of a reflex recording."""

import re
from typing import Any

from fastapi import Response

from api.calls import PersonCode, StudySlug, runtime_of
from api.console.entries import checked, parsed, typed_into, values_of
from api.console.forms import Form, form_of, leading_fields, with_zones
from api.console.managing import listed
from api.console.pages import console_router, go_to, page, render
from api.console.session import Staff
from api.jobs import JobId
from api.uploads import query_with_wait, receive_file
from api.waiting import awaited
from neurocourse.records.participant import Participant
from neurocourse.tabular.schema import ImportParams
from services import emg, imports, jobs, participants, studies, uploads
from services.catalogue import RECORD_KINDS, UPLOADS
from services.errors import invalid, not_found
from services.paging import Paging

router = console_router()
S = "/studies/{study}"
P = S + "/participants/{code}"
_IMPORT_QUERY = query_with_wait(ImportParams)
_UPLOAD_QUERIES = {name: query_with_wait(upload.params) for name, upload in UPLOADS.items()}
_RESCORING_SECONDS = 60


def _edit_form() -> Form:
    form = form_of(emg.NewEdit).only(
        ["action", "trial", "eye", "component", "onset_ms", "condition", "reason"]
    )
    form = form.changed("condition", help="In place of a trial, an averaged trace, such as `left`.")
    return form.changed("trial", help="Its number in the figure.").changed(
        "reason", required=True, default=None
    )


@router.get(S + "/import")
async def import_page(visit: Staff, study: StudySlug, kind: str = "") -> Response:
    form = with_zones(form_of(ImportParams)).without(["kind", "map", "dry_run", "on_error"])
    found = await visit.read(studies.get_study, study)
    return page(visit, "import", found, kinds=imports.IMPORTABLE, kind=kind, form=form)


@router.post(S + "/import")
async def send_table(visit: Staff, study: StudySlug) -> Response:
    """The body is the file, so the form comes in the query. The browser sends it again for each new check."""
    query = checked(_IMPORT_QUERY, values_of(form_of(ImportParams), parsed(visit.request.url.query)))
    if query.kind not in imports.IMPORTABLE:
        raise invalid("kind", f"choose one of {', '.join(imports.IMPORTABLE)}")
    limit_mb = min(imports.MAX_FILE_MB, runtime_of(visit.request).settings.max_upload_mb)
    return await receive_file(visit, await visit.write(imports.open_import, study), query, limit_mb=limit_mb)


@router.get("/jobs/{job_id}/preview")
async def import_preview(visit: Staff, job_id: JobId) -> Response:
    from neurocourse.tabular.headers import targets  # The readers are slow to load.
    from neurocourse.tabular.layouts import layout_of

    job = await visit.read(jobs.get_job, job_id)
    if job.kind != "import":
        raise not_found("import")
    schema = RECORD_KINDS[job.params["kind"]].schema if job.params["kind"] in RECORD_KINDS else Participant
    in_days = [
        f"{each.name}_days" for each in form_of(schema).controls if each.widget in ("date", "date-time")
    ]
    fields = [*targets(layout_of(schema)), *in_days]
    return render("preview", job=job, verdict=_verdict(job), fields=fields)


def _verdict(job: jobs.AnyJob) -> str:
    """The job's own words, without those that only a caller of the API could act on."""
    said = job.error or (job.result or {}).get("finding", "The check was cancelled.")
    said = re.sub("Name it with `map=.*", "Choose it under Columns.", said)
    return said.replace("A dry run. It would", "This file would")


@router.get(P + "/uploads/{kind}")
async def upload_page(visit: Staff, study: StudySlug, code: PersonCode, kind: str) -> Response:
    upload = listed(UPLOADS, kind)
    await visit.read(participants.get_participant, study, code)
    return page(
        visit,
        "upload",
        await visit.read(studies.get_study, study),
        code=code,
        upload=upload,
        form=with_zones(form_of(upload.params)),
        leading=leading_fields(upload.params),
    )


@router.post(P + "/uploads/{kind}")
async def send_device_file(visit: Staff, study: StudySlug, code: PersonCode, kind: str) -> Response:
    upload = listed(UPLOADS, kind)
    query: Any = checked(
        _UPLOAD_QUERIES[kind], values_of(form_of(upload.params), parsed(visit.request.url.query))
    )
    return await receive_file(visit, await visit.write(uploads.open_upload, study, code, upload), query)


@router.get(P + "/emg/{file_id}/edits")
async def edits_panel(visit: Staff, study: StudySlug, code: PersonCode, file_id: str) -> Response:
    edits = await visit.read(emg.list_edits, study, code, file_id, Paging())
    return render("edits", here=visit.request.url.path, file_id=file_id, edits=edits.rows, form=_edit_form())


@router.post(P + "/emg/{file_id}/edits")
async def edit_recording(visit: Staff, study: StudySlug, code: PersonCode, file_id: str) -> Response:
    edit = checked(emg.NewEdit, values_of(_edit_form(), await typed_into(visit.request)))
    job = await visit.write(emg.edit_recording, study, code, file_id, edit)
    job = await awaited(visit, job, _RESCORING_SECONDS)
    if job.status != "succeeded":
        return go_to(f"/jobs/{job.id}", "The correction was saved.")
    return go_to(say="The correction was saved, and the recording scored again.")
