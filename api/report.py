"""A job's report: one HTML page with its figures and Plotly inside."""

from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from services.frames import for_callers
from services.results import Report

# The page may run its own scripts, but reach nothing and read no cookie of this server's.
REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads; default-src 'none'; script-src 'unsafe-inline';"
    " style-src 'unsafe-inline'; img-src data: blob:"
)


def cell(value: Any) -> str:
    """A value as a person would write it in a table."""
    if value is None or value != value:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    if isinstance(value, list):
        return ", ".join(map(cell, value))
    if isinstance(value, dict):
        return "; ".join(f"{name} {cell(item)}" for name, item in value.items())
    return str(value)


templates = jinja2.Environment(
    loader=jinja2.PackageLoader("api"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters["cell"] = cell
templates.filters["for_callers"] = for_callers


@cache
def plotly_script() -> str:
    from plotly.offline import get_plotlyjs

    return str(get_plotlyjs())


def render_report(report: Report) -> str:
    script = Markup(plotly_script()) if report.figures else ""
    return templates.get_template("report.html").render(report=report, job=report.job, plotly=script)
