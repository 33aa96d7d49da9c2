"""The features of a blink-reflex visit."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from neurocourse.records.base import Day, Label, Record


class BlinkFeature(Record):
    """One feature of a visit, merged over its recordings. A condition that was not recorded has no record."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "date": "2026-03-01",
                    "visit": "baseline",
                    "name": "r1_latency_left_ipsi",
                    "protocol": "tbr",
                    "value": 10.5,
                }
            ]
        }
    )
    key = ("date", "visit", "name")

    date: Day
    """Of the visit's first recording of this protocol."""
    visit: Label
    name: Label
    protocol: Literal["tbr", "hbr"]
    value: Annotated[float, Field(gt=0, le=1e15, strict=True)] | None = None
    """In ms, or mV x ms for an area. Null if the response was absent."""
