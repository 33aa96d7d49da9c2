"""A job's report: one HTML page with its figures and Plotly inside."""

import re
from functools import cache
from typing import Any

import jinja2
import pyarrow as pa
from markupsafe import Markup, escape

from services.frames import for_callers
from services.results import Report

# The page may run its own scripts, but reach nothing and read no cookie of this server's.
REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads; default-src 'none'; script-src 'unsafe-inline';"
    " style-src 'unsafe-inline'; img-src data: blob:"
)


_INSTANT = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d):[\d.]+([+-]\d\d:\d\d|Z)")


def cell(value: Any, exact: bool = False) -> str:
    """A value as a person would write it in a table. An estimate is rounded; a stored value is `exact`."""
    if value is None or value != value:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.10g}" if exact else f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"
    if isinstance(value, list):
        return ", ".join(cell(item, exact) for item in value)
    if isinstance(value, dict):
        return "; ".join(f"{name} {cell(item, exact)}" for name, item in value.items())
    if isinstance(value, str) and (instant := _INSTANT.fullmatch(value)):
        return " ".join(instant.groups())
    return str(value)


def prose(text: str) -> Markup:
    """A message or a docstring, with what it has in backticks set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def number_columns(table: pa.Table) -> set[str]:
    return {
        each.name
        for each in table.schema
        if pa.types.is_integer(each.type) or pa.types.is_floating(each.type)
    }


templates = jinja2.Environment(
    loader=jinja2.PackageLoader("api"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters.update(cell=cell, prose=prose, for_callers=for_callers, number_columns=number_columns)


@cache
def plotly_script() -> str:
    from plotly.offline import get_plotlyjs

    return str(get_plotlyjs())


def render_report(report: Report) -> str:
    script = Markup(plotly_script()) if report.figures else ""
    return templates.get_template("report.html").render(report=report, job=report.job, plotly=script)
