"""Parameters and result of `dynamic-model`."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from neurocourse.dynamics.expressions import MOST_CHARACTERS, NAME_PATTERN
from neurocourse.dynamics.model import read_model
from neurocourse.outcome import Params, Result, Schema
from neurocourse.records.base import Instant
from neurocourse.series.schema import SeriesName, Variant

Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Text = Annotated[str, Field(min_length=1, max_length=MOST_CHARACTERS, pattern=r"^[^\x00]*$")]
Number = Annotated[float, Field(ge=-1e30, le=1e30)]
Duration = Annotated[float, Field(ge=1e-12, le=1e12)]

SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "years": 365.25 * 86_400}


class Free(Schema):
    """A value for the solver to choose."""

    guess: Number | None = None
    """Where it starts. By default, midway between the bounds, or else as near 0 as they allow."""
    min: Number | None = None
    max: Number | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        return (
            float("-inf") if self.min is None else self.min,
            float("inf") if self.max is None else self.max,
        )

    @property
    def first(self) -> float:
        if self.guess is not None:
            return self.guess
        if self.min is not None and self.max is not None:
            return (self.min + self.max) / 2
        return min(max(0.0, self.bounds[0]), self.bounds[1])

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        low, high = self.bounds
        if not (low < high and low <= self.first <= high):
            raise ValueError("min must be below max, and guess between them")
        return self


class Boundaries(Schema):
    """An equation for each end that needs one: both for diffusion, the inflow for transport."""

    left: Text | None = None
    right: Text | None = None


class Space(Schema):
    """The second independent variable, `x`, which runs from 0 to `length`."""

    length: Duration = 1
    fields: dict[Name, Boundaries] = Field(min_length=1, max_length=5)
    """The states that vary with x."""
    elements: int | None = Field(default=None, ge=1, le=64)
    """By default, doubled from 8 until `tolerance` is met."""
    points: int = Field(default=4, ge=2, le=6)
    """Legendre points in each element."""
    grid: int = Field(default=41, ge=2, le=201)
    """Evenly spaced positions in the table `fields`."""


class Observed(Variant):
    series: SeriesName
    """A measurement's name, a symptom, or a record's field such as `updrs.part3`."""
    sd: Annotated[float, Field(ge=1e-30, le=1e30)] | None = None
    """The noise of one value, if known. By default it is estimated for each person."""


class DynamicModelParams(Params):
    """With `observe` the model is fitted, with `minimise` or `maximise` optimised, and otherwise simulated."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"equations": ["c' = -k * c"], "initial": {"c": 10}, "parameters": {"k": 0.5}, "duration": 8}
            ]
        }
    )

    equations: list[Text] = Field(min_length=1, max_length=100)
    """`c' = ...` gives a state's rate, `name = ...` defines a name, and any other equation is algebraic."""
    initial: dict[Name, Number | Text] = Field(default={}, max_length=100)
    """Each state at time 0."""
    parameters: dict[Name, Number | Free] = Field(default={}, max_length=100)
    """A number is fixed. `{guess, min, max}` is fitted or optimised."""
    unknowns: dict[Name, Number] = Field(default={}, max_length=100)
    """What the algebraic equations determine, each with a guess of its value at time 0."""
    history: dict[Name, Number | Text] = Field(default={}, max_length=100)
    """What `delay` reads before time 0. By default a state's initial value, and 0 for a control."""
    duration: Duration | Free | None = None
    """The end time. By default 1, and in a fit each person's last measurement."""
    space: Space | None = None

    controls: dict[Name, Free] = Field(default={}, max_length=10)
    """Functions of time for the optimiser to choose."""
    minimise: Text | None = None
    maximise: Text | None = None
    constraints: list[Text] = Field(default=[], max_length=50)
    """One that varies with time holds throughout. Use `final(...)` or `integral(...)` for the others."""
    pieces: int | None = Field(default=None, ge=1, le=2000)
    """Equal stretches of a control. By default `elements`, or 120; with the sequential method, 20."""
    control_degree: int = Field(default=0, ge=0, le=4)
    """Of a control's polynomial on each stretch. 0 is piecewise constant."""
    method: Literal["simultaneous", "sequential"] = "simultaneous"
    """`sequential` is control vector parameterisation: the model is simulated for each trial control."""

    observe: dict[Name, SeriesName | Observed] = Field(default={}, max_length=10)
    """For each of the model's names that was measured, the series that holds the values."""
    origin: Literal["first", "start_date", "onset_date", "diagnosis_date"] | Instant = "first"
    """Time 0 of a fit: each person's first value, one of their dates, or one instant for everyone."""
    time_unit: Literal["seconds", "minutes", "hours", "days", "years"] = "hours"
    """The unit of `t` in a fit."""
    starts: int = Field(default=3, ge=1, le=50)
    """How many starting points a fit tries: the guesses, then random ones."""

    elements: int | None = Field(default=None, ge=1, le=5000)
    """Equal elements of time. By default, the mesh is refined until `tolerance` is met."""
    points: int | None = Field(default=None, ge=2, le=5)
    """Radau points in each element. By default 5; in an optimisation or with `space`, 3."""
    tolerance: float | None = Field(default=None, ge=1e-9, le=1e-2)
    """The error to aim for, as a share of each state's largest value. By default 1e-5; with `space`, 1e-3."""
    grid: int = Field(default=201, ge=2, le=2001)
    """Evenly spaced times in the tables."""

    @property
    def task(self) -> Literal["simulate", "fit", "optimise"]:
        return "fit" if self.observe else "optimise" if self.minimise or self.maximise else "simulate"

    @property
    def free(self) -> dict[str, Free]:
        return {name: value for name, value in sorted(self.parameters.items()) if isinstance(value, Free)}

    @property
    def choices(self) -> list[Free]:
        """What an optimiser chooses: the controls, the free parameters, and a free duration."""
        controls = [self.controls[name] for name in sorted(self.controls)]
        return [*controls, *self.free.values(), *([self.duration] if isinstance(self.duration, Free) else [])]

    @property
    def observed(self) -> dict[str, Observed]:
        return {
            name: Observed(series=value) if isinstance(value, str) else value
            for name, value in sorted(self.observe.items())
        }

    @property
    def control_pieces(self) -> int:
        if not self.controls:
            return 1
        return self.pieces or (20 if self.method == "sequential" else self.elements or 120)

    @property
    def radau_points(self) -> int:
        return self.points or (3 if self.task == "optimise" or self.space else 5)

    @property
    def target(self) -> float:
        return self.tolerance or (1e-3 if self.space else 1e-5)

    def _check_task(self) -> None:
        if sum(map(bool, (self.observe, self.minimise, self.maximise))) > 1:
            raise ValueError("give only one of observe, minimise and maximise")
        free_duration = isinstance(self.duration, Free)
        if self.task != "optimise" and (self.controls or free_duration):
            raise ValueError("controls and a free duration need `minimise` or `maximise`")
        if self.task == "optimise" and not self.choices:
            raise ValueError(
                "there is nothing to optimise: give controls, a free parameter or a free duration"
            )
        if self.task == "fit" and not 1 <= len(self.free) <= 20:
            raise ValueError("parameters: a fit takes 1 to 20 free ones, each as {guess, min, max}")
        if self.task == "fit" and self.constraints:
            raise ValueError("constraints: a fit takes none. Bound its parameters with min and max")

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_task()
        if isinstance(self.duration, Free) and not (self.duration.min or 0) > 0:
            raise ValueError("duration: a free one needs a min above 0")
        if self.control_degree >= self.radau_points:
            raise ValueError("control_degree must be below points")
        if self.space and self.grid * self.space.grid > 100_000:
            raise ValueError("grid times space.grid may be at most 100,000")
        coefficients = len(self.controls) * self.control_pieces * (self.control_degree + 1)
        if self.method == "sequential" and coefficients > 300:
            raise ValueError("pieces: the sequential method takes at most 300 control coefficients")
        read_model(self)
        return self


class ConstraintCheck(BaseModel):
    constraint: str
    violation: float | None = Field(
        description="The most by which it is broken, between nodes too. 0 if it holds."
    )


class Spread(BaseModel):
    median: float
    lower_quartile: float
    upper_quartile: float


class DynamicModelResult(Result):
    task: Literal["simulate", "fit", "optimise"]
    elements: int
    """Of time. In a fit, this and the next two are the largest over people."""
    largest_residual: float
    """Of the equations between nodes: the change it makes over an element, as a share of the variable's size."""
    error_estimate: float | None
    """The largest difference from a simulation on a mesh twice as fine, as a share of the variable's size."""
    space_elements: int | None = None
    duration: float | None = None
    final: dict[str, float | None] = Field(default={}, description="Each variable at the end time.")
    constraints: list[ConstraintCheck] = Field(default=[])
    objective: float | None = None
    checked_objective: float | None = None
    """The objective when the chosen controls are simulated on the finer mesh."""
    solver_status: str | None = None
    iterations: int | None = None
    parameters: dict[str, float] = Field(default={}, description="Free parameters, as used or optimised.")
    participants: int | None = None
    cohort: dict[str, Spread] = Field(default={}, description="Fitted parameters, over five or more people.")
