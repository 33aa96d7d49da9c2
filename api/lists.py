"""Any list as a JSON page, or streamed whole as CSV or Parquet, a page in memory at a time."""

import asyncio
import io
from collections.abc import AsyncIterator, Callable
from typing import Any, Generic, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from pydantic_core import to_json

from api.calls import Call
from services.frames import for_callers
from services.paging import Page, Paging

ItemT = TypeVar("ItemT")
_MEDIA_TYPES = {"csv": "text/csv; charset=utf-8", "parquet": "application/vnd.apache.parquet"}


class Listing(BaseModel, Generic[ItemT]):
    items: list[ItemT]
    next: str | None = Field(description="Pass it as `cursor` for the next page. Null on the last.")


def documented(item: Any = dict[str, Any]) -> dict[str, Any]:
    """The route options that describe a list in OpenAPI."""
    files: dict[str, Any] = {media_type.split(";")[0]: {} for media_type in _MEDIA_TYPES.values()}
    return {"response_model": Listing[item], "responses": {200: {"content": files}}}


def json_response(content: Any, status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")


async def list_response(
    call: Call, use_case: Callable[..., Page], *args: Any, options: Paging, name: str
) -> Response:
    """`use_case` takes `options` last. `name` is the download's, and never a user's text."""
    first = await call.read(use_case, *args, options)
    if options.format == "json":
        return await asyncio.to_thread(
            lambda: json_response({"items": for_callers(first.rows).to_pylist(), "next": first.next})
        )

    async def content() -> AsyncIterator[bytes]:
        page, encoder = first, Encoder(options.format)
        yield await asyncio.to_thread(encoder.add, page.rows)
        while page.next:
            page = await call.read(use_case, *args, options.model_copy(update={"cursor": page.next}))
            yield await asyncio.to_thread(encoder.add, page.rows)
        yield encoder.finish()

    disposition = {"Content-Disposition": f'attachment; filename="{name}.{options.format}"'}
    return StreamingResponse(content(), media_type=_MEDIA_TYPES[options.format], headers=disposition)


class Encoder(io.RawIOBase):
    """Turns pages into the successive bytes of one file."""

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
