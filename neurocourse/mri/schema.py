"""Parameters and results of an MRI upload and of a group map."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from neurocourse.groups.schema import Summary
from neurocourse.outcome import Params, Result, Schema
from neurocourse.records.base import Day, Label

Direction = Literal["t2/t1", "t1/t2"]
SeriesNumber = Annotated[int, Field(ge=1, lt=2**31)]


class MriParams(Schema):
    date: Day | None = None
    """Of the scan; DICOM's own dates are removed. A T1 and a T2 of one date are paired. By default, today."""
    t1_series: SeriesNumber | None = None
    """Which series is the T1, if there are several or it is not recognised."""
    t2_series: SeriesNumber | None = None
    """Likewise. Name a FLAIR here to have it take the T2's place."""
    ratio: Direction = "t2/t1"
    """Which is divided by which."""

    @model_validator(mode="after")
    def _two_series(self) -> Self:
        if self.t1_series and self.t1_series == self.t2_series:
            raise ValueError("t1_series and t2_series must differ")
        return self


class Fit(Summary):
    """How a scan was brought into line."""

    series: int | None
    """Null if it came with an earlier upload."""
    match: float
    """0 to 1: the correlation ratio of the scan on the template, or for a paired T2, on the T1."""
    coverage: float
    """The share of the brain that the scan reaches."""
    bias_percent: float
    """The standard deviation of the gain that was removed."""
    from_mni: list[list[float]]
    """4 x 4, from MNI coordinates to the scan's own, in millimetres right, anterior and superior."""


class MriResult(Result):
    date: Day
    t1: Fit | None = None
    t2: Fit | None = None
    ratio: Direction | None = None
    """Null until both scans are there and fit."""


class GroupMapParams(Params):
    """Compare groups or fatigue phenotypes voxel by voxel."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"compare": "group"}]})

    compare: Literal["group", "phenotype", "site", "sex"] | None = None
    """What tells people apart. By default `group`, or with a `model`, `phenotype`."""
    model: str | None = Field(default=None, max_length=64)
    """A `fatigue-phenotypes` job. Without one, phenotypes come from the cohort's ratings, by the defaults."""
    between: list[Label] | None = Field(default=None, min_length=2, max_length=20)
    """Only these, in this order. Two give a t map of the second against the first; more give an F map."""
    covariates: list[Label] | None = Field(default=None, max_length=20)
    """`age`, `sex`, `scanner`, `site` or a measurement's name. By default the first three, where recorded."""
    image: Direction | Literal["t1"] = "t2/t1"
    scan: Literal["first", "last"] = "last"
    """Which stands for a person who has several."""
    smoothing_mm: float = Field(default=6, ge=0, le=20)
    """Full width at half maximum."""
    voxel_mm: Literal[2, 4] = 2
    permutations: int = Field(default=2000, ge=99, le=100_000)
    alpha: float = Field(default=0.05, gt=0, le=0.2)
    """The chance of any false voxel in the whole map."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.compare = self.compare or ("phenotype" if self.model else "group")
        if self.model and self.compare != "phenotype":
            raise ValueError("a model gives phenotypes, so compare must be phenotype")
        for name in ("between", "covariates"):
            if len(set(listed := getattr(self, name) or [])) < len(listed):
                raise ValueError(f"{name} names one twice")
        if self.compare in (self.covariates or []):
            raise ValueError("what is compared cannot also be a covariate")
        if self.alpha * (self.permutations + 1) < 1:
            raise ValueError("too few permutations to reach alpha")
        return self


class GroupMapResult(Result):
    groups: dict[str, int]
    """People in each."""
    relative_sd: dict[str, float]
    """How much each group varies over the map, as a multiple of the one that varies least. It sets the weights."""
    covariates: list[str]
    statistic: Literal["t", "F"]
    degrees_of_freedom: list[int]
    voxels: int
    """Tested: grey and white matter that every scan reaches."""
    threshold: float
    """A voxel whose |t| or F passes this is significant, corrected for the whole map."""
    significant_voxels: int
    clusters: int
    p_value: float
    """The smallest corrected p."""
    p_value_se: float
    """Its Monte Carlo error."""
