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
from neurocourse.emg.recording import Floats
from neurocourse.errors import InputError
from neurocourse.tabular.numbers import parse_numbers
from neurocourse.tabular.table import MAX_CELLS, Recognise, Table, read_table

_HEAD_BYTES = 2**14
_FIRST_ROWS = re.compile(rb"(?:^[-+.,;|\t\deE]*\d[,;|\t]*\r?\n){3}", re.MULTILINE)
_ZERO, _POINT, _MINUS, _PLUS, _E, _RETURN, _NEWLINE = b"0.-+e\r\n"
_LOWER_CASE = 0x20
_POWERS = 10.0 ** np.arange(64)


@compiled()
def _parse(text: NDArray[np.uint8], separator: int, columns: Floats) -> bool:
    """Fill `columns` (column, row) from text that has as many lines, each ended by a newline."""
    one, at = np.uint64(1), np.uint64(0)  # Unsigned, so that indexing checks for no negative index.
    for row in range(columns.shape[1]):
        for column in range(columns.shape[0]):
            start, negative = at, text[at] == _MINUS
            at += np.uint64(negative)
            whole, digits, scale = 0.0, 0, 0
            while 0 <= text[at] - _ZERO <= 9:
                whole, digits, at = whole * 10 + (text[at] - _ZERO), digits + 1, at + one
            if text[at] == _POINT:
                at += one
                while 0 <= text[at] - _ZERO <= 9:
                    whole, scale, at = whole * 10 + (text[at] - _ZERO), scale + 1, at + one
            if (digits + scale == 0 and at != start) or digits > 30:
                return False
            if at != start and text[at] | _LOWER_CASE == _E:
                sign = -1 if text[at + one] == _MINUS else 1
                at += one + np.uint64(sign < 0 or text[at + one] == _PLUS)
                first, exponent = at, 0
                while 0 <= text[at] - _ZERO <= 9 and exponent < 100:
                    exponent, at = exponent * 10 + (text[at] - _ZERO), at + one
                scale -= sign * exponent
                if at == first:
                    return False
            if abs(scale) >= _POWERS.size:
                return False
            value = whole / _POWERS[scale] if scale >= 0 else whole * _POWERS[-scale]
            columns[column, row] = np.nan if at == start else value * (1 - 2 * negative)
            if column + 1 < columns.shape[0]:
                if text[at] != separator:
                    return False
            else:
                at += np.uint64(text[at] == _RETURN)
                if text[at] != _NEWLINE:
                    return False
            at += one
    return True


def read_plain(content: bytes, recognise: Recognise) -> Table | None:
    """The table with columns of numbers in place of text, or None if the file is not that simple."""
    if not (first := _FIRST_ROWS.search(content, 0, _HEAD_BYTES)):
        return None
    head = content[: first.end()]
    try:
        table = read_table(head, recognise)
    except InputError:
        return None
    if table.ragged or not len(table.rows) or not table.separator or not content.endswith(b"\n"):
        return None
    above = int(table.rows[0]) - 1
    body = np.frombuffer(content, np.uint8, offset=len(head) - len(head.split(b"\n", above)[-1]))
    count = int(np.count_nonzero(body == _NEWLINE))
    if not len(table.rows) <= count <= MAX_CELLS // len(table.names):
        return None
    columns = np.empty((len(table.names), count))
    if not _parse(body, ord(table.separator), columns):
        return None
    first_rows = np.array([parse_numbers(cells).values for cells in table.columns])
    empty = np.isnan(columns)
    # The general reader drops empty rows, and must agree on where the rows begin.
    if empty.all(axis=0).any() or not np.allclose(columns[:, : len(table.rows)], first_rows, 1e-12, 0, True):
        return None
    cells = [
        pa.array(values, mask=gaps if gaps.any() else None)
        for values, gaps in zip(columns, empty, strict=True)
    ]
    return replace(table, columns=cells, rows=np.arange(above + 1, above + 1 + count))
