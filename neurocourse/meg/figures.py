"""Figures of MEG uploads and of `meg-classifier`."""

from __future__ import annotations

from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from neurocourse.meg.schema import REGIONS, UNITS
from neurocourse.plotting import INK, MUTED, PALETTE, Draw, Stored, plain, styled


def waveforms(job: Stored) -> go.Figure:
    rows = job.table("waveforms")
    sensor = "grad" if (rows["sensor"] == "grad").any() else "mag"
    rows, conditions = rows[rows["sensor"] == sensor], list(job.result["trials"])
    figure = make_subplots(
        4, 2, shared_xaxes="all", shared_yaxes="all", subplot_titles=REGIONS, vertical_spacing=0.07
    )
    for (region, condition), own in rows.groupby(["region", "condition"]):
        (row, column), number = divmod(REGIONS.index(region), 2), conditions.index(condition)
        figure.add_scatter(
            x=own["time_ms"],
            y=own["rms"],
            mode="lines",
            line={"color": PALETTE[number % len(PALETTE)], "width": 1.5},
            name=plain(condition),
            legendgroup=str(number),
            showlegend=region == rows["region"].iloc[0],
            row=row + 1,
            col=column + 1,
        )
    figure.update_xaxes(title_text="ms after the stimulus", row=4).update_yaxes(
        title_text=UNITS[sensor], col=1
    )
    kind = "gradiometers" if sensor == "grad" else "magnetometers"
    return styled(figure, f"Root mean square of each region's {kind}").update_layout(height=720)


def _cell_map(job: Stored, values: Any, marked: str, text: list[str], **colours: Any) -> go.Figure:
    """Regions down, conditions and windows across. A star marks a cell whose `marked` is at most 0.05."""
    cells = job.table("cells")
    regions = cells["region"].unique()
    across, shape = cells[cells["region"] == regions[0]], (len(regions), -1)
    labels = [label + "*" * bool(p <= 0.05) for label, p in zip(text, cells[marked], strict=True)]
    heatmap = go.Heatmap(
        x=[across["condition"].map(plain).tolist(), (across["window"] + " ms").tolist()],
        y=list(regions),
        z=np.reshape(values, shape).tolist(),
        text=np.reshape(labels, shape).tolist(),
        texttemplate="%{text}",
        hovertemplate="%{y}, %{x}: %{text}<extra></extra>",
        showscale=False,
        xgap=1,
        ygap=1,
        **colours,
    )
    return go.Figure(heatmap).update_yaxes(autorange="reversed", showgrid=False).update_xaxes(showgrid=False)


def accuracy(job: Stored) -> go.Figure:
    values = job.table("cells")["balanced_accuracy"].to_numpy()
    figure = _cell_map(
        job, values, "corrected_p", [f"{each:.0%}" for each in values], colorscale="Blues", zmin=0.5, zmax=1
    )
    return styled(figure, "Balanced accuracy, leaving one out (* corrected p ≤ 0.05)")


def differences(job: Stored) -> go.Figure:
    ratios = job.table("cells")["ratio"].to_numpy()
    text = [f"{each:.2f}" for each in ratios]
    figure = _cell_map(job, np.log2(ratios), "ratio_q_value", text, colorscale="RdBu_r", zmin=-1, zmax=1)
    groups = plain(f"{job.result['positive']} over {job.result['negative']}")
    return styled(figure, f"Ratio of amplitudes, {groups} (* q ≤ 0.05)")


def permutations(job: Stored) -> go.Figure:
    rows, best = job.table("permutations"), job.result["best"]["balanced_accuracy"]["value"]
    bars = go.Bar(
        x=rows["best_balanced_accuracy"], y=rows["count"], marker_color=MUTED, name="Shuffled groups"
    )
    figure = go.Figure(bars).update_xaxes(tickformat=".0%", range=[min(0.45, best - 0.05), 1.05])
    figure.add_vline(
        best, line_color=PALETTE[5], annotation_text="Real groups", annotation_position="top left"
    )
    title = f"The best of {job.result['cells']} cells, with shuffled groups (p = {job.result['permutation_p']:.2g})"
    return styled(figure, title, x="Balanced accuracy", y="Shuffles")


def scores(job: Stored) -> go.Figure:
    people, figure = job.table("participants"), go.Figure()
    for colour, side in zip((PALETTE[5], PALETTE[0]), ("positive", "negative"), strict=True):
        own = people[people["group"] == job.result[side]]
        name, codes = plain(job.result[side]), own["participant"].map(plain)
        figure.add_box(
            x=own["nested_score"], name=name, text=codes, boxpoints="all", pointpos=0, marker_color=colour
        )
    figure.add_vline(0, line={"color": INK, "width": 1, "dash": "dot"}).update_yaxes(type="category")
    above = plain(f"Score; above 0 predicts {job.result['positive']}")
    return styled(figure, "Each person's score from a search that never saw them", x=above).update_layout(
        showlegend=False
    )


FIGURES: dict[str, Draw] = {
    "waveforms": waveforms,
    "accuracy": accuracy,
    "permutations": permutations,
    "scores": scores,
    "differences": differences,
}
