"""Figures of a scored recording."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from neurocourse.plotting import INK, MUTED, PALETTE, Draw, Stored, plain, styled

if TYPE_CHECKING:
    import pandas as pd

_COLOURS = {"R1": PALETTE[5], "R2": PALETTE[0], "R2c": PALETTE[2], "HBR": PALETTE[0], "evoked": PALETTE[0]}
_BAD = PALETTE[5]
_TIME = "Time after the stimulus (ms)"
_LEGEND = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yref": "container", "yanchor": "top"}


def _with_conditions(table: pd.DataFrame) -> pd.DataFrame:
    parts = table[["side", "position", "movement"]].fillna("")
    condition = (parts["side"] + " " + parts["position"] + " " + parts["movement"]).str.strip()
    return table.assign(condition=condition, eye=table["eye"].fillna(""))


def _heading(condition: str) -> str:
    side, _, rest = condition.partition(" ")
    return f"{side} shock" + (f"<br>{rest}" if rest else "") if side else ""


def _panels(stored: Stored) -> tuple[go.Figure, dict[str, str]]:
    """A panel for each channel, and the eye that each shows."""
    channels = stored.result["scored_channels"]
    titles = {
        "" if role == "channel" else role: plain(
            name if role == "channel" else f"{role.capitalize()} eye ({name})"
        )
        for role, name in channels.items()
    }
    figure = make_subplots(
        1, len(titles), shared_yaxes=True, subplot_titles=list(titles.values()), horizontal_spacing=0.03
    )
    figure.update_annotations(font_size=13)
    figure.update_xaxes(title_text=_TIME)
    figure.update_yaxes(showgrid=False, ticklabelstandoff=6)
    return figure, titles


def _lines(points: pd.DataFrame, key: str, **style: Any) -> go.Scatter:
    """Many traces as one, broken between them."""
    breaks = np.flatnonzero(points[key].to_numpy()[1:] != points[key].to_numpy()[:-1]) + 1
    x, y = (np.insert(points[name].to_numpy("float32"), breaks, np.nan) for name in ("time_ms", "y"))
    return go.Scatter(x=x, y=y, mode="lines", hoverinfo="skip", **style)


def _marks(figure: go.Figure, rows: pd.DataFrame, column: int) -> None:
    """An arrow under each onset, and a bar as long as the response. `rows` has `level` and `about`."""
    for component, found in rows[rows["onset_ms"].notna()].groupby("component"):
        level, colour = found["level"].to_numpy() - 0.3, _COLOURS[component]
        ends = np.column_stack([found["onset_ms"], found["onset_ms"] + found["duration_ms"], level * np.nan])
        line = {"color": colour, "width": 2}
        figure.add_scatter(
            x=ends.ravel(),
            y=level.repeat(3),
            mode="lines",
            line=line,
            opacity=0.45,
            hoverinfo="skip",
            showlegend=False,
            row=1,
            col=column,
        )
        for edited, part in found.groupby("edited"):
            name = f"{component} onset" + (", edited" if edited else "")
            figure.add_scatter(
                x=part["onset_ms"],
                y=part["level"] - 0.3,
                mode="markers",
                marker={"color": colour, "size": 9, "symbol": "diamond-open" if edited else "triangle-up"},
                name=name,
                showlegend=all(trace.name != name for trace in figure.data),
                text=part["about"],
                hovertemplate="%{text}<br>" + component + " at %{x:.1f} ms<extra></extra>",
                row=1,
                col=column,
            )


def _spacing(stored: Stored, points: pd.DataFrame, key: str) -> tuple[float, str]:
    """How much signal fits between two traces, and that with its unit."""
    peaks = points["value"][points["time_ms"] > 6].abs().groupby([points[key], points["eye"]]).max()
    spacing = float(f"{1.7 * peaks.quantile(0.75):.1g}") if peaks.any() else 1.0
    in_millivolts = (
        stored.table("responses")["area_mv_ms"].notna().any()
        or not stored.table("responses")["present"].any()
    )
    return spacing or 1.0, f"{spacing:g} {'mV' if in_millivolts else 'units'}"


def sweeps(stored: Stored) -> go.Figure:
    responses, points = (
        _with_conditions(stored.table("responses")),
        stored.table("sweeps").fillna({"eye": ""}),
    )
    trials = responses.drop_duplicates("trial").sort_values(["condition", "trial"]).set_index("trial")
    # Trials go down the page, with an empty line between conditions.
    levels = -(trials["condition"].ne(trials["condition"].shift()).cumsum() + np.arange(len(trials)))
    spacing, scale = _spacing(stored, points, "trial")
    points["y"] = points["trial"].map(levels) + (points["value"] / spacing).clip(-1.5, 1.5)
    responses["level"] = responses["trial"].map(levels)
    responses["about"] = [
        f"Trial {trial} at {time:.3f} s"
        for trial, time in zip(responses["trial"], responses["time_s"], strict=True)
    ]
    figure, eyes = _panels(stored)
    for column, eye in enumerate(eyes, 1):
        rows, shown = responses[responses["eye"] == eye], points[points["eye"] == eye]
        rejected = rows[rows["rejected"]].drop_duplicates("trial")
        grey = shown["trial"].isin(rejected["trial"])
        for part, colour in ((shown[~grey], INK), (shown[grey], MUTED)):
            figure.add_trace(
                _lines(part, "trial", line={"color": colour, "width": 0.8}, showlegend=False), 1, column
            )
        _marks(figure, rows, column)
        if len(rejected):
            figure.add_scatter(
                x=np.full(len(rejected), -23),
                y=rejected["level"],
                mode="markers",
                marker={"symbol": "x", "color": _BAD, "size": 8},
                name="rejected",
                showlegend=all(trace.name != "rejected" for trace in figure.data),
                text=rejected["about"] + ": " + rejected["reason"],
                hoverinfo="text",
                row=1,
                col=column,
            )
    for condition, level in levels.groupby(trials["condition"]).mean().items():
        figure.add_annotation(
            x=1,
            xref="paper",
            xanchor="left",
            y=level,
            text=_heading(condition),
            showarrow=False,
            align="left",
        )
    ticks = levels.iloc[:: 1 + len(levels) // 200]
    figure.update_layout(
        yaxis={
            "tickvals": ticks.to_numpy(),
            "ticktext": ticks.index.astype(str),
            "range": [levels.min() - 1.2, 0.2],
        },
        height=min(4000, 190 - 24 * int(levels.min())),
        margin={"r": 95, "t": 85},
        legend=_LEGEND,
    )
    return styled(figure, "Every sweep", y=f"Trial (lines are {scale} apart)")


def averages(stored: Stored) -> go.Figure:
    rows, points = (
        _with_conditions(stored.table("averages")),
        stored.table("average_traces").fillna({"eye": "", "condition": ""}),
    )
    levels = {condition: -number for number, condition in enumerate(sorted(set(rows["condition"])))}
    spacing, scale = _spacing(stored, points, "condition")
    points["y"] = points["condition"].map(levels).astype(float) - 0.22 + points["value"] / spacing
    rows = rows.assign(
        level=rows["condition"].map(levels), about=rows["kept"].map("Average of {} trials".format)
    )
    figure, eyes = _panels(stored)
    for column, eye in enumerate(eyes, 1):
        line = {"color": INK, "width": 1.2}
        figure.add_trace(
            _lines(points[points["eye"] == eye], "condition", line=line, showlegend=False), 1, column
        )
        _marks(figure, rows[rows["eye"] == eye], column)
    figure.update_layout(
        yaxis={
            "tickvals": [level - 0.22 for level in levels.values()],
            "ticktext": list(map(_heading, levels)),
        },
        height=max(420, 190 + 60 * len(levels)),
        margin={"t": 85},
        legend=_LEGEND,
    )
    figure.update_layout(yaxis_range=[min(levels.values()) - 0.45, max(0.9, points["y"].max() + 0.05)])
    return styled(figure, "Rectified averages", y=f"EMG (one row's height is {scale})")


def latencies(stored: Stored) -> go.Figure:
    table = stored.table("latencies")
    labels = table["measure"].str.replace("minus", "against") + (", " + table["side"] + " shock").fillna("")
    fine = table["status"] == "normal"
    words = [
        f"{size:.1f}" + ("" if status == "normal" else f", {status}") if size == size else status
        for size, status in zip(table["value_ms"].abs(), table["status"], strict=True)
    ]
    sizes, colours = table["value_ms"].abs().fillna(0), np.where(fine, PALETTE[0], _BAD)
    figure = go.Figure()
    figure.add_bar(
        x=sizes,
        y=labels,
        orientation="h",
        marker_color=colours,
        width=0.55,
        showlegend=False,
        hoverinfo="x+y",
    )
    limit = {"symbol": "line-ns", "size": 20, "line": {"width": 2, "color": INK}}
    figure.add_scatter(
        x=table["limit_ms"], y=labels, mode="markers", marker=limit, name="upper limit of normal"
    )
    edge = max(sizes.max(), table["limit_ms"].max()) + 2
    figure.add_scatter(
        x=[edge] * len(table),
        y=labels,
        mode="text",
        text=words,
        textposition="middle right",
        showlegend=False,
        hoverinfo="skip",
    )
    figure.update_layout(yaxis_autorange="reversed", xaxis_range=[0, 1.22 * edge], height=480, legend=_LEGEND)
    figure.update_layout(xaxis_tickvals=np.arange(0, edge - 1, 10), yaxis_ticklabelstandoff=6)
    summary = stored.result["limits"]["summary"]
    return styled(
        figure, "Latencies against their limits", x=f"Latency ({summary}), or the size of a difference (ms)"
    )


def gains(stored: Stored) -> go.Figure:
    table = stored.table("gains")
    interval = {"array": table["high"] - table["gain"], "arrayminus": table["gain"] - table["low"]}
    marker = {"color": PALETTE[0], "size": 10}
    figure = go.Figure(
        go.Scatter(x=table["gain"], y=table["movement"], mode="markers", marker=marker, error_x=interval)
    )
    figure.add_vline(1, line={"color": MUTED, "dash": "dash"})
    figure.update_layout(yaxis_range=[len(table) - 0.5, -0.5], xaxis_rangemode="tozero", height=330)
    return styled(
        figure,
        "The reflex with the hand near the face",
        x="Size near / size far, with its 95% interval",
        y="Hand's movement",
    )


FIGURES: dict[str, Draw] = {draw.__name__: draw for draw in (sweeps, averages, latencies, gains)}
