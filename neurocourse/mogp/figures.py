"""Figures of `als-mogp`."""

from __future__ import annotations

from dataclasses import replace

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from neurocourse.groups import figures as shared
from neurocourse.plotting import MUTED, PALETTE, Draw, Stored, plain, styled


def _cluster_colours(stored: Stored) -> dict[str, str]:
    """The clusters compared on survival take the colours that ClusTric's groups leave."""
    taken = len(stored.table("clustric_survival"))
    return {
        name: PALETTE[(taken + place) % len(PALETTE)]
        for place, name in enumerate(stored.table("survival")["group"])
    }


def _group_colours(stored: Stored) -> dict[str, str]:
    return shared.group_colours(stored.table("clustric_survival")["group"])


def curves(stored: Stored) -> go.Figure:
    table = stored.table("curves")
    colours = _cluster_colours(stored) | _group_colours(stored)
    methods = list(dict.fromkeys(table["method"]))
    titles = {"MoGP": "MoGP clusters", "ClusTric": "ClusTric groups"}
    figure = make_subplots(
        1,
        len(methods),
        shared_yaxes=True,
        horizontal_spacing=0.04,
        subplot_titles=[titles[m] for m in methods],
    )
    for column, method in enumerate(methods, start=1):
        own = table[table["method"] == method]
        others = own[~own["group"].isin(colours)]
        if len(others):
            # One trace for them all, broken between clusters, keeps the figure small.
            broken = others.reindex(
                [row for rows in others.groupby("group").groups.values() for row in (*rows, -1)]
            )
            figure.add_scatter(
                x=broken["months"],
                y=broken["total"],
                text=broken["group"].fillna(""),
                name="other clusters",
                mode="lines",
                line={"color": MUTED, "width": 1},
                hovertemplate="%{text}: %{y:.1f} at %{x:.0f} months<extra></extra>",
                row=1,
                col=column,
            )
        for group, rows in own[own["group"].isin(colours)].groupby("group", sort=False):
            name = f"{plain(group)} (n = {rows['n'].iloc[0]:,})"
            line = go.Scatter(
                x=rows["months"],
                y=rows["total"],
                name=name,
                legendgroup=name,
                mode="lines",
                line={"color": colours[group], "width": 2.5},
                hovertemplate="%{y:.1f} at %{x:.0f} months",
            )
            band = shared.band(rows["months"], rows["low"], rows["high"], colours[group], legendgroup=name)
            figure.add_traces([*band, line], rows=1, cols=column)
    figure.update_xaxes(title_text="Months since onset", matches="x", rangemode="tozero", dtick=24)
    figure.update_yaxes(range=[0, 49], dtick=12).update_annotations(font_size=13)
    figure.update_layout(height=500, margin_t=90, legend_tracegroupgap=0)
    return styled(figure, "Fitted courses, with the range of 95% of scores", y="ALSFRS-R total (points)")


def indices(stored: Stored) -> go.Figure:
    table = stored.table("indices")
    named = table.assign(**{"": table["method"] + ", " + table["space"]})
    figure = shared.indices_figure(
        named, "", title="How distinct each method's groups are, on the same distances"
    )
    colours = [PALETTE[0] if method == "ClusTric" else MUTED for method in table["method"]]
    figure.update_traces(
        x=[["on " + space for space in table["space"]], table["method"].tolist()], marker_color=colours
    )
    return figure.update_xaxes(type="multicategory")


def overlap(stored: Stored) -> go.Figure:
    table = stored.table("overlap")
    order = stored.table("clusters").sort_values("months_to_half", kind="stable")["cluster"]
    figure = go.Figure()
    for group, colour in _group_colours(stored).items():
        rows = table[table["progression"] == group]
        figure.add_bar(x=rows["cluster"], y=rows["n"], name=plain(group), marker_color=colour)
    figure.update_layout(barmode="stack", legend_title_text="ClusTric", legend_traceorder="normal")
    figure.update_xaxes(type="category", categoryorder="array", categoryarray=order, tickangle=-90)
    x = "MoGP cluster, by time to half function (never or unknown: last)"
    return styled(figure, "ClusTric's groups within each cluster", x=x, y="Patients")


def _origin(stored: Stored) -> str:
    return "the first visit" if stored.params.get("survival_from") == "first visit" else "time point 3"


def survival(stored: Stored) -> go.Figure:
    placed = ", placed by early visits" if _origin(stored) == "time point 3" else ""
    title = f"Survival of the largest MoGP clusters{placed}"
    return shared.survival_figure(
        stored, title=title, origin=_origin(stored), colours=_cluster_colours(stored)
    )


def clustric_survival(stored: Stored) -> go.Figure:
    theirs = replace(stored, table=lambda name: stored.table(f"clustric_{name}"))
    return shared.survival_figure(theirs, title="Survival of ClusTric's groups", origin=_origin(stored))


def survival_summary(stored: Stored) -> go.Figure:
    import pandas as pd

    both = pd.concat([stored.table("survival"), stored.table("clustric_survival")], ignore_index=True)
    colours = _cluster_colours(stored) | _group_colours(stored)
    return shared.survival_summary_figure(replace(stored, table=lambda _: both), colours=colours)


def sweeps(stored: Stored) -> go.Figure:
    figure = make_subplots(2, 1, shared_xaxes=True, vertical_spacing=0.06)
    for (search, rows), colour in zip(stored.table("sweeps").groupby("search"), PALETTE, strict=False):
        for row, column in enumerate(("log_posterior", "clusters"), start=1):
            name = f"search {search}"
            line = {"name": name, "legendgroup": name, "line_color": colour, "showlegend": row == 1}
            figure.add_scatter(x=rows["sweep"], y=rows[column], mode="lines", row=row, col=1, **line)
    figure.update_yaxes(title_text="Clusters", rangemode="tozero", row=2).update_xaxes(
        title_text="Sweep", row=2
    )
    return styled(figure, "Two searches: each samples, then climbs for its last fifth", y="Log posterior")


FIGURES: dict[str, Draw] = {
    draw.__name__: draw
    for draw in (curves, indices, overlap, survival, clustric_survival, survival_summary, sweeps)
}
