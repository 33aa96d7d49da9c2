"""How a job's tables, model and files are kept: Parquet and .npz in parts, nothing pickled."""

import io
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from db import outputs
from db.columns import Values
from db.engine import Connection

PART_ROWS = 50_000
_PART_BYTES = 2**21
_MODEL = ":model"
_FILE = ":file:"


def table_part(job_id: str, name: str, number: int, rows: pa.Table) -> Values:
    data = io.BytesIO()
    pq.write_table(rows, data, compression="zstd", write_statistics=False)
    codes = (
        pc.unique(rows["participant"]).drop_null().to_pylist() if "participant" in rows.column_names else []
    )
    people = f" {' '.join(code for code in codes if code.isprintable())} " if codes else ""
    return {"job_id": job_id, "name": name, "number": number, "people": people, "data": data.getvalue()}


def table_parts(job_id: str, name: str, rows: pa.Table) -> Iterator[Values]:
    """An empty table has one part too, which keeps its columns."""
    for number, start in enumerate(range(0, max(rows.num_rows, 1), PART_ROWS)):
        yield table_part(job_id, name, number, rows.slice(start, PART_ROWS))


def model_parts(job_id: str, model: Mapping[str, NDArray[Any]]) -> Iterator[Values]:
    if not model:
        return
    packed = io.BytesIO()
    np.savez_compressed(packed, allow_pickle=False, **model)
    yield from _byte_parts(job_id, _MODEL, packed.getvalue())


def file_parts(job_id: str, name: str, content: bytes) -> Iterator[Values]:
    return _byte_parts(job_id, _FILE + name, content)


def _byte_parts(job_id: str, name: str, content: bytes) -> Iterator[Values]:
    for number, start in enumerate(range(0, len(content), _PART_BYTES)):
        data = content[start : start + _PART_BYTES]
        yield {"job_id": job_id, "name": name, "number": number, "people": "", "data": data}


def read_part(connection: Connection, job_id: str, name: str, number: int) -> pa.Table | None:
    part = outputs.get(connection, job_id, name, number)
    return None if part is None else _rows_of(part["data"])


def read_table(connection: Connection, job_id: str, name: str) -> pa.Table:
    return pa.concat_tables(map(_rows_of, _contents(connection, job_id, name)))


def read_model(connection: Connection, job_id: str) -> dict[str, NDArray[Any]]:
    packed = b"".join(_contents(connection, job_id, _MODEL))
    return dict(np.load(io.BytesIO(packed), allow_pickle=False)) if packed else {}


def read_file(connection: Connection, job_id: str, name: str) -> bytes:
    return b"".join(_contents(connection, job_id, _FILE + name))


def _rows_of(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)


def _contents(connection: Connection, job_id: str, name: str) -> Iterator[bytes]:
    for number in count():
        part = outputs.get(connection, job_id, name, number)
        if part is None:
            return
        yield part["data"]
