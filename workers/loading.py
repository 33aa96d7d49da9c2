"""From stored rows to the frames of a cohort: filtered, labelled by wave, and in one fixed order."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from db import records, snapshot
from db.engine import Connection
from neurocourse.errors import InputError
from services.access import Access
from services.catalogue import RECORD_KINDS
from services.cohort import CohortFilter, Wave, Waves, as_list, chosen_waves
from services.frames import to_frame
from services.kinds import RecordKind
from services.studies import setting


@dataclass(frozen=True)
class Cohort:
    participants: pd.DataFrame
    records: dict[str, pd.DataFrame]
    """By kind, sorted by participant and key."""
    left_out: list[tuple[str, str]]
    """Who matched the filter but cannot be used, and why."""


def load_cohort(
    connection: Connection, access: Access, wanted: CohortFilter, kinds: tuple[str, ...], as_of: int
) -> Cohort:
    defined = setting(connection, access.study["id"], Waves, as_of)
    waves = chosen_waves(wanted, defined)
    people = to_frame(snapshot.people_at(connection, access.scope, as_of, wanted.participants))
    people = people.rename(columns={"code": "participant"}).sort_values("participant", ignore_index=True)
    people["timezone"] = people["timezone"].fillna(access.study["timezone"])
    for name in ("group", "site"):
        if getattr(wanted, name) is not None:
            people = _labelled(people, name, as_list(getattr(wanted, name)))

    reasons = pd.Series(None, people.index, dtype="str")
    if waves and waves[0].is_relative:
        reasons[people["start_date"].isna()] = "no start_date, from which the wave's days are counted"
    reasons[people["withdrawn_at"].notna()] = "withdrawn"
    left_out = list(zip(people["participant"][reasons.notna()], reasons.dropna(), strict=True))
    people = people[reasons.isna()].reset_index(drop=True)

    frames = {}
    for name in kinds:
        frame, person = _read(connection, RECORD_KINDS[name], people, wanted, as_of)
        frames[name] = _within(
            frame, RECORD_KINDS[name], people["start_date"].to_numpy()[person], wanted, waves, defined
        )
    return Cohort(people.drop(columns=["id", "withdrawn_at"]), frames, left_out)


def _labelled(people: pd.DataFrame, name: str, labels: list[str]) -> pd.DataFrame:
    """A label that differs from one in use only by its case is a slip, which would drop people unnoticed."""
    in_use = sorted(people[name].dropna().unique())
    slips = {label.casefold() for label in labels if label not in in_use} & set(map(str.casefold, in_use))
    if in_use and (slips or not set(labels) & set(in_use)):
        raise InputError(f"{name}: no one has that value. In use: {', '.join(in_use[:20])}.")
    return people[people[name].isin(labels)]


def _read(
    connection: Connection, kind: RecordKind, people: pd.DataFrame, wanted: CohortFilter, as_of: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """The records, and for each its person's position in `people`."""
    dated = records.dated_between(kind.table, wanted.start, wanted.end)
    rows = snapshot.records_at(connection, kind.name, kind.table, people["id"].tolist(), as_of, *dated)
    person = pc.index_in(rows["participant_id"], pa.array(people["id"], pa.int64()))
    rows = rows.set_column(0, "person", person).sort_by(
        [(name, "ascending") for name in ("person", *kind.schema.key)]
    )
    codes = pa.array(people["participant"], pa.string()).take(rows["person"])
    return to_frame(rows.set_column(0, "participant", codes)), rows["person"].to_numpy()


def _within(
    frame: pd.DataFrame,
    kind: RecordKind,
    start_dates: np.ndarray,
    wanted: CohortFilter,
    waves: list[Wave] | None,
    defined: Waves,
) -> pd.DataFrame:
    when = kind.schema.key[0]
    clock = frame[when]
    if f"{when}_offset" in frame:
        clock = clock.dt.tz_localize(None) + frame[f"{when}_offset"] * timedelta(minutes=1)
    day = clock.to_numpy().astype("datetime64[D]")
    study_day = (day - start_dates.astype("datetime64[D]")) / np.timedelta64(1, "D")

    frame["wave"] = pd.Series(None, frame.index, dtype="str")
    for wave in waves or defined.waves:
        first, last = wave.bounds if wave.is_relative else map(np.datetime64, wave.bounds)
        position = study_day if wave.is_relative else day
        frame.loc[(position >= first) & (position <= last), "wave"] = wave.name
    keep = frame["wave"].notna().to_numpy() if waves else np.ones(len(frame), bool)
    if wanted.start:
        keep = keep & (day >= np.datetime64(wanted.start))
    if wanted.end:
        keep = keep & (day <= np.datetime64(wanted.end))
    return frame if keep.all() else frame[keep].reset_index(drop=True)
