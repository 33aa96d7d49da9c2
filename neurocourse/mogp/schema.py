"""Parameters and result of `als-mogp`."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, model_validator

from neurocourse.groups.schema import Indices, Summary, SurvivalSummary
from neurocourse.outcome import Params, Result

Space = Literal["patterns", "totals"]
FEWEST_FOR_A_CURVE = 3
"""A smaller cluster's curve would be little more than a person's own scores."""


class MogpParams(Params):
    """Cluster the ALSFRS-R total against time since onset, and compare with ClusTric's groups."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"sweeps": 100, "largest": 4}]})

    model: str | None = Field(default=None, max_length=64)
    """The `als-stratification` job to compare with. Without one, the default stratification is run."""
    preset: Literal["paper"] | None = None
    """`paper` counts survival from the first visit, and runs the stratification as published."""
    sweeps: int = Field(default=100, ge=10, le=1000)
    """How many times everybody is reassigned."""
    alpha: float | None = Field(default=None, ge=1e-6, le=1e4)
    """The Dirichlet process's concentration. Null means round(people / 50) / log10(people), as published."""
    threshold: float | None = Field(default=0.5, ge=0, le=100)
    """Bars a cluster whose curve lies this many SDs below a person's first score. Null turns it off."""
    min_visits: int = Field(default=3, ge=2, le=100)
    """Leave out people with fewer visits that give a total."""
    max_onset_years: float = Field(default=7, gt=0, le=100)
    """Leave out people first seen longer than this after onset."""
    max_rise: int = Field(default=6, ge=0, le=48)
    """Leave out people whose total rises by more points than this from one visit to the next."""
    largest: int = Field(default=4, ge=2, le=8)
    """How many of the largest clusters are compared on survival."""
    survival_from: Literal["time point 3", "first visit"] = "time point 3"
    """`time point 3` groups people by their visits until then. `first visit` includes immortal time."""
    horizon_months: float = Field(default=96, ge=6, le=600)
    """Follow-up is censored here."""

    @model_validator(mode="before")
    @classmethod
    def _resolve_preset(cls, given: Any) -> Any:
        paper = isinstance(given, dict) and given.get("preset") == "paper"
        return {"survival_from": "first visit", **given} if paper else given


class MethodIndices(Indices):
    space: Space
    """What distances are measured on: ClusTric's pattern distances, or totals at fixed times since onset."""
    method: Literal["MoGP", "ClusTric"]
    groups: int


class Comparison(Summary):
    """Both methods, on the people whom both could place."""

    n: int
    agreement: float
    """The adjusted Rand index between the two partitions."""
    indices: list[MethodIndices]
    clustric_survival: SurvivalSummary


class MogpResult(Result):
    n: int
    n_excluded: int
    n_clusters: int
    largest_cluster: int
    smallest_cluster: int
    alpha: float
    log_posterior: float
    stability: float
    """The adjusted Rand index between these clusters and those of a search from another seed."""
    survival: SurvivalSummary
    """Of the largest clusters."""
    comparison: Comparison | None
    """Null if ClusTric gave no groups for these people; a warning says why."""
