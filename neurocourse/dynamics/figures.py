"""Figures of `dynamic-model`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from neurocourse.cosinor.figures import asked_for, evenly
from neurocourse.errors import InputError
from neurocourse.groups.figures import band
from neurocourse.plotting import INK, PALETTE, Draw, Stored, plain, styled

if TYPE_CHECKING:
    import pandas as pd

_MOST_PANELS, _MOST_PEOPLE = 12, 60


def _own(job: Stored, name: str) -> tuple[pd.DataFrame, str]:
    """The table, and the end of a title. In a fit, the rows of whoever was asked for, or of the first person."""
    rows = job.table(name)
    if "participant" not in rows:
        return rows, ""
    if rows.empty:
        raise InputError("Everyone in this job has been erased.")
    code = job.participant or rows["participant"].iloc[0]
    return asked_for(rows, code), f": {plain(code)}"


def _time(job: Stored) -> str:
    return f"t ({job.params['time_unit']})" if job.result["task"] == "fit" else "t"


def _panels(job: Stored, names: list[str], title: str) -> go.Figure:
    figure = make_subplots(len(names), 1, shared_xaxes=True, vertical_spacing=min(0.06, 0.25 / len(names)))
    for row, name in enumerate(names, 1):
        figure.update_yaxes(title_text=name, row=row)
    figure.update_xaxes(title_text=_time(job), row=len(names))
    return styled(figure, title).update_layout(height=max(420, 120 + 130 * len(names)), showlegend=False)


def _curves(job: Stored, rows: pd.DataFrame, names: list[str], title: str) -> go.Figure:
    figure = _panels(job, names, title)
    for row, name in enumerate(names, 1):
        own = rows[rows["variable"] == name]
        control = own["role"].iloc[0] == "control"
        colour, stepped = PALETTE[int(control)], control and not job.params["control_degree"]
        traces = band(own["t"], own["low"], own["high"], colour) if "low" in own else []
        line = {"color": colour, "shape": "hv" if stepped else "linear"}
        figure.add_traces(
            [*traces, go.Scatter(x=own["t"], y=own["value"], mode="lines", line=line, name=name)], row, 1
        )
    return figure


def trajectory(job: Stored) -> go.Figure:
    rows, whose = _own(job, "trajectory")
    names = rows.sort_values("role", key=lambda role: role != "control", kind="stable")["variable"].unique()
    more = f" (the first {_MOST_PANELS} of {len(names)})" if len(names) > _MOST_PANELS else ""
    return _curves(job, rows, list(names[:_MOST_PANELS]), f"The model's variables{more}{whose}")


def fit(job: Stored) -> go.Figure:
    (seen, whose), (rows, _) = _own(job, "observations"), _own(job, "trajectory")
    names = list(seen["variable"].unique())
    figure = _curves(job, rows, names, f"Measured values and the fit, with its 95% interval{whose}")
    for row, name in enumerate(names, 1):
        own = evenly(seen[seen["variable"] == name], 5000)
        marker = {"color": INK, "size": 6}
        figure.add_scatter(
            x=own["t"], y=own["value"], mode="markers", marker=marker, name="Measured", row=row, col=1
        )
    return figure


def parameters(job: Stored) -> go.Figure:
    rows = _own(job, "parameters")[0] if job.participant else job.table("parameters")
    rows = rows[rows["participant"].isin(rows["participant"].unique()[:_MOST_PEOPLE])]
    names = list(rows["parameter"].unique())
    figure = make_subplots(1, max(len(names), 1), shared_yaxes=True, subplot_titles=names)
    for column, name in enumerate(names, 1):
        own = rows[rows["parameter"] == name]
        figure.add_scatter(
            x=own["estimate"],
            y=own["participant"].map(plain),
            error_x={
                "array": own["high"] - own["estimate"],
                "arrayminus": own["estimate"] - own["low"],
                "width": 0,
            },
            mode="markers",
            marker={
                "color": PALETTE[0],
                "symbol": ["circle" if each == "estimated" else "x" for each in own["status"]],
            },
            text=own["status"],
            name=name,
            row=1,
            col=column,
        )
    figure.update_yaxes(type="category", autorange="reversed")
    height = max(360, 150 + 18 * rows["participant"].nunique())
    return styled(figure, "Estimates with 95% intervals").update_layout(showlegend=False, height=height)


def fields(job: Stored) -> go.Figure:
    rows, whose = _own(job, "fields")
    names = list(rows["variable"].unique()[:_MOST_PANELS])
    figure = _panels(job, names, f"Fields over time and x{whose}").update_yaxes(title_text="x")
    for row, name in enumerate(names, 1):
        grid = rows[rows["variable"] == name].pivot(index="x", columns="t", values="value")
        low, high = figure.get_subplot(row, 1).yaxis.domain
        bar = {"title": name, "y": (low + high) / 2, "len": high - low}
        figure.add_heatmap(
            x=grid.columns, y=grid.index, z=grid, colorscale="Viridis", colorbar=bar, row=row, col=1
        )
    return figure


def residuals(job: Stored) -> go.Figure:
    rows, whose = _own(job, "residuals")
    figure = go.Figure()
    for name, own in rows.groupby("equation", sort=False):
        figure.add_scatter(
            x=own["t"], y=own["residual"], mode="markers", marker_size=4, name=name, showlegend=True
        )
    figure.update_yaxes(type="log", exponentformat="power")
    return styled(
        figure, f"What is left of each equation between nodes{whose}", x=_time(job), y="Absolute residual"
    )


FIGURES: dict[str, Draw] = {
    "fit": fit,
    "parameters": parameters,
    "trajectory": trajectory,
    "fields": fields,
    "residuals": residuals,
}
