"""Figures of `blink-classifier` and `blink-score`."""

import numpy as np
import plotly.graph_objects as go

from neurocourse.errors import InputError
from neurocourse.plotting import INK, MUTED, PALETTE, Draw, Stored, plain, styled, translucent

_OBSERVED = PALETTE[5]
_MOST_DOTS = 500
_MOST_FEATURES = 15
_MODELS = {
    "adaboost": "AdaBoost",
    "knn": "Nearest neighbours",
    "svm": "Support vector machine",
    "random_forest": "Random forest",
    "neural_network": "Neural network",
}


def _direction(stored: Stored) -> str:
    return f"below 0: {plain(stored.result['negative'])}; above 0: {plain(stored.result['positive'])}"


def _mark(figure: go.Figure, at: float, text: str, colour: str, dash: str, y: float = 1.0) -> None:
    figure.add_vline(at, line={"color": colour, "dash": dash, "width": 1.5})
    figure.add_annotation(
        x=at, y=y, yref="paper", yanchor="bottom", text=text, showarrow=False, font_color=colour
    )


def _colours(stored: Stored) -> dict[str, str]:
    """The negative group, then the positive. Colours go by the order of the names, as in other figures."""
    groups = stored.result["negative"], stored.result["positive"]
    return {group: PALETTE[sorted(groups).index(group)] for group in groups}


def scores(stored: Stored) -> go.Figure:
    people, figure = stored.table("participants"), go.Figure()
    colours = _colours(stored)
    groups = people["group"].where(people["group"].isin(colours), None)
    for group, colour in (*colours.items(), (None, PALETTE[6])):
        rows = people[groups.isna() if group is None else groups == group]
        if rows.empty:
            continue
        name = f"{'other or none' if group is None else plain(group)} (n = {len(rows):,})"
        box = go.Box(
            name=name, line={"color": colour, "width": 1}, fillcolor=translucent(colour, 0.1), orientation="h"
        )
        if len(people) <= _MOST_DOTS:
            box.update(
                x=rows["score"], text=rows["participant"].map(plain), hoverinfo="text+x", hoveron="points"
            )
            box.update(boxpoints="all", pointpos=0, jitter=0.7, marker={"size": 8, "opacity": 0.75})
        else:
            quantiles = rows["score"].quantile([0, 0.25, 0.5, 0.75, 1]).to_numpy()[:, None]
            box.update(
                dict(zip(("lowerfence", "q1", "median", "q3", "upperfence"), quantiles, strict=True)),
                y=[name],
            )
        figure.add_trace(box)
    figure.add_vline(0, line={"color": INK, "dash": "dot", "width": 1})
    figure.update_layout(showlegend=False, xaxis_range=[-1.08, 1.08], height=360)
    title = (
        "Each person's score, from a model that never saw them" if "fold" in people else "Each person's score"
    )
    return styled(figure, title, x=f"Score ({_direction(stored)})")


def permutations(stored: Stored) -> go.Figure:
    null, result = stored.table("permutations"), stored.result
    reached = null["accuracy"] >= result["accuracy"]
    bars = go.Bar(
        x=null["accuracy"], y=null["count"], width=0.85 / result["participants"], marker_line_width=0
    )
    figure = go.Figure(bars.update(marker_color=np.where(reached, _OBSERVED, MUTED)))
    _mark(figure, result["accuracy"], f"observed, p = {result['permutation_p']:.2g}", _OBSERVED, "solid")
    figure.update_layout(xaxis={"tickformat": ".0%", "range": [0, 1.08]}, height=380)
    title = f"What chance achieves: {null['count'].sum():,} runs with shuffled groups"
    return styled(figure, title, x="Accuracy of the whole nested procedure", y="Runs")


def importances(stored: Stored) -> go.Figure:
    table = stored.table("importances")
    means = table.groupby("feature")["importance"].mean()
    means = means[means > 0].sort_values(kind="stable").tail(_MOST_FEATURES)
    shown = table[table["feature"].isin(means.index)]
    figure = go.Figure()
    figure.add_bar(
        x=means,
        y=means.index.map(plain),
        orientation="h",
        name="mean",
        marker_color=translucent(PALETTE[0], 0.35),
    )
    figure.add_scatter(
        x=shown["importance"],
        y=shown["feature"].map(plain),
        text=shown["fold"].map("fold {}".format),
        mode="markers",
        name="one fold",
        marker={"color": PALETTE[0], "size": 7, "opacity": 0.7},
    )
    figure.update_layout(height=max(300, 150 + 26 * len(means)), yaxis_type="category")
    return styled(
        figure, "The features that the folds relied on", x="Importance (share of the model's weight)"
    )


def accuracy(stored: Stored) -> go.Figure:
    table = stored.table("metrics")
    rows = table[table["fold"].isin(["pooled", "leave-one-out"])].drop_duplicates(["model", "fold"])
    rows = rows.sort_values(["model", "fold"], ascending=[False, True])
    labels = rows["model"].map(_MODELS) + np.where(rows["fold"] == "pooled", "", ", leave-one-out")
    interval = {
        "array": rows["accuracy_high"] - rows["accuracy"],
        "arrayminus": rows["accuracy"] - rows["accuracy_low"],
    }
    marker = {"color": PALETTE[0], "size": 10}
    figure = go.Figure(
        go.Scatter(x=rows["accuracy"], y=labels, mode="markers", marker=marker, error_x=interval)
    )
    _mark(figure, stored.result["baseline_accuracy"], "always the larger group", PALETTE[6], "dash")
    figure.update_layout(xaxis={"tickformat": ".0%", "range": [0, 1.02]}, height=180 + 45 * len(rows))
    figure.update_yaxes(range=[-0.6, len(rows) - 0.4])
    return styled(figure, "Accuracy on held-out people", x="Accuracy, with its 95% interval")


def drivers(stored: Stored) -> go.Figure:
    table = stored.table("drivers")
    code = stored.participant or table["participant"].min()
    rows = table[(table["participant"] == code) & (table["rank"] <= _MOST_FEATURES)].iloc[::-1]
    if rows.empty:
        raise InputError("That participant has no score in this job.")
    labels = [
        f"{plain(name)} = {'missing' if np.isnan(value) else f'{value:.3g}'}{' *' * outside}"
        for name, value, outside in zip(
            rows["feature"], rows["value"], rows["outside_training_range"].tolist(), strict=True
        )
    ]
    negative, positive = _colours(stored).values()
    colours = np.where(rows["contribution"] > 0, positive, negative)
    figure = go.Figure(go.Bar(x=rows["contribution"], y=labels, orientation="h", marker_color=colours))
    figure.add_vline(0, line={"color": INK, "width": 1})
    figure.update_layout(height=max(260, 160 + 26 * len(rows)), yaxis_type="category")
    note = "<br>* outside the training range" * bool(rows["outside_training_range"].any())
    return styled(
        figure, f"What drove the score of {plain(code)}", x=f"Contribution ({_direction(stored)}){note}"
    )


FIGURES: dict[str, Draw] = {
    draw.__name__: draw for draw in (scores, permutations, importances, accuracy, drivers)
}
