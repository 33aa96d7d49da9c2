"""A table on its way to becoming records: which column feeds which field, and whose each row is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neurocourse.records.base import Record
from neurocourse.tabular.fields import FieldSpec, field_specs
from neurocourse.tabular.findings import Findings
from neurocourse.tabular.numbers import NO_TEXT, Decimal, marks_shown, without_missing
from neurocourse.tabular.schema import ReadOptions
from neurocourse.tabular.table import Table, filled, simplified
from neurocourse.tabular.zones import Timeline

Mask = NDArray[np.bool_]

TEXT = pd.StringDtype(na_value=np.nan)
"""pandas's "str", which it is slow to look up by that name."""
_NO_CODES = pd.Index([], dtype=TEXT)
_NOBODY = pd.DataFrame({"participant": _NO_CODES})


@dataclass(frozen=True)
class Study:
    """What is known before the file arrives."""

    timezone: str = "UTC"
    people: pd.DataFrame = field(default_factory=lambda: _NOBODY)
    """`participant`, and any fields of `Participant`."""
    zones: pd.DataFrame | None = None
    """`participant, since, timezone`, with `since` in UTC, and NaT for a person's first zone."""
    have_records: Callable[[list[str]], list[str]] = lambda codes: []
    """Those of the codes under which something dated is stored."""
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    @cached_property
    def codes(self) -> frozenset[str]:
        return frozenset(self.people["participant"].tolist() if len(self.people) else ())


@dataclass(frozen=True)
class Source:
    """The cells that feed one field."""

    column: str
    cells: pa.StringArray
    counts_days: bool = False
    """They are days from the person's `start_date`."""
    decoded: bool = False
    """They went through `recode` or a dictionary."""


@dataclass(frozen=True)
class Layout:
    """What files of one record kind look like. All else follows from the schema."""

    schema: type[Record]
    synonyms: Mapping[str, str] = field(default_factory=dict)
    """For a field, the other headers that it goes by: simplified, separated by spaces, likeliest first.

    A name that is not a field is an extra column for `prepare`.
    """
    ratings: tuple[str, ...] = ()
    """The fields that the option `scale` applies to."""
    date_is_enough: bool = False
    """Whether a date may stand for an instant."""
    prepare: Callable[["Draft"], None] = lambda draft: None
    """Rearranges the sources of files that do not have a column for each field."""


@dataclass
class Draft:
    table: Table
    layout: Layout
    options: ReadOptions
    study: Study
    findings: Findings = field(default_factory=Findings)
    sources: dict[str, Source] = field(default_factory=dict)
    measures: list[tuple[str, str | None, Source]] | None = None
    """The name, unit and cells of each column of a wide table."""
    uses: dict[int, tuple[str | None, str | None]] = field(default_factory=dict)
    """By a column's place, the field that it feeds, if any, and a note."""
    codes: pd.Index = field(default_factory=lambda: _NO_CODES)
    person: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    """Each row's place in `codes`. The last code is missing, for rows with no usable one."""
    labels: dict[str, str] = field(default_factory=dict)
    """What a data dictionary calls each column."""
    given_day_zero: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.left_out: Mask = np.zeros(len(self.table.rows), dtype=bool)

    @property
    def specs(self) -> dict[str, FieldSpec]:
        return field_specs(self.layout.schema)

    @property
    def when(self) -> str | None:
        """The field that dates a record. Participants have none."""
        return next(iter(self.layout.schema.key), None)

    @cached_property
    def timeline(self) -> Timeline:
        if self.options.timezone:
            return Timeline.of(self.codes, None, self.options.timezone)
        return Timeline.of(self.codes, self.study.zones, self.study.timezone)

    @cached_property
    def decimal_marks(self) -> set[Decimal]:
        """Those in the first rows of the columns that are read."""
        sources = [source for target, source in self.sources.items() if target != "participant"]
        sources += [source for _, _, source in self.measures or []]
        shown = {mark for source in sources for mark in marks_shown(source.cells)}
        # Semicolons come from places where 1.234 may well be over a thousand.
        return shown or ({"point", "comma"} if self.table.separator == ";" else set())

    @cached_property
    def enrolled(self) -> pd.DataFrame:
        """What the study holds about each of `codes`."""
        return self.study.people.set_index("participant").reindex(self.codes)

    def place(self, name: str) -> int | None:
        """Where the column with this simplified header is."""
        return next((i for i, header in enumerate(self.table.names) if simplified(header) == name), None)

    def free_places(self) -> list[int]:
        return [i for i in range(len(self.table.names)) if i not in self.uses]

    def take(self, place: int, target: str, note: str | None = None) -> Source:
        self.uses[place] = (target, note)
        return Source(self.table.names[place], self.table.columns[place])

    def drop(self, target: str, note: str) -> None:
        """Ignore the column that was taken for this field."""
        self.sources.pop(target, None)
        self.uses.update({i: (None, note) for i, (used, _) in self.uses.items() if used == target})

    def is_mapped(self, target: str) -> bool:
        return any(pair.partition(":")[0] == target for pair in self.options.map)

    def given(self, *targets: str) -> Mask:
        """The rows that have a value for any of these."""
        found = np.zeros(len(self.table.rows), dtype=bool)
        for target in targets:
            if target in self.sources:
                found |= filled(without_missing(self.sources[target].cells))
        return found

    def refuse(self, rows: Mask, column: str | None, message: str) -> None:
        if rows.any():
            self.findings.errors.add(self.table.rows[rows & ~self.left_out], column, message)

    def leave_out(self, rows: Mask, reason: str) -> None:
        self.findings.excluded.add(self.table.rows[rows & ~self.left_out], None, reason)
        self.left_out |= rows


def only_where(source: Source, rows: Mask) -> Source:
    return replace(source, cells=pc.if_else(rows, source.cells, NO_TEXT))


def translated(cells: pa.StringArray, change: Callable[[str], str | None]) -> pa.StringArray:
    """The column with `change` applied, once for each distinct text."""
    encoded = cells.dictionary_encode()
    return pa.array(map(change, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)
