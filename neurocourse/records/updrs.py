"""One rating on the Unified Parkinson's Disease Rating Scale, or on its revision. Scores only."""

from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from neurocourse.outcome import extended
from neurocourse.records.alsfrs import Item
from neurocourse.records.base import Day, Record

SCORES_IN_PART = {
    "updrs": {"part1": 4, "part2": 13, "part3": 27},
    "mds-updrs": {"part1": 13, "part2": 13, "part3": 33},
}
PARTS_IN_SUM = {"parts12": ("part1", "part2"), "total": ("part1", "part2", "part3")}
SUMS = ("part1", "part2", "part3", *PARTS_IN_SUM)
UNKNOWN_STATE = "unknown"


def items_of(scale: str, part: str) -> list[str]:
    return [f"{part}_{place + 1}" for place in range(SCORES_IN_PART[scale][part])]


@cache
def maxima(scale: str) -> dict[str, int]:
    """The highest value of each field that the scale has."""
    parts = {part: 4 * count for part, count in SCORES_IN_PART[scale].items()}
    sums = {name: sum(parts[part] for part in members) for name, members in PARTS_IN_SUM.items()}
    return parts | sums | {item: 4 for part in parts for item in items_of(scale, part)}


SCORES = tuple(maxima("mds-updrs"))
ITEMS = SCORES[len(SUMS) :]


def rule_for(scale: str, name: str) -> str:
    highest = maxima(scale).get(name)
    return (
        f"the scale {scale} has no `{name}`"
        if highest is None
        else f"`{name}` is at most {highest} on {scale}"
    )


def _spelling(value: Any) -> Any:
    return "-".join(value.lower().replace("_", " ").split()) if isinstance(value, str) else value


Scale = Annotated[Literal["updrs", "mds-updrs"], BeforeValidator(_spelling)]
State = Annotated[Literal["on", "off", "unknown"], BeforeValidator(_spelling)]


def _sum(name: str) -> Any:
    return Field(default=None, ge=0, le=maxima("mds-updrs")[name], strict=True)


class _Sums(Record):
    """Give sums, or items from 0 (normal) to 4: `part2_5` is the fifth score of Part II, in the form's order.

    A stated sum counts only where the items, or the parts, do not give it. A blank is never zero.
    """

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"date": "2026-03-01", "scale": "mds-updrs", "state": "on", "part1": 7, "part2": 11}]
        }
    )
    key = ("date", "scale", "state")
    at_least_one = SCORES

    date: Day
    scale: Scale
    state: State = "unknown"
    """Whether medication was working."""
    part1: float | None = _sum("part1")
    part2: float | None = _sum("part2")
    part3: float | None = _sum("part3")
    parts12: float | None = _sum("parts12")
    """Parts I and II together."""
    total: float | None = _sum("total")
    """Parts I to III."""

    @model_validator(mode="after")
    def _fits_its_scale(self) -> Self:
        highest = maxima(self.scale)
        for name in SCORES:
            value = self.__dict__[name]
            if value is not None and value > highest.get(name, -1):
                raise ValueError(rule_for(self.scale, name))
        return self


_item_fields: dict[str, Any] = dict.fromkeys(ITEMS, (Item | None, None))
Updrs: type[Record] = extended("Updrs", _Sums, doc=_Sums.__doc__, **_item_fields)
