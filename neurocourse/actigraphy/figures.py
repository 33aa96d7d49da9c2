"""The actogram and the average day."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from neurocourse.plotting import INK, MUTED, PALETTE, Draw, Stored, styled, translucent
from neurocourse.records.symptoms import SYMPTOMS

_BINS_PER_HOUR = 6
_ROW_OPENS_HOUR = 12
_MOST_DAYS_AS_BARS = 45
_RATING_COLOURS = [[0, "#FFF3C4"], [0.5, PALETTE[1]], [1, "#8A2B06"]]


def _local_hours(table: pd.DataFrame, name: str) -> Any:
    """Hours since 1970 on the wearer's clock."""
    instants = table[name].to_numpy(dtype="datetime64[us]")
    return instants.astype(np.int64) / 3.6e9 + table[f"{name}_offset"].to_numpy(dtype=float) / 60


def _clock_axis(figure: go.Figure, opens: int) -> None:
    ticks = list(range(0, 25, 3))
    labels = [f"{(tick + opens) % 24:02}:00" for tick in ticks]
    figure.update_xaxes(range=[0, 24], tickvals=ticks, ticktext=labels)


def actogram(stored: Stored) -> go.Figure:
    """A row a day, from noon to noon so that most nights are in one piece."""
    activity = stored.table("activity")
    hours = _local_hours(activity, "time") - _ROW_OPENS_HOUR
    first = int(hours.min() // 24)
    origin = first * 24 + _ROW_OPENS_HOUR
    days = int(hours.max() // 24) - first + 1
    grid = np.full(days * 24 * _BINS_PER_HOUR, np.nan)
    grid[((hours - first * 24) * _BINS_PER_HOUR + 1e-6).astype(int)] = activity["counts_per_minute"]
    top = np.quantile(grid[grid > 0], 0.98) if (grid > 0).any() else 1
    grid = np.minimum(grid / top, 1).reshape(days, -1).round(2)

    figure = go.Figure()
    for table, start, end, name, colour in (
        ("nonwear", "start", "end", "Not worn", translucent(MUTED, 0.4)),
        ("nights", "onset", "wake", "Night", translucent(PALETTE[0], 0.25)),
        ("naps", "onset", "wake", "Nap", translucent(PALETTE[2], 0.25)),
    ):
        spans = stored.table(table)
        figure.add_trace(
            _bands(_local_hours(spans, start) - origin, _local_hours(spans, end) - origin, name, colour)
        )
    figure.add_trace(_activity(grid))
    _add_ratings(figure, stored.table("ratings"), origin)

    rows = np.arange(0, days, -(-days // 31))
    dates = pd.to_datetime(first + rows, unit="D").strftime("%a %d %b")
    styled(figure, "Actogram", x="Local time", y="Day, from noon")
    _clock_axis(figure, _ROW_OPENS_HOUR)
    figure.update_yaxes(
        range=[days, 0], tickvals=rows + 0.5, ticktext=dates, ticklabelstandoff=6, showgrid=False
    )
    return figure.update_layout(
        height=min(220 + 40 * days, 1400),
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        margin_t=90,
    )


def _bands(starts: Any, ends: Any, name: str, colour: str) -> go.Scatter:
    x: list[float | None] = []
    y: list[float | None] = []
    for start, end in zip(starts, ends, strict=True):
        for row in range(int(start // 24), int(end // 24) + 1):
            left, right = round(max(start - 24 * row, 0), 3), round(min(end - 24 * row, 24), 3)
            x += [left, right, right, left, left, None]
            y += [row + 0.05, row + 0.05, row + 1, row + 1, row + 0.05, None]
    return go.Scatter(x=x, y=y, name=name, mode="none", fill="toself", fillcolor=colour, hoverinfo="name")


def _activity(grid: Any) -> go.Scatter | go.Heatmap:
    step = 1 / _BINS_PER_HOUR
    if len(grid) > _MOST_DAYS_AS_BARS:
        shades = [[0, translucent(INK, 0)], [1, translucent(INK, 1)]]
        return go.Heatmap(
            z=grid.astype(np.float32), x0=step / 2, dx=step, y0=0.5, dy=1, colorscale=shades,
            showscale=False, hoverinfo="skip",
        )  # fmt: skip
    # Each row is one outline, stepping up and down from its baseline.
    edges = np.repeat(np.arange(grid.shape[1] + 1) * step, 2)
    heights = np.pad(np.repeat(np.nan_to_num(grid), 2, axis=1), ((0, 0), (1, 1)))
    y = np.arange(1, len(grid) + 1)[:, None] - 0.7 * heights
    return go.Scatter(
        x=np.tile([*edges, np.nan], len(grid)).astype(np.float32),
        y=np.pad(y, ((0, 0), (0, 1)), constant_values=np.nan).ravel().astype(np.float32),
        name="Activity",
        mode="lines",
        line={"width": 0.5, "color": MUTED},
        fill="toself",
        fillcolor=translucent(INK, 0.75),
        hoverinfo="skip",
    )


def _add_ratings(figure: go.Figure, ratings: pd.DataFrame, origin: float) -> None:
    """Coloured by fatigue, or by the first symptom that was rated; the others show on hover."""
    rated = [symptom for symptom in SYMPTOMS if ratings[symptom].notna().any()]
    if not rated:
        return
    row, hour = np.divmod(_local_hours(ratings, "time") - origin, 24)
    hover = [
        ", ".join(f"{name} {value:g}" for name, value in zip(rated, values, strict=True) if value == value)
        for values in ratings[rated].to_numpy()
    ]
    figure.add_scatter(
        x=hour,
        y=row + 0.25,
        cliponaxis=False,
        name="Rating",
        mode="markers",
        hovertext=hover,
        hoverinfo="text",
        marker={
            "size": 11 if row.max() < _MOST_DAYS_AS_BARS else 4,
            "color": ratings[rated[0]],
            "cmin": 0,
            "cmax": 10,
            "colorscale": _RATING_COLOURS,
            "line": {"width": 1, "color": "white"},
            "colorbar": {
                "title": f"{rated[0].capitalize()}<br>(0 to 10)",
                "thickness": 12,
                "len": 240,
                "lenmode": "pixels",
            },
        },
    )


def average_day(stored: Stored) -> go.Figure:
    activity = stored.table("activity")
    # The rhythm measures are on the device's clock, which keeps its first offset.
    hours = _local_hours(activity.assign(time_offset=activity["time_offset"].iloc[0]), "time") % 24
    profile = activity["counts_per_minute"].groupby((hours * 2 + 1e-6) // 1 / 2 + 0.25).mean()
    figure = go.Figure()
    figure.add_bar(
        x=profile.index, y=profile.to_numpy().round(1), name="Mean of worn time", marker_color=MUTED
    )
    if fit := stored.result["cosinor"]:
        grid = np.linspace(0, 24, 97)
        curve = fit["mesor"] + fit["amplitude"] * np.cos((grid - (fit["peak_hour"] or 0)) * np.pi / 12)
        figure.add_scatter(x=grid, y=curve, name="Cosinor", mode="lines", line_color=PALETTE[5])
    for name, length, colour in (("L5", 5, PALETTE[0]), ("M10", 10, PALETTE[1])):
        opens = stored.result["rhythm"][f"{name}_start_hour"]
        for start in (opens - 24, opens):
            left, right = max(start, 0), min(start + length, 24)
            if right > left:
                figure.add_vrect(
                    left,
                    right,
                    fillcolor=translucent(colour, 0.15),
                    line_width=0,
                    layer="below",
                    annotation_text=name if right - left >= length / 2 else "",
                    annotation_position="top left",
                )
    unit = "Summed ENMO (mg) a minute" if stored.result["samples"] else "Counts a minute"
    styled(figure, "The average day", x="Time on the device's clock", y=unit)
    _clock_axis(figure, 0)
    return figure.update_layout(bargap=0.1, legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"})


FIGURES: dict[str, Draw] = {"actogram": actogram, "average-day": average_day}
