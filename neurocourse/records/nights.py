"""A person's main sleep on each date, as the uploads found it or a researcher corrected it."""

from datetime import datetime, time, timedelta
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from neurocourse.records.base import OFFSET_UNKNOWN, Day, Instant, Label, Record

Minutes = Annotated[float, Field(ge=0, le=1440, strict=True)]


class Night(Record):
    """To correct a night, or add one that was missed, send its `date` and `wake` with a `reason`."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "date": "2026-03-01",
                    "onset": "2026-02-28T23:20:00+01:00",
                    "wake": "2026-03-01T07:10:00+01:00",
                    "reason": "Read in bed after waking",
                }
            ]
        }
    )
    key = ("date",)
    ordered = (("onset", "wake"),)

    date: Day
    """The local date of the waking."""
    wake: Instant
    onset: Instant | None = None
    """Null, like the measures, if the recording missed part of the night."""
    sleep_minutes: Minutes | None = None
    efficiency: Annotated[float, Field(ge=0, le=100, strict=True)] | None = None
    """Percent of the time in bed."""
    wake_after_onset_minutes: Minutes | None = None
    source: Literal["detected", "button", "vendor", "manual"] = "manual"
    file: Label | None = None
    """The id of the upload that gave it."""

    @model_validator(mode="after")
    def _wake_on_its_date(self) -> Self:
        # A correction may carry a waking a little past midnight, and Z hides the local clock.
        margin = timedelta(hours=14 if self.wake.tzinfo is OFFSET_UNKNOWN else 3)
        noon = datetime.combine(self.date, time(12), self.wake.tzinfo)
        if abs(self.wake - noon) > timedelta(hours=12) + margin:
            raise ValueError("wake must fall on `date`, the day of the waking")
        return self
