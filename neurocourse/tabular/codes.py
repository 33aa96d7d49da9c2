"""Whose each row is."""

import re
from collections import defaultdict
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from neurocourse.records.base import CODE_PATTERN
from neurocourse.tabular.draft import TEXT, Draft
from neurocourse.tabular.numbers import MISSING

_CODE = re.compile(CODE_PATTERN)
_SUMS = ("total", "totals", "sum", "mean", "average", "median")
_DIGIT_FIRST = re.compile(r"[-+.]?\d")
_NUMBER = re.compile(r"0*(\d+?)(?:\.0+)?")


def _usable_code(text: str) -> str | None:
    return text if _CODE.fullmatch(text) and text.lower() not in MISSING else None


def _as_a_spreadsheet_leaves_it(code: str) -> str:
    number = _NUMBER.fullmatch(code)
    return number[1] if number else code.lower()


def number_people(draft: Draft) -> None:
    """Fill `codes` and `person`."""
    encoded = draft.sources["participant"].cells.fill_null("").dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    usable = np.array([_usable_code(text) is not None for text in texts], dtype=bool)
    draft.codes = pd.Index([*compress(texts, usable), None], dtype=TEXT)
    draft.person = np.where(usable, np.cumsum(usable) - 1, usable.sum())[encoded.indices.to_numpy()]


def leave_out_furniture(draft: Draft) -> None:
    """Rows that belong to the table's layout and not to a person."""
    table, header = draft.table, draft.sources["participant"].column
    nameless = draft.person == len(draft.codes) - 1
    codes = draft.codes.tolist()[:-1]
    if header in codes or nameless.any():  # Files that were joined end to end.
        same = [
            pc.equal(cells, name).fill_null(not name)
            for name, cells in zip(table.names, table.columns, strict=True)
        ]
        draft.leave_out(np.all([np.asarray(each) for each in same], axis=0), "repeats the header")
    if draft.when and nameless[:1].any():
        code = draft.sources["participant"].cells[0].as_py() or "-"
        if code[0] in "([-" and not any(
            _DIGIT_FIRST.match(cells[0].as_py() or "") for cells in table.columns
        ):
            draft.leave_out(np.arange(len(nameless)) == 0, "continues the header, as a row of units does")
    if words := {code for code in codes if code.lower() in _SUMS} - draft.study.codes:
        sums = draft.codes.isin(words)
        dated = draft.given(draft.when) if draft.when else np.zeros(len(nameless), dtype=bool)
        draft.leave_out(sums[draft.person] & ~dated, "sums up the other rows")


def check_codes(draft: Draft) -> None:
    column, nameless = draft.sources["participant"].column, draft.person == len(draft.codes) - 1
    if nameless.any():
        written = draft.given("participant")
        draft.refuse(nameless & ~written, column, "the participant is missing")
        draft.refuse(
            nameless & written,
            column,
            "a participant's code is a pseudonym of up to 64 letters, digits, dots, dashes and underscores",
        )
    draft.refuse(
        _lookalikes(draft)[draft.person],
        column,
        "the code differs from another only by case or leading zeros, which spreadsheets drop; "
        "spell it one way, or enrol both first if they are two people",
    )


def _lookalikes(draft: Draft) -> np.ndarray:
    """Which codes are new, and resemble an enrolled one or a commoner one in the file."""
    enrolled = draft.study.codes
    taken = {_as_a_spreadsheet_leaves_it(code) for code in enrolled}
    spellings = defaultdict(list)
    for place, code in enumerate(draft.codes.tolist()[:-1]):
        if code not in enrolled:
            spellings[_as_a_spreadsheet_leaves_it(code)].append(place)
    rows = np.bincount(draft.person, minlength=len(draft.codes))
    suspect = np.zeros(len(draft.codes), dtype=bool)
    for plain, places in spellings.items():
        if plain in taken or len(places) > 1:
            suspect[places] = True
            suspect[max(places, key=lambda place: rows[place])] = plain in taken
    return suspect
