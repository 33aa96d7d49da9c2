"""What a console route answers with, and the headers and error pages that all of them share."""

import inspect
import re
from collections.abc import Callable, Coroutine
from datetime import date, datetime
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import pyarrow as pa
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect

from api.console.assets import asset_url
from api.console.session import TOKEN_HEADER, Visit
from api.problems import as_problem
from api.report import templates
from neurocourse.tabular.findings import plural
from services.catalogue import JOB_KINDS
from services.frames import for_callers
from services.kinds import JobKind
from services.studies import Study

_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data: blob:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; style-src 'self'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "Cache-Control": "no-store"}
_SENTENCE_GAP = re.compile(r"(?<=\.) (?=[A-Z])")
_TITLES = {
    "checkins": "Check-ins",
    "alsfrs": "ALSFRS-R",
    "updrs": "UPDRS",
    "blink-features": "Blink-reflex features",
    "emg-mapping": "EMG mapping",
    "mri-images": "MR images",
    "fhir": "FHIR",
}


def titled(name: str) -> str:
    """Of a record kind, job kind or setting."""
    if name in JOB_KINDS:
        return JOB_KINDS[name].title
    return _TITLES.get(name, name.replace("-", " ").capitalize())


def when(moment: date | str | None, zone: str | None = None) -> str:
    """A date, or a time on the clock of `zone` or else its own."""
    if moment is None:
        return "–"
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment) if "T" in moment else date.fromisoformat(moment)
    if not isinstance(moment, datetime):
        return f"{moment.day} {moment:%b %Y}"
    local = moment.astimezone(ZoneInfo(zone)) if zone else moment
    return f"{local.day} {local:%b %Y, %H:%M}"


def with_query(path: str, **query: Any) -> str:
    given = {name: value for name, value in query.items() if value is not None and value is not False}
    return f"{path}?{urlencode(given)}" if given else path


def purpose(kind: JobKind) -> str:
    """The first paragraph of its parameters' docstring, or else the first sentence of its methods."""
    return (
        inspect.cleandoc(kind.params.__doc__ or "").split("\n\n")[0] or _SENTENCE_GAP.split(kind.methods)[0]
    )


def filled_columns(table: pa.Table) -> pa.Table:
    """Of one person's records, without the code and the columns that none of them has."""
    shown = for_callers(table).drop_columns("participant")
    return shown.select([name for name in shown.column_names if shown[name].null_count < shown.num_rows])


templates.globals.update(asset=asset_url, with_query=with_query)
templates.filters.update(
    titled=titled,
    when=when,
    purpose=purpose,
    filled_columns=filled_columns,
    counted=plural,
    pairs=lambda values: [(value, value) for value in values],
)


def render(template: str, **context: Any) -> Response:
    """A page for someone who is not signed in, or a part of a page."""
    return HTMLResponse(templates.get_template(f"console/{template}.html").render(context))


def page(
    visit: Visit, template: str, study: Study | None, *, plots: bool = False, **context: Any
) -> Response:
    home = f"/studies/{study.slug}" if study else "/"
    response = render(template, visit=visit, study=study, home=home, plots=plots, **context)
    if plots:  # Plotly writes its own styles into the page.
        response.headers["Content-Security-Policy"] = f"{_POLICY} 'unsafe-inline'"
    return response


def go_to(url: str | None = None, say: str = "") -> Response:
    """The answer to a form that worked: the page to open, by default the same again, and what it should say."""
    return JSONResponse({"go": url, "say": say})


def _refusal(request: Request, error: Exception) -> Response:
    problem = as_problem(error)
    if problem.status == 401:
        wanted = None if request.url.path == "/" else request.url.path
        return RedirectResponse(with_query("/sign-in", then=wanted), 303)
    response = render("problem", problem=problem.document())
    response.status_code = problem.status
    return response


class _ConsoleRoute(APIRoute):
    """A page that fails is a page. What a script asked for fails as the API does."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                response = await handle(request)
            except Exception as error:
                from_script = request.method != "GET" or TOKEN_HEADER in request.headers
                if from_script or isinstance(error, ClientDisconnect):
                    raise
                response = _refusal(request, error)
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return answer


def console_router(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, route_class=_ConsoleRoute)
