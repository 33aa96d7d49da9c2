"""A shortcut for the usual long text recording: rows of plain decimal numbers and nothing else.

It never makes text cells, which would take several times the file's size. At the first thing that it does
not expect it gives up, and the general reader says what is wrong.
"""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neurocourse.compiled import compiled
from neurocourse.emg.recording import MAX_VALUE, Bytes, Floats
from neurocourse.errors import InputError
from neurocourse.tabular.numbers import parse_numbers
from neurocourse.tabular.table import MAX_CELLS, Recognise, Table, read_table

_HEAD_BYTES = 2**14
_FIRST_ROWS = re.compile(rb"(?:^[-+.,;|\t\deE]*\d[,;|\t]*\r?\n){3}", re.MULTILINE)
_ZERO, _POINT, _MINUS, _PLUS, _E, _RETURN, _NEWLINE = b"0.-+e\r\n"
_LOWER_CASE = 0x20
_POWERS = 10.0 ** np.arange(64)
_SIGNS = np.array([1.0, -1.0])
"""Looked up, as the processor cannot predict a branch on the sign of a noisy signal."""
_MOST_DIGITS = 18
"""That fit an integer."""


@compiled()
def _count_lines(text: Bytes) -> int:
    count = 0
    for at in range(text.size):
        count += text[at] == _NEWLINE
    return count


@compiled()
def _parse(text: Bytes, separator: int, columns: Floats, empties: NDArray[np.int64]) -> bool:
    """Fill `columns` (column, row) from text with as many ended lines, and count each one's empty cells."""
    # Unsigned, so that indexing checks for no negative index, and one comparison tells a digit.
    one, ten, zero, at = np.uint64(1), np.uint64(10), np.uint64(_ZERO), np.uint64(0)
    for row in range(columns.shape[1]):
        unfilled = 0
        for column in range(columns.shape[0]):
            start, negative = at, np.uint64(text[at] == _MINUS)
            at = first = at + negative
            whole = np.uint64(0)
            while text[at] - zero < ten:
                whole, at = whole * ten + (text[at] - zero), at + one
            digits, fraction = at - first, at
            if text[at] == _POINT:
                at = fraction = at + one
                while text[at] - zero < ten:
                    whole, at = whole * ten + (text[at] - zero), at + one
            decimals = at - fraction
            digits += decimals
            value = float(np.int64(whole))
            if 0 < digits <= _MOST_DIGITS and text[at] | _LOWER_CASE != _E:
                value /= _POWERS[decimals]
            elif at == start:
                value, unfilled = np.nan, unfilled + 1
                empties[column] += 1
            else:
                if digits > _MOST_DIGITS:
                    value = 0.0
                    for place in range(first, at):
                        value = value if text[place] == _POINT else value * 10 + (text[place] - _ZERO)
                power = -np.int64(decimals)
                if text[at] | _LOWER_CASE == _E:
                    sign = -1 if text[at + one] == _MINUS else 1
                    at = first = at + one + np.uint64(sign < 0 or text[at + one] == _PLUS)
                    exponent = 0
                    while text[at] - zero < ten and exponent < 100:
                        exponent, at = exponent * 10 + (text[at] - _ZERO), at + one
                    power += sign * exponent
                if not digits or at == first or abs(power) >= _POWERS.size:
                    return False
                value = value / _POWERS[-power] if power < 0 else value * _POWERS[power]
                if value > MAX_VALUE:
                    return False
            columns[column, row] = value * _SIGNS[negative]
            if column + 1 < columns.shape[0]:
                if text[at] != separator:
                    return False
            else:
                at += np.uint64(text[at] == _RETURN)
                # The general reader drops empty rows.
                if text[at] != _NEWLINE or unfilled == columns.shape[0]:
                    return False
            at += one
    return True


def read_plain(content: Bytes, recognise: Recognise) -> Table | None:
    """The table with columns of numbers in place of text, or None if the file is not that simple."""
    if content[-1] != _NEWLINE or not (first := _FIRST_ROWS.search(content[:_HEAD_BYTES].tobytes())):
        return None
    head = first.string[: first.end()]
    try:
        table = read_table(head, recognise)
    except InputError:
        return None
    if table.ragged or not len(table.rows) or not table.separator:
        return None
    above = int(table.rows[0]) - 1
    body = content[len(head) - len(head.split(b"\n", above)[-1]) :]
    count = _count_lines(body)
    if not len(table.rows) <= count <= MAX_CELLS // len(table.names):
        return None
    columns, empties = np.empty((len(table.names), count)), np.zeros(len(table.names), np.int64)
    if not _parse(body, ord(table.separator), columns, empties):
        return None
    # The general reader must agree on where the rows begin.
    first_rows = parse_numbers(pa.concat_arrays(table.columns), "point").values
    if not np.allclose(columns[:, : len(table.rows)].ravel(), first_rows, 1e-12, 0, True):
        return None
    cells = [
        pa.array(values, mask=np.isnan(values) if empty else None)
        for values, empty in zip(columns, empties, strict=True)
    ]
    return replace(table, columns=cells, rows=np.arange(above + 1, above + 1 + count))
