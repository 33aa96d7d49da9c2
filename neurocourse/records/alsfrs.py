"""One visit's revised ALS Functional Rating Scale (ALSFRS-R)."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from neurocourse.records.base import Day, Record


def _number(value: Any) -> Any:
    # Strict integers would refuse 4.0, which is how pandas and R write a column that has blanks.
    if isinstance(value, bool | str):
        raise ValueError("must be a whole number")
    return value


Item = Annotated[int, Field(ge=0, le=4), BeforeValidator(_number)]
TwoItems = Annotated[int, Field(ge=0, le=8), BeforeValidator(_number)]
ThreeItems = Annotated[int, Field(ge=0, le=12), BeforeValidator(_number)]
AllItems = Annotated[int, Field(ge=0, le=48), BeforeValidator(_number)]

_EXAMPLE: dict[str, Any] = {"date": "2026-03-01", "q1": 4, "q2": 4, "q3": 4, "q4": 3, "q5a": 3, "q6": 3}
_EXAMPLE |= {"q7": 4, "q8": 3, "q9": 2, "q10": 4, "q11": 4, "q12": 4}


class Alsfrs(Record):
    """Items run from 0 (no function) to 4 (normal). Leave out what was not asked: a blank is never zero.

    A stated `total` or subscore counts only where the items do not give that sum.
    """

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})
    key = ("date",)
    at_least_one = (
        *("q1", "q2", "q3", "q4", "q5a", "q5b", "q6", "q7", "q8", "q9", "q10", "q11", "q12"),
        *("total", "bulbar", "upper_limb", "lower_limb", "trunk", "respiratory"),
    )

    date: Day
    q1: Item | None = None
    """Speech."""
    q2: Item | None = None
    """Salivation."""
    q3: Item | None = None
    """Swallowing."""
    q4: Item | None = None
    """Handwriting."""
    q5a: Item | None = None
    """Cutting food, for a person without a gastrostomy."""
    q5b: Item | None = None
    """Handling the tube, for a person with a gastrostomy."""
    q6: Item | None = None
    """Dressing and hygiene."""
    q7: Item | None = None
    """Turning in bed."""
    q8: Item | None = None
    """Walking."""
    q9: Item | None = None
    """Climbing stairs."""
    q10: Item | None = None
    """Dyspnoea."""
    q11: Item | None = None
    """Orthopnoea."""
    q12: Item | None = None
    """Respiratory insufficiency."""
    total: AllItems | None = None
    bulbar: ThreeItems | None = None
    """Items 1 to 3."""
    upper_limb: TwoItems | None = None
    """Items 4 and 5."""
    lower_limb: TwoItems | None = None
    """Items 8 and 9."""
    trunk: TwoItems | None = None
    """Items 6 and 7."""
    respiratory: ThreeItems | None = None
    """Items 10 to 12."""


class Scores(BaseModel):
    """What follows from a visit. Whatever a missing item leaves open is null."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    total: int | None
    bulbar: int | None
    upper_limb: int | None
    lower_limb: int | None
    trunk: int | None
    respiratory: int | None
    mitos: int | None
    """MiToS stage: how many of movement, swallowing, communication and breathing are lost."""
    kings: str | None
    """King's stage as estimated from the items: 1, 2, 3, 4A or 4B; 0 if no region was detected."""
    delta_frs: float | None
    """Points lost per month since `onset_date`."""
