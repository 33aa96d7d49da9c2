"""What the phone app sends, and the record for anything else that is measured."""

from typing import Annotated

from pydantic import ConfigDict, Field

from neurocourse.records.base import Instant, Label, Record

SYMPTOMS = ("fatigue", "depression", "anxiety", "pain")

# Strict, because JSON true would otherwise pass as a rating of 1.
Rating = Annotated[float, Field(ge=0, le=10, strict=True)]


class CheckIn(Record):
    """Symptom ratings at one moment, each from 0 (none) to 10 (worst)."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"time": "2026-03-01T12:30:00+01:00", "fatigue": 4.5, "pain": 1}]}
    )
    key = ("time",)
    at_least_one = SYMPTOMS

    time: Instant
    """When the person answered."""
    fatigue: Rating | None = None
    depression: Rating | None = None
    anxiety: Rating | None = None
    pain: Rating | None = None
    prompted_at: Instant | None = None
    """When the app asked, if it did."""


class SleepDiary(Record):
    """One sleep, as the person reports it."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"wake": "2026-03-01T07:10:00+01:00", "bedtime": "2026-02-28T23:00:00+01:00"}]
        }
    )
    key = ("wake",)
    ordered = (("bedtime", "wake"),)

    wake: Instant
    bedtime: Instant | None = None


class Measurement(Record):
    """Any other number, under a name that the study chooses."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"time": "2026-03-01T10:00:00+01:00", "name": "fvc", "value": 82, "unit": "%"}]
        }
    )
    key = ("time", "name")

    time: Instant
    name: Label
    value: Annotated[float, Field(ge=-1e15, le=1e15, strict=True)]
    unit: Label | None = None
