"""A study at a glance: who is enrolled, what is held, and whose alerts are open."""

from dataclasses import dataclass
from datetime import date
from zoneinfo import ZoneInfo

from db import overview, records
from db.columns import Days, Values, from_days, from_micros
from db.engine import Connection
from db.participants import participants
from services.access import STAFF, Access, Caller, audit, authorise, authorise_person
from services.catalogue import RECORD_KINDS
from services.catalogue.tracking import ALERTS
from services.kinds import RecordKind
from services.paging import Page, Paging, page_of


@dataclass(frozen=True)
class Enrolment:
    rows: list[Values]
    """`people` and `withdrawn` by `group`, `site` and `day`, in days since 1970."""

    def total(self, count: str = "people") -> int:
        return sum(row[count] for row in self.rows)

    def levels(self, by: str) -> list[str]:
        return sorted({row[by] for row in self.rows} - {None})


@dataclass(frozen=True)
class Held:
    name: str
    """A record kind's, or an upload's."""
    count: int
    people: int
    latest: date | None


def get_enrolment(connection: Connection, caller: Caller, study: str) -> Enrolment:
    return Enrolment(
        overview.enrolment(connection, authorise(connection, caller, study, STAFF).scope.people())
    )


def _on_study_clock(access: Access, micros: int) -> date:
    return from_micros(micros).astimezone(ZoneInfo(access.study["timezone"])).date()


def _latest(connection: Connection, access: Access, kind: RecordKind, people: overview.Reach) -> date | None:
    stored = overview.latest(connection, kind.table, people)
    if stored is None:
        return None
    is_date = isinstance(kind.table.c[kind.schema.key[0]].type, Days)
    return from_days(stored) if is_date else _on_study_clock(access, stored)


def last_rated(connection: Connection, caller: Caller, study: str) -> date | None:
    access = authorise(connection, caller, study, STAFF)
    return _latest(connection, access, RECORD_KINDS["checkins"], access.scope.people())


def list_held(connection: Connection, caller: Caller, study: str, code: str | None = None) -> list[Held]:
    """The kinds of record and file that everyone within reach has, or one person."""
    access = authorise(connection, caller, study, STAFF)
    people, held = access.scope.people(), []
    if code is not None:
        people &= overview.is_person(authorise_person(connection, caller, study, code, STAFF)[1]["id"])
    for kind in RECORD_KINDS.values():
        if latest := _latest(connection, access, kind, people):
            counts = overview.records_held(connection, kind.table, people)
            held.append(Held(kind.name, sum(counts), sum(map(bool, counts)), latest))
    return held + [
        Held(row["kind"], row["count"], row["people"], _on_study_clock(access, row["latest"]))
        for row in overview.files_held(connection, people)
    ]


def list_open_alerts(connection: Connection, caller: Caller, study: str, options: Paging) -> Page:
    """Departures that still last and that nobody has dismissed, newest first. Tracking ends with a withdrawal."""
    access = authorise(connection, caller, study, ALERTS.readers)
    taking_part = access.scope.people() & participants.c.withdrawn_at.is_(None)
    query = records.listing(ALERTS.table, taking_part).where(ALERTS.table.c.ended.is_(None))
    page = page_of(connection, query, ["time", "participant", "series"], options, newest_first=True)
    audit(connection, access, "read", ALERTS.name, count=page.rows.num_rows)
    return page
