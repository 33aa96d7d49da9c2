"""Figures of the `fatigue-phenotypes` analysis."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from neurocourse.cosinor.figures import (
    MOST_PANELS,
    SINCE_WAKING,
    asked_for,
    evenly,
    faint_curves,
    label_panels,
    person_panels,
)
from neurocourse.fatigue.rule import DEPRESSION_CLASSES, LEVEL_CUTS, PHENOTYPES, STABLE, compared_curves
from neurocourse.plotting import GRID, INK, MUTED, PALETTE, Draw, Stored, plain, styled, translucent

_FATIGUE = "Fatigue (0–10)"
_COLOURS = dict(zip(PHENOTYPES, (PALETTE[at] for at in (2, 4, 0, 1, 3, 5)), strict=True))
_DEPRESSION_COLOURS = ("#D5DBE1", "#8795A3", "#323F4B")
_MOST_POINTS = 3000
_MOST_CLUSTERS = 12
_FEATURES = {"level": "Level", "slope": "Slope (points/h)", "acrophase": "Acrophase (rad)"}


def _cluster_colour(cluster: int) -> str:
    return PALETTE[(cluster - 1) % len(PALETTE)] if cluster else MUTED


def phenotypes(job: Stored) -> go.Figure:
    everyone = evenly(job.table("participants"), _MOST_POINTS)
    by_slope = job.params["direction"] == "slope"
    trend = everyone["slope"] if by_slope else -np.arctan2(everyone["sin"], everyone["cos"])
    figure = go.Figure()
    for name, rows in ((name, everyone[everyone["phenotype"] == name]) for name in PHENOTYPES):
        for stable in (True, False):
            part = rows[(rows["stability"] >= STABLE) == stable]
            figure.add_scatter(
                x=part["level"].round(2),
                y=trend[part.index].round(3),
                text=part["participant"].map(plain)
                + part["stability"].map(", stability {:.0%}".format).astype("str"),
                name=f"{name} ({job.result['phenotypes'][name]:,})",
                legendgroup=name,
                showlegend=stable or not (rows["stability"] >= STABLE).any(),
                mode="markers",
                marker={
                    "color": _COLOURS[name],
                    "size": 9 if len(everyone) < 500 else 4,
                    "symbol": "circle" if stable else "circle-open",
                },
            )
    rule = {"color": MUTED, "dash": "dot", "width": 1}
    for cut in LEVEL_CUTS:
        figure.add_vline(cut, line=rule)
    figure.add_shape(type="line", x0=LEVEL_CUTS[0], x1=LEVEL_CUTS[-1], y0=0, y1=0, line=rule)
    figure.update_xaxes(range=[min(0, everyone["level"].min()) - 0.2, max(10, everyone["level"].max()) + 0.2])
    level = "Mean fatigue while awake (0–10)" if job.params["level"] == "waking-mean" else "MESOR (0–10)"
    title = f"Phenotypes (hollow: kept in under {STABLE:.0%} of resamples)"
    return styled(figure, title, x=level, y=_FEATURES[job.params["direction"]])


def people(job: Stored) -> go.Figure:
    everyone = job.table("participants")
    if job.participant:
        chosen = asked_for(everyone, job.participant)
    else:
        # Each phenotype gets a panel before any gets a second.
        ranked = everyone.assign(turn=everyone.groupby("phenotype").cumcount())
        ranked["kind"] = pd.Index(PHENOTYPES).get_indexer(ranked["phenotype"])
        chosen = ranked.sort_values(["turn", "kind"]).head(MOST_PANELS).sort_values(["kind", "turn"])

    def look(person: Mapping[str, Any]) -> tuple[str, str]:
        title = f"{plain(person['participant'])}: {person['phenotype']} ({person['stability']:.0%})"
        return title, _COLOURS[person["phenotype"]]

    figure = person_panels(chosen, job.table("ratings"), look, 24)
    title, total = (
        "Phenotype and its stability",
        1 if job.participant else len(everyone),
    )
    return label_panels(figure, title, len(chosen), total, SINCE_WAKING, _FATIGUE)


def typical_curves(job: Stored) -> go.Figure:
    everyone, typical = job.table("participants"), job.table("typical_curves")
    hours = np.linspace(0, job.params["waking_hours"] if job.params["curve_span"] == "waking" else 24, 25)
    figure, lines = go.Figure(), []
    for cluster in sorted(everyone["dtw_cluster"].value_counts().index[:_MOST_CLUSTERS]):
        members, colour = everyone[everyone["dtw_cluster"] == cluster], _cluster_colour(int(cluster))
        rows = typical[typical["cluster"] == cluster]
        curves = compared_curves(evenly(members, 40), hours, job.params["curve_span"])
        x, y = (rows["hour"], rows["fatigue"]) if len(rows) else (hours, curves[0])
        name = f"Cluster {cluster:.0f} (n = {len(members):,})"
        figure.add_trace(faint_curves(curves, hours, colour).update(legendgroup=name))
        lines.append(
            go.Scatter(
                x=x, y=y, mode="lines", name=name, legendgroup=name, line={"color": colour, "width": 4}
            )
        )
    figure.add_traces(lines).update_yaxes(range=[0, 10]).update_xaxes(dtick=4)
    figure.update_layout(legend_traceorder="reversed")
    return styled(
        figure, "Typical curve of each DTW cluster, over its members' curves", x=SINCE_WAKING, y=_FATIGUE
    )


def dendrogram(job: Stored) -> go.Figure:
    figure = go.Figure()
    for cluster, merges in job.table("dendrogram").assign(gap=np.nan).groupby("cluster"):
        figure.add_scatter(
            x=merges[["left", "left", "right", "right", "gap"]].to_numpy().ravel(),
            y=merges[["left_height", "height", "height", "right_height", "gap"]].to_numpy().ravel(),
            mode="lines",
            line={"color": _cluster_colour(cluster), "width": 1.5},
            name=f"Cluster {cluster}",
            showlegend=bool(cluster),
            hoverinfo="y",
        )
    leaves = job.table("participants").groupby("dendrogram_leaf")["participant"].agg(["first", "size"])
    names = [plain(code) if size == 1 else f"({size:,})" for code, size in leaves.itertuples(index=False)]
    figure.update_xaxes(
        tickvals=list(leaves.index), ticktext=names, tickangle=-90, tickfont_size=10, showgrid=False
    )
    figure.update_xaxes(range=[0, len(leaves) + 1]).update_yaxes(rangemode="tozero")
    x = "Participant" if leaves["size"].max() == 1 else "Participant, or (people in the branch)"
    return styled(
        figure, f"Dendrogram, {job.params['linkage']} linkage", x=x, y="DTW distance (rating points)"
    )


def decision_tree(job: Stored) -> go.Figure:
    nodes, figure = job.table("tree").set_index("node").to_dict("index"), go.Figure()
    leaf_depths: list[int] = []

    def place(number: int, depth: int) -> float:
        node = nodes[number]
        if pd.isna(node["feature"]):
            x: float = len(leaf_depths)
            leaf_depths.append(depth)
            text = f"<b>Cluster {node['cluster']}</b><br>{node['share']:.0%} of {node['people']:,}"
        else:
            sides = [place(int(node[side]), depth + 1) for side in ("at_most", "above")]
            x, text = sum(sides) / 2, f"{_FEATURES[node['feature']]}<br>≤ {node['threshold']:.3g}?"
            for side, answer in zip(sides, ("yes", "no"), strict=True):
                figure.add_scatter(
                    x=[x, side], y=[depth, depth + 1], mode="lines", line_color=MUTED, hoverinfo="skip"
                )
                figure.add_annotation(
                    x=(x + side) / 2, y=depth + 0.5, text=answer, bgcolor="white", font_size=11
                )
        fill = GRID if pd.isna(node["feature"]) else "white"
        figure.add_annotation(
            x=x, y=depth, text=text, bgcolor=fill, bordercolor=MUTED, borderpad=5, font_size=12
        )
        return x

    place(0, 0)
    figure.update_annotations(showarrow=False).update_xaxes(
        visible=False, range=[-0.6, len(leaf_depths) - 0.4]
    )
    figure.update_yaxes(visible=False, range=[max(leaf_depths) + 0.4, -0.4])
    figure.update_layout(showlegend=False, height=220 + 90 * max(leaf_depths))
    scores = job.result["clustering"]
    title = (
        f"Decision tree for the crossed clusters: {scores['tree_held_out_accuracy']:.0%} right on held-out "
        f"people (baseline {scores['tree_baseline']:.0%})"
    )
    return styled(figure, title)


def depression(job: Stored) -> go.Figure:
    counts, everyone = job.table("depression"), job.table("participants")
    figure = make_subplots(1, 2, shared_yaxes=True, horizontal_spacing=0.06)
    for name, colour in zip(DEPRESSION_CLASSES, _DEPRESSION_COLOURS, strict=True):
        figure.add_bar(x=counts[name], y=counts["phenotype"], orientation="h", name=name, marker_color=colour)
    for name, medians in everyone.dropna(subset="depression_median").groupby("phenotype")[
        "depression_median"
    ]:
        parts = ("lowerfence", "q1", "median", "q3", "upperfence")
        box = dict(zip(parts, np.quantile(medians, [[0], [0.25], [0.5], [0.75], [1]]).tolist(), strict=True))
        look = {
            "line_color": _COLOURS[name],
            "fillcolor": translucent(_COLOURS[name], 0.3),
            "showlegend": False,
        }
        figure.add_box(y=[name], orientation="h", name=name, row=1, col=2, **box, **look)
    figure.update_xaxes(title_text="People", col=1)
    figure.update_xaxes(title_text="Each person's median depression (0–10)", range=[-0.2, 10], col=2)
    figure.update_yaxes(categoryorder="array", categoryarray=PHENOTYPES, showgrid=False)
    figure.update_layout(barmode="stack", legend={"orientation": "h", "y": 1.1, "traceorder": "normal"})
    return styled(figure, "Depression by phenotype")


def outlier_days(job: Stored) -> go.Figure:
    table = job.table("weekdays")
    counts = [
        f"{flagged:,} of {days:,}" for flagged, days in zip(table["outlier_days"], table["days"], strict=True)
    ]
    bars = go.Bar(x=table["weekday"], y=100 * table["share"], text=counts, marker_color=PALETTE[0])
    bars.update(textposition="outside", textfont_color=INK, cliponaxis=False)
    return styled(go.Figure(bars), "Outlier days by weekday", y="Days flagged (%)")


FIGURES: dict[str, Draw] = {
    "phenotypes": phenotypes,
    "people": people,
    "typical-curves": typical_curves,
    "dendrogram": dendrogram,
    "decision-tree": decision_tree,
    "depression": depression,
    "outlier-days": outlier_days,
}
