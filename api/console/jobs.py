"""A study's jobs, and one job: its progress, and then its result."""

from typing import Annotated

from fastapi import Query, Response

from api import jobs as rest
from api.calls import StudySlug
from api.console.entries import from_query
from api.console.managing import PAGE_ROWS
from api.console.pages import console_router, go_to, page, render
from api.console.session import Staff
from api.jobs import FileName, JobId, TableName
from api.lists import json_response, list_response
from api.waiting import awaited
from neurocourse.records.base import Code
from services import browsing, jobs, results, studies, summary
from services.catalogue import ANALYSES, JOB_KINDS, STANDINGS
from services.errors import invalid
from services.jobs import AnyJob
from services.kinds import Standing

router = console_router()
J = "/jobs/{job_id}"
_PROGRESS_SECONDS = 0.5
_KINDS = [(name, kind.title) for name, kind in JOB_KINDS.items()]


def _scoring_with(job: AnyJob) -> Standing | None:
    """The result that this job's model could keep fresh."""
    usable = (each for each in STANDINGS.values() if each.scorer and job.kind in each.scorer.model_from)
    return next(usable, None) if job.status == "succeeded" else None


@router.get("/studies/{study}/jobs")
async def jobs_page(visit: Staff, study: StudySlug) -> Response:
    options = from_query(jobs.JobQuery, visit.request, limit=PAGE_ROWS, format="json")
    found = await visit.read(jobs.list_jobs, study, options)
    shown = await visit.read(studies.get_study, study)
    return page(visit, "jobs", shown, found=found, options=options, kinds=_KINDS)


@router.get(J)
async def job_page(visit: Staff, job_id: JobId) -> Response:
    job = await visit.read(jobs.get_job, job_id)
    scores = visit.researches and _scoring_with(job) is not None
    return page(
        visit,
        "job",
        await visit.read(studies.get_study, job.study),
        plots=bool(job.figures),
        job=job,
        kind=JOB_KINDS[job.kind],
        is_analysis=job.kind in ANALYSES,
        whom=from_query(browsing.TableView, visit.request).participant,
        exclusions=await visit.read(browsing.count_exclusions, job_id) if "excluded" in job.tables else [],
        can_score=scores,
        is_active=scores and job_id in (await visit.read(summary.list_active_models, job.study)).values(),
    )


@router.get(J + "/progress")
async def job_progress(visit: Staff, job_id: JobId) -> Response:
    job = await awaited(visit, await visit.read(jobs.get_job, job_id), _PROGRESS_SECONDS)
    return json_response({"status": job.status, "progress": job.progress})


@router.post(J + "/cancel")
async def cancel_job(visit: Staff, job_id: JobId) -> Response:
    await visit.write(jobs.cancel_job, job_id)
    return go_to()


@router.post(J + "/pin")
async def pin_job(visit: Staff, job_id: JobId, undo: bool = False) -> Response:
    await visit.write(jobs.pin_job, job_id, not undo)
    return go_to(say="The result was unpinned." if undo else "The result will be kept however old it gets.")


@router.post(J + "/activation")
async def activate_model(visit: Staff, job_id: JobId, undo: bool = False) -> Response:
    job = await visit.read(jobs.get_job, job_id)
    if (standing := _scoring_with(job)) is None:
        raise invalid("model", "this job has no model that can score new data")
    await visit.write(summary.set_active_model, job.study, standing, None if undo else job_id)
    return go_to(say="New data is no longer scored." if undo else "This model now scores everyone's data.")


@router.get(J + "/figures/{name}")
async def job_figure(
    visit: Staff, job_id: JobId, name: str, participant: Annotated[Code | None, Query()] = None
) -> Response:
    return await rest.get_figure(visit, job_id, name, participant)


@router.get(J + "/tables/{name}")
async def table_panel(visit: Staff, job_id: JobId, name: TableName) -> Response:
    view = from_query(browsing.TableView, visit.request)
    return render(
        "table",
        here=visit.request.url.path,
        name=name,
        view=view,
        found=await visit.read(browsing.view_table, job_id, name, view),
        step=browsing.TABLE_ROWS,
        job=await visit.read(jobs.get_job, job_id),
    )


@router.get(J + "/tables/{name}/csv")
async def table_file(visit: Staff, job_id: JobId, name: TableName) -> Response:
    options = results.TableQuery(format="csv")
    return await list_response(visit, results.read_table, job_id, name, options=options, name=name)


@router.get(J + "/files/{name}")
async def job_file(visit: Staff, job_id: JobId, name: FileName) -> Response:
    return await rest.get_file(visit, job_id, name)


@router.get(J + "/report")
async def report_file(visit: Staff, job_id: JobId) -> Response:
    return await rest.get_report(visit, job_id)
