"""The `tracking` analysis, and the refresh that advances a study's live trackers."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from db import participants, trackers
from db.columns import Values
from neurocourse.outcome import Outcome
from neurocourse.series.schema import source_of
from neurocourse.series.select import by_person, variants_of
from neurocourse.tracking.analysis import analyse
from neurocourse.tracking.live import Checkpoint, Update, updater
from neurocourse.tracking.schema import LiveTracking, RefreshResult, TrackingParams, TrackingResult
from services.alerts import store_alerts
from workers.adapters.series import load_series, with_derived
from workers.task import Task

_PEOPLE_A_TRANSACTION = 20
Updaters = dict[str, Callable[[Checkpoint | None], Update]]
"""One person's, by the series' label."""


def tracking(task: Task) -> Outcome[TrackingResult]:
    params = task.params(TrackingParams)
    return analyse(*load_series(task, params.series, params), params, task.progress)


def refresh(task: Task) -> Outcome[RefreshResult]:
    setting = task.setting(LiveTracking)
    kinds = sorted({source_of(name)[0] for name in setting.series})
    cohort = task.load(*kinds)
    records = {kind: with_derived(cohort, kind) for kind in kinds}
    updaters: dict[str, Updaters] = defaultdict(dict)
    for name in setting.series if setting.enabled else ():
        for series in variants_of(records[source_of(name)[0]], name):
            update = updater(series, setting)
            for code, own in by_person(series.rows):
                updaters[code][series.label] = partial(update, own)

    codes = cohort.participants["participant"].tolist() if setting.enabled else []
    result = RefreshResult(finding="", advanced=0, replayed=0, alerts=0)
    summaries: dict[str, dict[str, Any] | str] = {}
    for start in range(0, len(codes), _PEOPLE_A_TRANSACTION):
        batch = {code: updaters[code] for code in codes[start : start + _PEOPLE_A_TRANSACTION]}
        for code, updates in _advance(task, batch, setting, result).items():
            shown = {label: each.expected.model_dump(mode="json") for label, each in updates.items()}
            summaries[code] = shown or "There are no values of the tracked series."
        task.progress(start / len(codes))
    task.save_latest(summaries)
    result.finding = (
        f"Trackers advanced: {result.advanced}; replayed: {result.replayed}. New alerts: {result.alerts}."
    )
    return Outcome(result)


def _advance(
    task: Task, batch: dict[str, Updaters], setting: LiveTracking, counts: RefreshResult
) -> dict[str, dict[str, Update]]:
    """A checkpoint names the values behind it, so these writes are safe to keep even if the job then fails."""
    with task.runtime.reading() as connection:
        people = participants.by_codes(connection, task.access.study["id"], list(batch))
        ids = [person["id"] for person in people.values()]
        stored: dict[int, dict[str, Checkpoint]] = defaultdict(dict)
        for row in trackers.of_people(connection, ids):
            state = {name: np.array(values, dtype=float) for name, values in row["state"].items()}
            stored[row["participant_id"]][row["series"]] = Checkpoint(row["seen"], row["digest"], state)
    updates = {
        code: {label: update(stored[person["id"]].get(label)) for label, update in batch[code].items()}
        for code, person in people.items()
    }
    rows = []
    for code, own in updates.items():
        for label, update in own.items():
            if update.checkpoint:
                rows.append(_row(people[code]["id"], label, update.checkpoint))
                counts.advanced += update.resumed
                counts.replayed += not update.resumed
    with task.writing() as connection:
        trackers.replace(connection, ids, rows)
        for code, person in people.items():
            counts.alerts += store_alerts(
                connection,
                task.access,
                person,
                [alert for update in updates[code].values() for alert in update.alerts],
                tracked=setting.series,
                followed=stored[person["id"]],
                job_id=task.job["id"],
            )
    return updates


def _row(person_id: int, label: str, checkpoint: Checkpoint) -> Values:
    return {
        "participant_id": person_id,
        "series": label,
        "seen": checkpoint.seen,
        "digest": checkpoint.digest,
        "state": {name: array.tolist() for name, array in checkpoint.state.items()},
    }
