"""One paged search across people, record kinds and results, for interfaces that mix them in one list."""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from db import latest, paging, participants, records, removals, searching
from db.engine import Connection
from db.searching import Span
from services.access import ANYONE, STAFF, Access, audit
from services.errors import invalid
from services.frames import for_callers
from services.freshness import why_off
from services.kinds import RecordKind, Standing
from services.paging import cursor_at, position_of
from services.showing import show_records, with_derived

Row = dict[str, Any]
"""As callers see it, with times as text. It also has `person` (the id) and `updated`.

Where voided records are listed too, `removed` names any fields that a correction has emptied.
"""

_CURSOR = re.compile(r"([0-9]{1,3})\.([0-9]{1,3})\.(.+)")
_FIRST_ROWS, _MOST_ROWS = 250, 10_000


@dataclass(frozen=True)
class Source:
    of: RecordKind | Standing | None
    """None for the people themselves."""
    members: Callable[[Row], Sequence[str]] = lambda _: ("",)
    """What a row is listed as. It may be several things, or none."""
    any_of: Collection[str] = ()
    """Only the rows in which one of these fields is filled."""
    names: Collection[str] | None = None
    """Only the measurements with these names."""

    @property
    def when(self) -> str:
        if self.of is None:
            return "updated"
        return self.of.schema.key[0] if isinstance(self.of, RecordKind) else "as_of"


@dataclass(frozen=True)
class Criteria:
    people: Sequence[Collection[str | int]] = ()
    """A person must be in each of these, by code or by id."""
    dated: Sequence[Sequence[Span]] = ()
    """In one span of each list."""
    updated: Sequence[Sequence[Span]] = ()
    voided: bool | None = False
    """None lists voided records among the others."""
    sort: Literal["when", "updated"] | None = None
    descending: bool = False


class Hit(NamedTuple):
    source: int
    position: tuple[Any, ...]
    row: Row
    rank: int
    member: str


def search(
    connection: Connection,
    access: Access,
    sources: Sequence[Source],
    criteria: Criteria,
    limit: int,
    cursor: str | None = None,
    action: str = "read",
) -> tuple[list[Hit], str | None]:
    """A page and the next one's cursor. What the caller's role may not read is left out."""
    hits = list(islice(_hits(connection, access, sources, criteria, limit + 1, cursor), limit + 1))
    shown = hits[:limit]
    people = {hit.row["person"] for hit in shown}
    person = people.pop() if len(people) == 1 else None
    for source, count in Counter(source for source, _ in {hit[:2] for hit in shown}).items():
        of = sources[source].of
        subject = "participants" if of is None else of.name if isinstance(of, RecordKind) else "summary"
        audit(connection, access, action, subject, person, count=count)
    if len(hits) <= limit:
        return shown, None
    return shown, f"{shown[-1].source}.{shown[-1].rank}.{cursor_at(shown[-1].position)}"


def has_any(connection: Connection, access: Access, sources: Sequence[Source], criteria: Criteria) -> bool:
    return any(_hits(connection, access, sources, criteria, 1, None))


def count(connection: Connection, access: Access, sources: Sequence[Source], criteria: Criteria) -> int:
    unsorted = replace(criteria, sort=None, descending=False)
    total = sum(1 for _ in _hits(connection, access, sources, unsorted, _MOST_ROWS, None))
    audit(connection, access, "read", "count", count=total)
    return total


def _hits(
    connection: Connection,
    access: Access,
    sources: Sequence[Source],
    criteria: Criteria,
    rows_at_once: int,
    cursor: str | None,
) -> Iterator[Hit]:
    """Source after source or, if sorted, merged with the source's number breaking ties."""
    queries = [_query(access, source, criteria) for source in sources]
    last = _last_hit(cursor, queries) if cursor else None
    streams = []
    for number, (source, (query, order)) in enumerate(zip(sources, queries, strict=True)):
        if last and number != last.source:
            has_had_its_turn = number < last.source
            if criteria.sort:
                tie = 0 if has_had_its_turn else 1 if criteria.descending else -1
                query = searching.led_past(query, last.position[0] + tie, down=criteria.descending)
            elif has_had_its_turn:
                continue
        if _may_read(connection, access, source):
            resume = last if last and last.source == number else None
            pages = _pages(connection, query, order, resume, rows_at_once, criteria.descending)
            streams.append(_listed(connection, access, number, source, criteria, order, pages, resume))
    if not criteria.sort:
        return chain(*streams)
    return heapq.merge(*streams, key=lambda hit: -hit.position[0] if criteria.descending else hit.position[0])


def _last_hit(cursor: str, queries: Sequence[tuple[paging.Query, Sequence[str]]]) -> Hit:
    match = _CURSOR.fullmatch(cursor)
    if match is None or int(match[1]) >= len(queries):
        raise invalid("cursor", "follow the `next` link of the page before, unchanged")
    position = position_of(match[3], paging.key_types(*queries[int(match[1])]))
    return Hit(int(match[1]), tuple(position or ()), {}, int(match[2]), "")


def _may_read(connection: Connection, access: Access, source: Source) -> bool:
    if isinstance(source.of, Standing):
        readers = ANYONE if source.of.personal else STAFF
        return access.caller.role in readers and not why_off(connection, access.study["id"], source.of)
    return source.of is None or access.caller.role in source.of.readers


def _query(access: Access, source: Source, criteria: Criteria) -> tuple[paging.Query, Sequence[str]]:
    order = ["participant"]
    if isinstance(source.of, RecordKind):
        query = searching.records(source.of.table, criteria.voided)
        order += source.of.schema.key
    else:
        query = searching.results(source.of.key) if source.of else searching.people()
    query = query.where(access.scope.people())
    query = searching.within(
        searching.within(query, source.when, criteria.dated), "updated", criteria.updated
    )
    for wanted in criteria.people:
        query = searching.about(query, wanted)
    if source.any_of:
        query = searching.with_any(query, source.any_of, or_corrected=criteria.voided is not False)
    if source.names is not None:
        query = searching.named(query, source.names)
    if criteria.sort:
        return searching.led_by(query, source.when if criteria.sort == "when" else "updated"), [
            "lead",
            *order,
        ]
    return query, order


def _pages(
    connection: Connection,
    query: paging.Query,
    order: Sequence[str],
    resume: Hit | None,
    rows: int,
    down: bool,
) -> Iterator[pa.Table]:
    """Each larger than the last, since a row may be listed as twenty things or as none."""
    after, rows = resume.position if resume else None, min(rows, _FIRST_ROWS)
    if after is not None:  # The page before may have ended in the middle of this row's members.
        yield searching.read_at(connection, query, order, after)
    while True:
        page, after = paging.read_page(connection, query, order, after, rows, newest_first=down)
        yield page
        if after is None:
            return
        rows = min(2 * rows, _MOST_ROWS)


def _listed(
    connection: Connection,
    access: Access,
    number: int,
    source: Source,
    criteria: Criteria,
    order: Sequence[str],
    pages: Iterator[pa.Table],
    resume: Hit | None,
) -> Iterator[Hit]:
    for page in (page for page in pages if page.num_rows):
        positions = zip(*(_as_stored(page[name]) for name in order), strict=True)
        rows = _rows(connection, access, source, page)
        if (
            criteria.voided is not False
            and isinstance(source.of, RecordKind)
            and source.of.schema.at_least_one
        ):
            _note_removed(connection, access, source.of, page, rows)
        for position, row in zip(positions, rows, strict=True):
            for rank, member in enumerate(source.members(row)):
                if resume is None or position != resume.position or rank > resume.rank:
                    yield Hit(number, position, row, rank, member)


def _as_stored(column: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.int32() if column.type == pa.date32() else pa.int64())
    return list(column.to_pylist())


def _rows(connection: Connection, access: Access, source: Source, page: pa.Table) -> list[Row]:
    if isinstance(source.of, RecordKind) and source.of.derived:
        people = participants.by_codes(
            connection, access.study["id"], page["participant"].unique().to_pylist()
        )
        page = with_derived(source.of, page, list(people.values()))
    dated = [field.with_type(pa.string()) if field.type == pa.date32() else field for field in page.schema]
    rows: list[Row] = for_callers(page.cast(pa.schema(dated))).to_pylist()
    if not isinstance(source.of, Standing):
        return rows
    saved = latest.of_people(connection, source.of.key, [row["person"] for row in rows])
    return [saved.get(row["person"], {}) | row for row in rows]


def _note_removed(
    connection: Connection, access: Access, kind: RecordKind, page: pa.Table, rows: list[Row]
) -> None:
    keys = zip(*(_as_stored(page[name]) for name in ("person", *kind.schema.key)), strict=True)
    corrected = {key: row for key, row in zip(keys, rows, strict=True) if row["corrected"]}
    if versions := removals.before_corrections(connection, kind.name, kind.table, corrected):
        current = [corrected[records.key_of(kind.table, version)] for version in versions]
        people = participants.by_codes(
            connection, access.study["id"], list({row["participant"] for row in current})
        )
        # The person may have been erased since the page was read.
        held = [
            (row, version)
            for row, version in zip(current, versions, strict=True)
            if row["participant"] in people
        ]
        shown = show_records(
            connection, kind, [(people[row["participant"]], version) for row, version in held]
        )
        for (row, _), before in zip(held, shown, strict=True):
            emptied = (name for name, value in row.items() if value is None and before.get(name) is not None)
            row["removed"] = {*row.get("removed", ()), *emptied}
