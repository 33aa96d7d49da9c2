"""What is said about single rows. No message quotes a cell."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

# Past this, each further row is listed for its first fault only.
_ALL_FAULTS_UP_TO = 100_000


@dataclass
class Notes:
    _parts: list[tuple[NDArray[np.int64], str | None, str | list[str]]] = field(default_factory=list)

    def add(self, rows: ArrayLike, column: str | None, message: str | list[str]) -> None:
        """`message` is for all the rows, or a list with one for each."""
        numbers = np.asarray(rows, dtype=np.int64)
        if len(numbers):
            self._parts.append((numbers, column, message))

    def rows(self) -> NDArray[np.int64]:
        parts = [rows for rows, _, _ in self._parts]
        return np.unique(np.concatenate(parts)) if parts else np.empty(0, np.int64)

    def summary(self) -> list[str]:
        """Each message once, with how many rows it is about."""
        counts: dict[str, int] = {}
        for rows, _, message in self._parts:
            if isinstance(message, str):
                counts[message] = counts.get(message, 0) + len(rows)
        return [f"{plural(count, 'row')}: {message}." for message, count in counts.items()]

    def table(self, codes: pd.Series) -> pd.DataFrame:
        """`codes` gives the participant by row number."""
        schema = pa.schema({"row": pa.int64(), "column": pa.string(), "message": pa.string()})
        parts = [schema.empty_table()]
        listed, count = np.zeros(self.rows().max(initial=0) + 1, dtype=bool), 0
        for rows, column, message in self._parts:
            keep = ~listed[rows] if count > _ALL_FAULTS_UP_TO else np.ones(len(rows), dtype=bool)
            listed[rows], size = True, int(keep.sum())
            count += size
            messages = (
                pa.repeat(message, size) if isinstance(message, str) else pa.array(message).filter(keep)
            )
            parts.append(
                pa.table(
                    [rows[keep], pa.repeat(pa.scalar(column, pa.string()), size), messages], schema=schema
                )
            )
        table = pa.concat_tables(parts).to_pandas().drop_duplicates().sort_values("row", kind="stable")
        return table.assign(participant=codes.reindex(table["row"]).array).reset_index(drop=True)


@dataclass
class Findings:
    errors: Notes = field(default_factory=Notes)
    """Rows that cannot be stored."""
    excluded: Notes = field(default_factory=Notes)
    """Rows that hold no record of this kind, which is no fault."""
    warnings: Notes = field(default_factory=Notes)
    """Rows that are stored, but deserve a second look."""
    remarks: list[str] = field(default_factory=list)
    """About the file as a whole."""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
