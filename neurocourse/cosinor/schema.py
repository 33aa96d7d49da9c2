"""Parameters and result of the `cosinor` analysis."""

from datetime import date
from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from neurocourse.groups.schema import Summary
from neurocourse.outcome import Params, Result

Symptom = Literal["fatigue", "depression", "anxiety", "pain"]
Errors = Literal["clustered", "independent"]
Covariate = Literal["age", "sex", "site", "group", "disease_years", Symptom]


class CosinorParams(Params):
    """Fit a daily rhythm to each person's ratings, and compare groups."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"symptom": "fatigue", "compare": "group", "covariates": ["age"]}]}
    )

    symptom: Symptom = "fatigue"
    """Which rating to fit."""
    time_base: Literal["auto", "wake", "clock"] = "auto"
    """Hours since waking, or the local clock. `auto` is `wake` if the cohort has any wake times."""
    errors: Errors = "clustered"
    """`clustered` allows for a day's ratings moving together; `independent` is the classical cosinor."""
    period_h: float = Field(default=24, ge=1, le=8784)
    """The rhythm's period in hours: 24 for a day, 168 for a week."""
    harmonics: int = Field(default=1, ge=1, le=3)
    """Cosines to fit: the period, then its half, then its third."""
    min_days: int = Field(default=1, ge=1, le=3660)
    """Leave out people who rated on fewer days."""
    compare: Literal["group", "wave", "site"] | None = None
    """Test whether the rhythm differs between these."""
    covariates: list[Covariate] = Field(default=[], max_length=9)
    """Adjust the comparison for these. A symptom stands for the person's mean rating of it."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.time_base == "wake" and self.period_h > 24:
            raise ValueError(
                "hours since waking restart each day; use time_base clock for a period over 24 h"
            )
        if self.covariates and self.compare is None:
            raise ValueError("covariates adjust a comparison; set compare to group, wave or site")
        if {self.compare, self.symptom} & set(self.covariates):
            raise ValueError("covariates must not include what is compared or the symptom that is fitted")
        return self


class WakeSources(Summary):
    """Where the wakings came from."""

    actigraphy_days: int
    diary_days: int
    usual_wake_days: int
    """Days with no record, counted from the person's usual wake time."""
    first_rating_days: int
    """Days of people with no wake time at all, counted from their usual first rating."""
    people_on_fallback: int
    """People with at least one day of the last two kinds."""


class Population(Summary):
    """The population-mean cosinor. `_low` and `_high` bound a 95% interval."""

    people: int
    mesor: float
    mesor_low: float | None
    mesor_high: float | None
    amplitude: float
    amplitude_low: float | None
    amplitude_high: float | None
    peak_hour: float | None
    peak_hour_low: float | None
    peak_hour_high: float | None
    f: float | None
    df: float | None
    """Denominator degrees of freedom; the numerator's are twice the harmonics."""
    p_value: float | None
    """The test of zero amplitude."""


class Comparison(Summary):
    """p values for any difference between the levels. The table `differences` gives the sizes."""

    by: str
    levels: list[str]
    """The first is the reference."""
    people: int
    curve_p_value: float | None
    """All coefficients together: the main test."""
    mesor_p_value: float | None
    rhythm_p_value: float | None
    """Amplitude and timing together."""
    amplitude_p_value: float | None
    """Null, like the peak's, unless every level has a rhythm."""
    peak_hour_p_value: float | None


class CosinorResult(Result):
    time_base: Literal["wake", "clock"]
    """The one used. Every hour in the result is on it."""
    origin: date | None
    """Hours count from midnight at the start of this date, where the period does not divide a day."""
    participants: int
    excluded: int
    rhythmic: int
    """Curves whose amplitude differs from zero at a false discovery rate of 5%."""
    beats_line: int
    """Curves with a higher adjusted R² than a straight line."""
    wake_sources: WakeSources | None
    """Null on clock time."""
    population: Population | None
    """Null with one person, and when waves are compared: see the table `groups`."""
    comparison: Comparison | None
    best_period_h: float | None
    """Where the cohort's periodogram is highest; null unless a rhythm of that period is beyond chance."""
