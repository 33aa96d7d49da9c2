"""What the catalogue lists. Routes, forms and jobs are all made from these entries."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from db.records import record_table, value_columns
from neurocourse.outcome import Result, Schema, extended
from neurocourse.records.base import Reason, Record
from services.access import ANYONE, STAFF, Roles
from services.cohort import CohortFilter

if TYPE_CHECKING:
    import pandas as pd

Queue = Literal["short", "cohort"]
QUEUES: tuple[Queue, ...] = ("short", "cohort")


@dataclass(frozen=True)
class Derived:
    """Columns that are computed whenever records are shown, and never stored."""

    schema: type[BaseModel]
    compute: Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame]
    """From (records, participants), a row for each record with the schema's columns."""


@dataclass(frozen=True)
class Span:
    """Two instants of a record that should be at most `hours` apart. A post checks it without reading other records."""

    start: str
    end: str
    hours: int
    advice: str

    @property
    def warning(self) -> str:
        return f"`{self.start}` is more than {self.hours} hours before `{self.end}`; {self.advice}"


class RecordKind:
    def __init__(
        self,
        name: str,
        schema: type[Record],
        *,
        personal: bool = False,
        computed: bool = False,
        derived: Derived | None = None,
        warn: Callable[[pd.DataFrame], list[tuple[int, str]]] | None = None,
        span: Span | None = None,
        in_summary: int = 0,
    ) -> None:
        """
        personal: a participant may send and read their own.
        computed: workers write these. Staff can only correct them, with a reason.
        warn: from all of some people's records, (row position, message) for each that looks doubtful.
        in_summary: how many of the newest a person's summary shows.
        """
        self.name = name
        self.schema = schema
        self.table = record_table(name.replace("-", "_"), schema)
        self.values = value_columns(self.table)
        self.computed = computed
        self.derived = derived
        self.warn = warn
        self.span = span
        self.in_summary = in_summary
        self.readers: Roles = ANYONE if personal else STAFF
        self.writers: Roles = STAFF if computed else self.readers

    @cached_property
    def posted(self) -> type[Record]:
        """The schema, and the `reason` that makes a post a correction."""
        reason: Any = (Reason, ...) if self.computed else (Reason | None, None)
        posted: type[Record] = extended(
            self.schema.__name__, self.schema, doc=self.schema.__doc__, reason=reason
        )
        return posted


@dataclass(frozen=True, kw_only=True)
class JobKind:
    name: str
    title: str
    params: type[Schema]
    result: type[Result]
    adapter: str
    """`module:function` of the worker's adapter. A name, so that the gateway never loads the science."""
    figures: str | None = None
    """The module whose FIGURES draws this kind's results."""
    methods: str = ""
    """A paragraph for a paper, with its citations. The report adds the parameters."""
    queue: Queue = "short"
    extra: str | None = None
    """The optional install that its adapter needs."""

    @cached_property
    def request(self) -> type[Schema]:
        """What the job's `params` are checked against."""
        return self.params


@dataclass(frozen=True, kw_only=True)
class Analysis(JobKind):
    queue: Queue = "cohort"
    model_from: tuple[str, ...] = ()
    """The analyses whose jobs its parameter `model` may name."""

    @cached_property
    def request(self) -> type[Schema]:
        name = self.params.__name__.removesuffix("Params") + "Request"
        request: type[Schema] = extended(name, CohortFilter, self.params, doc=self.params.__doc__)
        return request


@dataclass(frozen=True, kw_only=True)
class Upload(JobKind):
    """A device file. Its parameters come in the query string."""

    personal: bool = False
    identified: bool = False
    """The file as sent goes when its job ends. The adapter stores a clean one with `task.keep_instead`."""

    @property
    def senders(self) -> Roles:
        return ANYONE if self.personal else STAFF


class RefreshParams(Schema):
    model: str | None = None


@dataclass(frozen=True, kw_only=True)
class Standing(JobKind):
    """A result that is kept fresh for each person, and the job that refreshes it.

    Without `scorer`, stale people are refreshed in batches. With it, nothing runs until the study has an
    active model, and then each write queues a job for its person at once.
    """

    key: str
    """Its name in a person's summary."""
    depends_on: tuple[str, ...]
    """Record kinds, study settings, or `participants` for a person's details."""
    scorer: Analysis | None = None
    switched_by: type[Schema] | None = None
    """A study setting with a field `enabled`. Changing it makes everyone stale."""
    personal: bool = False
    groups: tuple[str, ...] = ()
    """The fields of its value that name the person's group. Webhooks hear when one changes."""
    params: type[Schema] = RefreshParams


@dataclass(frozen=True)
class StudySetting:
    """Something a study sets at `settings/NAME`. The schema's defaults apply until it does."""

    name: str
    schema: type[Schema]


Entry = RecordKind | JobKind | StudySetting
