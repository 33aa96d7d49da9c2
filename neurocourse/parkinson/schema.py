"""Parameters and result of `pd-dynamics`."""

from typing import Literal

from pydantic import ConfigDict, Field

from neurocourse.groups.schema import Summary
from neurocourse.outcome import Params, Result
from neurocourse.series.schema import SeriesName, Variant

Link = Literal["log", "identity", "inverse"]
Origin = Literal["diagnosis", "onset", "first-report"]
ORIGINS = {"diagnosis": "diagnosis", "onset": "onset", "first-report": "the first report"}
ABRUPT, UNSTABLE = "abrupt change", "unstable spell"


class DynamicsParams(Variant, Params):
    """Split each person's reports into a trend and fluctuations, and see how those grow with the disease."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"series": "parts12", "state": "on"}]})

    series: SeriesName = "parts12"
    """UPDRS Parts I and II by default. Or a symptom, a measurement's name, or a field such as `alsfrs.total`."""
    min_reports: int = Field(default=15, ge=5, le=100_000)
    """The fewest days with a report that a person needs."""
    max_mean_gap_days: float = Field(default=65, gt=0, le=40_000)
    since: Origin | None = None
    """What years are counted from. By default diagnosis or, if nobody has that date, their first report."""
    penalty: float | None = Field(default=None, gt=0, le=1e18)
    """The cost of a change of slope, with time in days. By default cross-validated for each person."""
    residuals: Literal["held-out", "fitted"] = "held-out"
    """Which residuals measure fluctuation. Fitted ones understate it."""
    link: Link = "log"
    important_difference: float | None = Field(default=None, gt=0, le=1e15)
    """The smallest change that matters. By default the scale's, or else half the reports' standard deviation."""
    noise_multiple: float | None = Field(default=None, ge=0, le=100)
    """The residuals of an unstable spell must also be this many times the person's usual fluctuation.

    By default 2.6 for 30 reports, and more for more, so that long series do not collect spells by chance.
    """


class ImportantDifference(Summary):
    """The smallest changes that matter to patients."""

    rise: float
    fall: float
    moderate: float | None = None
    large: float | None = None
    source: str


class Estimate(Summary):
    """With its 95% interval."""

    value: float
    low: float
    high: float


class FluctuationModel(Summary):
    """link(mean size of fluctuation) = intercept + slope × years."""

    link: Link
    intercept: Estimate
    slope: Estimate
    p: float
    """Of no change over the years."""
    dispersion: float


class DynamicsResult(Result):
    series: str
    unit: str
    since: Origin
    people: int
    reports: int
    mean_fluctuation: Estimate
    """The mean absolute residual of all reports."""
    glm: FluctuationModel
    important_difference: ImportantDifference
    people_with_abrupt_changes: int
    people_with_unstable_spells: int
