"""How a caller names a repeated measure."""

from typing import Annotated

from pydantic import Field

from neurocourse.outcome import Schema
from neurocourse.records.base import TEXT_PATTERN, Label
from neurocourse.records.symptoms import SYMPTOMS
from neurocourse.records.updrs import SUMS, Scale, State

SeriesName = Annotated[str, Field(min_length=1, max_length=120, pattern=TEXT_PATTERN)]
NAMED_KINDS = ("checkins", "measurements", "updrs", "alsfrs", "nights")
DAY_SECONDS = 86_400
YEAR_DAYS = 365.25


class Variant(Schema):
    """Values on different scales, in different states or in different units are never pooled."""

    scale: Scale | None = None
    """For `updrs` records. By default, the one with most values."""
    state: State | None = None
    """For `updrs` records. By default, the one with most values."""
    unit: Label | None = None
    """For `measurements`. By default, the one with most values."""


def source_of(series: str) -> tuple[str, str]:
    """The record kind, and the field or the measurement's name."""
    kind, dot, name = series.partition(".")
    if dot and kind in NAMED_KINDS:
        return kind, name
    if series in SYMPTOMS:
        return "checkins", series
    if series in SUMS and series != "total":
        return "updrs", series
    return "measurements", series
