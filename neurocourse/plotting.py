"""What every method's figures.py shares: its input, one palette and one look.

The gateway draws figures, so a figures.py loads no numba, scipy, scikit-learn or lifelines.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#6B6B6B", "#C7B800")
INK = "#1F2933"
MUTED = "#9AA5B1"
GRID = "#E4E7EB"

_AXIS = {
    "gridcolor": GRID,
    "linecolor": MUTED,
    "zeroline": False,
    "automargin": True,
    "ticklabelstandoff": 4,
    "title": {"font": {"size": 13}},
}
_TEMPLATE = {
    "layout": {
        "colorway": PALETTE,
        "font": {"family": "-apple-system, Segoe UI, Roboto, Arial, sans-serif", "size": 13, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "title": {"x": 0, "xref": "container", "pad": {"l": 12}, "font": {"size": 16}},
        "margin": {"l": 60, "r": 20, "t": 70, "b": 50},
        "legend": {"title": {"font": {"size": 13}}},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


@dataclass(frozen=True)
class Stored:
    """A finished job as it was saved: all that a figure may draw on."""

    params: Mapping[str, Any]
    result: Mapping[str, Any]
    table: Callable[[str], pd.DataFrame]
    participant: str | None = None
    """Whom the reader asked to see, in a figure that shows people one by one."""
    options: Mapping[str, str] = field(default_factory=dict)
    """What else the reader chose. A figure offers its choices in `layout.meta`."""
    arrays: Callable[[], Mapping[str, NDArray[Any]]] = dict
    """The outcome's `model`, for what is no table, such as an image."""


Draw = Callable[[Stored], go.Figure]


def styled(figure: go.Figure, title: str, *, x: str | None = None, y: str | None = None) -> go.Figure:
    """Give a figure the shared look, a title and axis labels (with their units)."""
    figure.update_layout(template=_TEMPLATE, title_text=title)
    if x is not None:
        figure.update_layout(xaxis_title_text=x)
    if y is not None:
        figure.update_layout(yaxis_title_text=y)
    return figure


def plain(text: object) -> str:
    """Users' text for a label. Plotly reads a subset of HTML there, links included."""
    return str(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def translucent(colour: str, opacity: float) -> str:
    """A palette colour for an interval's band."""
    red, green, blue = (int(colour[start : start + 2], 16) for start in (1, 3, 5))
    return f"rgba({red},{green},{blue},{opacity})"
