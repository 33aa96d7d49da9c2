"""The one rule about a record that its schema cannot check, because it needs a clock."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from db.columns import from_micros
from db.fields import field_types
from neurocourse.records.base import FUTURE_DATE_TOLERANCE, FUTURE_TOLERANCE
from services.errors import invalid


def refuse_future(
    schema: type[BaseModel], fields: Mapping[str, Any], now: int, exempt: Collection[str] = ()
) -> None:
    present = from_micros(now)
    for name, kind in field_types(schema).items():
        value = fields.get(name)
        if value is None or kind not in ("date", "date-time") or name in exempt:
            continue
        is_instant = isinstance(value, datetime)
        if value > (present + FUTURE_TOLERANCE if is_instant else (present + FUTURE_DATE_TOLERANCE).date()):
            raise invalid(name, "this is in the future. Check the sender's clock and offset")
