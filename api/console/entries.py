"""From what was typed into a form to JSON values. Checking them is left to the schema, as in the API."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import parse_qs
from zoneinfo import ZoneInfo

from fastapi import Request
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from api.console.forms import NONE, Control, Form
from services.errors import from_validation, invalid

Typed = Mapping[str, list[str]]
ModelT = TypeVar("ModelT", bound=BaseModel)


def parsed(encoded: str) -> Typed:
    """Blank entries are left out, so that they take their defaults."""
    found = {name: [each for each in texts if each.strip()] for name, texts in parse_qs(encoded).items()}
    return {name: texts for name, texts in found.items() if texts}


async def typed_into(request: Request) -> Typed:
    return parsed((await request.body()).decode(errors="replace"))


def first(typed: Typed, name: str) -> str:
    return typed.get(name, [""])[0].strip()


def checked(model: type[ModelT], values: Mapping[str, Any]) -> ModelT:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise from_validation(error.errors()) from None


def from_query(model: type[ModelT], request: Request, **fixed: Any) -> ModelT:
    """A page's filters. A browser sends the empty ones too."""
    typed = parsed(request.url.query)
    return checked(model, {name: first(typed, name) for name in typed if name in model.model_fields} | fixed)


def values_of(form: Form, typed: Typed, zone: str = "UTC") -> dict[str, Any]:
    """Only what was filled in. Times are on the clock of `zone`."""
    return _values(form.controls, typed, ZoneInfo(zone))


def _values(controls: Sequence[Control], typed: Typed, zone: ZoneInfo) -> dict[str, Any]:
    values = {}
    for control in controls:
        name = control.name.rpartition(".")[2]
        if inner := _values(control.children, typed, zone):
            values[name] = inner
        elif control.name in typed:
            values[name] = _value(control, typed, zone)
    return values


def _value(control: Control, typed: Typed, zone: ZoneInfo) -> Any:
    text = first(typed, control.name)
    if text.lower() == NONE and "null" in control.types and control.default is not None:
        return None
    chosen = {str(value): value for value, _ in control.choices}
    match control.widget:
        case "select":
            return chosen.get(text, text)
        case "ticks":
            return _one_or_many(control, [chosen.get(each, each) for each in typed[control.name]])
        case "lines":  # A page may offer these as ticks.
            lines = (line.strip() for each in typed[control.name] for line in each.splitlines())
            return _one_or_many(control, [line for line in lines if line])
        case "numbers":
            numbers = [_number(each) for each in re.findall(r"[^\s,;]+", text)]
            return numbers if text.endswith(",") else _one_or_many(control, numbers)
        case "number":
            return _number(text)
        case "json":
            return _json(control, text)
        case "date-time":
            return _instant(control.name, text, first(typed, f"{control.name}~was"), zone)
    return text


def _one_or_many(control: Control, values: list[Any]) -> Any:
    return values[0] if len(values) == 1 and control.types - {"array", "null"} else values


def _number(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def _json(control: Control, text: str) -> Any:
    if "string" in control.types and not text.startswith(("{", "[", '"')):
        return text
    try:
        return from_json(text)
    except ValueError as error:
        raise invalid(control.name, f"not valid JSON ({error})") from None


def _instant(name: str, text: str, was: str, zone: ZoneInfo) -> str:
    """A browser's time field has no offset or seconds. The value that it `was` filled from has both."""
    if was.startswith(text):
        return was
    try:
        clock = datetime.fromisoformat(text).replace(tzinfo=zone)
        before = datetime.fromisoformat(was) if was else None
        away = before is not None and before.utcoffset() != before.astimezone(zone).utcoffset()
    except (ValueError, OverflowError):
        raise invalid(name, "give a date and a time of day") from None
    unclear = clock.utcoffset() != clock.replace(fold=1).utcoffset()
    if before is not None and (away or unclear):
        return clock.replace(tzinfo=before.tzinfo).isoformat()
    if unclear:
        raise invalid(name, "the clocks changed then, so this time came twice or not at all")
    return clock.isoformat()
