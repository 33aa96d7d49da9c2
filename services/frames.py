"""Between stored rows, the frames that the science takes, and the columns that callers see."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    import pandas as pd


def to_frame(table: pa.Table) -> "pd.DataFrame":
    """Dates become naive datetime64, and a missing number NaN."""
    dated = [
        field.with_type(pa.timestamp("us")) if field.type == pa.date32() else field for field in table.schema
    ]
    return table.cast(pa.schema(dated)).to_pandas()


def from_frame(frame: "pd.DataFrame") -> pa.Table:
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    return table.cast(pa.schema([field.with_type(_plain(field.type)) for field in table.schema]))


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    return pa.string() if pa.types.is_large_string(kind) or pa.types.is_null(kind) else kind


def for_callers(table: pa.Table) -> pa.Table:
    """Each instant as ISO 8601 text on its own clock, which takes the place of its offset column."""
    instants = [field.name for field in table.schema if pa.types.is_timestamp(field.type)]
    offsets = {f"{name}_offset" for name in instants} & set(table.column_names)
    columns = {name: table[name] for name in table.column_names if name not in offsets}
    for name in instants:
        columns[name] = _iso_text(
            table[name], table[f"{name}_offset"] if f"{name}_offset" in offsets else None
        )
    return pa.table(columns)


def _iso_text(instants: pa.ChunkedArray, offsets: pa.ChunkedArray | None) -> pa.ChunkedArray:
    minutes = (
        np.zeros(len(instants), np.int64)
        if offsets is None
        else offsets.fill_null(0).to_numpy().astype(np.int64)
    )
    clock = pc.add(
        instants.cast(pa.timestamp("us"), safe=False), pa.array(minutes * 60_000_000, pa.duration("us"))
    )
    text = pc.binary_replace_slice(clock.cast(pa.string()), 10, 11, "T")
    text = pc.replace_substring(text, ".000000", "")
    if instants.type.tz is None:
        return text
    distinct, which = np.unique(minutes, return_inverse=True)
    suffixes = [
        f"{'-' if each < 0 else '+'}{abs(each) // 60:02}:{abs(each) % 60:02}" for each in distinct.tolist()
    ]
    return pc.binary_join_element_wise(text, pa.array(suffixes, pa.string()).take(which), "")
