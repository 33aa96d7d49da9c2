"""A study's prompting rules, the schedule that a phone is given, and the result of refitting curves."""

from datetime import time
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, model_validator

from neurocourse.outcome import Result, Schema

MOST_DAYS_AHEAD = 14
WakeSource = Literal["diary", "actigraphy", "usual", "default"]


class PromptRules(Schema):
    """When the app asks for ratings. No prompt falls in sleep."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"every_hours": 3, "window_hours": 1}]})

    every_hours: float = Field(default=4, ge=0.5, le=24)
    """From one prompt to the next."""
    window_hours: float = Field(default=2, ge=0.05, le=24)
    """How long a prompt stays open. It closes at bedtime at the latest."""
    first_after_hours: float = Field(default=0, ge=0, le=12)
    """From waking to the day's first prompt."""
    # JSON Schema's format `time` wants an offset, which a local time has not.
    default_wake: Annotated[time, WithJsonSchema({"type": "string", "examples": ["07:00"]})] = time(7)
    """The local wake time of someone with no diary entry and no actigraphy yet."""
    awake_hours: float = Field(default=16, ge=1, le=20)
    """From waking to bedtime, for someone whose bedtime is unknown."""
    days: int | None = Field(default=None, ge=1, le=36_500)
    """For how many days each person is prompted. By default there is no end."""
    quiet_after_hours: float = Field(default=48, ge=1, le=24 * 90)
    """Someone who has given no rating for this long has gone quiet."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.window_hours > self.every_hours:
            raise ValueError("window_hours must not be longer than every_hours")
        if self.first_after_hours >= self.awake_hours:
            raise ValueError("first_after_hours must be shorter than awake_hours")
        if self.default_wake.tzinfo is not None:
            raise ValueError("write default_wake without an offset, like 07:00")
        return self


class Prompt(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    opens: str
    """When to ask. Send it back as the rating's `prompted_at`."""
    closes: str
    """An answer after this does not count for the prompt."""
    wake: str
    """The waking that the prompt is counted from."""
    wake_source: WakeSource
    """`usual` is the median of the last 14 wakings; `default` is the study's."""


class Refitted(Result):
    people: int
    curves: int
    """How many of them had enough ratings for a curve."""
