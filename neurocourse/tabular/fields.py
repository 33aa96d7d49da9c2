"""A record's fields as its schema declares them, in a form that can check whole columns."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

from pydantic import TypeAdapter

from neurocourse.records.base import Record


@dataclass(frozen=True)
class FieldSpec:
    name: str
    type: str
    """As JSON Schema has it: date-time, date, number, integer or string."""
    required: bool
    default: Any
    low: float
    high: float
    adapter: TypeAdapter[Any]

    @property
    def is_number(self) -> bool:
        return self.type in ("number", "integer")

    @property
    def is_time(self) -> bool:
        return self.type in ("date-time", "date")


@cache
def field_specs(schema: type[Record]) -> dict[str, FieldSpec]:
    specs = {}
    for name, described in schema.model_json_schema()["properties"].items():
        value, declared = described.get("anyOf", [described])[0], schema.model_fields[name]
        annotation: Any = Annotated[(declared.annotation, None, *declared.metadata)]
        specs[name] = FieldSpec(
            name=name,
            type=value.get("format", value["type"]),
            required=declared.is_required(),
            default=described.get("default"),
            low=value.get("minimum", -math.inf),
            high=value.get("maximum", math.inf),
            adapter=TypeAdapter(annotation),
        )
    return specs
