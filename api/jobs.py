"""Starting analyses, and a job's state, tables, figures and report."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Body, Path, Query, Response
from fastapi.responses import HTMLResponse

from api.calls import Authenticated, Call, S, StudySlug
from api.lists import documented, json_response, list_response
from api.problems import is_outage
from api.report import REPORT_POLICY, render_report
from api.waiting import Wait, awaited
from neurocourse.records.base import Code
from services import jobs, results
from services.catalogue import ANALYSES
from services.jobs import AnyJob, Job
from services.kinds import Analysis, JobKind

router = APIRouter()
J = "/v1/jobs/{job_id}"
JobId = Annotated[str, Path()]
TableName = Annotated[str, Path(pattern=r"^[\w-]{1,64}$", examples=["participants"])]
FileName = Annotated[str, Path(pattern=r"^[A-Za-z0-9._-]{1,64}$", examples=["statistic.nii.gz"])]
BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


def starts_job(kind: JobKind) -> dict[str, Any]:
    """The route options of a call that answers with a new job of this kind."""
    typed: Any = Job
    return {"status_code": 202, "response_model": typed[dict[str, Any], kind.result]}


async def job_response(call: Call, job: AnyJob, wait: float) -> Response:
    try:
        job = await awaited(call, job, wait)
    except Exception as error:
        # The job is queued, so a 503 would have the caller start a second one.
        if not is_outage(error):
            raise
    response = json_response(job, 202)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return response


def _add_analysis(analysis: Analysis) -> None:
    request: Any = analysis.request

    @router.post(
        f"{S}/analyses/{analysis.name}",
        tags=["analyses"],
        name=analysis.name,
        summary=analysis.title,
        description=analysis.methods,
        **starts_job(analysis),
    )
    async def start(
        call: Authenticated, study: StudySlug, params: Annotated[request, Body()], wait: Wait = 0
    ) -> Response:
        return await job_response(call, await call.write(jobs.start_analysis, study, analysis, params), wait)


for _analysis in ANALYSES.values():
    _add_analysis(_analysis)


@router.get(S + "/jobs", tags=["jobs"], **documented())
async def list_jobs(
    call: Authenticated, study: StudySlug, options: Annotated[jobs.JobQuery, Query()]
) -> Response:
    """Newest first."""
    return await list_response(call, jobs.list_jobs, study, options=options, name="jobs")


@router.get(J, tags=["jobs"])
async def get_job(call: Authenticated, job_id: JobId, wait: Wait = 0) -> AnyJob:
    return await awaited(call, await call.read(jobs.get_job, job_id), wait)


@router.post(J + "/cancel", tags=["jobs"])
async def cancel_job(call: Authenticated, job_id: JobId) -> AnyJob:
    return await call.write(jobs.cancel_job, job_id)


@router.put(J + "/pin", tags=["jobs"])
async def pin_job(call: Authenticated, job_id: JobId) -> AnyJob:
    """A pinned job's results are kept however old they get."""
    return await call.write(jobs.pin_job, job_id, True)


@router.delete(J + "/pin", tags=["jobs"])
async def unpin_job(call: Authenticated, job_id: JobId) -> AnyJob:
    return await call.write(jobs.pin_job, job_id, False)


@router.get(J + "/tables/{name}", tags=["jobs"], **documented())
async def get_table(
    call: Authenticated, job_id: JobId, name: TableName, options: Annotated[results.TableQuery, Query()]
) -> Response:
    return await list_response(call, results.read_table, job_id, name, options=options, name=name)


@router.get(J + "/figures/{name}", tags=["jobs"], response_model=dict[str, Any])
async def get_figure(
    call: Authenticated,
    job_id: JobId,
    name: str,
    participant: Annotated[Code | None, Query(description="Whom to show, in a figure of one person.")] = None,
) -> Response:
    """Plotly JSON: `data` and `layout`. Further query parameters are the choices that `layout.meta` offers."""
    options = dict(call.request.query_params)
    return json_response((await call.read(results.draw_figures, job_id, [name], participant, options))[name])


@router.get(J + "/files/{name}", tags=["jobs"], response_class=Response, responses={200: {"content": BYTES}})
async def get_file(call: Authenticated, job_id: JobId, name: FileName) -> Response:
    """One of the job's `files`."""
    content = await call.read(results.read_file, job_id, name)
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, media_type="application/octet-stream", headers=headers)


@router.get(J + "/report", tags=["jobs"], response_class=HTMLResponse)
async def get_report(call: Authenticated, job_id: JobId) -> Response:
    """One page that holds all it needs, to save or send."""
    page = await asyncio.to_thread(render_report, await call.read(results.gather_report, job_id))
    return HTMLResponse(page, headers={"Content-Security-Policy": REPORT_POLICY})
