"""A text export as a stream: the lines above its table, then the table a piece at a time.

A year of short epochs is too large to hold as cells, so only the columns asked for are kept.
"""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TextIO

import charset_normalizer
import numpy as np
import pyarrow as pa

from neurocourse.actigraphy.recording import Integers, cut_short
from neurocourse.errors import InputError
from neurocourse.tabular.table import Table, read_table
from neurocourse.tabular.workbook import is_workbook, read_sheets

UNKNOWN_FORMAT = (
    "The file is not in a known actigraphy format. Send CamNtech .mtn, .AWD or MotionWare CSV, Actiware CSV, "
    "ActiGraph .agd or ActiLife CSV, Condor .txt, Axivity .cwa, GENEActiv .bin, or a table with the columns "
    "`time` and `counts`."
)
LONGEST_LINE = 2**16
_HEAD_BYTES = 2**14
PIECE_CHARACTERS = 2**21
_LARGEST_WORKBOOK_BYTES = 2**26
# Left to choose freely, the library can take an accent and the quotation mark after it for one character.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_NOT_PLAIN = re.compile(r"[^a-z0-9]")


def label(cell: str) -> str:
    """A name's ASCII letters and digits. Accents go, since re-saving often garbles them."""
    return _NOT_PLAIN.sub("", cell.lower())


def separator(line: str) -> str:
    return max(",;\t|", key=line.count)


def cells(line: str, delimiter: str | None = None) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter or separator(line)), [])]


def open_text(path: Path) -> TextIO:
    """The file as text with plain line ends. A workbook becomes its longest sheet, as CSV."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        while head[-1] > 127 and len(head) < 2 * _HEAD_BYTES and (more := file.read(4)):
            head += more  # so as not to end inside a character
    if is_workbook(head):
        if path.stat().st_size > _LARGEST_WORKBOOK_BYTES:
            raise InputError(f"The workbook is above {_LARGEST_WORKBOOK_BYTES >> 20} MB. Save it as CSV.")
        columns = max(
            read_sheets(path.read_bytes()).values(), key=lambda sheet: len(sheet[0]) if sheet else 0
        )
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
        return io.StringIO(text.getvalue().replace("\r", " "))
    detected = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=10).best()
    if detected is None:
        raise InputError(UNKNOWN_FORMAT)
    return path.open(encoding=detected.encoding, errors="replace")


def lines(stream: TextIO) -> Iterator[str]:
    while line := stream.readline(LONGEST_LINE):
        yield line.strip("\ufeff\n")


def pieces(stream: TextIO, first: str = "") -> Iterator[str]:
    """`first` and the rest of the stream, cut at line ends."""
    while text := first + stream.read(PIECE_CHARACTERS) + stream.readline(LONGEST_LINE):
        first = ""
        yield text


def table_pieces(
    stream: TextIO, header: str, wanted: Mapping[str, int], *, header_row: int, first: str = ""
) -> Iterator[tuple[Integers, dict[str, pa.StringArray]]]:
    """The row numbers and the wanted columns of the table below `header`."""
    delimiter = separator(header)
    names = cells(header)
    named = max(place for place, name in enumerate(names) if name) + 1
    stand_ins = delimiter.join(f"column{place}" for place in range(named))
    for text in pieces(stream, first):
        unended = text[text.rfind("\n") + 1 :][:LONGEST_LINE]
        if unended.strip(" \x1a") and (unended.count('"') % 2 or len(cells(unended, delimiter)) < named):
            row = header_row + text.count("\n") + 1
            raise cut_short(f"in the middle of row {row:,}")
        content = f"{stand_ins}\n{text}".rstrip("\x1a").encode("utf-8-sig")
        try:
            table = read_table(content, lambda name: name.startswith("column"))
        except InputError:
            raise InputError(
                f"The table is damaged after row {header_row:,}: a quotation mark is never closed, "
                "or some bytes are not text. Export it again."
            ) from None
        rows, columns = _with_ragged_rows(table, text, delimiter, wanted, header_row - 1)
        yield rows + header_row - 1, columns
        header_row += text.count("\n")


def _with_ragged_rows(
    table: Table, text: str, delimiter: str, wanted: Mapping[str, int], shift: int
) -> tuple[Integers, dict[str, pa.StringArray]]:
    """Exporters end some rows with a separator and others without."""
    columns = {role: table.columns[place] for role, place in wanted.items()}
    if not table.ragged:
        return table.rows, columns
    source = text.split("\n")
    extra = {row: cells(source[row - 2][:LONGEST_LINE], delimiter) for row in table.ragged}
    for row, values in extra.items():
        if len(values) <= wanted["counts"] or any(values[len(table.names) :]):
            raise InputError(f"Row {row + shift:,} has {len(values)} cells, unlike the table's header.")
    rows = np.concatenate([table.rows, list(extra)])
    order = np.argsort(rows)
    for role, place in wanted.items():
        added = [values[place] or None if place < len(values) else None for values in extra.values()]
        columns[role] = pa.concat_arrays([columns[role], pa.array(added, pa.string())]).take(order)
    return rows[order], columns
