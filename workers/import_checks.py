"""A file's records set against what the study holds: whose they are, and whether they are new."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from db import clock, staging
from db.bulk import arrow_schema
from db.columns import Values, from_micros
from db.engine import Connection
from neurocourse.tabular.draft import Study
from neurocourse.tabular.findings import Findings
from neurocourse.tabular.records import Reading
from neurocourse.tabular.rules import differing
from services.catalogue import RECORD_KINDS
from services.frames import to_frame
from services.kinds import RecordKind
from services.showing import people_frame
from services.zones import zone_histories
from workers.task import Task

People = Mapping[str, Values]
"""Stored rows by code."""


def study_as_known(task: Task, people: People) -> Study:
    """Only what the caller may see, so that no message can tell of another site's people."""
    seen = {code: person for code, person in people.items() if task.access.scope.covers(person)}
    with task.runtime.reading() as connection:
        histories = zone_histories(connection, task.access.study, list(seen.values()))
        now = from_micros(clock.now(connection))
    periods = [
        (code, since, zone)
        for code, person in seen.items()
        for since, zone in zip(
            [None, *histories[person["id"]].changes], histories[person["id"]].zones, strict=True
        )
    ]
    columns = {"participant": pa.string(), "since": pa.timestamp("us", "UTC"), "timezone": pa.string()}
    zones = pa.Table.from_struct_array(pa.array(periods, pa.struct(columns))).to_pandas()

    def have_records(codes: list[str]) -> list[str]:
        by_id = {seen[code]["id"]: code for code in codes if code in seen}
        with task.runtime.reading() as connection:
            found = [
                staging.with_records(connection, kind.table, list(by_id)) for kind in RECORD_KINDS.values()
            ]
        return [by_id[person] for person in set().union(*found)]

    return Study(task.access.study["timezone"], people_frame(list(seen.values())), zones, have_records, now)


def why_refused(task: Task, person: Values | None, *, for_records: bool) -> str | None:
    """Unknown and out of reach read alike, as they do for a post."""
    may_enrol = task.access.caller.role != "hospital" or not for_records
    if not (task.access.scope.covers(person) if person else may_enrol):
        return "this key knows no such participant; enrol them first"
    if person and for_records and person["withdrawn_at"] is not None:
        return "this participant has withdrawn, so no new data is taken"
    return None


def refuse_people(
    task: Task, frame: pd.DataFrame, people: People, findings: Findings, *, for_records: bool
) -> None:
    refused: dict[str, list[str]] = {}
    for code in frame["participant"].unique().tolist():
        if reason := why_refused(task, people.get(code), for_records=for_records):
            refused.setdefault(reason, []).append(code)
    for reason, codes in refused.items():
        findings.errors.add(frame["row"][frame["participant"].isin(codes)], None, reason)
    if not for_records and (site := task.access.caller.site) is not None:
        elsewhere = frame["site"].notna() & (frame["site"] != site)
        findings.errors.add(frame["row"][elsewhere], None, "this key enrols only into its own site")


def ids_of(codes: pd.Series, people: People) -> NDArray[np.int64]:
    """-1 for those who are not enrolled."""
    place, distinct = pd.factorize(codes)
    ids = [people[code]["id"] if code in people else -1 for code in distinct.tolist()]
    return np.array(ids, np.int64).take(np.asarray(place))


def as_stored(kind: RecordKind, frame: pd.DataFrame) -> pa.Table:
    """`participant_id` and the values."""
    schema = arrow_schema([kind.table.c.participant_id, *kind.values])
    return pa.Table.from_pandas(frame[schema.names], preserve_index=False).cast(schema)


@dataclass(frozen=True)
class Comparison:
    """A flag for each of the file's records."""

    repeats: NDArray[np.bool_]
    differs: NDArray[np.bool_]
    voided: NDArray[np.bool_]
    emptied: dict[str, NDArray[np.bool_]]
    """By field, whether the stored record has a value where the file's has none."""
    stored: pd.DataFrame
    """The rows that they were compared with."""


def compare(connection: Connection, kind: RecordKind, frame: pd.DataFrame, people: People) -> Comparison:
    """`frame` has `participant_id`."""
    key, when = ["participant_id", *kind.schema.key], frame[kind.schema.key[0]]
    span = None
    if len(frame) and not kind.warn:  # A warning may rest on any of the person's other records.
        unit = 1 if when.dt.tz else 86_400 * 10**6
        span = int(when.array.asi8.min()) // unit, int(when.array.asi8.max()) // unit
    stored = to_frame(staging.stored(connection, kind.table, frame["participant_id"].unique().tolist(), span))
    repeats, differs, voided = np.zeros((3, len(frame)), dtype=bool)
    emptied = {name: np.zeros(len(frame), dtype=bool) for name in kind.schema.model_fields}
    if len(stored):
        pairs = frame[key].assign(ours=np.arange(len(frame))).merge(stored[key].reset_index(names="theirs"))
        ours = frame.iloc[pairs["ours"]].reset_index(drop=True)
        theirs = stored.iloc[pairs["theirs"]].reset_index(drop=True).assign(participant=ours["participant"])
        stated = theirs.notna()
        if kind.derived:
            # An export shows computed sums where none was stated, and must still match.
            details = people_frame(list(people.values()))
            ours, theirs = (each.assign(**kind.derived.compute(each, details)) for each in (ours, theirs))
        fields = list(kind.schema.model_fields)
        differs[pairs["ours"]] = differing(ours[fields], theirs[fields])
        repeats[pairs["ours"]] = ~differs[pairs["ours"]]
        voided[pairs["ours"]] = theirs["voided"]
        for name in fields:
            emptied[name][pairs["ours"]] = ours[name].isna() & stated[name]
    return Comparison(repeats, differs, voided, emptied, stored)


def refuse_conflicts(
    kind: RecordKind, frame: pd.DataFrame, found: Comparison, reading: Reading, *, correcting: bool
) -> NDArray[np.bool_]:
    """Gives a flag for each record that was refused."""
    findings, refused = reading.findings, found.differs & (found.voided | (not correcting))
    same = f"a record with this {' and '.join(kind.schema.key)}"
    findings.errors.add(
        frame["row"][found.differs & found.voided],
        None,
        f"{same} was voided; post it with a `reason` to restore it",
    )
    if not correcting:
        message = f"{same} is stored with other values; to correct it, set the option `reason`"
        findings.errors.add(frame["row"][found.differs & ~found.voided], None, message)
    with_columns = {use.field for use in reading.columns}
    for name, emptied in found.emptied.items():
        if name not in with_columns and (lost := emptied & ~refused).any():
            message = f"the stored record has `{name}`, for which the file has no column; add one, empty to clear it"
            findings.errors.add(frame["row"][lost], None, message)
            refused = refused | lost
    return refused


def warn(kind: RecordKind, frame: pd.DataFrame, stored: pd.DataFrame, findings: Findings) -> None:
    """About the records in `frame`, seen among their people's stored ones."""
    if span := kind.span:
        too_long = frame[span.end] - frame[span.start] > pd.Timedelta(hours=span.hours)
        findings.warnings.add(frame["row"][too_long].tolist(), None, span.warning)
    if kind.warn is None or frame.empty:
        return
    codes = frame.drop_duplicates("participant_id").set_index("participant_id")["participant"]
    others = stored[~stored["voided"]].assign(participant=stored["participant_id"].map(codes), row=0)
    key = ["participant", *kind.schema.key]
    together = pd.concat([frame, others.dropna(subset="participant")]) if len(others) else frame
    together = together.drop_duplicates(key).sort_values(key, ignore_index=True)
    rows, by_message = together["row"].to_numpy(), dict[str, list[int]]()
    for position, message in kind.warn(together):
        if rows[position]:
            by_message.setdefault(message, []).append(rows[position])
    for message, numbers in by_message.items():
        findings.warnings.add(numbers, None, message)
