"""Parameters and result of `cohort-comparison`."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from neurocourse.groups.schema import Summary
from neurocourse.outcome import Params, Result, Schema
from neurocourse.records.base import Label
from neurocourse.series.schema import SeriesName, Variant

AGES = {"age_at_diagnosis": "diagnosis_date", "age_at_onset": "onset_date", "age_at_start": "start_date"}
FEWEST = 3


class Reference(Schema):
    """A cohort that is not in the study."""

    name: Label = "reference"
    values: list[Annotated[float, Field(ge=-1e15, le=1e15, strict=True)]] = Field(
        min_length=FEWEST, max_length=50_000
    )
    """One for each person."""


class ComparisonParams(Variant, Params):
    """Compare the distribution of one value a person between two cohorts."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"series": "age_at_diagnosis", "compare": "site"}]}
    )

    series: SeriesName = "parts12"
    """A measure, as in `pd-dynamics`, or `age_at_diagnosis`, `age_at_onset` or `age_at_start`."""
    value: Literal["first", "last", "mean", "median"] = "first"
    """Which of a person's values stands for them."""
    compare: Literal["group", "site", "sex"] = "group"
    """The detail that tells the cohorts apart."""
    between: list[Label] | None = Field(default=None, min_length=2, max_length=2)
    """The two to compare, if there are more."""
    reference: Label | Reference | None = None
    """Compare everyone else with this: the group or site under which it was imported, or its values."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.between and self.reference:
            raise ValueError("give either between or reference")
        if self.between and self.between[0] == self.between[1]:
            raise ValueError("between must name two different cohorts")
        return self


class CohortSummary(Summary):
    cohort: str
    n: int
    mean: float
    sd: float
    q1: float
    median: float
    q3: float


class ComparisonResult(Result):
    series: str
    unit: str
    cohorts: list[CohortSummary]
    ks: float
    """The largest gap between the two distribution functions."""
    ks_critical: float
    """The gap that chance passes about one time in twenty."""
    p: float
    """Exact over all permutations of the people, so ties are allowed for."""
    difference: float
    """The first cohort's mean less the second's, with Welch's 95% interval."""
    difference_low: float
    difference_high: float
