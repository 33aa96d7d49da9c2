"""From a record's schema to its columns, and from its values to stored ones and back."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta, timezone
from functools import cache
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from db.columns import Days, Micros, SortedText, Values, from_days, from_micros, to_days, to_micros

_MINUTE = timedelta(minutes=1)
_COLUMN_TYPES: dict[str, Any] = {
    "date-time": Micros,
    "date": Days,
    "number": sa.Double,
    "integer": sa.Integer,
    "boolean": sa.Boolean,
    "string": SortedText,
}


@cache
def field_types(schema: type[BaseModel]) -> dict[str, str]:
    """Each field's JSON Schema format, or else its type."""
    types = {}
    for name, described in schema.model_json_schema()["properties"].items():
        value = described.get("anyOf", [described])[0]
        types[name] = value.get("format", value["type"])
    return types


def columns_for(schema: type[BaseModel]) -> list[sa.Column[Any]]:
    """A column for each field. An instant has a second one: its clock's minutes east of UTC."""
    columns: list[sa.Column[Any]] = []
    for name, kind in field_types(schema).items():
        nullable = schema.model_fields[name].default is None
        columns.append(sa.Column(name, _COLUMN_TYPES[kind], nullable=nullable))
        if kind == "date-time":
            columns.append(sa.Column(f"{name}_offset", sa.SmallInteger, nullable=nullable))
    return columns


def to_stored(schema: type[BaseModel], fields: Mapping[str, Any]) -> Values:
    """Those of the schema's fields that `fields` has, as they are stored."""
    stored: Values = {}
    for name, kind in field_types(schema).items():
        if name not in fields:
            continue
        value = fields[name]
        if kind == "date-time":
            stored[name] = None if value is None else to_micros(value)
            stored[f"{name}_offset"] = None if value is None else value.utcoffset() // _MINUTE
        else:
            stored[name] = to_days(value) if isinstance(value, date) else value
    return stored


def from_stored(schema: type[BaseModel], stored: Mapping[str, Any]) -> dict[str, Any]:
    """The schema's fields, with instants on their own clock."""
    fields = {}
    for name, kind in field_types(schema).items():
        value = stored[name]
        if value is not None and kind == "date-time":
            value = on_clock(value, stored[f"{name}_offset"])
        elif value is not None and kind == "date":
            value = from_days(value)
        fields[name] = value
    return fields


def on_clock(micros: int, offset_minutes: int) -> datetime:
    return from_micros(micros).astimezone(_fixed_zone(offset_minutes))


@cache
def _fixed_zone(offset_minutes: int) -> timezone:
    return timezone(offset_minutes * _MINUTE)
