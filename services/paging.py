"""What every list shares: its options, its cursor and its page."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa
from pydantic import Field
from pydantic_core import from_json, to_json

from db import paging
from db.engine import Connection
from neurocourse.outcome import Schema
from services.errors import invalid

EXPORT_PAGE_ROWS = 50_000


class Paging(Schema):
    limit: int = Field(default=1000, ge=1, le=10_000)
    """Rows in a JSON page."""
    cursor: str | None = Field(default=None, max_length=2000)
    """The `next` of the page before."""
    format: Literal["json", "csv", "parquet"] = "json"
    """`csv` and `parquet` stream every row."""

    @property
    def rows(self) -> int:
        return self.limit if self.format == "json" else EXPORT_PAGE_ROWS

    @property
    def audit_action(self) -> str:
        """What the audit trail calls it."""
        return "read" if self.format == "json" else "export"


@dataclass(frozen=True)
class Page:
    rows: pa.Table
    next: str | None = None


def cursor_at(position: Sequence[Any] | None) -> str | None:
    return None if position is None else base64.urlsafe_b64encode(to_json(position)).decode().rstrip("=")


def position_of(cursor: str | None, types: Sequence[type]) -> list[Any] | None:
    if not cursor:
        return None
    try:
        position = from_json(base64.urlsafe_b64decode(cursor + "=="))
    except ValueError:
        position = None
    if (
        not isinstance(position, list)
        or [type(part) for part in position] != list(types)
        or not all("\0" not in part if isinstance(part, str) else abs(part) < 2**62 for part in position)
    ):
        raise invalid("cursor", "pass the `next` of the page before, unchanged")
    return position


def page_of(
    connection: Connection,
    query: paging.Query,
    order: Sequence[str],
    options: Paging,
    *,
    newest_first: bool = False,
) -> Page:
    """`order` names columns of the query that together identify a row."""
    after = position_of(options.cursor, paging.key_types(query, order))
    rows, position = paging.read_page(
        connection, query, order, after, options.rows, newest_first=newest_first
    )
    return Page(rows, cursor_at(position))
