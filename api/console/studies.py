"""The list of studies, and a study's overview. Its panels load one by one, so that none holds up the page."""

import asyncio
from datetime import date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from fastapi import Response
from fastapi.responses import RedirectResponse

from api.calls import StudySlug
from api.console.entries import checked, from_query, typed_into, values_of
from api.console.forms import form_of, with_zones
from api.console.pages import console_router, go_to, page, render
from api.console.session import Staff, Visit
from api.lists import json_response
from services import browsing, overview, prompts, studies
from services.catalogue import RECORD_KINDS
from services.frames import for_callers
from services.paging import Paging
from services.prompts import AdherenceQuery
from services.studies import NewStudy, Study

router = console_router()
S = "/studies/{study}"
_MAP_DAYS = 28
_MAP_PEOPLE = 15
_LISTED = 6


def _today(study: Study) -> date:
    return datetime.now(ZoneInfo(study.timezone)).date()


@router.get("/")
async def list_studies(visit: Staff) -> Response:
    found = await visit.read(studies.list_studies, from_query(Paging, visit.request, limit=60, format="json"))
    if visit.caller.role != "admin" and found.rows.num_rows:
        return RedirectResponse(f"/studies/{found.rows['slug'][0]}", 303)
    return page(visit, "studies", None, found=found, form=with_zones(form_of(NewStudy)))


@router.post("/studies")
async def create_study(visit: Staff) -> Response:
    new = checked(NewStudy, values_of(form_of(NewStudy), await typed_into(visit.request)))
    await visit.write(studies.create_study, new)
    return go_to(f"/studies/{new.slug}", "The study was created.")


@router.get(S)
async def study_page(visit: Staff, study: StudySlug) -> Response:
    return page(
        visit,
        "study",
        await visit.read(studies.get_study, study),
        plots=True,
        enrolment=await visit.read(overview.get_enrolment, study),
        last_rated=await visit.read(overview.last_rated, study),
        jobs=await visit.read(browsing.list_asked_jobs, study, Paging(limit=_LISTED)),
    )


@router.get(S + "/panels/enrolment")
async def enrolment_figure(visit: Staff, study: StudySlug) -> Response:
    enrolment = await visit.read(overview.get_enrolment, study)

    def draw() -> dict[str, Any]:
        from api.console.charts import enrolment_chart  # Plotly loads on the first figure, not at start.

        return enrolment_chart(enrolment)

    return json_response(await asyncio.to_thread(draw))


@router.get(S + "/panels/held")
async def held_panel(visit: Staff, study: StudySlug) -> Response:
    held = await visit.read(overview.list_held, study)
    return render("held", home=f"/studies/{study}", held=held, kinds=RECORD_KINDS)


@router.get(S + "/panels/alerts")
async def alerts_panel(visit: Staff, study: StudySlug) -> Response:
    options = from_query(Paging, visit.request, limit=_LISTED, format="json")
    found = await visit.read(overview.list_open_alerts, study, options)
    return render(
        "alerts",
        home=f"/studies/{study}",
        alerts=for_callers(found.rows).to_pylist(),
        options=options,
        next=found.next,
        tracking=await visit.read(studies.get_setting, study, "tracking"),
        visit=visit,
    )


@router.get(S + "/panels/quiet")
async def quiet_panel(visit: Staff, study: StudySlug) -> Response:
    found = await visit.read(studies.get_study, study)
    today, people = _today(found), []
    # One day's prompts are the least that adherence counts. Only `quiet` and `last_rating` are used.
    options = AdherenceQuery(by="participant", quiet=True, start=today, end=today, limit=10_000)
    while True:
        part = await visit.read(prompts.list_adherence, study, options)
        people += part.rows.select(["participant", "last_rating"]).to_pylist()
        if part.next is None:
            break
        options = options.model_copy(update={"cursor": part.next})
    # Those who stopped most lately are the likeliest to come back after a call.
    people.sort(key=lambda row: -row["last_rating"].timestamp() if row["last_rating"] else 0)
    rules = await visit.read(studies.get_setting, study, "schedule")
    return render(
        "quiet",
        home=f"/studies/{study}",
        study=found,
        people=people[:_LISTED],
        total=len(people),
        rules=rules,
    )


async def _heat_map(visit: Visit, study: Study, people: int) -> dict[str, Any]:
    asked = from_query(AdherenceQuery, visit.request, start=None, format="json")
    today = _today(study)
    last = await visit.read(overview.last_rated, study.slug) or today
    # A study that has ended would otherwise show four weeks of nothing.
    end = asked.end or (today if (today - last).days < _MAP_DAYS // 2 else last)
    days = [end - timedelta(back) for back in reversed(range(_MAP_DAYS))]
    window = {"start": days[0], "end": end}
    totals = await visit.read(
        prompts.list_adherence,
        study.slug,
        asked.model_copy(update={**window, "by": "participant", "limit": people}),
    )
    daily = await visit.read(
        prompts.list_adherence,
        study.slug,
        asked.model_copy(update={**window, "by": "day", "limit": people * _MAP_DAYS}),
    )
    return {
        "asked": asked,
        "days": days,
        "people": totals.rows.to_pylist(),
        "cells": {(row["participant"], row["date"]): row for row in daily.rows.to_pylist()},
        "next": totals.next,
        "earlier": days[0] - timedelta(1),
        "later": min(today, end + timedelta(_MAP_DAYS)) if end < today else None,
    }


@router.get(S + "/panels/adherence")
async def adherence_panel(visit: Staff, study: StudySlug) -> Response:
    found = await visit.read(studies.get_study, study)
    shown = await _heat_map(visit, found, _MAP_PEOPLE)
    return render("heat_map", home=f"/studies/{study}", here=visit.request.url.path, study=found, **shown)


@router.get(S + "/adherence")
async def adherence_page(visit: Staff, study: StudySlug) -> Response:
    found, enrolment = (
        await visit.read(studies.get_study, study),
        await visit.read(overview.get_enrolment, study),
    )
    shown = await _heat_map(visit, found, 50)
    return page(visit, "adherence", found, here=visit.request.url.path, enrolment=enrolment, **shown)
