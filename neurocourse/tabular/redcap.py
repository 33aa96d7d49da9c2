"""REDCap exports: many forms in one table, under names or labels that the data dictionary explains."""

import html
import re
from collections import defaultdict, deque
from dataclasses import dataclass, replace

from neurocourse.tabular.draft import Draft, Source, translated
from neurocourse.tabular.table import Table, simplified

# As they are headed in an export with labels.
_OWN_COLUMNS = {
    "eventname": "redcap_event_name",
    "repeatinstrument": "redcap_repeat_instrument",
    "repeatinstance": "redcap_repeat_instance",
    "dataaccessgroup": "redcap_data_access_group",
    "surveyidentifier": "redcap_survey_identifier",
}
# As the dictionary is headed when downloaded, and when it comes from the API.
_DICTIONARY_COLUMNS = {
    "name": ("variablefieldname", "fieldname"),
    "type": ("fieldtype",),
    "label": ("fieldlabel",),
    "choices": ("choicescalculationsorsliderlabels", "selectchoicesorcalculations"),
    "identifier": ("identifier",),
}
_FIXED_CHOICES = {"yesno": "1, Yes | 0, No", "truefalse": "1, True | 0, False"}
_TAG = re.compile(r"<[a-zA-Z/][^<>]*>")


@dataclass(frozen=True)
class Variable:
    name: str
    label: str
    choices: dict[str, str]
    """Labels by code."""
    identifies: bool


Dictionary = dict[str, Variable]


def _plain(label: str) -> str:
    return " ".join(html.unescape(_TAG.sub("", label)).split())


def is_dictionary_header(name: str) -> bool:
    return name in ("Field Type", "Field Label", "field_type", "field_label")


def read_dictionary(table: Table) -> Dictionary | None:
    """None if the table is not a data dictionary."""
    columns = {
        part: cells
        for header, cells in zip(table.names, table.columns, strict=True)
        for part, names in _DICTIONARY_COLUMNS.items()
        if simplified(header) in names
    }
    if not {"name", "type", "label", "choices"} <= set(columns):
        return None
    dictionary = {}
    for cells in zip(*(cells.fill_null("").to_pylist() for cells in columns.values()), strict=True):
        row = dict(zip(columns, cells, strict=True))
        listed = (
            row["choices"] if row["type"] in ("radio", "dropdown") else _FIXED_CHOICES.get(row["type"], "")
        )
        pairs = [choice.split(",", 1) for choice in listed.split("|") if "," in choice]
        choices = {code.strip(): _plain(label) for code, label in pairs}
        if row["type"] != "descriptive":
            identifies = row.get("identifier", "").lower() == "y"
            dictionary[row["name"]] = Variable(row["name"], _plain(row["label"]), choices, identifies)
    return dictionary


def with_raw_headers(table: Table, dictionary: Dictionary) -> Table:
    """Labels repeat across forms, so each takes the next variable that has it, in the files' order."""
    if not dictionary or table.names[0] in dictionary:
        repeats = "repeatinstance" in map(simplified, table.names) or "eventname" in map(
            simplified, table.names[1:2]
        )
        return (
            replace(table, names=[_OWN_COLUMNS.get(simplified(h), h) for h in table.names])
            if repeats
            else table
        )
    by_label: dict[str, deque[str]] = defaultdict(deque)
    for variable in dictionary.values():
        by_label[simplified(variable.label)].append(variable.name)
    names = []
    for header in table.names:
        waiting = by_label[simplified(_plain(header))]
        names.append(waiting.popleft() if waiting else _OWN_COLUMNS.get(simplified(header), header))
    return replace(table, names=names)


def is_export(table: Table) -> bool:
    names = [simplified(name) for name in table.names]
    has_status = any(name.endswith("_complete") or name == "Complete?" for name in table.names)
    return has_status or any(name.startswith("redcap") for name in names)


def is_bookkeeping(header: str) -> bool:
    return header.startswith("redcap_") or header.endswith("_complete") or header == "Complete?"


def decoded(source: Source, dictionary: Dictionary, *, is_number: bool) -> Source:
    """A choice as its code where a number is wanted, and as its label where text is."""
    variable = dictionary.get(source.column)
    if variable is None or not variable.choices or source.decoded:
        return source
    if not is_number:
        return replace(source, cells=translated(source.cells, lambda text: variable.choices.get(text, text)))
    codes = {label: code for code, label in variable.choices.items()}
    # A label may itself be a number, so one cell cannot show whether the export holds labels.
    if set(source.cells.unique().drop_null().to_pylist()) <= set(variable.choices):
        return source
    return replace(source, cells=translated(source.cells, lambda text: codes.get(_plain(text), text)))


def leave_out_other_forms(draft: Draft) -> None:
    """Each row has a column for every form, and fills those of one event or one repeat."""
    schema = draft.layout.schema
    if draft.when and draft.measures is None:
        values = schema.at_least_one or [name for name in draft.specs if name not in schema.key]
        dated = () if schema.at_least_one else (draft.when,)
        draft.leave_out(~draft.given(*values, *dated), "holds other forms only")
