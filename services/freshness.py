"""Keeping each person's latest results fresh: new data marks them stale, and jobs refresh them."""

from collections.abc import Iterable, Sequence

from db import clock, jobs, latest, studies
from db.columns import SECOND, Values
from db.engine import Connection
from services.access import ANYONE, SERVICE, Access, admit
from services.catalogue import STANDINGS
from services.kinds import RefreshParams, Standing
from services.queueing import queue_job
from services.studies import setting

_PAUSE_AFTER_FAILURE = 300 * SECOND


def _depending_on(source: str) -> list[Standing]:
    return [standing for standing in STANDINGS.values() if source in standing.depends_on]


def mark_stale(connection: Connection, source: str, participant_ids: Iterable[int]) -> None:
    """These people's `source` (a record kind, or `participants`) changed. The next batch refreshes them."""
    latest.mark_stale(connection, [standing.key for standing in _depending_on(source)], participant_ids)


def mark_changed(
    connection: Connection, source: str, changed: Sequence[tuple[Access, Values]]
) -> dict[int, str]:
    """`mark_stale`, and queue a job at once for whatever an active model scores. Gives them by participant id."""
    mark_stale(connection, source, (person["id"] for _, person in changed))
    people = {person["id"]: access for access, person in changed if person["withdrawn_at"] is None}
    queued = {}
    for standing in _depending_on(source):
        if standing.scorer is None:
            continue
        models = {
            study: active_model(connection, study, standing)
            for study in {a.study["id"] for a in people.values()}
        }
        for person_id, access in people.items():
            if model := models[access.study["id"]]:
                queued[person_id] = jobs.waiting_for(connection, standing.name, person_id) or queue_job(
                    connection, access, standing, RefreshParams(model=model), participant_id=person_id
                )
    return queued


def active_model(connection: Connection, study_id: int, standing: Standing) -> str | None:
    return latest.models_of(connection, study_id).get(standing.scorer.name) if standing.scorer else None


def why_off(connection: Connection, study_id: int, standing: Standing) -> str | None:
    """None if the study keeps this result."""
    if standing.scorer and not active_model(connection, study_id, standing):
        return f"The study has no active model for {standing.scorer.name}."
    if standing.switched_by and not dict(setting(connection, study_id, standing.switched_by))["enabled"]:
        return f"The study has not switched {standing.key} on."
    return None


def due_refreshes(connection: Connection) -> list[tuple[Standing, int]]:
    """The results and studies that have stale people and no batch under way."""
    due = []
    for standing in STANDINGS.values():
        for study_id in latest.studies_with_stale(connection, standing.key):
            if why_off(connection, study_id, standing):
                continue
            last = jobs.last_of_study(connection, study_id, standing.name)
            if (
                last is None
                or last["status"] == "succeeded"
                or (
                    last["finished_at"] and last["finished_at"] < clock.now(connection) - _PAUSE_AFTER_FAILURE
                )
            ):
                due.append((standing, study_id))
    return due


def queue_refresh(connection: Connection, standing: Standing, study_id: int) -> str:
    access = admit(SERVICE, studies.by_id(connection, study_id), ANYONE)
    return queue_job(
        connection, access, standing, RefreshParams(model=active_model(connection, study_id, standing))
    )
