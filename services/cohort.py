"""The filter that every analysis takes, and the waves that a study names."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from neurocourse.outcome import Schema
from neurocourse.records.base import Code, Day, Instant, Label
from services.errors import invalid

ALL_WAVES = "all"
StudyDay = Annotated[int, Field(ge=-40_000, le=40_000)]


class CohortFilter(Schema):
    participants: list[Code] | None = Field(default=None, min_length=1, max_length=100_000)
    """Only these people."""
    group: Label | Annotated[list[Label], Field(min_length=1, max_length=100)] | None = None
    """Only people in this group, or these."""
    site: Label | Annotated[list[Label], Field(min_length=1, max_length=100)] | None = None
    """Only people at this site, or these."""
    start: Day | None = None
    """Only records from this date on, by their own clock."""
    end: Day | None = None
    """Only records up to and including this date."""
    wave: Label | Annotated[list[Label], Field(min_length=1, max_length=100)] | None = None
    """Only this wave's records. A list pools those waves; `all` takes every record."""
    as_of: Instant | None = None
    """Use the data as it stood then. A job's provenance gives the time that repeats it."""

    @model_validator(mode="after")
    def _dates_in_order(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError("start must not be after end")
        return self


class Wave(Schema):
    """A period, by dates or by days from each person's `start_date`. Both ends count."""

    name: Label
    start: Day | None = None
    end: Day | None = None
    from_day: StudyDay | None = None
    to_day: StudyDay | None = None

    @property
    def is_relative(self) -> bool:
        return self.from_day is not None

    @property
    def bounds(self) -> tuple[Any, Any]:
        return (self.from_day, self.to_day) if self.is_relative else (self.start, self.end)

    @model_validator(mode="after")
    def _one_pair(self) -> Self:
        given = [value is not None for value in (self.start, self.end, self.from_day, self.to_day)]
        if given not in ([True, True, False, False], [False, False, True, True]):
            raise ValueError("give either start and end, or from_day and to_day")
        if self.bounds[0] > self.bounds[1]:
            raise ValueError("a wave must not end before it starts")
        if self.name == ALL_WAVES:
            raise ValueError(f"the name `{ALL_WAVES}` stands for every record; choose another")
        return self


class Waves(Schema):
    """The study's named periods. An analysis pools them only when it is asked to."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"waves": [{"name": "baseline", "from_day": 0, "to_day": 13}]}]}
    )

    waves: list[Wave] = Field(default=[], max_length=100)

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if len({wave.name for wave in self.waves}) < len(self.waves):
            raise ValueError("two waves have the same name")
        if len({wave.is_relative for wave in self.waves}) > 1:
            raise ValueError("give all waves by dates, or all by days")
        if any(a[1] >= b[0] for a, b in pairwise(sorted(wave.bounds for wave in self.waves))):
            raise ValueError("two waves overlap")
        return self


def as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def chosen_waves(cohort: CohortFilter, defined: Waves) -> list[Wave] | None:
    """The waves to keep records from, or None for every record."""
    by_name = {wave.name: wave for wave in defined.waves}
    known = ", ".join(by_name) or "none; name them at settings/waves"
    if cohort.wave is not None and cohort.wave != ALL_WAVES:
        if not set(as_list(cohort.wave)) <= set(by_name):
            raise invalid("wave", f"the study has no such wave. It has {known}")
        return [by_name[name] for name in as_list(cohort.wave)]
    if getattr(cohort, "compare", None) == "wave":
        if len(by_name) < 2:
            raise invalid("compare", f"comparing waves takes at least two. The study has {known}")
        return defined.waves
    if len(by_name) > 1 and cohort.wave is None and not (cohort.start or cohort.end):
        raise invalid("wave", f"choose one of the study's waves ({known}), a list to pool, or `{ALL_WAVES}`")
    return None
