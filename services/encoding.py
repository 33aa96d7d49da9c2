"""Pages of a list as the successive bytes of one CSV or Parquet file."""

import io
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from services.frames import for_callers


class Encoder(io.RawIOBase):
    def __init__(self, file_format: str) -> None:
        self.is_csv = file_format == "csv"
        self.writer: Any = None
        self.written: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.written.append(bytes(data))
        return len(data)

    def add(self, rows: pa.Table) -> bytes:
        rows = for_callers(rows)
        if self.is_csv:
            rows = _inert_in_spreadsheets(rows)
        if self.writer is None:
            self.writer = (pyarrow.csv.CSVWriter if self.is_csv else pq.ParquetWriter)(self, rows.schema)
        self.writer.write_table(rows)
        return self._drain()

    def finish(self) -> bytes:
        self.writer.close()
        return self._drain()

    def _drain(self) -> bytes:
        data, self.written = b"".join(self.written), []
        return data


def _inert_in_spreadsheets(rows: pa.Table) -> pa.Table:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""

    def inert(text: Any) -> Any:
        starts = pc.utf8_slice_codeunits(text, 0, 1)
        risky = pc.is_in(starts, pa.array(list("=+-@\t\r")))
        return (
            pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
            if pc.any(risky).as_py()
            else text
        )

    columns = [inert(column) if pa.types.is_string(column.type) else column for column in rows.columns]
    return pa.table(columns, inert(pa.array(rows.column_names, pa.string())).to_pylist())
