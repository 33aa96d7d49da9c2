"""Figures of `cohort-comparison`."""

import numpy as np
import plotly.graph_objects as go

from neurocourse.cosinor.figures import evenly
from neurocourse.groups.figures import band
from neurocourse.plotting import MUTED, PALETTE, Draw, Stored, plain, styled
from neurocourse.series.figures import LEGEND_BELOW, in_units

_MOST_POINTS = 1000


def qq(job: Stored) -> go.Figure:
    rows = evenly(job.table("quantiles"), _MOST_POINTS)
    first, second = (cohort["cohort"] for cohort in job.result["cohorts"])
    ends = [rows[["first", "second"]].min().min(), rows[["first", "second"]].max().max()]
    # Near either end the band has no limit, so it runs to the plot's edge.
    figure = go.Figure(
        band(
            rows["second"], rows["first_low"].fillna(ends[0]), rows["first_high"].fillna(ends[1]), PALETTE[0]
        )
    )
    figure.add_scatter(
        x=ends, y=ends, mode="lines", line={"color": MUTED, "dash": "dash"}, name="Equal distributions"
    )
    figure.add_scatter(
        x=rows["second"],
        y=rows["first"],
        mode="markers",
        marker_color=PALETTE[0],
        name="Quantiles, with a 95% band",
    )
    figure.update_layout(legend=LEGEND_BELOW, margin_b=90, height=520)
    return styled(
        figure, f"Quantiles of {plain(job.result['series'])}", x=in_units(job, second), y=in_units(job, first)
    )


def distributions(job: Stored) -> go.Figure:
    people, reference = job.table("participants"), job.params.get("reference")
    figure = go.Figure()
    for place, cohort in enumerate(job.result["cohorts"]):
        given = place == 1 and isinstance(reference, dict)
        values = np.sort(
            reference["values"]
            if given and reference
            else people[people["cohort"] == cohort["cohort"]]["value"]
        )
        ranks = (
            np.unique(np.linspace(0, len(values), _MOST_POINTS).astype(int))
            if len(values)
            else np.zeros(0, int)
        )
        figure.add_scatter(
            x=values[np.maximum(ranks - 1, 0)],
            y=100 * ranks / max(len(values), 1),
            mode="lines",
            line={"shape": "hv", "color": PALETTE[place]},
            name=f"{plain(cohort['cohort'])} ({len(values):,})",
        )
    figure.update_layout(legend=LEGEND_BELOW, margin_b=90)
    title = f"Distributions (Kolmogorov-Smirnov D = {job.result['ks']:.2f}, p = {job.result['p']:.2g})"
    return styled(figure, title, x=in_units(job), y="People at or below (%)")


FIGURES: dict[str, Draw] = {"qq": qq, "distributions": distributions}
