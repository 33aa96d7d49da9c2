"""A form's controls, made from a JSON schema. `entries.py` reads what was typed into them."""

import json
import re
from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel

from api.report import cell
from neurocourse.records.base import zone_names

Json = dict[str, Any]
Choices = Sequence[tuple[Any, str]]
"""Each value with its label."""
Widget = Literal[
    "select", "ticks", "group", "json", "numbers", "lines", "date", "time", "date-time", "number", "text"
]
NONE = "none"
"""Typed to switch off a parameter that is on by default."""
_NUMERIC = {"integer", "number"}
_UNITS = {"ms": "ms", "s": "s", "h": "hours", "hz": "Hz", "mm": "mm"}
_CAPITALS = re.compile(r"\b(dtw|hbr|r[12])\b", re.IGNORECASE)


@dataclass(frozen=True)
class Control:
    name: str
    """The field's path, with dots, as a validation error names it."""
    label: str
    help: str
    widget: Widget
    types: frozenset[str]
    """The JSON types that the field takes, `null` among them."""
    required: bool
    default: Any
    choices: Choices = ()
    """Of a select or ticks. Otherwise, suggestions."""
    children: Sequence["Control"] = ()
    value: Any = None
    example: Any = None

    @property
    def text(self) -> str:
        return self._as_text(self.value)

    @property
    def is_large(self) -> bool:
        """Whether it takes a whole row: a structure, or a list that is the main thing to type."""
        structure = self.widget == "json" and self.types <= {"object", "array", "null"}
        return structure or (self.widget == "lines" and self.required)

    @property
    def default_text(self) -> str:
        return cell(self.default, exact=True) if self.default not in (None, [], {}) else ""

    def _as_text(self, value: Any) -> str:
        if value is None:
            return ""
        if self.widget == "json":
            return json.dumps(value, indent=1, ensure_ascii=False) if value not in ([], {}) else ""
        if isinstance(value, list):
            # A list of one number keeps its comma, or it would be read back as the number.
            return "\n".join(value) if self.widget == "lines" else str(tuple(value))[1:-1]
        if self.widget == "date-time":
            return str(value)[:16]
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)


@dataclass(frozen=True)
class Form:
    model: type[BaseModel]
    controls: list[Control] = field(default_factory=list)

    def only(self, names: Sequence[str]) -> "Form":
        by_name = {control.name: control for control in self.controls}
        return replace(self, controls=[by_name[name] for name in names if name in by_name])

    def without(self, names: Collection[str]) -> "Form":
        return self.only([control.name for control in self.controls if control.name not in names])

    def changed(self, name: str, **changes: Any) -> "Form":
        controls = [replace(each, **changes) if each.name == name else each for each in self.controls]
        return replace(self, controls=controls)

    def filled(self, values: Mapping[str, Any]) -> "Form":
        return replace(self, controls=[_filled(control, values) for control in self.controls])


def _filled(control: Control, values: Mapping[str, Any]) -> Control:
    name = control.name.rpartition(".")[2]
    value = values.get(name)
    if control.widget == "group":
        return replace(control, children=[_filled(child, value or {}) for child in control.children])
    if value is None and name in values and control.default is not None:
        value = NONE
    elif control.widget == "ticks" and not isinstance(value, list | None):
        value = [value]
    if control.widget in ("select", "ticks") and value is not None:
        # An old job or a group that is gone is not on offer, yet must not drop out unseen.
        offered, held = [each for each, _ in control.choices], value if isinstance(value, list) else [value]
        control = replace(
            control, choices=[*control.choices, *((each, str(each)) for each in held if each not in offered)]
        )
    return replace(control, value=value)


@cache
def form_of(model: type[BaseModel]) -> Form:
    schema = model.model_json_schema()
    examples = ChainMap(*schema.get("examples", ()))
    controls = _controls(schema, schema.get("$defs", {}), "", needed=True)
    return Form(model, [replace(each, example=examples.get(each.name)) for each in controls])


@cache
def leading_fields(model: type[BaseModel]) -> list[str]:
    """What most people set: the required fields, a preset, and those that the schema's examples show."""
    schema = model.model_json_schema()
    shown = {*schema.get("required", ()), "preset", "model"}.union(*schema.get("examples", ()))
    return [name for name in schema["properties"] if name in shown]


def _controls(schema: Json, definitions: Json, prefix: str, *, needed: bool) -> list[Control]:
    """A browser would not send the form without a required field, even of a group that may be left out."""
    required = schema.get("required", ()) if needed else ()
    return [
        _control(prefix + name, each, definitions, required=name in required)
        for name, each in schema["properties"].items()
    ]


def _alternatives(schema: Json, definitions: Json) -> list[Json]:
    if "$ref" in schema:
        return _alternatives(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if union := schema.get("anyOf") or schema.get("oneOf"):
        return [each for member in union for each in _alternatives(member, definitions)]
    return [schema]


def _named_values(schema: Json) -> list[Any]:
    if "const" in schema:
        return [schema["const"]]
    return [True, False] if schema.get("type") == "boolean" else list(schema.get("enum", ()))


def _types(alternatives: list[Json]) -> frozenset[str]:
    return frozenset(each.get("type", "object") for each in alternatives)


def _control(name: str, schema: Json, definitions: Json, *, required: bool) -> Control:
    every = _alternatives(schema, definitions)
    forms = [each for each in every if each.get("type") != "null"]
    lists = [each for each in forms if each.get("type") == "array"]
    items = [item for each in lists for item in _alternatives(each.get("items", {}), definitions)]
    widget, default = _widget(forms, items), schema.get("default")
    values = [value for each in forms + items for value in _named_values(each)]
    if widget == "select" and len(every) > len(forms) and default is not None:
        values.append(NONE)
    return Control(
        name,
        _label(name.rpartition(".")[2]),
        " ".join(schema.get("description", "").split()).replace("Null", "Blank"),
        widget,
        _types(every),
        required,
        default,
        [(value, cell(value, exact=True)) for value in values],
        _controls(forms[0], definitions, f"{name}.", needed=required) if widget == "group" else (),
    )


def _widget(forms: list[Json], items: list[Json]) -> Widget:
    if all(map(_named_values, forms)):
        return "select"
    if len(forms) == 1 and "properties" in forms[0]:
        return "group"
    if len(forms) == 1 and items and all(map(_named_values, items)):
        return "ticks"
    if "object" in _types(forms + items) or "array" in _types(items):
        return "json"
    if items:
        return "numbers" if _types(items) <= _NUMERIC else "lines"
    dated: dict[Any, Widget] = {"date": "date", "time": "time", "date-time": "date-time"}
    return dated.get(forms[0].get("format"), "number" if _types(forms) & _NUMERIC else "text")


def _label(name: str) -> str:
    stem, _, unit = name.rpartition("_")
    words = f"{stem.capitalize()} ({_UNITS[unit]})" if stem and unit in _UNITS else name.capitalize()
    return _CAPITALS.sub(lambda match: match[0].upper(), words.replace("_", " "))


def with_zones(form: Form) -> Form:
    return form.changed(
        "timezone", label="Time zone", choices=[(name, "") for name in sorted(zone_names().values())]
    )
