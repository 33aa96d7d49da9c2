"""Figures of `cohort-map`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from neurocourse.maps.names import ROOT, children_of, level_of, lineage
from neurocourse.maps.panels import BACKGROUNDS, Trace, View, backdrop, child_labels, panel
from neurocourse.plotting import INK, MUTED, PALETTE, Draw, Stored, plain, styled

Span = tuple[float, float]
_MOST_POINTS = 3000
_MOST_IN_TREE = 8000
_ACROSS = 4
_MOST_PROFILES = 40


class _Canvas:
    """Square panels, placed by hand since they differ in size."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.traces: list[Trace] = []
        self.layout: dict[str, Any] = {"annotations": []}

    def add(self, name: str, traces: Sequence[Trace], across: Span, up: Span, *, ticks: bool = False) -> None:
        number = len(self.layout["annotations"]) + 1
        x, y = (f"{axis}{number if number > 1 else ''}" for axis in "xy")
        is_chosen = name == self.view.options["map"]
        frame = {
            "range": [-1.1, 1.1],
            "showgrid": False,
            "showline": True,
            "mirror": True,
            "constrain": "domain",
        }
        frame |= {
            "showticklabels": ticks,
            "linecolor": INK if is_chosen else MUTED,
            "linewidth": 1 + is_chosen,
        }
        self.layout[f"xaxis{x[1:]}"] = {**frame, "domain": across, "anchor": y}
        self.layout[f"yaxis{y[1:]}"] = {**frame, "domain": up, "anchor": x, "scaleanchor": x}
        title = {"text": f"<b>{name}</b>, n = {self.view.maps['n'][name]:,}", "showarrow": False}
        place = {"xref": f"{x} domain", "yref": f"{y} domain", "x": 0.5, "y": 1, "yanchor": "bottom"}
        self.layout["annotations"].append(title | place)
        self.traces += [{"type": "scatter", **trace, "xaxis": x, "yaxis": y} for trace in traces]

    def figure(self, title: str, note: str, height: int, offered: Sequence[str]) -> go.Figure:
        view = self.view
        colour, present = plain(view.options["colour"]), set(view.colour.unique())
        # The legend has traces of its own, because the people's differ in opacity and some panels lack a label.
        keys = [
            {
                "x": [None],
                "y": [None],
                "mode": "markers",
                "marker": marker,
                "name": plain(label),
                "legendgroup": label,
            }
            for label, marker in view.markers.items()
            if label in present
        ]
        bar = {"len": 0.42, "thickness": 12}
        figure = go.Figure(self.traces + keys, self.layout)
        figure.update_layout(
            height=height,
            margin_t=100,
            hovermode="closest",
            showlegend=bool(keys),
            legend={"title_text": colour, "itemsizing": "constant", "tracegroupgap": 0, "maxheight": 0.55},
            coloraxis={"colorscale": "Viridis", "colorbar": {**bar, "y": 0.79, "title_text": colour}},
            coloraxis2={
                "colorscale": [[0, "white"], [1, MUTED]],
                "cmin": 0,
                "colorbar": {**bar, "y": 0.21, "title_text": BACKGROUNDS.get(view.options["background"])},
            },
            title_subtitle_text=note,
            meta={"choices": {name: view.choices[name] for name in offered}, "options": view.options},
        )
        return styled(figure, title)


def one_map(stored: Stored, background: str | None = None) -> go.Figure:
    """The chosen map, beside its ancestors with its people lit."""
    view = View(stored, background or ("people" if stored.result["projected"] else "none"))
    *ancestors, name = lineage(view.options["map"])
    canvas, size = _Canvas(view), 10 if len(view.positions[name]) < 100 else 6
    traces = [*backdrop(view, name), *panel(view, name, _MOST_POINTS, size), *child_labels(view, name, 24)]
    canvas.add(name, traces, (0.34 if ancestors else 0, 1), (0, 1), ticks=True)
    slot = 1.06 / max(len(ancestors), 2)
    for at, ancestor in enumerate(ancestors):
        up = (max(0, 1.06 - (at + 1) * slot), 1 - at * slot)
        canvas.add(ancestor, panel(view, ancestor, _MOST_POINTS // 2, size - 2), (0, 0.28), up)

    notes = {
        "Numbers mark its children.": children_of(name, view.maps.index),
        "Its people are lit in the maps above it.": ancestors,
        "Strokes point along the sharpest fold.": view.options["background"] == "curvature",
        f"A random {_MOST_POINTS:,} people are drawn.": len(view.positions[name]) > _MOST_POINTS,
    }
    shown = view.options["background"]
    title = (
        f"{shown.capitalize()} of map {name}" if shown in ("magnification", "curvature") else f"Map {name}"
    )
    return canvas.figure(title, " ".join(note for note in notes if notes[note]), 660, list(view.choices))


def tree(stored: Stored) -> go.Figure:
    view = View(stored, "none")
    names, rows = list(view.maps.index), []
    for level in sorted(set(map(level_of, names))):
        on_level = [name for name in names if level_of(name) == level]
        rows += [on_level[start : start + _ACROSS] for start in range(0, len(on_level), _ACROSS)]
    canvas, most = _Canvas(view), min(_MOST_POINTS, _MOST_IN_TREE // len(names))
    for down, row in enumerate(rows):
        for at, name in enumerate(row):
            left = (at + (_ACROSS - len(row)) / 2) / _ACROSS
            up = (1 - (down + 0.86) / len(rows), 1 - down / len(rows))
            traces = [*panel(view, name, most, 4), *child_labels(view, name, 16)]
            canvas.add(name, traces, (left + 0.01, left + 1 / _ACROSS - 0.01), up)
    note = "A person is as opaque as they belong to the map."
    if len(view.positions[ROOT]) > most:
        note += f" Each draws at most {most:,}, at random."
    return canvas.figure("The tree of maps", note, 150 + 220 * len(rows), ["map", "colour"])


def profiles(stored: Stored) -> go.Figure:
    """What sets each leaf apart."""
    values = View(stored, "none").values
    columns = {}
    for name, column in values.drop(columns="map").items():
        if column.dtype == float:
            columns[name] = column
        else:
            levels = sorted(column.dropna().unique())
            for level in levels[len(levels) == 2 :]:
                columns[f"{name} = {level}"] = (column == level).astype(float).where(column.notna())
    table = pd.DataFrame(columns)
    by_leaf = table.groupby(values["map"])
    means, errors = by_leaf.mean(), by_leaf.sem()
    # Agresti and Coull's error, since a share of 0 or 1 is not certain.
    shares, counts = table.columns.difference(values.columns), by_leaf.count() + 4
    adjusted = (by_leaf.sum() + 2)[shares] / counts[shares]
    errors[shares] = np.sqrt(adjusted * (1 - adjusted) / counts[shares])
    scores = (means - table.mean()) / table.std()
    order = scores.abs().max().dropna().sort_values(ascending=False, kind="stable").index[:_MOST_PROFILES]
    heatmap = go.Heatmap(
        x=list(means.index),
        y=[plain(name) for name in order],
        z=scores[order].T.to_numpy().tolist(),
        text=[
            [f"{m:.3g} ± {e:.2g}" for m, e in zip(means[name], errors[name], strict=True)] for name in order
        ],
        texttemplate="%{text}" if len(means) <= 8 else None,
        hovertemplate="%{x}, %{y}: %{text}<extra></extra>",
        colorscale=[[0, PALETTE[4]], [0.5, "white"], [1, PALETTE[1]]],
        zmid=0,
        colorbar={"title_text": "SDs from<br>the cohort", "thickness": 12},
    )
    figure = go.Figure(heatmap).update_yaxes(autorange="reversed", type="category")
    figure.update_layout(
        height=190 + 26 * len(order), title_subtitle_text="Mean or share, ± its standard error."
    )
    return styled(figure, "What sets each leaf apart", x="Leaf")


def training(stored: Stored) -> go.Figure:
    figure = go.Figure()
    for at, (parent, runs) in enumerate(stored.table("training").fillna({"parent": ""}).groupby("parent")):
        for number, (_, run) in enumerate(runs.groupby("run")):
            value = run["penalised_log_likelihood"].to_numpy()
            figure.add_scatter(
                x=run["iteration"].tolist(),
                y=np.round(value - value[0], 3).tolist(),
                mode="lines",
                line_color=PALETTE[at % len(PALETTE)],
                name=f"Children of {parent}" if parent else ROOT,
                legendgroup=parent or "root",
                showlegend=number == 0,
                hovertemplate=f"{run['maps'].iloc[0]} maps: %{{y:.1f}}",
            )
    return styled(figure, "Every run of training", x="Iteration", y="Gain in penalised log likelihood (nats)")


FIGURES: dict[str, Draw] = {
    "map": one_map,
    "tree": tree,
    "profiles": profiles,
    "magnification": partial(one_map, background="magnification"),
    "curvature": partial(one_map, background="curvature"),
    "training": training,
}
