"""Drawing one map of a stored tree, as a panel of a figure."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from neurocourse.errors import InputError
from neurocourse.maps.names import ROOT, children_of, lineage
from neurocourse.plotting import GRID, INK, MUTED, PALETTE, Stored, plain

if TYPE_CHECKING:
    import pandas as pd

Trace = dict[str, Any]
BACKGROUNDS = {
    "people": "People a node<br>in training",
    "magnification": "Magnification",
    "curvature": "Curvature",
}
_SYMBOLS = ("circle", "diamond", "square", "triangle-up", "cross", "x", "star", "triangle-down")
_UNKNOWN = "(not known)"


@dataclass(frozen=True)
class View:
    """A stored tree, and what the reader chose to see of it."""

    stored: Stored
    background: str
    """Unless the reader chose another."""

    @cached_property
    def maps(self) -> pd.DataFrame:
        return self.stored.table("maps").set_index("map")

    @cached_property
    def values(self) -> pd.DataFrame:
        leaves = self.stored.table("participants").set_index("participant")[["map"]]
        return leaves.join(self.stored.table("values").set_index("participant"))

    @cached_property
    def positions(self) -> dict[str, pd.DataFrame]:
        table = self.stored.table("positions").set_index("participant")
        return {name: table[table["map"] == name] for name in self.maps.index}

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        return {
            "map": list(self.maps.index),
            "colour": list(self.values),
            "background": ["none", *BACKGROUNDS],
        }

    @cached_property
    def options(self) -> dict[str, str]:
        labels = [each["label"] for each in self.stored.result["separation"]]
        defaults = {"map": ROOT, "colour": [*labels, "map"][0], "background": self.background}
        if (code := self.stored.participant) is not None:
            if code not in self.values.index:
                raise InputError("This participant is not on the map.")
            defaults["map"] = self.values["map"][code]
        chosen = {name: self.stored.options.get(name, default) for name, default in defaults.items()}
        for name, value in chosen.items():
            if value not in self.choices[name]:
                raise InputError(f"{name}: choose one of {', '.join(self.choices[name][:40])}.")
        return chosen

    @cached_property
    def colour(self) -> pd.Series:
        column = self.values[self.options["colour"]]
        return column if column.dtype == float else column.fillna(_UNKNOWN)

    @cached_property
    def markers(self) -> dict[str, dict[str, str]]:
        """By label. Empty if the colour is a number."""
        labels = [] if self.colour.dtype == float else sorted(set(self.colour.unique()) - {_UNKNOWN})
        found = {
            label: {
                "color": PALETTE[at % len(PALETTE)],
                "symbol": _SYMBOLS[at // len(PALETTE) % len(_SYMBOLS)],
            }
            for at, label in enumerate(labels)
        }
        return found | ({_UNKNOWN: {"color": MUTED, "symbol": "circle-open"}} if found else {})

    def opening(self, name: str) -> dict[str, dict[str, str]]:
        """What a point carries, so that a click on it opens that map."""
        return {"options": {**self.options, "map": name}}


def _thinned(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    return rows if len(rows) <= most else rows.sample(most, random_state=0)


def points(view: View, name: str, lit: str, most: int, size: int) -> list[Trace]:
    """A map's people, as opaque as they belong to the map `lit`: itself, or one below it.

    A click on the chosen map opens the child that holds the person most. Elsewhere it opens this map.
    """
    everyone = view.positions[name]
    rows = _thinned(view.positions[lit], most)[["weight"]].join(everyone[["x", "y"]], how="inner")
    rows["opens"] = name
    if name == view.options["map"]:
        best = np.zeros(len(rows))
        for child in children_of(name, view.maps.index):
            weight = view.positions[child]["weight"].reindex(rows.index, fill_value=0).to_numpy()
            rows.loc[weight > best, "opens"] = child
            best = np.maximum(best, weight)
    rows["colour"] = view.colour.reindex(rows.index)

    def trace(part: pd.DataFrame, marker: dict[str, Any], **more: Any) -> Trace:
        openings = {each: view.opening(each) for each in part["opens"].unique()}
        return {
            "x": part["x"].round(4).tolist(),
            "y": part["y"].round(4).tolist(),
            "mode": "markers",
            "marker": {"size": size, "opacity": part["weight"].mul(0.85).round(2).to_numpy(), **marker},
            "text": [plain(f"{code}: {value}") for code, value in part["colour"].items()],
            "hovertemplate": "%{text}<br>%{x:.2f}, %{y:.2f}<extra></extra>",
            "customdata": [openings[each] for each in part["opens"]],
            "showlegend": False,
            **more,
        }

    traces = []
    if lit != name:
        rest = _thinned(everyone, most).assign(opens=name, weight=1.0).join(view.colour.rename("colour"))
        traces.append(trace(rest, {"color": GRID}, name="others"))
    if not view.markers:
        known = rows["colour"].notna()
        traces.append(trace(rows[~known], {"color": MUTED, "symbol": "circle-open"}))
        return [
            *traces,
            trace(rows[known], {"color": rows["colour"][known].to_numpy(), "coloraxis": "coloraxis"}),
        ]
    for label, part in rows.groupby("colour"):
        traces.append(trace(part, view.markers[label], name=plain(label), legendgroup=label))
    return traces


def child_labels(view: View, name: str, size: int) -> list[Trace]:
    """Each child's name, on the person nearest the middle of its people."""
    traces = []
    for child in children_of(name, view.maps.index):
        own = view.positions[child]
        spots = view.positions[name][["x", "y"]].reindex(own.index[own["weight"] >= 0.5]).dropna().to_numpy()
        if len(spots):
            x, y = spots[np.abs(spots - np.median(spots, axis=0)).sum(axis=1).argmin()]
            marker = {"size": size, "color": "white", "opacity": 0.9, "line": {"color": INK, "width": 1.5}}
            traces.append(
                {
                    "x": [x],
                    "y": [y],
                    "mode": "markers+text",
                    "name": child,
                    "text": [child.rpartition(".")[2]],
                    "marker": marker,
                    "hovertemplate": f"{child}<extra></extra>",
                    "customdata": [view.opening(child)],
                    "showlegend": False,
                }
            )
    return traces


def ring(view: View, name: str) -> list[Trace]:
    """Around the person whom the reader asked to see."""
    rows = view.positions[name]
    rows = rows[rows.index == view.stored.participant]
    marker = {"size": 18, "symbol": "circle-open", "color": INK, "line": {"width": 2}}
    shared = {"mode": "markers", "name": "participant", "hoverinfo": "skip", "showlegend": False}
    return [{"x": [x], "y": [y], "marker": marker, **shared} for x, y in rows[["x", "y"]].to_numpy()]


def backdrop(view: View, name: str) -> list[Trace]:
    if (column := view.options["background"]) == "none":
        return []
    nodes = view.stored.table("nodes").query("map == @name")
    cells = nodes.pivot(index="y", columns="x", values=column)
    surface = {"type": "heatmap", "x": cells.columns.tolist(), "y": cells.index.tolist(), "zsmooth": "best"}
    traces = [{**surface, "z": cells.to_numpy().tolist(), "coloraxis": "coloraxis2", "hoverinfo": "skip"}]
    if column == "curvature":
        reach = 0.9 / len(cells) * nodes["curvature"].to_numpy() / (nodes["curvature"].max() or 1)
        step = reach * np.exp(1j * np.radians(nodes["curvature_angle"].to_numpy()))
        ends = (nodes["x"] + 1j * nodes["y"]).to_numpy()[:, None] + step[:, None] * [-1, 1, np.nan]
        line = {"mode": "lines", "line": {"color": INK, "width": 1}, "hoverinfo": "skip", "showlegend": False}
        traces.append({"x": ends.real.ravel().tolist(), "y": ends.imag.ravel().tolist(), **line})
    return traces


def panel(view: View, name: str, most: int, size: int) -> list[Trace]:
    chosen = view.options["map"]
    lit = chosen if name in lineage(chosen) else name
    return [*points(view, name, lit, most, size), *ring(view, name)]
