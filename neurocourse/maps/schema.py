"""Parameters and result of `cohort-map`."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from neurocourse.groups import schema
from neurocourse.maps.names import MOST_CHILDREN, MOST_LEVELS, ROOT
from neurocourse.outcome import Params, Result
from neurocourse.records.base import Label

MOST_OUTPUTS = 500
"""Continuous columns, plus the levels of the others."""
MOST_CATEGORIES = 20
Summary = Literal["latest", "first", "mean"]

_JobId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
_Coordinate = Annotated[float, Field(ge=-1, le=1)]
_Points = Annotated[list[tuple[_Coordinate, _Coordinate]], Field(min_length=2, max_length=MOST_CHILDREN)]
_Parent = Annotated[str, Field(pattern=rf"^{ROOT}(\.[1-{MOST_CHILDREN}]){{0,{MOST_LEVELS - 2}}}$")]
_FIXED_BY_A_MODEL = ("columns", "ignore", "categorical", "grid", "bases", "width")


class MapParams(Params):
    """Draw the cohort on a tree of two-dimensional maps, on which similar people lie close together."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"depth": 2}]})

    source_job: _JobId | None = None
    """Map a table of this job. By default, the study's measurements."""
    table: Label = "participants"
    """Which table of `source_job`."""
    where: dict[Label, Label] = Field(default={}, max_length=10)
    """Only that table's rows with these values, if it has several rows a person."""
    summary: Summary | None = None
    """Which value stands for a repeated measurement. By default the latest, or whatever `model` used."""
    columns: Annotated[list[Label], Field(min_length=2, max_length=MOST_OUTPUTS)] | None = None
    """What to map. By default, every column of numbers that at least half the people have."""
    ignore: list[Label] = Field(default=[], max_length=MOST_OUTPUTS)
    """Columns to keep off the map. They can still colour it."""
    categorical: list[Label] = Field(default=[], max_length=MOST_OUTPUTS)
    """Columns whose values name categories. One with just two values is binary anyway."""
    colour_job: _JobId | None = None
    """A job whose table `participants` has labels, such as phenotypes, to colour people by."""
    depth: int = Field(default=3, ge=1, le=MOST_LEVELS)
    """The most levels that the tree may have. 1 gives one flat map."""
    choose_by: Literal["message-length", "held-out"] = "message-length"
    """How the number of children is chosen. `held-out` can split smaller cohorts."""
    max_children: int = Field(default=6, ge=2, le=MOST_CHILDREN)
    """The most children that are tried for a map."""
    children: dict[_Parent, _Points] = Field(default={}, max_length=40)
    """Split just these maps, with a child at each [x, y]: `{"M1": [[-0.5, 0], [0.5, 0]]}`."""
    model: _JobId | None = None
    """Place people on this `cohort-map` job's maps, which change only where `children` says."""
    grid: int | None = Field(default=None, ge=4, le=30)
    """Nodes along a side. By default 20."""
    bases: int | None = Field(default=None, ge=2, le=10)
    """Basis functions along a side. By default 4; 8 for a flat map of 500 people; fewer for under 64 people."""
    width: float | None = Field(default=None, ge=0.25, le=4)
    """The basis functions' SD, in gaps between them. By default 1. Wider is stiffer."""
    penalty: float = Field(default=0.1, ge=1e-3, le=1e4)
    """On the squared weights. Higher is stiffer."""
    iterations: int = Field(default=200, ge=1, le=2000)
    """The most that one run of training may take."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.source_job is None and (self.where or self.table != "participants"):
            raise ValueError("`table` and `where` need `source_job`")
        if self.source_job and self.summary:
            raise ValueError("`summary` is for measurements, not for a `source_job`")
        if self.model and (fixed := [name for name in _FIXED_BY_A_MODEL if getattr(self, name)]):
            raise ValueError(f"`{fixed[0]}` is fixed by `model`; leave one of them out")
        if set(self.ignore) & {*(self.columns or ()), *self.categorical}:
            raise ValueError("a column in `ignore` cannot also be in `columns` or `categorical`")
        if self.columns and not set(self.categorical) <= set(self.columns):
            raise ValueError("every column in `categorical` must also be in `columns`")
        if self.grid and self.bases and self.bases > self.grid:
            raise ValueError("`bases` must not exceed `grid`")
        return self


class Separation(schema.Summary):
    """How often a person's nearest neighbour on their leaf has another label. The label is not mapped."""

    label: str
    n: int
    errors: int
    rate: float
    low: float
    """Wilson's 95% interval, allowing for people who are each other's neighbour."""
    high: float
    chance: float
    """The rate if neighbours were drawn at random from the cohort."""


class MapResult(Result):
    n: int
    n_excluded: int
    n_unusual: int
    """People whom the maps describe poorly, so that their position means little."""
    columns: int
    maps: int
    leaves: int
    levels: int
    projected: bool
    """People were placed on an earlier job's maps, and nothing was trained."""
    log_density: float
    """The mean over people, of the standardised columns, under the leaves."""
    log_density_se: float | None
    root_log_density: float
    """The same under the root alone. Both flatter a map that was trained on these people."""
    separation: list[Separation]
