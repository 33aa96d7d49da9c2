"""The catalogue of analyses, and each one's form, made from its parameters' schema."""

from typing import Annotated

from fastapi import Query, Response

from api.calls import StudySlug
from api.console.entries import checked, typed_into, values_of
from api.console.forms import Choices, Form, form_of, leading_fields
from api.console.managing import listed
from api.console.pages import console_router, go_to, page, titled, when
from api.console.session import Staff, Visit
from neurocourse.records.base import Code
from services import jobs, overview, studies
from services.access import RESEARCH, require_role
from services.catalogue import ANALYSES
from services.cohort import ALL_WAVES, CohortFilter, Waves
from services.kinds import Analysis
from services.studies import Study

router = console_router("/studies/{study}/analyses")
_MOST_TICKS = 30
_JOBS_OF_A_KIND = 20


async def _study_of_researcher(visit: Visit, study: str) -> Study:
    found = await visit.read(studies.get_study, study)
    require_role(visit.caller, RESEARCH)
    return found


async def _finished_jobs(visit: Visit, study: Study, kinds: tuple[str, ...]) -> Choices:
    found = []
    for kind in kinds:
        query = jobs.JobQuery(kind=kind, status="succeeded", limit=_JOBS_OF_A_KIND)
        found += (await visit.read(jobs.list_jobs, study.slug, query)).rows.to_pylist()
    found.sort(key=lambda job: job["created_at"], reverse=True)
    return [
        (job["id"], f"{titled(job['kind'])}, {when(job['created_at'], study.timezone)} ({job['id'][:6]})")
        for job in found
    ]


async def _form(visit: Visit, study: Study, analysis: Analysis) -> Form:
    """With the study's own groups, sites, waves and jobs to choose from."""
    form, enrolment = form_of(analysis.request), await visit.read(overview.get_enrolment, study.slug)
    waves = await visit.read(studies.get_setting, study.slug, "waves")
    assert isinstance(waves, Waves)
    named = [wave.name for wave in waves.waves]
    levels = {by: enrolment.levels(by) for by in ("group", "site")} | {"wave": named and [*named, ALL_WAVES]}
    for name, values in levels.items():
        if not values:
            form = form.without([name])
        elif len(values) <= _MOST_TICKS:
            form = form.changed(name, widget="ticks", choices=[(value, value) for value in values])
    for control in form.controls:
        if control.name == "model" and analysis.model_from:
            choices = await _finished_jobs(visit, study, analysis.model_from)
            form = form.changed("model", widget="select", choices=choices)
        elif control.name.rpartition("_")[2] == "job":
            choices = await _finished_jobs(visit, study, tuple(ANALYSES))
            form = form.changed(control.name, widget="select", choices=choices)
    return form


@router.get("")
async def analyses_page(visit: Staff, study: StudySlug) -> Response:
    return page(visit, "analyses", await _study_of_researcher(visit, study), analyses=ANALYSES.values())


@router.get("/{name}")
async def analysis_page(
    visit: Staff, study: StudySlug, name: str, like: Annotated[Code | None, Query()] = None
) -> Response:
    """`like` names an earlier job, whose parameters fill the form."""
    analysis, found = listed(ANALYSES, name), await _study_of_researcher(visit, study)
    form = await _form(visit, found, analysis)
    if like and (earlier := await visit.read(jobs.get_job, like)).kind == name:
        form = form.filled(earlier.params)
    cohort = list(CohortFilter.model_fields)
    return page(
        visit,
        "analysis",
        found,
        analysis=analysis,
        own=form.without(cohort),
        leading=leading_fields(analysis.params),
        cohort=form.only(["wave", "group", "site", "participants", "start", "end", "as_of"]),
    )


@router.post("/{name}")
async def start_analysis(visit: Staff, study: StudySlug, name: str) -> Response:
    analysis, found = listed(ANALYSES, name), await _study_of_researcher(visit, study)
    values = values_of(form_of(analysis.request), await typed_into(visit.request), found.timezone)
    params = checked(analysis.request, values)
    return go_to(f"/jobs/{(await visit.write(jobs.start_analysis, study, analysis, params)).id}")
