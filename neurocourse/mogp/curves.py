"""Fitted clusters, back in ALSFRS-R points and months."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from neurocourse.als.scale import MAXIMUM
from neurocourse.groups.tables import floats, typed_table
from neurocourse.mogp.courses import Courses
from neurocourse.mogp.mixture import Cluster
from neurocourse.mogp.process import LENGTHSCALES, Floats, Timeline
from neurocourse.mogp.schema import FEWEST_FOR_A_CURVE

_POINTS = 50
_CURVES = {"method": "str", "group": "str", "n": "int64", **floats("months", "total", "low", "high")}
_CLUSTERS = {"cluster": "str", "n": "int64", **floats("months_to_half", "noise_sd", "lengthscale_months")}


def _curve(courses: Courses, cluster: Cluster) -> Floats:
    """Rows of months, total and the range of 95% of scores, for as long as enough members were followed."""
    process, (mean, sd) = cluster.process, courses.standard
    end = np.sort(courses.last_years[cluster.members])[-FEWEST_FOR_A_CURVE]
    timeline = Timeline(np.linspace(0, end, _POINTS))
    margin = 1.96 * np.sqrt(process.variance(timeline) + process.noise)
    totals = mean + sd * (process.curve(timeline)[:, None] + np.outer(margin, [0, -1, 1]))
    return np.column_stack([12 * timeline.years, totals.clip(0, MAXIMUM["total"])])


def curves_table(courses: Courses, methods: Mapping[str, Mapping[str, Cluster]]) -> pd.DataFrame:
    rows = (
        (method, name, len(cluster.members), *point)
        for method, clusters in methods.items()
        for name, cluster in clusters.items()
        if len(cluster.members) >= FEWEST_FOR_A_CURVE
        for point in _curve(courses, cluster).tolist()
    )
    return typed_table(rows, _CURVES)


def _months_to_half(curve: Floats) -> float:
    half = MAXIMUM["total"] / 2
    below = int((curve[:, 1] <= half).argmax())
    around = curve[[below, below - 1]]
    return float(np.interp(half, around[:, 1], around[:, 0])) if below else np.nan


def clusters_table(courses: Courses, clusters: Mapping[str, Cluster]) -> pd.DataFrame:
    def describe(cluster: Cluster) -> tuple[float, float, float]:
        if len(cluster.members) < FEWEST_FOR_A_CURVE:
            return np.nan, np.nan, np.nan
        noise_sd = courses.standard[1] * np.sqrt(cluster.process.noise)
        return _months_to_half(_curve(courses, cluster)), noise_sd, 12 * LENGTHSCALES[cluster.process.scale]

    return typed_table(((name, len(c.members), *describe(c)) for name, c in clusters.items()), _CLUSTERS)
