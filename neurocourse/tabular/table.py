"""Bytes to text cells, under the header and with the row numbers that a spreadsheet would show."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, filterfalse, islice

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from neurocourse.errors import InputError
from neurocourse.tabular.numbers import NO_TEXT
from neurocourse.tabular.workbook import is_workbook, read_sheets

MAX_COLUMNS = 5000
MAX_CELLS = 50_000_000
HEADER_SEARCH_ROWS = 300
_HEADER_SEARCH_BYTES = 2**20
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_SEPARATORS = ",;\t|"
_PUNCTUATION = re.compile(r"[\W_]+")
_NUMERIC = re.compile(r"[-+]?[\d.,][\d\s.,:/TZeE+-]*")
_EMPTY = pa.scalar("")

Recognise = Callable[[str], bool]


@dataclass(frozen=True)
class Table:
    names: list[str]
    """The header's cells. They may repeat or be empty."""
    columns: list[pa.StringArray]
    """Trimmed text, null where the cell is empty. Rows that are wholly empty are gone."""
    rows: NDArray[np.int64]
    """Each row's number in the file, from 1."""
    ragged: dict[int, list[str]] = field(default_factory=dict)
    """Rows left out because they have more or fewer cells than the header, by number."""
    preamble: list[list[str]] = field(default_factory=list)
    """The rows above the header."""
    separator: str | None = None

    def where(self, keep: NDArray[np.bool_]) -> "Table":
        if keep.all():
            return self
        return replace(self, columns=[cells.filter(keep) for cells in self.columns], rows=self.rows[keep])


def filled(cells: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(cells.is_valid())


def simplified(name: str) -> str:
    """A column's name without case, spaces or punctuation, for comparing."""
    return _PUNCTUATION.sub("", name.casefold())


def read_table(data: bytes, recognise: Recognise | None = None, *, sheet: str | None = None) -> Table:
    """Read CSV, TSV or an Excel workbook.

    The header is the row with the most names that `recognise` accepts. Failing that, it is the first
    full-width row of words. In a workbook the same test picks the sheet, unless `sheet` names it.
    """
    known = cache(lambda name: bool(name and recognise and not _NUMERIC.fullmatch(name) and recognise(name)))
    table = _from_workbook(data, known, sheet) if is_workbook(data) else _from_text(data, known)
    columns = [_trimmed(cells) for cells in table.columns]
    has_content = np.zeros(len(table.rows), dtype=bool)
    for cells in columns:
        has_content |= filled(cells)
    return replace(table, names=[name.strip() for name in table.names], columns=columns).where(has_content)


def _trimmed(cells: pa.StringArray) -> pa.StringArray:
    text = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(text, _EMPTY), NO_TEXT, text)


def _find_header(head: Sequence[Sequence[str]], known: Recognise) -> tuple[int, tuple[int, int]]:
    """The header's index, and a score by which to compare separators or sheets."""
    texts = filterfalse(_NUMERIC.fullmatch, set(chain.from_iterable(head)))
    names = {cell for cell in texts if known(cell.strip())}
    scores = {
        at: (len({cell.strip() for cell in names.intersection(row)}), sum(bool(cell.strip()) for cell in row))
        for at, row in enumerate(head)
        if not names.isdisjoint(row)
    }
    if scores:
        return max(scores.items(), key=lambda each: each[1])
    cells = [[cell.strip() for cell in row if cell.strip()] for row in head]
    if not any(cells):
        return 0, (-1, 0)
    widths = Counter(len(row) for row, content in zip(head, cells, strict=True) if content)
    usual = max(widths, key=lambda width: (widths[width] * width, width))
    words = [
        len(content) if abs(len(row) - usual) <= 1 and not any(map(_NUMERIC.fullmatch, content)) else 0
        for row, content in zip(head, cells, strict=True)
    ]
    at = words.index(max(words)) if max(words) else next(i for i, row in enumerate(cells) if row)
    return at, (0, (usual - 1) * widths[usual])


def _check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"The table has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")
    if rows * columns > MAX_CELLS:
        raise InputError(f"The table has more than {MAX_CELLS:,} cells. Split it into several files.")


def _from_workbook(data: bytes, known: Recognise, sheet: str | None) -> Table:
    sheets = read_sheets(data, sheet)
    found = {
        name: _find_header(list(zip(*(cells[:HEADER_SEARCH_ROWS] for cells in columns), strict=True)), known)
        for name, columns in sheets.items()
    }
    best = max(score[0] for _, score in found.values())
    candidates = [name for name, (_, score) in found.items() if score[0] == best]
    if best < 0:
        raise InputError("The workbook is empty.")
    if len(candidates) > 1:
        places = ", ".join(str(list(sheets).index(name) + 1) for name in candidates)
        raise InputError(f"Sheets {places} could each be the table. Name one with the option `sheet`.")
    columns, at = sheets[candidates[0]], found[candidates[0]][0]
    _check_size(len(columns[0]), len(columns))
    return Table(
        names=[cells[at] for cells in columns],
        columns=[pa.array(cells[at + 1 :], pa.string()) for cells in columns],
        rows=np.arange(at + 2, len(columns[0]) + 1),
        preamble=[[cells[row] for cells in columns] for row in range(at)],
    )


def _split(
    stream: io.StringIO, separator: str, count: int = HEADER_SEARCH_ROWS
) -> tuple[list[list[str]], int]:
    """The first rows, and where in the text they end."""
    rows: list[list[str]] = []
    stream.seek(0)
    with suppress(csv.Error):  # An overlong cell ends the search: no header lies beyond one.
        rows.extend(islice(csv.reader(stream, delimiter=separator), count))
    return rows, stream.tell()


def _from_text(data: bytes, known: Recognise) -> Table:
    # A table is mostly digits and no prose. Left to choose freely, the library reads "São" as Chinese.
    decoded = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10).best()
    if decoded is None or "\0" in str(decoded):
        raise InputError("The file is not a table. Send CSV or TSV in UTF-8, or xlsx.")
    text = str(decoded)
    start = text[:_HEADER_SEARCH_BYTES]
    stream = io.StringIO(start, newline="")
    splits = {each: _split(stream, each) for each in [each for each in _SEPARATORS if each in start] or ","}
    found = {separator: _find_header(rows, known) for separator, (rows, _) in splits.items()}
    separator = max(found, key=lambda each: found[each][1])
    head, at = splits[separator][0], found[separator][0]
    if not head or not any(cell.strip() for cell in head[at]):
        raise InputError("The file is empty, or has no header row.")
    names = _as_wide_as_the_rows(head[at], [row for row in head[at + 1 :] if any(row)])
    body = text[_split(stream, separator, at + 1)[1] :].encode()
    del text, decoded
    _check_size(max(body.count(b"\n"), body.count(b"\r")), len(names))
    columns, rows, ragged = _parse(body, separator, len(names), first_row=at + 2)
    return Table(names, columns, rows, ragged, head[:at], separator)


def _as_wide_as_the_rows(names: list[str], rows: list[list[str]]) -> list[str]:
    """Some programs end the header, or else every row, with a separator."""
    widths = {len(row) for row in rows[:-1] or rows}
    if len(widths) != 1:
        return names
    width = widths.pop()
    if width == len(names) or any(names[width:]) or any(any(row[len(names) :]) for row in rows):
        return names
    return (names + [""] * width)[:width]


def _parse(
    body: bytes, separator: str, width: int, first_row: int
) -> tuple[list[pa.StringArray], NDArray[np.int64], dict[int, list[str]]]:
    skipped: dict[int, str] = {}

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        skipped[row.number - 1] = row.text
        return "skip"

    # A quote left open swallows the rest of the file without complaint. This last row shows whether it did.
    ending = b"" if body.endswith((b"\n", b"\r")) or not body else b"\n"
    body += ending + separator.encode() * (width - 1) + b"end\n"
    labels = [str(i) for i in range(width)]
    parsed = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=labels, use_threads=False, block_size=len(body) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=skip
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(labels, pa.string()), check_utf8=False),
    )
    count = parsed.num_rows + len(skipped)
    if count - 1 in skipped or parsed.column(width - 1)[-1].as_py() != "end":
        raise InputError(f"Row {first_row + count - 1} opens a quotation mark that is never closed.")
    rows = np.delete(np.arange(count - 1), list(skipped)) + first_row
    ragged = {
        index + first_row: [cell.strip(' "') for cell in line.split(separator)]
        for index, line in skipped.items()
        if line.replace(separator, "").strip()
    }
    return [cells.combine_chunks()[:-1] for cells in parsed.columns], rows, ragged
