"""What a study knows about a person. There is no field for a name."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from neurocourse.records.base import EARLIEST_YEAR, LATEST_YEAR, Day, Label, Record, Zone

_SEX_SPELLINGS = {"f": "F", "female": "F", "m": "M", "male": "M", "other": "other", "unknown": "unknown"}


def _sex(value: Any) -> Any:
    return _SEX_SPELLINGS.get(value.strip().lower(), value) if isinstance(value, str) else value


class Participant(Record):
    """An omitted field stays as it is; null clears it."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"timezone": "Europe/Lisbon", "group": "ms", "birth_year": 1975}]}
    )
    ordered = (
        ("onset_date", "diagnosis_date"),
        ("onset_date", "death_date"),
        ("start_date", "death_date"),
    )

    timezone: Zone | None = None
    """Where the person is. Null means the study's zone."""
    site: Label | None = None
    group: Label | None = None
    sex: Annotated[Literal["F", "M", "other", "unknown"], BeforeValidator(_sex)] | None = None
    birth_year: Annotated[int, Field(ge=EARLIEST_YEAR, le=LATEST_YEAR, strict=True)] | None = None
    start_date: Day | None = None
    """Day 0 of the person's part in the study."""
    onset_date: Day | None = None
    """When symptoms began."""
    onset_site: Label | None = None
    diagnosis_date: Day | None = None
    death_date: Day | None = None
    last_seen_date: Day | None = None
    """The last day on which the person was known to be alive."""
