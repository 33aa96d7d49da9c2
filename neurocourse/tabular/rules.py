"""The rules that span fields or rows."""

from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from neurocourse.tabular.draft import Draft

Columns = dict[str, Any]
"""Arrays of one length. `participant` holds places in the draft's codes. A frame costs more than a small file."""


def picked(columns: Columns, rows: np.ndarray) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def check_order(draft: Draft, records: Columns | pd.DataFrame) -> None:
    for earlier, later in draft.layout.schema.ordered:
        source = draft.sources.get(later) or draft.sources.get(earlier)
        if source:
            wrong = records["row"][records[earlier] > records[later]]
            draft.findings.errors.add(wrong, source.column, f"`{earlier}` must not be after `{later}`")


def without_repeats(draft: Draft, columns: Columns) -> tuple[Columns, int]:
    """The records in key order, each once, and how many repeats went. Rows that disagree are all refused."""
    key = ["participant", *draft.layout.schema.key]
    ranks = [_sortable(columns[name]) for name in key]
    order = np.lexsort(ranks[::-1])
    repeats = np.zeros(len(order), dtype=bool)
    repeats[1:] = np.all([rank[order][1:] == rank[order][:-1] for rank in ranks], axis=0)
    if not repeats.any():
        return picked(columns, order), 0

    shared = repeats | np.roll(repeats, -1)
    twins, record = pd.DataFrame(picked(columns, order[shared])), np.cumsum(~repeats)[shared]
    # An offset only says how the same instant was written.
    values = twins[[name for name in draft.specs if name not in key]]
    first = values.iloc[np.searchsorted(record, record)].set_axis(values.index)
    disputed = differing(values, first).groupby(record).transform("any")
    rows = twins["row"].groupby(record)
    other = rows.transform("first").where(repeats[shared], rows.transform("last"))
    same = " and ".join(["participant", *draft.layout.schema.key])
    messages = [f"row {row} has the same {same}, with other values" for row in other[disputed]]
    draft.findings.errors.add(twins["row"][disputed], draft.sources[key[1]].column, messages)
    return picked(columns, order[~repeats]), int((repeats[shared] & ~disputed).sum())


def differing(one: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
    """Row by row. Two blanks are the same."""
    return ((one != other) & (one.notna() | other.notna())).any(axis=1)


def _sortable(values: Any) -> np.ndarray:
    if values.dtype.kind == "M":
        return np.asarray(values.view("i8"))
    return np.asarray(values if values.dtype.kind in "if" else pd.factorize(values, sort=True)[0])


def _check_spellings(draft: Draft, frame: pd.DataFrame, name: str) -> None:
    """MS beside ms would split a group in two. The study's spelling stands, or else the file's commonest."""
    in_use = draft.study.people[name].dropna().unique().tolist() if name in draft.study.people else []
    spellings, usual = frame[name].value_counts().index.tolist(), dict[str, str]()
    odd = [
        text
        for text in [*in_use, *spellings]
        if usual.setdefault(" ".join(normalize("NFKC", text).casefold().split()).rstrip("."), text) != text
        and text not in in_use
    ]
    message = f"differs from another `{name}` only by case, spacing or a full stop; spell it one way"
    draft.findings.errors.add(frame["row"][frame[name].isin(odd)], draft.sources[name].column, message)


def one_row_a_person(draft: Draft, columns: Columns) -> tuple[Columns, int]:
    """A person's rows fill each other's blanks, but must not disagree, with each other or with the study."""
    frame = pd.DataFrame(columns, copy=False)
    people = frame.groupby("participant", sort=True)
    for name in draft.specs:
        if name in draft.sources:
            if draft.specs[name].type == "string":
                _check_spellings(draft, frame, name)
            disputed = (people[name].transform("nunique") > 1) & frame[name].notna()
            message = f"the participant's rows disagree about `{name}`"
            draft.findings.errors.add(frame["row"][disputed], draft.sources[name].column, message)
    refused = frame["row"].isin(draft.findings.errors.rows())
    merged = frame[~refused].groupby("participant", sort=True).first().reset_index()
    stored = draft.enrolled.iloc[merged["participant"]].reset_index(drop=True)
    dates = [name for name, spec in draft.specs.items() if spec.is_time and name in stored]
    check_order(draft, merged.fillna({name: stored[name].astype("datetime64[us]") for name in dates}))
    return {name: merged[name].values.copy() for name in merged}, 0
