"""What the figures of a series share."""

from neurocourse.plotting import Stored, plain

LEGEND_BELOW = {
    "orientation": "h",
    "yref": "container",
    "y": 0,
    "yanchor": "bottom",
    "x": 0,
    "traceorder": "normal",
}


def in_units(job: Stored, text: str | None = None) -> str:
    """An axis title: the text, by default the series' name, and the series' unit."""
    unit, text = job.result["unit"], text or job.params["series"]
    return plain(f"{text} ({unit})" if unit else text)
