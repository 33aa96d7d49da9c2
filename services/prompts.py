"""The phone's schedule of prompts, and how well a study's people follow it."""

from datetime import date, datetime
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field, model_validator

from db import clock, records, snapshot
from db.bulk import INSTANT, read_arrow
from db.columns import from_days, from_micros, to_days
from db.engine import Connection
from db.prompts import raters
from neurocourse.prompts.adherence import adherence, by_participant
from neurocourse.prompts.schedule import upcoming
from neurocourse.prompts.schema import Prompt, PromptRules
from neurocourse.prompts.spans import spans
from neurocourse.records.base import Code, Day, Label
from neurocourse.waking.wakings import wakes_from
from services.access import ANYONE, STAFF, Access, Caller, audit, authorise, authorise_person
from services.catalogue import RECORD_KINDS
from services.frames import for_callers, from_frame, to_frame
from services.paging import Page, Paging, cursor_at, position_of
from services.studies import setting
from services.zones import zone_histories

_HOUR = 3_600_000_000
_PEOPLE_A_PAGE = 2000
_DAYS_A_PAGE = 50_000
_EARLIEST = -(10**6)


class Schedule(BaseModel):
    participant: str
    timezone: str = Field(description="Where the person is now. The prompts are on its clock.")
    now: datetime = Field(description="The server's time.")
    rules: PromptRules
    prompts: list[Prompt] = Field(description="In order. The first may be open already.")


class AdherenceQuery(Paging):
    start: Day | None = None
    """By default, from each person's first day."""
    end: Day | None = None
    """By default, up to today."""
    by: Literal["day", "participant"] = "day"
    """`participant` sums each person's days into one row, which has `days`, `travel_days` and
    `answered_share` in place of `date` and `travel`."""
    quiet: bool | None = None
    """Only those who have gone quiet, or only those who have not."""
    participant: Code | None = None
    group: Label | None = None
    site: Label | None = None

    @model_validator(mode="after")
    def _dates_in_order(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError("start must not be after end")
        return self


class AdherenceDay(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    participant: str
    date: date
    due: int
    """Prompts that have opened: the sum of `answered`, `missed` and `open`."""
    answered: int
    missed: int
    open: int
    ratings: int
    """All ratings given on the date, in a window or not."""
    travel: bool
    last_rating: datetime | None
    quiet: bool
    """Whether the person has gone quiet by now. The same on all their rows, like `last_rating`."""


def get_schedule(connection: Connection, caller: Caller, study: str, code: str, days: int) -> Schedule:
    access, person = authorise_person(connection, caller, study, code, ANYONE)
    rules, now = setting(connection, access.study["id"], PromptRules), clock.now(connection)
    people, _ = _people(connection, access, rules, now, "", id=person["id"])
    prompts = upcoming(people, _wakes(connection, people, now), rules, now / _HOUR, days)
    audit(connection, access, "read", "schedule", person["id"])
    return Schedule(
        participant=code,
        timezone=people["timezone"].iloc[0],
        now=from_micros(now),
        rules=rules,
        prompts=for_callers(from_frame(prompts)).to_pylist(),
    )


def list_adherence(connection: Connection, caller: Caller, study: str, options: AdherenceQuery) -> Page:
    """A page may hold fewer rows than `limit`, or none, and still have a `next`."""
    access = authorise(connection, caller, study, STAFF)
    rules, now = setting(connection, access.study["id"], PromptRules), clock.now(connection)
    code, day = position_of(options.cursor, [str, int]) or ("", _EARLIEST)
    wanted = {"code": options.participant, "group": options.group, "site": options.site}
    people, moves = _people(connection, access, rules, now, code, **wanted)
    beyond = (people["participant"].iloc[-1], _EARLIEST) if len(people) > _PEOPLE_A_PAGE else None
    people = people[:_PEOPLE_A_PAGE].copy()
    people.loc[people["participant"] == code, "first"] = people["first"].clip(lower=min(day, -_EARLIEST))
    people["first"] = people["first"].clip(lower=to_days(options.start) if options.start else None)
    people["last"] = people["last"].clip(upper=to_days(options.end) if options.end else None)
    if options.quiet is not None:
        people = people[people["quiet"] == options.quiet]
    people, position = _one_page(people, options)

    first, last = (from_days(int(day)) for day in _date_range(people))
    dated = records.dated_between(RECORD_KINDS["checkins"].table, first, last)
    ratings = _load(connection, "checkins", people, now, *dated)
    rows = adherence(people, ratings, _wakes(connection, people, now), moves, rules, now / _HOUR)
    if options.by == "participant":
        rows = by_participant(rows, people)
    rows = rows.merge(people[["participant", "last_rating", "quiet"]], on="participant")
    audit(connection, access, options.audit_action, "adherence", count=len(rows))
    return Page(from_frame(rows), cursor_at(position or beyond))


def _one_page(people: pd.DataFrame, options: AdherenceQuery) -> tuple[pd.DataFrame, tuple[str, int] | None]:
    """As many people and days as a page takes, and where the next page begins."""
    days = np.cumsum((people["last"] - people["first"] + 1).clip(lower=0).to_numpy())
    if options.by == "participant":
        taken = min(options.rows, max(int(np.searchsorted(days, _DAYS_A_PAGE)), 1))
        return people[:taken], (people["participant"].iloc[taken], _EARLIEST) if taken < len(people) else None
    cut = int(np.searchsorted(days, options.rows, side="right"))
    if cut == len(people):
        return people, None
    people = people[: cut + 1].copy()
    people.loc[people.index[cut], "last"] -= days[cut] - options.rows
    return people, (people["participant"].iloc[cut], int(people["last"].iloc[cut]) + 1)


def _date_range(people: pd.DataFrame) -> tuple[int, int]:
    """Wide enough for answers on either side of midnight, and for the rating before a journey."""
    shown = people[people["last"] >= people["first"]]
    return (shown["first"].min() - 3, shown["last"].max() + 2) if len(shown) else (0, 0)


def _people(
    connection: Connection,
    access: Access,
    rules: PromptRules,
    now: int,
    from_code: str,
    **wanted: int | str | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A page of people and one more, with their spans, and the zones that they have been in."""
    query = raters(RECORD_KINDS["checkins"].table, access.scope.people(), from_code, **wanted)
    found = read_arrow(connection, query.limit(_PEOPLE_A_PAGE + 1))
    rows = found.select(["id", "participant", "timezone"]).to_pylist()
    histories = zone_histories(connection, access.study, rows)
    periods = [
        (row["participant"], since, zone)
        for row in rows
        for since, zone in zip([None, *histories[row["id"]].changes], histories[row["id"]].zones, strict=True)
    ]
    columns = pa.struct({"participant": pa.string(), "since": INSTANT, "timezone": pa.string()})
    moves = to_frame(pa.Table.from_struct_array(pa.array(periods, columns)))
    people = to_frame(found).fillna({"timezone": access.study["timezone"]})
    return spans(people, moves, rules, now / _HOUR), moves


def _load(
    connection: Connection, name: str, people: pd.DataFrame, now: int, *conditions: Any
) -> pd.DataFrame:
    rows = to_frame(
        snapshot.records_at(
            connection, name, RECORD_KINDS[name].table, people["id"].tolist(), now, *conditions
        )
    )
    codes = people["participant"].array.take(pd.Index(people["id"]).get_indexer(rows["participant_id"]))
    return rows.assign(participant=codes)


def _wakes(connection: Connection, people: pd.DataFrame, now: int) -> pd.DataFrame:
    return wakes_from(_load(connection, "sleep-diary", people, now), _load(connection, "nights", people, now))
