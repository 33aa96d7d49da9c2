"""The overview's figure."""

from collections import Counter
from itertools import accumulate, cycle
from typing import Any

import plotly.graph_objects as go
from pydantic_core import from_json

from db.columns import from_days
from neurocourse.plotting import MUTED, PALETTE, plain, styled, translucent
from services.overview import Enrolment


def as_json(figure: go.Figure) -> dict[str, Any]:
    drawn: dict[str, Any] = from_json(figure.to_json())
    return drawn


def enrolment_chart(enrolment: Enrolment) -> dict[str, Any]:
    """Groups take their colours in the order of their names, as in the analyses' figures."""
    groups = enrolment.levels("group")
    colours: dict[str | None, str] = dict(zip(groups if len(groups) <= len(PALETTE) else [], cycle(PALETTE)))
    began: dict[str | None, Counter[int]] = {group: Counter() for group in (*colours, None)}
    for row in enrolment.rows:
        began[row["group"] if row["group"] in colours else None][row["day"]] += row["people"]
    days = sorted({row["day"] for row in enrolment.rows})
    margin = max(3, (days[-1] - days[0]) // 30) if days else 0
    days = [days[0] - margin, *days, days[-1] + margin] if days else []
    figure = go.Figure()
    for group, counts in began.items():
        if counts:
            colour = colours.get(group, MUTED if colours else PALETTE[0])
            name = plain(group) if group else "No group" if colours else "Everyone"
            figure.add_scatter(
                x=[from_days(day).isoformat() for day in days],
                y=list(accumulate(counts[day] for day in days)),
                name=f"{name} ({counts.total():,})",
                mode="lines",
                stackgroup="everyone",
                line={"color": colour, "shape": "hv"},
                fillcolor=translucent(colour, 0.25),
            )
    legend = {"orientation": "h", "y": 1, "yanchor": "bottom", "traceorder": "normal"}
    figure.update_layout(height=280, showlegend=True, legend=legend, hovermode="x unified", margin_b=40)
    figure.update_yaxes(dtick=1 if enrolment.total() < 6 else None)
    return as_json(styled(figure, "Enrolment", x="Start date", y="People"))
