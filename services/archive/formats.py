"""Typed rows to and from Parquet and CSV, with nothing lost either way."""

from collections.abc import Iterable, Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

# A spreadsheet runs text that starts like a formula. An apostrophe gets one too, so that it can be taken off.
_RISKY_START = r"^([=+\-@\t\r'])"
_CSV_BLOCK_BYTES = 2**24


def write_rows(file: Any, file_format: str, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
    is_csv = file_format == "csv"
    with (
        pyarrow.csv.CSVWriter(file, schema) if is_csv else pq.ParquetWriter(file, schema, compression="zstd")
    ) as writer:
        for rows in batches:
            writer.write_table(_replaced(rows, _RISKY_START, r"'\1") if is_csv else rows)


def read_csv(file: IO[bytes], schema: pa.Schema) -> Iterator[pa.Table]:
    """An empty cell is null, and `""` empty text."""
    for batch in pyarrow.csv.open_csv(
        file,
        pyarrow.csv.ReadOptions(block_size=_CSV_BLOCK_BYTES, use_threads=False),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types=schema, null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False
        ),
    ):
        yield _replaced(pa.table(batch), "^'", "")


def _replaced(rows: pa.Table, pattern: str, replacement: str) -> pa.Table:
    columns = [
        pc.replace_substring_regex(column, pattern, replacement, max_replacements=1)
        if pa.types.is_string(column.type)
        else column
        for column in rows.columns
    ]
    return pa.table(columns, rows.schema)
