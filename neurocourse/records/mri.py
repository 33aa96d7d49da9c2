"""Which MR images a person has, and where they are."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from neurocourse.records.base import Day, Label, Record


class MriImage(Record):
    """A scan, or the ratio of two. Void it to keep it out of group maps."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"date": "2026-03-01", "image": "t1", "job": "JOB_ID", "series": 2}]}
    )
    key = ("date", "image", "job")

    date: Day
    image: Literal["t1", "t2", "ratio"]
    job: Label
    """The upload's job, whose files hold the image."""
    series: Annotated[int, Field(ge=1, lt=2**31, strict=True)] | None = None
    """A scan's number in that upload."""
    scanner: Label | None = None
    match: Annotated[float, Field(ge=0, le=1, strict=True)] | None = None
    """How well a scan fits the template, or for a ratio, how well its T2 fits its T1."""
