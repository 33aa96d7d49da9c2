"""Any list as a JSON page, or streamed whole as CSV or Parquet, two pages in memory at a time."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Any, Generic, TypeVar

from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from pydantic_core import to_json

from api.calls import Call
from services.encoding import Encoder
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
        while page.next:
            # Arrow encodes without the interpreter's lock, so the next page is read meanwhile.
            encoded, page = await asyncio.gather(
                asyncio.to_thread(encoder.add, page.rows),
                call.read(use_case, *args, options.model_copy(update={"cursor": page.next})),
            )
            yield encoded
        yield await asyncio.to_thread(encoder.add, page.rows)
        yield encoder.finish()

    disposition = {"Content-Disposition": f'attachment; filename="{name}.{options.format}"'}
    return StreamingResponse(content(), media_type=_MEDIA_TYPES[options.format], headers=disposition)
