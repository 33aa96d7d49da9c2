"""Options and result of an actigraphy upload."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from neurocourse.outcome import Params, Result
from neurocourse.records.base import Zone

Scoring = Literal["oakley", "cole-kripke", "sadeh", "van-hees", "relative"]


class ActigraphyParams(Params):
    model_config = ConfigDict(json_schema_extra={"examples": [{"markers": False}]})

    markers: bool = True
    """Let button presses and the vendor's scoring settle a night's times. False hides them."""
    scoring: Literal["auto"] | Scoring = "auto"
    """The rule behind sleep time and efficiency. `auto` takes the one made for the device's counts."""
    wake_threshold: float = Field(default=40, gt=0, le=1e6)
    """Oakley's threshold, in counts. MotionWare and Actiware offer 20, 40 and 80."""
    rhythm_nonwear: Literal["exclude", "include"] = "exclude"
    """Whether the counts of unworn time enter IS, IV, L5, M10, RA and the cosinor."""
    timezone: Zone | None = None
    """The zone in which the device was set. By default, where the person was at the start."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """Needed only when the file itself cannot show whether the day or the month comes first."""


class _Part(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Rhythm(_Part):
    """Hours are on the device's clock."""

    days: int
    IS: float
    """Interdaily stability, from hourly means: 0 is noise, 1 the same every day."""
    IV: float
    """Intradaily variability: near 0 for a smooth rhythm, about 2 for noise."""
    L5: float
    """Counts an epoch in the average day's least active 5 hours."""
    L5_start_hour: float
    M10: float
    """Counts an epoch in the average day's most active 10 hours."""
    M10_start_hour: float
    RA: float
    """Relative amplitude, (M10 - L5) / (M10 + L5)."""


class ActivityCosinor(_Part):
    """In counts a minute, with 95% intervals. The intervals and the test need three days."""

    mesor: float
    mesor_low: float | None
    mesor_high: float | None
    amplitude: float
    amplitude_low: float | None
    amplitude_high: float | None
    peak_hour: float | None
    peak_hour_low: float | None
    peak_hour_high: float | None
    p_value: float | None
    r2: float | None


class ActigraphyResult(Result):
    format: str
    start: str
    """The first epoch's start as the device recorded it, with the offset that its clock had."""
    epoch_seconds: int
    epochs: int
    """As recorded, those with a missing count included."""
    total_counts: int | float
    """Axis 1 for ActiGraph, PIM for Condor, and for raw files each epoch's mean ENMO in mg."""
    missing_epochs: int
    button_presses: int
    sample_rate_hz: float | None
    """Of a raw file."""
    samples: int | None
    scoring: Scoring
    worn_hours: float
    nonwear_hours: float
    nights: int
    naps: int
    mean_sleep_minutes: float | None
    """Over the complete nights, like `mean_efficiency`."""
    mean_efficiency: float | None
    sleep_regularity: float | None
    rhythm: Rhythm | None
    """Null with under two days of wear."""
    cosinor: ActivityCosinor | None
