"""Figures of the `cosinor` analysis."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from neurocourse.cosinor.curve import coefficients_in, curve
from neurocourse.errors import InputError
from neurocourse.plotting import INK, MUTED, PALETTE, Draw, Stored, plain, styled, translucent
from neurocourse.waking.clock import Floats

MOST_PANELS = 12
SINCE_WAKING = "Hours since waking"
_MOST_POINTS = 2000
_MOST_FAINT_CURVES = 100
_PANELS_ACROSS = 3


def evenly(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    return rows if len(rows) <= most else rows.iloc[np.linspace(0, len(rows) - 1, most).astype(int)]


def asked_for(people: pd.DataFrame, participant: str) -> pd.DataFrame:
    own = people[people["participant"] == participant]
    if own.empty:
        raise InputError("This job has no curve for that participant; its table `excluded` may say why.")
    return own


def faint_curves(curves: Floats, hours: Floats, colour: str) -> go.Scatter:
    """People's curves as one trace, as a background to a mean."""
    gap = np.full((len(curves), 1), np.nan)
    return go.Scatter(
        x=np.tile(np.append(hours, np.nan), len(curves)).astype(np.float32),
        y=np.hstack([curves, gap]).ravel().astype(np.float32),
        mode="lines",
        line={"color": translucent(colour, 0.22), "width": 1},
        hoverinfo="skip",
        showlegend=False,
    )


def person_panels(
    people: pd.DataFrame,
    ratings: pd.DataFrame,
    look: Callable[[Mapping[str, Any]], tuple[str, str]],
    period_h: float,
) -> go.Figure:
    """A panel for each row of `people`, with the title and colour that `look` gives it."""
    across = min(_PANELS_ACROSS, len(people))
    down, rows = -(-len(people) // across), people.to_dict("records")
    height = 380 if down == 1 else 190 * down + 150
    figure = make_subplots(
        down,
        across,
        subplot_titles=[look(person)[0] for person in rows],
        shared_xaxes="all",
        shared_yaxes="all",
        horizontal_spacing=0.03,
        vertical_spacing=50 / (height - 150) if down > 1 else 0,
    )
    ratings = ratings[ratings["participant"].isin(people["participant"])]
    first, last = min(0, ratings["hour"].min()), ratings["hour"].max()
    hours, named = np.linspace(first, max(last, min(period_h, 16)), 97), set()
    for at, (person, coefficients) in enumerate(zip(rows, coefficients_in(people), strict=True)):
        own, colour = ratings[ratings["participant"] == person["participant"]], look(person)[1]
        if pd.notna(person.get("wave")):
            own = own[own["wave"] == person["wave"]]
        own = evenly(own, _MOST_POINTS)
        odd = own["outlier"] if "outlier" in own else pd.Series(False, own.index)
        fitted = curve(coefficients, hours, period_h)
        seen = np.where((hours >= own["hour"].min()) & (hours <= own["hour"].max()), fitted, np.nan)
        traces = {
            "Rating": _points(own[~odd], {"color": translucent(colour, 0.45), "size": 6}),
            "On an outlier day": _points(own[odd], {"color": INK, "size": 5, "symbol": "x-thin-open"}),
            "Beyond the rated hours": go.Scatter(
                x=hours, y=fitted, line={"color": MUTED, "dash": "dot", "width": 1}
            ),
            "Cosinor": go.Scatter(x=hours, y=seen, line={"color": colour, "width": 2.5}),
        }
        for name, trace in traces.items():
            if len(trace.x):
                trace.update(name=name, legendgroup=name, showlegend=name not in named)
                figure.add_trace(trace, row=at // across + 1, col=at % across + 1)
                named.add(name)
    figure.update_annotations(font_size=12).update_yaxes(range=[-0.4, 10.4], dtick=2)
    legend = {
        "orientation": "h",
        "x": 1,
        "xanchor": "right",
        "y": 1 + 30 / (height - 150),
        "yanchor": "bottom",
    }
    return figure.update_layout(height=height, legend=legend, margin_t=115, title_y=1 - 25 / height)


def label_panels(figure: go.Figure, title: str, shown: int, people: int, x: str, y: str) -> go.Figure:
    bottom = -(-shown // _PANELS_ACROSS)
    figure.update_xaxes(title_text=x, row=bottom).update_yaxes(title_text=y, col=1)
    return styled(figure, title if shown == people else f"{title} ({shown} of {people:,} shown)")


def _points(ratings: pd.DataFrame, marker: dict[str, object]) -> go.Scatter:
    return go.Scatter(x=ratings["hour"].round(2), y=ratings["value"], mode="markers", marker=marker)


def _error_band(x: Floats, mean: Floats, error: Floats) -> go.Scatter:
    return go.Scatter(
        x=np.r_[x, x[::-1]],
        y=np.r_[mean + error, (mean - error)[::-1]],
        name="± 1 standard error",
        mode="none",
        fill="toself",
        fillcolor=translucent(PALETTE[0], 0.2),
    )


def _hour_label(job: Stored) -> str:
    if job.result["time_base"] == "wake":
        return SINCE_WAKING
    return "Hours into the cycle" if job.result["origin"] else "Local time (h)"


def _rating_label(job: Stored) -> str:
    return f"{job.params['symptom'].capitalize()} (0–10)"


def people(job: Stored) -> go.Figure:
    everyone = job.table("participants")
    chosen = asked_for(everyone, job.participant) if job.participant else everyone
    chosen = evenly(chosen, MOST_PANELS)

    def look(person: Mapping[str, Any]) -> tuple[str, str]:
        name = ", ".join(plain(part) for part in (person["participant"], person["wave"]) if pd.notna(part))
        if person["rhythmic"]:
            return f"{name}: peak at {person['peak_hour']:.1f} h", PALETTE[0]
        return f"{name}: {'not tested' if pd.isna(person['p_value']) else 'no clear rhythm'}", PALETTE[0]

    figure = person_panels(chosen, job.table("ratings"), look, job.params["period_h"])
    total = len(chosen) if job.participant else len(everyone)
    return label_panels(
        figure, "Ratings and fitted curves", len(chosen), total, _hour_label(job), _rating_label(job)
    )


def population(job: Stored) -> go.Figure:
    period, everyone, groups = job.params["period_h"], job.table("participants"), job.table("groups")
    hours = np.linspace(0, period, 49)
    figure = go.Figure(
        faint_curves(
            curve(coefficients_in(evenly(everyone, _MOST_FAINT_CURVES)), hours, period), hours, MUTED
        ).update(name="Individuals", showlegend=True)
    )
    means = {
        f"{plain(level)} (n = {count:,})": row
        for level, count, row in zip(groups["level"], groups["people"], coefficients_in(groups), strict=True)
    }
    if not means:
        curves = curve(coefficients_in(everyone), hours, period)
        mean, error = curves.mean(axis=0), curves.std(axis=0, ddof=1) / np.sqrt(len(curves))
        figure.add_trace(_error_band(hours, mean, error))
        means = {f"Mean (n = {len(everyone):,})": coefficients_in(everyone).mean(axis=0)}
    for at, (name, row) in enumerate(means.items()):
        line = {"width": 3, "color": PALETTE[at % len(PALETTE)]}
        figure.add_scatter(x=hours, y=curve(row, hours, period), name=name, line=line)
    figure.update_xaxes(range=[0, period], dtick=period / (7 if period == 168 else 6)).update_yaxes(
        range=[0, 10]
    )
    return styled(figure, "The mean curve", x=_hour_label(job), y=_rating_label(job))


def peaks(job: Stored) -> go.Figure:
    period, everyone = job.params["period_h"], evenly(job.table("participants"), _MOST_POINTS)
    figure = go.Figure()
    for rhythmic, name, colour in ((False, "No clear rhythm", MUTED), (True, "Rhythmic", PALETTE[0])):
        for outside in (False, True):
            rows = everyone[(everyone["rhythmic"] == rhythmic) & (everyone["peak_extrapolated"] == outside)]
            figure.add_scatter(
                x=rows["peak_hour"].round(2),
                y=rows["amplitude"].round(3),
                text=rows["participant"].map(plain),
                name=name + (", peak outside the rated hours" if outside else ""),
                mode="markers",
                marker={
                    "color": colour,
                    "size": 8,
                    "opacity": 0.8,
                    "symbol": "circle-open" if outside else "circle",
                },
            )
    figure.update_xaxes(range=[-period / 50, period * 1.02], dtick=period / (7 if period == 168 else 6))
    figure.update_yaxes(rangemode="tozero").update_layout(showlegend=True)
    return styled(figure, "When each curve peaks", x=_hour_label(job), y="Amplitude (rating points)")


def periodogram(job: Stored) -> go.Figure:
    table = job.table("periodogram")
    period, share, error = table["period_h"], 100 * table["r2"], 100 * table["r2_se"].fillna(0)
    figure = go.Figure()
    if error.any():
        figure.add_trace(_error_band(period.to_numpy(), share.to_numpy(), error.to_numpy()))
    figure.add_scatter(x=period, y=share, name="Mean over people", line={"color": PALETTE[0]})
    figure.add_scatter(
        x=period, y=100 * table["chance_r2"], name="White noise", line={"color": INK, "dash": "dot"}
    )
    figure.update_xaxes(type="log", tickvals=[8, 12, 24, 48, 96, 168]).update_yaxes(rangemode="tozero")
    return styled(figure, "Periodogram", x="Period (h)", y="Variance explained (%)")


FIGURES: dict[str, Draw] = {
    "population": population,
    "people": people,
    "peaks": peaks,
    "periodogram": periodogram,
}
