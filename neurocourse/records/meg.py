"""What is kept of an MEG recording for group analyses."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from neurocourse.records.base import Day, Label, Record


class WindowMean(Record):
    """One channel's averaged response to a condition, less its baseline, as a mean over a window."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "date": "2026-03-01",
                    "file": "0f3c1a",
                    "condition": "neutral",
                    "window": "0-250",
                    "channel": "MEG0111",
                    "sensor": "mag",
                    "region": "left-temporal",
                    "trials": 60,
                    "value": 41.5,
                }
            ]
        }
    )
    key = ("date", "file", "condition", "window", "channel")

    date: Day
    file: Label
    condition: Label
    window: Label
    """In ms after the stimulus."""
    channel: Label
    sensor: Literal["mag", "grad"]
    region: Label
    trials: Annotated[int, Field(ge=1, le=10**9, strict=True)]
    value: Annotated[float, Field(ge=-1e15, le=1e15, strict=True)]
    """In fT for a magnetometer, and fT/cm for a planar gradiometer."""
