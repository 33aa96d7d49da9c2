"""Command-line options made from a schema, so that a new parameter needs no code here."""

import argparse
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import BaseModel

    from neurocourse_client import Study

Parser = argparse.ArgumentParser
_PARAMETER = "parameter:"
# --participants is a file of them.
_FLAGS = {"participants": "--only"}


def new_parser(name: str, purpose: str) -> Parser:
    return Parser(f"neurocourse {name}", description=purpose, allow_abbrev=False)


def add_server(parser: Parser) -> None:
    group = parser.add_argument_group("the server", "The key comes from NEUROCOURSE_KEY.")
    group.add_argument("--url", help="By default NEUROCOURSE_URL, else http://127.0.0.1:8000.")
    group.add_argument("--study", help="By default NEUROCOURSE_STUDY, else the key's only study.")


def chosen_study(given: argparse.Namespace) -> "Study":
    from neurocourse_client import Client

    return Client(given.url).study(given.study)


def first_word(parser: Parser, arguments: Sequence[str], what: str, titles: Mapping[str, str]) -> str:
    """The word that the other options depend on. Without one, the choices are listed."""
    if not arguments or arguments[0] not in titles:
        listed = "".join(f"  {name:<22}{title}".rstrip() + "\n" for name, title in titles.items())
        usage = f"usage: {parser.prog} {what} ...\n\n{parser.description}\n\n{what} is one of:\n{listed}"
        if arguments and arguments[0] not in ("-h", "--help"):
            parser.exit(2, f"{usage}\nError: the first argument must be one of these.\n")
        print(f"{usage}\nFor the options: {parser.prog} {what} --help")
        parser.exit()
    parser.prog += f" {arguments[0]}"
    return arguments[0]


@dataclass(frozen=True)
class _Field:
    described: dict[str, Any]
    alone: list[dict[str, Any]]
    """The schemas of what it may be, other than a list."""
    in_list: list[dict[str, Any]]

    def value(self, words: Sequence[str]) -> Any:
        if self.in_list and (len(words) > 1 or not self.alone):
            return [_typed(word, self.in_list) for word in words]
        return _typed(words[-1], self.alone)

    @property
    def placeholder(self) -> str:
        names: dict[str, None] = {}
        for each in self.alone + self.in_list:
            kind = "json" if each.get("type") in ("object", "array") else each.get("format", each.get("type"))
            choices = each.get("enum") or [each.get("const") or str(kind).replace("string", "text").upper()]
            names |= dict.fromkeys(map(str, choices))
        return "|".join(names)

    @property
    def help(self) -> str:
        default = self.described.get("default")
        shown = "" if default in (None, []) else f" Default: {json.dumps(default).strip(chr(34))}."
        return f"{self.described.get('description', '')}{shown}".replace("%", "%%")


def _typed(word: str, schemas: list[dict[str, Any]]) -> Any:
    """A group called 1 stays text."""
    if any(each.get("type") != "string" for each in schemas):
        with suppress(ValueError):
            return json.loads(word)
    return word


def _fields(schema: "type[BaseModel]") -> dict[str, _Field]:
    whole = schema.model_json_schema()

    def alternatives(described: dict[str, Any]) -> Iterator[dict[str, Any]]:
        if "$ref" in described:
            yield from alternatives(whole["$defs"][described["$ref"].rpartition("/")[2]])
        elif choices := described.get("anyOf", described.get("oneOf")):
            for each in choices:
                yield from alternatives(each)
        elif described.get("type") != "null":
            yield described

    fields = {}
    for name, described in whole["properties"].items():
        found = list(alternatives(described))
        lists = [each for each in found if each.get("type") == "array"]
        parts = [part for each in lists for part in each.get("prefixItems") or [each.get("items", {})]]
        items = [item for part in parts for item in alternatives(part)]
        fields[name] = _Field(described, [each for each in found if each not in lists], items)
    return fields


class Parameters:
    """An option for each field of a schema, and --params for all of them as JSON. Add it last."""

    def __init__(self, parser: Parser, schema: "type[BaseModel]", without: Collection[str] = ()) -> None:
        self.fields = {name: field for name, field in _fields(schema).items() if name not in without}
        group = parser.add_argument_group("parameters")
        group.add_argument(
            "--params", metavar="JSON", default="{}", help="Any of these, as JSON or a JSON file."
        )
        for name, field in self.fields.items():
            how: dict[str, Any] = {"action": "extend", "nargs": "+" if field.in_list else 1}
            how["metavar"] = field.placeholder
            if [each.get("type") for each in field.alone + field.in_list] == ["boolean"]:
                how = {"action": argparse.BooleanOptionalAction}
            flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
            with suppress(argparse.ArgumentError):  # The command has the name. --params still sets it.
                group.add_argument(flag, dest=_PARAMETER + name, help=field.help, **how)

    def values(self, given: argparse.Namespace) -> dict[str, Any]:
        """Only those that were given, since a preset fills in the rest."""
        values = json_object(given.params, "--params")
        for name, field in self.fields.items():
            if (words := getattr(given, _PARAMETER + name, None)) is not None:
                values[name] = words if isinstance(words, bool) else field.value(words)
        return values


def from_pairs(schema: "type[BaseModel]", pairs: Sequence[str]) -> dict[str, Any]:
    """From words like `scale=0-100`. A name that the schema lacks is kept, for it to refuse."""
    fields, words = _fields(schema), dict[str, list[str]]()
    for name, _, word in (pair.partition("=") for pair in pairs):
        words.setdefault(name.replace("-", "_"), []).append(word)
    return {name: fields[name].value(own) if name in fields else own[-1] for name, own in words.items()}


def json_object(text: str, option: str) -> dict[str, Any]:
    """The JSON itself, or the name of a file that holds it."""
    try:
        value = json.loads(text if text.lstrip().startswith(("{", "[")) else Path(text).read_bytes())
    except ValueError as error:
        raise ValueError(f"{option}: this is not JSON ({error}).") from None
    if not isinstance(value, dict):
        raise ValueError(f"{option}: give a JSON object.")
    return value
