"""Parameters and result of the `fatigue-phenotypes` analysis."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, model_validator

from neurocourse.cosinor.schema import Errors, WakeSources
from neurocourse.groups.schema import Summary
from neurocourse.outcome import Params, Result

_PAPER: dict[str, object] = {
    "errors": "independent",
    "outlier_distance": "curves",
    "outlier_fences": "both",
    "drop_outliers": True,
    "level": "mesor",
    "direction": "acrophase",
    "curve_span": "day",
    "curve_points": 100,
    "dtw_cost": "absolute",
    "linkage": "single",
    "cut_height": 50,
    "kmeans_on": "parameters",
}


class PhenotypeParams(Params):
    """Sort people into six fatigue phenotypes by the level and course of their day."""

    model_config = ConfigDict(json_schema_extra={"examples": [{}, {"preset": "paper"}]})

    preset: Literal["default", "paper"] = "default"
    """`paper` sets the published procedure. Any parameter that you also give wins."""
    min_days: int = Field(default=8, ge=3, le=3660)
    """Leave out people who rated fatigue on fewer days."""
    waking_hours: float = Field(default=16, ge=8, le=24)
    """The length of a waking day."""
    errors: Errors = "clustered"
    """`clustered` allows for a day's ratings moving together."""
    outlier_distance: Literal["ratings", "curves"] = "ratings"
    """Compare days by their ratings, or by a cosinor fitted to each day with three or more."""
    outlier_fences: Literal["upper", "both"] = "upper"
    """`both` also flags days that are unusually like the others."""
    drop_outliers: bool = False
    """Fit without the flagged days."""
    level: Literal["waking-mean", "mesor"] = "waking-mean"
    """What is cut at 2, 4 and 6. The MESOR leans on the night, which no one rates."""
    direction: Literal["slope", "acrophase"] = "slope"
    """Whose sign says rising or falling."""
    curve_span: Literal["waking", "day"] = "waking"
    """Cluster the curves over the waking hours, or over all 24."""
    curve_points: int = Field(default=17, ge=5, le=100)
    """Points on each curve for dynamic time warping (DTW)."""
    dtw_cost: Literal["squared", "absolute"] = "squared"
    """`squared` is the root of the summed squares, as in tslearn; `absolute` sums the gaps."""
    linkage: Literal["average", "complete", "single"] = "average"
    """How the distance between two clusters is measured."""
    clusters: int = Field(default=4, ge=1, le=12)
    """How many clusters to cut the DTW tree into."""
    cut_height: float | None = Field(default=None, gt=0)
    """Cut the tree at this distance instead."""
    typical_curve: Literal["mean", "dtw"] = "mean"
    """A cluster's mean at each hour, or its DTW barycentre, which takes seconds longer."""
    kmeans_on: Literal["curve", "parameters"] = "curve"
    """The fitted curve, or MESOR, amplitude and acrophase."""
    kmeans_k: int | None = Field(default=None, ge=2, le=12)
    """Null takes the k from 2 to 8 that three indices rank best."""
    resamples: int = Field(default=500, ge=50, le=5000)
    """How often each person's days are resampled to find `stability`."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("preset") != "paper":
            return given
        return _PAPER | ({"cut_height": None} if "clusters" in given else {}) | given


class Eligibility(Summary):
    """How many people are left after each step."""

    enrolled: int
    rated: int
    """Gave at least one fatigue rating."""
    enough_days: int
    fitted: int
    """Their rating times fix a curve."""
    phenotyped: int


class Outliers(Summary):
    days: int
    """Days that could be judged."""
    flagged: int
    weekday_share: float | None
    """The share of judged days from Monday to Friday that are flagged."""
    weekend_share: float | None
    p_value: float | None
    """For a difference between those shares, clustered by person."""


class Clustering(Summary):
    dtw_clusters: int
    kmeans_k: int
    crossed_clusters: int
    """Combinations of the two that occur."""
    agreement_with_phenotypes: float
    """The adjusted Rand index between crossed clusters and phenotypes: 1 is the same, 0 is chance."""
    tree_accuracy: float
    """The share of people whom the decision tree puts in their crossed cluster."""
    tree_held_out_accuracy: float
    """The same for people whom the tree was not fitted on. The clusters still come from everyone."""
    tree_baseline: float
    """The accuracy of always naming the largest cluster."""


class Depression(Summary):
    people: int
    p_value: float | None
    """The Fisher-Freeman-Halton test of class against phenotype."""
    upper_middle_odds_ratio: float | None
    """The paper's contrast: the odds of `depressed` in upper-middle falling over rising. Null if infinite."""
    upper_middle_low: float | None
    upper_middle_high: float | None
    upper_middle_p_value: float | None


class PhenotypeResult(Result):
    eligibility: Eligibility
    phenotypes: dict[str, int]
    """People with each phenotype."""
    stable: int
    """People whose phenotype holds in at least 80% of resamples."""
    direction_certain: int
    rhythmic: int
    """People with a daily rhythm, at a false discovery rate of 5%."""
    beats_line: int
    """People whose cosinor has a higher adjusted R² than a straight line."""
    wake_sources: WakeSources
    outliers: Outliers
    clustering: Clustering | None
    """Null with fewer than five different curves."""
    depression: Depression | None
    """Null if no one rated depression."""
