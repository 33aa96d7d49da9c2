"""The result tables of a recording, with the same columns and types whatever it holds."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurocourse.emg.recording import Floats

_CONDITION = {"side": "str", "position": "str", "movement": "str"}
_RESPONSE = _CONDITION | {"eye": "str", "component": "str"}
_MEASURES = dict.fromkeys(("onset_ms", "duration_ms", "area_mv_ms"), "float64")
_TRIAL = {"trial": "int64", "time_s": "float64"}
_TRACE = {"eye": "str", "time_ms": "float64", "value": "float64"}

TYPES = {
    "stimuli": _TRIAL | {"label": "str"} | _CONDITION,
    "markers": {"time_s": "float64", "text": "str"},
    "responses": _TRIAL
    | _RESPONSE
    | {"present": "bool", "rejected": "bool", "reason": "str"}
    | _MEASURES
    | {"peak_to_peak_mv": "float64", "edited": "bool"},
    "averages": _RESPONSE
    | dict.fromkeys(("trials", "kept", "responded"), "int64")
    | dict.fromkeys(("shortest_ms", "median_ms", "median_low_ms", "median_high_ms"), "float64")
    | _MEASURES
    | {"edited": "bool"},
    "features": {"name": "str", "value": "float64", "recorded": "bool"},
    "latencies": {
        "measure": "str",
        "side": "str",
        "value_ms": "float64",
        "limit_ms": "float64",
        "status": "str",
    },
    "gains": {"movement": "str", "gain": "float64", "low": "float64", "high": "float64"},
    "sweeps": {"trial": "int64"} | _TRACE,
    "average_traces": {"condition": "str"} | _TRACE,
}

_SHOWN_FROM_MS = -20.0
_POINTS_PER_SWEEP = 500
_POINTS_IN_ALL = 200_000


def from_columns(name: str, columns: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(
        {column: pd.Series(columns[column], dtype=kind) for column, kind in TYPES[name].items()}
    )


def from_rows(name: str, rows: Iterable[Sequence[Any]]) -> pd.DataFrame:
    columns = list(zip(*rows, strict=True)) or [()] * len(TYPES[name])
    return from_columns(name, dict(zip(TYPES[name], columns, strict=True)))


def traces(name: str, keys: Sequence[Any], eye: str | None, time_ms: Floats, values: Floats) -> pd.DataFrame:
    """Traces as points to draw. Where there are too many, each run of samples gives its largest."""
    shown = time_ms >= _SHOWN_FROM_MS
    time_ms, values = time_ms[shown], values[:, shown]
    run = -(-time_ms.size // min(_POINTS_PER_SWEEP, _POINTS_IN_ALL // max(len(keys), 1)))
    points = time_ms.size // run
    runs = np.abs(values[:, : points * run]).reshape(len(values), points, run)
    at = runs.argmax(axis=2) + run * np.arange(points)
    key, kind = next(iter(TYPES[name].items()))
    columns = {
        key: pd.array(keys, dtype=kind).take(np.arange(len(keys)).repeat(points)),
        "eye": pd.array([eye], dtype="str").take(np.zeros(at.size, dtype=int)),
        "time_ms": time_ms[at].ravel().round(3),
        "value": np.take_along_axis(values, at, axis=1).ravel().round(7),
    }
    return from_columns(name, columns)
