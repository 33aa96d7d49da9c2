"""Figures of the three ALS analyses, drawn from a stored result."""

from __future__ import annotations

import textwrap
from functools import partial

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from neurocourse.als.scale import FEATURE_MAXIMUM
from neurocourse.als.schema import CENSORED, DIED, HORIZONS_MONTHS, PREDICTED
from neurocourse.als.wording import FEATURE_LABELS
from neurocourse.errors import InputError
from neurocourse.groups import figures as groups
from neurocourse.plotting import INK, MUTED, PALETTE, Draw, Stored, plain, styled, translucent

_PATTERNS_SHOWN = 14
_SHADES = [[0, "#FFFFFF"], [1, PALETTE[4]]]


def _label(name: str, unit: str | None) -> str:
    label = FEATURE_LABELS.get(name, name)
    if name in FEATURE_MAXIMUM:
        return f"{label[0].upper()}{label[1:]} (0–{FEATURE_MAXIMUM[name]})"
    return f"{label} ({unit})" if unit else label


def _colours(stored: Stored) -> dict[str, str]:
    return groups.group_colours(stored.result["states"]) | {DIED: INK, CENSORED: MUTED}


def trajectories(stored: Stored) -> go.Figure:
    features, units = stored.result["method"]["features"], stored.result["units"]
    colours = groups.group_colours(group["name"] for group in stored.result["groups"])
    labels = {name: _label(name, units.get(name)) for name in features}
    return groups.trajectories_figure(stored, labels=labels, colours=colours)


def survival(stored: Stored) -> go.Figure:
    origin = "the first visit" if stored.params["survival_from"] == "first visit" else "time point 3"
    return groups.survival_figure(stored, title="Survival by progression group", origin=origin)


def characteristics(stored: Stored) -> go.Figure:
    labels = {
        f"{name} at first visit": f"{_label(name, unit)} at first visit"
        for name, unit in {"total": None, **stored.result["units"]}.items()
    }
    labels["total slope"] = "Slope over points 1–3 (points/month)"
    labels["delta_frs"] = "Loss since onset (points/month)"
    colours = groups.group_colours(group["name"] for group in stored.result["groups"])
    return groups.characteristics_figure(stored, labels=labels, colours=colours)


def indices(stored: Stored) -> go.Figure:
    return groups.indices_figure(stored.table("indices"), "k", chosen=stored.result["method"]["k"])


def patterns(stored: Stored) -> go.Figure:
    """The patterns whose shares differ most between the groups."""
    table = stored.table("pattern_groups")
    shares = 100 * table.pivot(index="pattern", columns="group", values="share")[table["group"].unique()]
    shares = shares.loc[(shares.max(axis=1) - shares.min(axis=1)).nlargest(_PATTERNS_SHOWN).index]
    words = stored.table("patterns").set_index("pattern")["description"][shares.index]
    rows = ["<br>".join(map(plain, textwrap.wrap(line, 75, max_lines=3, placeholder=" …"))) for line in words]
    figure = go.Figure(_heatmap(shares.reset_index(drop=True)).update(texttemplate="%{z:.0f}%"))
    figure.update_yaxes(
        autorange="reversed", tickvals=list(range(len(rows))), ticktext=rows, tickfont_size=12
    )
    figure.update_xaxes(side="top")
    figure.update_layout(height=150 + 46 * len(rows), margin_t=100)
    return styled(figure, "Patterns that set the groups apart: the share of each group that follows them")


def _heatmap(percent: pd.DataFrame) -> go.Heatmap:
    return go.Heatmap(
        z=percent.to_numpy().tolist(),
        x=list(percent.columns),
        y=list(percent.index),
        zmin=0,
        zmax=100,
        colorscale=_SHADES,
        showscale=False,
        xgap=2,
        ygap=2,
        textfont_color=INK,
        hoverinfo="skip",
    )


def sankey(stored: Stored) -> go.Figure:
    flows, colours = stored.table("transitions").query("n > 0"), _colours(stored)
    nodes: list[tuple[str, str, int, float]] = []
    for side in ("from", "to"):
        sizes = flows.groupby(side)["n"].sum().reindex(list(colours)).dropna()
        # Centres, top to bottom in the groups' own order, with a tenth of the height for gaps.
        shares = 0.9 * sizes / sizes.sum() + 0.1 / len(sizes)
        nodes += [
            (side, *node)
            for node in zip(sizes.index, sizes.astype(int), shares.cumsum() - shares / 2, strict=True)
        ]
    position = {node[:2]: number for number, node in enumerate(nodes)}
    diagram = go.Sankey(
        arrangement="fixed",
        valueformat=",d",
        textfont={"color": INK, "size": 13},
        node={
            "label": [f"{name} ({size:,})" for _, name, size, _ in nodes],
            "color": [colours[name] for _, name, _, _ in nodes],
            "x": [0.001 if side == "from" else 0.999 for side, *_ in nodes],
            "y": [centre for *_, centre in nodes],
            "pad": 10,
            "line_width": 0,
        },
        link={
            "source": [position["from", name] for name in flows["from"]],
            "target": [position["to", name] for name in flows["to"]],
            "value": flows["n"].tolist(),
            "color": [translucent(colours[name], 0.35) for name in flows["from"]],
        },
    )
    figure = go.Figure(diagram).update_layout(height=560, margin={"t": 90, "l": 30, "r": 30})
    for x, anchor, heading in (
        (0, "left", "Group at time points 1–3"),
        (1, "right", "State at time points 3–5"),
    ):
        figure.add_annotation(x=x, y=1.02, xanchor=anchor, yanchor="bottom", text=heading, showarrow=False)
    return styled(figure, "Where each group's patients went")


def transitions(stored: Stored) -> go.Figure:
    table, states = stored.table("transitions"), stored.result["states"]
    cells = table.pivot(index="from", columns="to").reindex(states)
    percent, counts = (cells[name][[*states, DIED]] for name in ("probability", "n"))
    text = [
        [f"n = {n}" if pd.isna(p) else f"<b>{p:.0%}</b><br>n = {n}" for p, n in zip(*row, strict=True)]
        for row in zip(percent.to_numpy(), counts.to_numpy(), strict=True)
    ]
    figure = go.Figure(_heatmap(100 * percent.fillna(0)).update(text=text, texttemplate="%{text}"))
    figure.update_yaxes(autorange="reversed", showgrid=False).update_xaxes(showgrid=False)
    title = "Transition probabilities, allowing for dropout"
    return styled(figure, title, x="State at time points 3–5", y="Group at time points 1–3")


def transition_survival(stored: Stored) -> go.Figure:
    """A panel for each first group, in which a curve has the colour of the state that it led to."""
    curves, colours = stored.table("survival_curves"), _colours(stored)
    sizes = stored.table("survival").set_index("group")["n"]
    starts = list(dict.fromkeys(name.split(" → ")[0] for name in curves["group"]))
    columns = min(2, len(starts))
    rows = -(-len(starts) // columns)
    titles = [f"From {start}" for start in starts]
    figure = make_subplots(rows, columns, subplot_titles=titles, vertical_spacing=0.3 / rows)
    for name, curve in curves.groupby("group", sort=False):
        start, end = name.split(" → ")
        at = {"row": starts.index(start) // columns + 1, "col": starts.index(start) % columns + 1}
        percent = 100 * curve[["survival", "low", "high"]]
        for edge in groups.band(
            curve["months"], percent["low"], percent["high"], colours[end], line_shape="hv"
        ):
            figure.add_trace(edge, **at)
        line = {"color": colours[end], "shape": "hv"}
        figure.add_scatter(
            x=curve["months"],
            y=percent["survival"],
            mode="lines",
            line=line,
            name=f"{name} ({sizes[name]:,})",
            **at,
        )
    figure.update_xaxes(title_text="Months since time point 5", range=[0, curves["months"].max()], dtick=12)
    figure.update_yaxes(range=[0, 102]).update_yaxes(title_text="Alive (%)", col=1)
    figure.update_annotations(font_size=13)
    return styled(
        figure.update_layout(height=140 + 300 * rows, legend_traceorder="normal"),
        "Survival by transition, with 95% intervals",
    )


def calibration(stored: Stored, *, when: str) -> go.Figure:
    table = stored.table("calibration")
    figure = go.Figure()
    figure.add_scatter(
        x=[0, 100], y=[0, 100], mode="lines", line={"color": MUTED, "dash": "dot"}, name="Perfect"
    )
    figure.add_scatter(
        x=100 * table["predicted"],
        y=100 * table["observed"],
        customdata=table["n"],
        mode="lines+markers",
        line_color=PALETTE[0],
        name="Held-out patients",
        hovertemplate="Forecast %{x:.0f}%, observed %{y:.0f}% (%{customdata:,} forecasts)<extra></extra>",
    )
    title = f"Calibration of next-state forecasts made {when}"
    return styled(figure, title, x="Forecast probability (%)", y="Observed frequency (%)")


def patient(stored: Stored) -> go.Figure:
    """The patient asked for, or else the first who has a prediction."""
    people = stored.table("participants")
    people = people[people["status"] == PREDICTED]
    if stored.participant is not None:
        people = people[people["participant"] == stored.participant]
    if people.empty:
        raise InputError("This job has no prediction for that participant.")
    person, colours = people.iloc[0], _colours(stored)
    states, curve = (
        table[table["participant"] == person["participant"]]
        for table in map(stored.table, ("next_states", "survival_curves"))
    )
    titles = ["Next state", "Score if alive, with 90% interval", "Survival, with 95% interval"]
    figure = make_subplots(1, 3, subplot_titles=titles, horizontal_spacing=0.09)
    bars = {
        "marker_color": [colours[name] for name in states["state"]],
        "texttemplate": "%{y:.0f}%",
        "name": "",
    }
    figure.add_bar(x=states["state"], y=100 * states["probability"], textposition="outside", **bars)
    score = pd.DataFrame(
        [(0, *[person["score"]] * 3)]
        + [(at, *(person[f"score_{at}m{end}"] for end in ("", "_low", "_high"))) for at in HORIZONS_MONTHS]
    )
    alive = pd.DataFrame([(0, 1, 1, 1), *curve[["months", "survival", "low", "high"]].to_numpy()]) * [
        1,
        100,
        100,
        100,
    ]
    for column, estimates in ((2, score), (3, alive))[: 1 + (len(curve) > 0)]:
        line = go.Scatter(
            x=estimates[0], y=estimates[1], mode="lines+markers", line_color=PALETTE[0], name=""
        )
        for trace in (*groups.band(estimates[0], estimates[2], estimates[3], PALETTE[0]), line):
            figure.add_trace(trace, row=1, col=column)
        figure.update_xaxes(title_text="Months since the visit", dtick=6 * (column - 1), col=column)
    name = stored.result["score"]
    limits = [0, FEATURE_MAXIMUM[name] * 1.04] if name in FEATURE_MAXIMUM else None
    figure.update_yaxes(title_text="Probability (%)", range=[0, 108], col=1)
    figure.update_yaxes(title_text=plain(_label(name, stored.result["unit"])), range=limits, col=2)
    figure.update_yaxes(title_text="Alive (%)", range=[0, 104], col=3)
    figure.update_annotations(font_size=13).update_layout(showlegend=False, margin_t=90)
    group = "" if pd.isna(person["progression"]) else f"group {person['progression']}, "
    return styled(
        figure,
        f"{plain(person['participant'])} on {person['as_of']:%Y-%m-%d}: {group}state {person['state']}",
    )


FIGURES: dict[str, Draw] = {
    "trajectories": trajectories,
    "survival": survival,
    "survival_summary": groups.survival_summary_figure,
    "characteristics": characteristics,
    "patterns": patterns,
    "indices": indices,
    "sankey": sankey,
    "transitions": transitions,
    "transition_survival": transition_survival,
    "forecast_calibration": partial(calibration, when="from the first window"),
    "patient": patient,
    "calibration": partial(calibration, when="at later visits"),
}
