"""Figures of `tracking`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from neurocourse.cosinor.figures import asked_for, evenly
from neurocourse.errors import InputError
from neurocourse.groups.figures import band
from neurocourse.plotting import INK, MUTED, PALETTE, Draw, Stored, plain, styled, translucent
from neurocourse.series.figures import LEGEND_BELOW, in_units

if TYPE_CHECKING:
    import pandas as pd

_MOST_VALUES, _FIRST_VIEW, _MOST_LINES, _STRETCHES = 5000, 250, 20, 20
_REFERENCE = {"color": INK, "width": 1, "dash": "dot"}


def _clock(rows: pd.DataFrame) -> pd.Series:
    return rows["time"].dt.tz_localize(None) + rows["time_offset"].to_numpy().astype("timedelta64[m]")


def _people(job: Stored) -> pd.DataFrame:
    people = job.table("participants")
    if people.empty:
        raise InputError("Everyone in this job has been erased.")
    return asked_for(people, job.participant) if job.participant else people


def forecasts(job: Stored) -> go.Figure:
    """Whoever was asked for, or else the person with the largest departure, or with most values."""
    rows, departures, people = job.table("forecasts"), job.table("departures"), _people(job)
    largest = (departures["level"] - departures["usual"]).abs().groupby(departures["participant"]).max()
    people = people.assign(largest=people["participant"].map(largest).astype(float))
    code = people.sort_values(["largest", "values"], ascending=False, kind="stable")["participant"].iloc[0]
    rows = rows[rows["participant"] == code].tail(_MOST_VALUES)
    clock = _clock(rows)
    departures = departures[
        (departures["participant"] == code) & (departures["time"] >= rows["time"].iloc[0])
    ]
    figure = go.Figure(band(clock, rows["low"], rows["high"], PALETTE[0]))
    figure.add_scatter(
        x=clock, y=rows["expected"], mode="lines", line_color=PALETTE[0], name="Forecast, 95% interval"
    )
    missed = (rows["value"] < rows["low"]) | (rows["value"] > rows["high"])
    for name, colour, part in (("Value", INK, ~missed), ("Outside the interval", PALETTE[1], missed)):
        figure.add_scatter(
            x=clock[part],
            y=rows["value"][part],
            mode="markers",
            marker={"color": colour, "size": 5},
            name=name,
        )
    figure.add_scatter(
        x=_clock(departures),
        y=departures["level"],
        mode="markers",
        marker={"color": PALETTE[5], "size": 14, "symbol": "diamond", "line": {"color": "white", "width": 1}},
        name="Sustained departure",
    )
    title = f"{plain(code)}: each value beside its forecast"
    if len(rows) > _FIRST_VIEW:
        figure.update_xaxes(range=[clock.iloc[-_FIRST_VIEW], clock.iloc[-1]])
        title += f" (the last {_FIRST_VIEW}; pan for more)"
    figure.update_layout(legend=LEGEND_BELOW, margin_b=90)
    return styled(figure, title, x="Local time", y=in_units(job))


def errors(job: Stored) -> go.Figure:
    models = job.table("models")
    models = models[models["model"] != "persistence"][::-1]
    whiskers = {
        "array": models["ratio_high"] - models["ratio"],
        "arrayminus": models["ratio"] - models["ratio_low"],
    }
    figure = go.Figure(
        go.Scatter(
            x=models["ratio"],
            y=models["model"],
            mode="markers",
            marker={
                "size": 11,
                "color": [PALETTE[0] if name == job.params["model"] else MUTED for name in models["model"]],
            },
            error_x={**whiskers, "color": MUTED, "width": 0},
        )
    )
    figure.add_vline(
        1, line=_REFERENCE, annotation_text="Repeating the last value", annotation_position="top left"
    )
    # Leaves room beyond the line.
    figure.add_scatter(x=[1], y=models["model"][-1:], opacity=0, hoverinfo="skip")
    figure.update_layout(height=320, showlegend=False, yaxis_range=[-0.5, len(models)])
    return styled(
        figure,
        "Forecast error by model, with 95% intervals",
        x="RMSE relative to persistence (lower is better)",
    )


def coverage(job: Stored) -> go.Figure:
    rows = job.table("forecasts")
    rows = asked_for(rows, job.participant) if job.participant else rows
    by_person = rows.groupby("participant")["value"]
    stretches = int(np.clip(len(rows) // 100, 2, _STRETCHES))
    stretch = by_person.cumcount() * stretches // by_person.transform("size")
    inside = (
        ((rows["low"] <= rows["value"]) & (rows["value"] <= rows["high"]))
        .groupby(stretch)
        .agg(["mean", "size"])
    )
    x, margin = (
        (inside.index.to_series() + 0.5) * 100 / stretches,
        196 * np.sqrt(0.95 * 0.05 / inside["size"]),
    )
    figure = go.Figure(band(x, 95 - margin, np.minimum(95 + margin, 100), MUTED))
    figure.add_scatter(
        x=x, y=[95] * len(x), mode="lines", line=_REFERENCE, name="95%, and the range of chance"
    )
    figure.add_scatter(
        x=x, y=100 * inside["mean"], mode="lines+markers", line_color=PALETTE[0], name="Observed"
    )
    figure.update_layout(legend=LEGEND_BELOW, margin_b=90, height=380)
    return styled(
        figure,
        "Coverage of the 95% intervals",
        x="Way through each person's forecasts (%)",
        y="Values inside (%)",
    )


def units(job: Stored) -> go.Figure:
    rows, codes = job.table("forecasts"), evenly(_people(job), _MOST_LINES)["participant"]
    figure = go.Figure()
    for code, own in rows[rows["participant"].isin(codes)].groupby("participant"):
        counts = own["units"].to_numpy()
        steps = np.append(np.flatnonzero(np.diff(counts, prepend=-1)), len(counts) - 1)
        colour = translucent(PALETTE[0], 1 if len(codes) == 1 else 0.5)
        figure.add_scatter(
            x=steps, y=counts[steps], mode="lines", line={"shape": "hv", "color": colour}, name=plain(code)
        )
    most = job.params["novelty"]["max_units"]
    figure.add_hline(most, line=_REFERENCE, annotation_text="max_units", annotation_position="top left")
    figure.update_layout(showlegend=False, height=380, yaxis_range=[0, 1.12 * max(most, 1)])
    return styled(figure, "Growth of the network, a line a person", x="Values since the warm-up", y="Units")


def sensitivity(job: Stored) -> go.Figure:
    rows = job.table("sensitivity")
    rows = rows.assign(change=100 * (rows["rmse"] / rows["kalman_rmse"] - 1))
    figure = make_subplots(1, 2, horizontal_spacing=0.12)
    for colour, (error, part) in zip(PALETTE, rows.groupby("error"), strict=False):
        means = part.groupby("distance")[["units", "change"]].mean()
        for column, name in enumerate(means, 1):
            line = go.Scatter(
                x=[f"{distance:g}" for distance in means.index],
                y=means[name],
                mode="lines+markers",
                line_color=colour,
                name=f"novelty.error = {error:g}",
                legendgroup=str(error),
                showlegend=column == 1,
            )
            figure.add_trace(line, row=1, col=column)
    figure.add_hline(0, line=_REFERENCE, row=1, col=2)
    figure.update_xaxes(title_text="novelty.distance", type="category")
    figure.update_yaxes(title_text="Units at the end", rangemode="tozero", col=1)
    figure.update_yaxes(title_text="RMSE against the linear filter (%)", col=2)
    figure.update_layout(legend=LEGEND_BELOW, margin_b=90, height=420)
    return styled(figure, "Sensitivity of the network to its novelty settings")


FIGURES: dict[str, Draw] = {
    "forecasts": forecasts,
    "errors": errors,
    "coverage": coverage,
    "units": units,
    "sensitivity": sensitivity,
}
