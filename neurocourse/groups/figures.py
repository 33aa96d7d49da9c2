"""Figures of the group tables, for any method's FIGURES."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from neurocourse.plotting import GRID, MUTED, PALETTE, Stored, plain, styled, translucent

if TYPE_CHECKING:
    import pandas as pd

Names = Mapping[str, str] | None

_MOST_STEPS = 400
_ROW_GAP = 105
_TRAITS = {
    "sex": "Sex",
    "onset_site": "Site of onset",
    "age_at_onset": "Age at onset (years)",
    "diagnostic_delay_months": "Diagnostic delay (months)",
}
_INDICES = {
    "silhouette": "Silhouette<br>(higher is better)",
    "calinski_harabasz": "Calinski-Harabasz<br>(higher is better)",
    "davies_bouldin": "Davies-Bouldin<br>(lower is better)",
}


def group_colours(groups: Iterable[str], colours: Names = None) -> dict[str, str]:
    """The groups in order of first appearance, each with the colour given or the palette's next."""
    in_turn = zip(dict.fromkeys(groups), cycle(PALETTE))
    return {group: (colours or {}).get(group, default) for group, default in in_turn}


def band(x: pd.Series, low: pd.Series, high: pd.Series, colour: str, **options: Any) -> list[go.Scatter]:
    """The two traces that shade an interval."""
    shared = {"x": x, "mode": "lines", "line_width": 0, "hoverinfo": "skip", "showlegend": False, **options}
    return [
        go.Scatter(y=low, **shared),
        go.Scatter(y=high, fill="tonexty", fillcolor=translucent(colour, 0.15), **shared),
    ]


def _p_text(p: float | None) -> str:
    if p is None or math.isnan(p):
        return "not tested"
    return "p &lt; 0.001" if p < 0.001 else f"p = {p:.3f}"


def _panels(titles: Sequence[str], columns: int, row_height: int) -> tuple[go.Figure, list[dict[str, int]]]:
    columns = max(1, min(columns, len(titles)))
    rows = max(1, math.ceil(len(titles) / columns))
    height = row_height * rows + _ROW_GAP * (rows - 1)
    figure = make_subplots(
        rows, columns, subplot_titles=titles, vertical_spacing=_ROW_GAP / max(height, _ROW_GAP)
    )
    figure.update_annotations(font_size=13)
    figure.update_layout(height=185 + height, margin_t=125)
    return figure, [{"row": at // columns + 1, "col": at % columns + 1} for at in range(len(titles))]


def _whiskers(middle: pd.Series, low: pd.Series, high: pd.Series, colour: str) -> dict[str, Any]:
    return {"array": high - middle, "arrayminus": middle - low, "color": colour, "width": 0, "thickness": 2}


def survival_figure(
    stored: Stored, *, title: str = "Survival by group", origin: str = "time point 3", colours: Names = None
) -> go.Figure:
    """Kaplan-Meier curves with 95% bands, above the numbers at risk."""
    curves, at_risk = stored.table("survival_curves"), stored.table("survival_at_risk")
    palette = group_colours(stored.table("survival")["group"], colours)
    drawn = {group: palette[group] for group in dict.fromkeys(curves["group"])}
    risk_height = 22 * len(drawn) + 10
    figure = make_subplots(
        2,
        1,
        row_heights=[360, risk_height],
        vertical_spacing=95 / (455 + risk_height),
        subplot_titles=["", "Number at risk"],
    )
    figure.update_annotations(x=0, xanchor="left", font_size=13)
    for group, colour in drawn.items():
        steps, counts = curves[curves["group"] == group], at_risk[at_risk["group"] == group]
        steps = steps.iloc[[*range(0, len(steps) - 1, math.ceil(len(steps) / _MOST_STEPS)), -1]]
        percent = 100 * steps[["survival", "low", "high"]]
        name = plain(group)
        shared = {"legendgroup": name, "line_shape": "hv"}
        if len(drawn) <= len(PALETTE):
            figure.add_traces(band(steps["months"], percent["low"], percent["high"], colour, **shared))
        figure.add_scatter(
            x=steps["months"],
            y=percent["survival"],
            name=name,
            mode="lines",
            line_color=colour,
            hovertemplate="%{y:.1f}% at %{x:.1f} months",
            **shared,
        )
        figure.add_scatter(
            x=counts["months"],
            y=[name] * len(counts),
            text=[f"{count:,}" for count in counts["at_risk"]],
            mode="text",
            textfont_color=colour,
            cliponaxis=False,
            hoverinfo="skip",
            showlegend=False,
            legendgroup=name,
            row=2,
            col=1,
        )
    end = max([12, *curves["months"]])
    figure.update_xaxes(range=[-0.03 * end, 1.03 * end], tick0=0, dtick=12 if end > 30 else 3)
    figure.update_xaxes(visible=False, matches="x", row=2)
    figure.update_yaxes(
        type="category",
        range=[len(drawn) - 0.5, -0.5],
        showgrid=False,
        showline=False,
        ticklabelstandoff=14,
        row=2,
    )
    figure.update_layout(height=555 + risk_height, margin_b=30, yaxis_range=[0, 102], legend_tracegroupgap=0)
    return styled(figure, title, x=f"Months since {origin}", y="Alive (%), with 95% interval")


def _interval_rows(
    figure: go.Figure, rows: pd.DataFrame, ends: Sequence[str], palette: Mapping[str, str], at: dict[str, int]
) -> None:
    """A line a group: a dot at the column ends[0], and whiskers to ends[1] and ends[2]."""
    for group, row in rows.groupby("group", sort=False):
        middle, low, high = (row[end] for end in ends)
        figure.add_scatter(
            x=middle,
            y=[plain(group)],
            error_x=_whiskers(middle, low, high, palette[group]),
            mode="markers",
            marker={"color": palette[group], "size": 10},
            hovertemplate="%{y}: %{x:.3~f}<extra></extra>",
            showlegend=False,
            **at,
        )
    figure.update_yaxes(type="category", range=[len(rows) - 0.4, -0.6], showgrid=False, **at)


def survival_summary_figure(
    stored: Stored, *, title: str = "Mean and 2-year survival, with 95% intervals", colours: Names = None
) -> go.Figure:
    table = stored.table("survival")
    palette = group_colours(table["group"], colours)
    limit = table["restricted_to_months"].max()
    panels = {
        "restricted_mean_months": (f"Mean survival within the first {limit:.0f} months", 1),
        "survival_2y": ("Alive at 2 years (%)", 100),
    }
    figure, places = _panels(["", ""], 2, 32 * len(table))
    for (column, (label, scale)), at in zip(panels.items(), places, strict=True):
        ends = [column, f"{column}_low", f"{column}_high"]
        _interval_rows(figure, (scale * table[ends]).assign(group=table["group"]), ends, palette, at)
        figure.update_xaxes(title_text=label, rangemode="tozero", **at)
    return styled(figure.update_layout(margin_t=70, height=130 + 32 * len(table)), title)


def trajectories_figure(
    stored: Stored,
    *,
    title: str = "Course of each group: means with 95% intervals",
    labels: Names = None,
    colours: Names = None,
) -> go.Figure:
    """A panel a measure. The stretch from onset is dotted, since its start is assumed, not measured."""
    table = stored.table("trajectories")
    palette = group_colours(table["group"], colours)
    measures = list(dict.fromkeys(table["measure"]))
    columns = 2 if len(measures) in (2, 4) else 3
    figure, places = _panels([plain((labels or {}).get(name, name)) for name in measures], columns, 190)
    named: set[str] = set()
    for measure, at in zip(measures, places, strict=True):
        for group, rows in table[table["measure"] == measure].groupby("group", sort=False):
            traces = _course_traces(rows, plain(group), palette[group], in_legend=group not in named)
            figure.add_traces(traces, rows=at["row"], cols=at["col"])
            named.add(group)
    for at in places[-columns:]:
        figure.update_xaxes(title_text="Months since time point 1", **at)
    return styled(figure.update_layout(legend_tracegroupgap=0), title)


def _course_traces(rows: pd.DataFrame, name: str, colour: str, *, in_legend: bool) -> list[go.Scatter]:
    seen, from_onset = rows[rows["point"] > 0], rows[rows["point"] <= 1]
    notes = [
        f"n = {n}" + ("" if math.isnan(slope) else f", {slope:+.2f} a month since the point before")
        for n, slope in zip(seen["n"], seen["slope"], strict=True)
    ]
    return [
        *band(seen["months"], seen["low"], seen["high"], colour, legendgroup=name),
        go.Scatter(
            x=from_onset["months"],
            y=from_onset["mean"],
            mode="lines",
            line={"color": colour, "dash": "dot", "width": 1.5},
            hoverinfo="skip",
            legendgroup=name,
            showlegend=False,
        ),
        go.Scatter(
            x=seen["months"],
            y=seen["mean"],
            text=notes,
            name=name,
            mode="lines+markers",
            line_color=colour,
            marker_size=5,
            hovertemplate="%{y:.1f} at %{x:.1f} months<br>%{text}",
            legendgroup=name,
            showlegend=in_legend,
        ),
    ]


def characteristics_figure(
    stored: Stored,
    *,
    title: str = "Characteristics: shares, or medians with quartiles; p corrected by Holm",
    labels: Names = None,
    colours: Names = None,
) -> go.Figure:
    table, tests = stored.table("characteristics"), stored.table("characteristic_tests")
    palette = group_colours(table["group"], colours)
    names = {**_TRAITS, **(labels or {})}
    titles = [
        f"{plain(names.get(row.variable, row.variable))}<br>{row.test}: {_p_text(row.p_holm)}"
        for row in tests.itertuples()
    ]
    figure, places = _panels(titles, 2, 170)
    for variable, at in zip(tests["variable"], places, strict=True):
        rows = table[table["variable"] == variable]
        if rows["level"].isna().all():
            _interval_rows(figure, rows, ["median", "q1", "q3"], palette, at)
            continue
        for group, shares in rows.groupby("group", sort=False):
            figure.add_bar(
                x=[plain(level) for level in shares["level"]],
                y=shares["percent"],
                name=plain(group),
                marker_color=palette[group],
                hovertemplate="%{x}: %{y:.1f}%",
                showlegend=not any(bar.name == plain(group) for bar in figure.data),
                **at,
            )
        figure.update_xaxes(type="category", **at).update_yaxes(ticksuffix="%", **at)
    return styled(figure, title)


def indices_figure(
    table: pd.DataFrame, by: str, *, chosen: object = None, title: str = "How distinct the groups are"
) -> go.Figure:
    """A panel an index, a bar for each row of `table`. The row whose `by` is `chosen` stands out."""
    figure, places = _panels(list(_INDICES.values()), 3, 240)
    for index, at in zip(_INDICES, places, strict=True):
        figure.add_bar(
            x=[plain(name) for name in table[by]],
            y=table[index],
            marker_color=[PALETTE[0] if chosen in (None, name) else MUTED for name in table[by]],
            texttemplate="%{y:,.0f}" if index == "calinski_harabasz" else "%{y:.2f}",
            textposition="outside",
            cliponaxis=False,
            hoverinfo="skip",
            showlegend=False,
            **at,
        )
    figure.update_xaxes(type="category", title_text=plain(by)).update_yaxes(zeroline=True, zerolinecolor=GRID)
    return styled(figure.update_annotations(yshift=12), title)
