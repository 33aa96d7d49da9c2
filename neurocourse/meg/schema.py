"""Parameters and results of MEG uploads and of `meg-classifier`."""

import datetime
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from neurocourse.boosting.schema import Estimate
from neurocourse.outcome import Params, Result, Schema
from neurocourse.records.base import Day, Label

Region = Literal[
    "left-frontal",
    "right-frontal",
    "left-temporal",
    "right-temporal",
    "left-parietal",
    "right-parietal",
    "left-occipital",
    "right-occipital",
]
REGIONS: tuple[Region, ...] = get_args(Region)
UNITS = {"mag": "fT", "grad": "fT/cm"}
DEFAULT_WINDOWS = "0-250,250-500,500-750"
MOST_CONDITIONS = 32

_WINDOW = r"[0-9]{1,4}-[0-9]{1,4}"
_NAMING = r"[^,:\x00-\x1f\x7f]{1,100}:[^,:\x00-\x1f\x7f]{1,100}"


def spans(windows: str) -> list[tuple[int, int]]:
    """Each window's start and end in ms, in order."""
    pairs = (window.split("-") for window in windows.split(","))
    return sorted({(int(start), int(end)) for start, end in pairs})


def _forward(windows: str) -> str:
    if any(start >= end for start, end in spans(windows)):
        raise ValueError("a window must end after it starts")
    return windows


Windows = Annotated[str, Field(pattern=f"^{_WINDOW}(,{_WINDOW}){{0,9}}$"), AfterValidator(_forward)]


class MegParams(Schema):
    """A FIF file of raw data, epochs or averages, plain or gzipped."""

    windows_ms: Windows | None = None
    """Like `0-250,250-500`. By default, those of 0-250, 250-500 and 500-750 that the epochs cover."""
    baseline_ms: int | None = Field(default=None, ge=1, le=5000)
    """How long before the stimulus the baseline starts. By default all that there is, or 200 for raw data."""
    conditions: str | None = Field(default=None, max_length=4000, pattern=f"^{_NAMING}(,{_NAMING})*$")
    """Like `1:neutral,2:happy`: the triggers or conditions to keep, and their names. By default, all."""
    date: Day | None = None
    """By default, the recording's own."""
    in_cohort: bool = True
    """False takes the file's window means out of group analyses."""
    projections: bool = False
    """Apply the projections that the file lists but has not applied."""
    sss: bool = True
    """For raw data: signal space separation, unless it was done already."""
    artefacts: bool = True
    """For raw data: project out blinks and heartbeats."""
    lowpass_hz: float = Field(default=40, ge=5, le=300)
    """For raw data."""
    stim_channel: Label | None = None
    eog_channel: Label | None = None
    ecg_channel: Label | None = None
    reject_mag_ft: float = Field(default=4000, gt=0)
    """For raw data: a trial whose peak-to-peak range on a magnetometer exceeds this is dropped."""
    reject_grad_ft_cm: float = Field(default=4000, gt=0)

    @property
    def names(self) -> dict[str, str] | None:
        pairs = [naming.split(":") for naming in self.conditions.split(",")] if self.conditions else []
        return {label.strip(): name.strip() or label.strip() for label, name in pairs} or None


class Cleaning(BaseModel):
    sss: Literal["applied", "done before", "not applied"]
    removed: list[str] = Field(
        description="Which of `blinks` and `heartbeats` stood out and were projected out."
    )
    rejected_trials: int
    rebuilt_channels: int = Field(description="Bad ones, which the separation worked out from the others.")


class MegResult(Result):
    content: Literal["raw", "epochs", "averages"]
    date: datetime.date
    channels: int
    bad_channels: list[str]
    trials: dict[str, int] = Field(description="By condition.")
    windows: list[str]
    cleaning: Cleaning | None


class MegClassifierParams(Params):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"positive": "bipolar", "negative": "control"}]}
    )

    positive: Label | None = None
    """The `group` to detect. It may be left out if only one group besides `negative` has recordings."""
    negative: Label | None = None
    """The `group` to tell it from. By default the only other one, or else `control`."""
    conditions: Annotated[list[Label], Field(min_length=1, max_length=MOST_CONDITIONS)] | None = None
    """By default, those that four people in five have."""
    windows: (
        Annotated[list[Annotated[str, Field(pattern=f"^{_WINDOW}$")]], Field(min_length=1, max_length=10)]
        | None
    ) = None
    """Like `0-250`. By default, those that four people in five have."""
    regions: Annotated[list[Region], Field(min_length=1, max_length=8)] | None = None
    sensors: Literal["both", "mag", "grad"] = "both"
    variance: float = Field(default=0.95, gt=0, lt=1)
    """The share that the principal components keep."""
    cost: float = Field(default=1, ge=1e-3, le=100)
    """The support vector machine's C."""
    permutations: int = Field(default=1000, ge=19, le=10_000)

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if self.positive is not None and self.positive == self.negative:
            raise ValueError("positive and negative must be different groups")
        return self


class Scores(BaseModel):
    """On held-out people, with 95% intervals."""

    accuracy: Estimate
    balanced_accuracy: Estimate
    sensitivity: Estimate
    specificity: Estimate


class BestCell(Scores):
    """Picked as the best of many, so its scores are too high."""

    region: str
    window: str
    condition: str


class MegClassifierResult(Result):
    positive: str
    negative: str
    people: dict[str, int]
    cells: int = Field(description="Combinations of region, window and condition that were tried.")
    best: BestCell
    permutation_p: float = Field(
        description="How often the best of all cells does as well with shuffled groups."
    )
    chance_best: float = Field(
        description="The median balanced accuracy of the best cell with shuffled groups."
    )
    nested: Scores = Field(
        description="With the cell picked inside each training fold: what to expect of new people."
    )
    baseline_accuracy: float = Field(description="Of always naming the larger group.")
    group_effects: list[str] = Field(description="Effects of group in the linear model with q below 0.05.")
