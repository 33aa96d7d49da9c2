"""Figures of `pd-dynamics`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from neurocourse.cosinor.figures import asked_for, evenly
from neurocourse.groups.figures import band
from neurocourse.parkinson.schema import ABRUPT, ORIGINS, UNSTABLE
from neurocourse.plotting import INK, MUTED, PALETTE, Draw, Stored, plain, styled, translucent
from neurocourse.series.figures import LEGEND_BELOW, in_units

if TYPE_CHECKING:
    import pandas as pd

_MOST_POINTS, _MOST_COURSES, _PANELS = 2000, 150, 6
_TREND, _STEP, _SPELL = PALETTE[0], PALETTE[5], PALETTE[1]


def _years(job: Stored) -> str:
    return f"Years from {ORIGINS[job.result['since']]}"


def fluctuation(job: Stored) -> go.Figure:
    curve, people = job.table("fluctuation"), evenly(job.table("participants"), _MOST_POINTS)
    figure = go.Figure(band(curve["years"], curve["low"], curve["high"], _TREND))
    figure.add_scatter(
        x=(people["years_at_first"] + people["years_at_last"]) / 2,
        y=people["fluctuation"],
        text=people["participant"].map(plain),
        mode="markers",
        marker={"color": MUTED, "size": 6},
        name="One person's mean",
    )
    figure.add_scatter(
        x=curve["years"],
        y=curve["mean"],
        mode="lines",
        line={"color": _TREND, "width": 3},
        name="Gamma GLM, 95% interval",
    )
    important = job.result["important_difference"]
    top = 1.1 * max(people["fluctuation"].max(), curve["mean"].max())
    for name, key, dash in (("Important", "rise", "dot"), ("Moderate", "moderate", "dash")):
        if important[key] and important[key] < top:
            figure.add_scatter(
                x=curve["years"].iloc[[0, -1]],
                y=[important[key]] * 2,
                mode="lines",
                line={"color": INK, "width": 1, "dash": dash},
                name=f"{name} difference ({important[key]:.3g})",
            )
    figure.update_layout(legend=LEGEND_BELOW, yaxis_range=[0, top], margin_b=90)
    title = f"Fluctuation of {plain(job.result['series'])} around its trend"
    return styled(figure, title, x=_years(job), y=in_units(job, "Mean absolute residual"))


def _shown(job: Stored) -> list[str]:
    """Whoever was asked for, or else up to two people with each kind of event, and then some with none."""
    people = job.table("participants")
    if job.participant:
        return list(asked_for(people, job.participant)["participant"])
    events = job.table("events").sort_values("size", key=abs, ascending=False, kind="stable")
    picked = [
        code
        for kind in (ABRUPT, UNSTABLE)
        for code in events[events["kind"] == kind]["participant"].unique()[:2]
    ]
    calm_first = people.sort_values(["abrupt_changes", "unstable_spells"], kind="stable")["participant"]
    return list(dict.fromkeys([*picked, *calm_first[:_PANELS]]))[:_PANELS]


def trends(job: Stored) -> go.Figure:
    codes, reports, events = _shown(job), job.table("reports"), job.table("events")
    columns = min(len(codes), 2)
    rows = math.ceil(len(codes) / columns)
    figure = make_subplots(rows, columns, subplot_titles=list(map(plain, codes)), vertical_spacing=0.3 / rows)
    in_legend: set[str] = set()

    def add(place: int, name: str, **trace: Any) -> None:
        scatter = go.Scatter(name=name, legendgroup=name, showlegend=name not in in_legend, **trace)
        figure.add_trace(scatter, row=place // columns + 1, col=place % columns + 1)
        in_legend.add(name)

    for place, code in enumerate(codes):
        own = reports[reports["participant"] == code]
        dots, line = evenly(own, _MOST_POINTS), _corners(own)
        low, high = own["value"].min(), own["value"].max()
        for event in events[events["participant"] == code].head(30).itertuples():
            colour = _STEP if event.kind == ABRUPT else _SPELL
            add(
                place,
                event.kind.capitalize(),
                x=[event.start_years, event.end_years, event.end_years, event.start_years, event.start_years],
                y=[low, low, high, high, low],
                mode="lines",
                fill="toself",
                fillcolor=translucent(colour, 0.5 if event.kind == ABRUPT else 0.15),
                line={"color": colour, "width": int(event.kind == ABRUPT)},
                text=f"{event.kind}: {event.size:.3g}",
                hoverinfo="text",
            )
        add(
            place,
            "Report",
            x=dots["years"],
            y=dots["value"],
            mode="markers",
            marker={"color": INK, "size": 5},
        )
        add(
            place,
            "Trend",
            x=line["years"],
            y=line["trend"],
            mode="lines",
            line={"color": _TREND, "width": 2.5},
        )
    figure.update_annotations(font_size=13)
    figure.update_xaxes(title_text=_years(job), row=rows)
    figure.update_yaxes(title_text=in_units(job), col=1)
    figure.update_layout(height=max(450, 170 + 200 * rows), legend=LEGEND_BELOW, margin_b=90)
    return styled(figure, "Reports and their trend")


def _corners(reports: pd.DataFrame) -> pd.DataFrame:
    """The rows that a trend needs to be drawn: its knots and ends."""
    codes = reports["participant"]
    return reports[reports["knot"] | (codes != codes.shift(1)) | (codes != codes.shift(-1))]


def courses(job: Stored) -> go.Figure:
    people, reports = job.table("participants"), job.table("reports")
    shown = evenly(people, _MOST_COURSES)
    corners = evenly(_corners(reports[reports["participant"].isin(shown["participant"])]), 10 * _MOST_POINTS)
    figure = go.Figure()
    abrupt = corners["participant"].isin(shown[shown["abrupt_changes"] > 0]["participant"])
    for name, colour, part in (
        ("No abrupt change", _TREND, corners[~abrupt]),
        ("With one", _STEP, corners[abrupt]),
    ):
        breaks = np.flatnonzero(part["participant"] != part["participant"].shift(1))
        x, y = (np.insert(part[column].to_numpy(), breaks, np.nan) for column in ("years", "trend"))
        figure.add_scatter(
            x=x, y=y, mode="lines", line={"color": translucent(colour, 0.65), "width": 1.5}, name=name
        )
    figure.update_layout(legend=LEGEND_BELOW, margin_b=90)
    title = (
        "Everyone's trend"
        if len(shown) == len(people)
        else f"The trends of {len(shown)} of {len(people):,} people"
    )
    return styled(figure, title, x=_years(job), y=in_units(job))


FIGURES: dict[str, Draw] = {"fluctuation": fluctuation, "trends": trends, "courses": courses}
