"""Parameters and results of `tracking`, and a study's setting for live tracking."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from neurocourse.groups.schema import Summary
from neurocourse.outcome import Params, Result, Schema
from neurocourse.records.alsfrs import Alsfrs
from neurocourse.records.base import TEXT_PATTERN, Instant, Record
from neurocourse.records.symptoms import SYMPTOMS
from neurocourse.records.updrs import SCORES
from neurocourse.series.schema import SeriesName, Variant, source_of

Model = Literal["ar", "kalman", "ran", "auto"]
_LIVE_FIELDS = {"checkins": SYMPTOMS, "updrs": SCORES, "alsfrs": Alsfrs.at_least_one}
LIVE_KINDS = (*_LIVE_FIELDS, "measurements")
MOST_LAGS = 24
_MOST_WEIGHTS = 400
Lag = Annotated[int, Field(ge=1, le=10_000)]


class Novelty(Schema):
    """The network adds a unit when an error is large and its input is far from every unit."""

    error: float = Field(default=2, ge=0, le=100)
    """In standard deviations of the noise."""
    distance: float = Field(default=0.5, ge=0.01, le=100)
    """The least distance, in the end, as a multiple of the square root of the number of lags."""
    start_distance: float = Field(default=2, ge=0.01, le=100)
    """The same, at the start."""
    decay: float = Field(default=0.99, gt=0, le=1)
    """The factor by which it shrinks at each step."""
    overlap: float = Field(default=0.87, ge=0.01, le=10)
    """A new unit's width, over its distance from the nearest."""
    max_units: int = Field(default=15, ge=0, le=50)


class TrackerOptions(Schema):
    model: Model = "auto"
    """Fixed autoregression, its Kalman-adapted form, the growing RBF network, or the best of late."""
    lags: (
        Annotated[list[Lag], Field(min_length=1, max_length=MOST_LAGS)]
        | Annotated[int, Field(ge=1, le=MOST_LAGS)]
    ) = 5
    """Which earlier changes are the inputs. A number n stands for 1 to n."""
    warmup: int | None = Field(default=None, ge=5, le=1_000_000)
    """How many first values only set the model up. By default a quarter of the series, or 40 when live."""
    drift: float | None = Field(default=None, ge=0, le=1)
    """System noise: the variance by which each weight may drift a step. By default chosen in the warm-up."""
    novelty: Novelty = Novelty()

    @field_validator("lags")
    @classmethod
    def _in_order(cls, lags: list[int] | int) -> list[int] | int:
        return lags if isinstance(lags, int) else sorted(set(lags))

    @property
    def lag_list(self) -> list[int]:
        return list(range(1, self.lags + 1)) if isinstance(self.lags, int) else self.lags

    @property
    def least_warmup(self) -> int:
        """Enough to give each linear weight two rows."""
        return self.lag_list[-1] + 1 + 2 * (len(self.lag_list) + 1)

    @model_validator(mode="after")
    def _within_bounds(self) -> Self:
        if self.warmup is not None and self.warmup < self.least_warmup:
            raise ValueError(f"with these lags, warmup must be at least {self.least_warmup}")
        if (self.novelty.max_units + 1) * (len(self.lag_list) + 1) > _MOST_WEIGHTS:
            raise ValueError(f"(max_units + 1) × (number of lags + 1) must not pass {_MOST_WEIGHTS}")
        return self


class AlertRule(Schema):
    """When a run of values counts as a sustained departure from the person's usual level."""

    run: int = Field(default=6, ge=2, le=50)
    """How many values in a row."""
    threshold: float = Field(default=3.5, ge=1, le=100)
    """How far their mean must be, in standard deviations of such means in the person's past."""
    min_change: float | None = Field(default=None, ge=0, le=1e15)
    """The least change worth an alert. By default a tenth of a rating scale's range, and else 0."""


class TrackingParams(Variant, TrackerOptions, Params):
    """Forecast each value of a series from the ones before it."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"series": "fatigue", "model": "auto", "lags": 5}]}
    )

    series: SeriesName = "fatigue"
    """A symptom, a measurement's name, or a record's field such as `alsfrs.total`."""
    alerts: AlertRule = AlertRule()
    sensitivity: bool = True
    """Whether to try other novelty settings, when the network is run."""


class ModelScore(Summary):
    model: str
    rmse: float
    mae: float
    ratio: float
    """Of its RMSE to that of repeating the last value."""
    ratio_low: float
    ratio_high: float
    coverage: float
    """The share of values inside its 95% interval."""


class TrackingResult(Result):
    series: str
    unit: str
    model: Model
    people: int
    forecasts: int
    rmse: float
    persistence_rmse: float
    coverage: float
    models: list[ModelScore]
    departures: int


class LiveTracking(TrackerOptions):
    """Keep a forecast for each person, and raise an alert at a sustained departure."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"enabled": True, "series": ["fatigue", "pain"]}]}
    )

    enabled: bool = False
    series: list[SeriesName] = Field(default=list(SYMPTOMS), min_length=1, max_length=12)
    model: Model = "kalman"
    alerts: AlertRule = AlertRule()

    @field_validator("series", mode="before")
    @classmethod
    def _as_list(cls, series: Any) -> Any:
        return [series] if isinstance(series, str) else series

    @field_validator("series")
    @classmethod
    def _can_be_live(cls, series: list[str]) -> list[str]:
        for kind, name in map(source_of, series):
            if kind != "measurements" and name not in _LIVE_FIELDS.get(kind, ()):
                raise ValueError(f"`{kind}.{name}` is not a rating, a score or a measurement")
        return list(dict.fromkeys(series))


class Expected(Summary):
    """What a person's summary says of one series."""

    values: int
    last_time: datetime
    last_value: float
    reason: str | None = None
    """Why there is no forecast."""
    expected: float | None = None
    """The next value, with its 95% interval."""
    low: float | None = None
    high: float | None = None
    model: str | None = None
    alert: str | None = None
    """`rise` or `fall` while a departure lasts."""


class RefreshResult(Result):
    advanced: int
    """Trackers that went on from their stored state."""
    replayed: int
    """Trackers that were run from the start: new ones, or after a late arrival, a correction or a new setting."""
    alerts: int


class Alert(Record):
    """A sustained departure from a person's usual level. Void it to dismiss it."""

    key = ("time", "series")
    ordered = (("since", "time"), ("time", "ended"))

    time: Instant
    """Of the value that completed the run."""
    series: Annotated[str, Field(min_length=1, max_length=250, pattern=TEXT_PATTERN)]
    direction: Literal["rise", "fall"]
    since: Instant
    """Of the run's first value."""
    ended: Instant | None = None
    """When the level came back, or the new one had become usual."""
    usual: float
    level: float
    """The run's mean."""
