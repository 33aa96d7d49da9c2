"""What follows the scoring of an EMG recording: visits and their features, and clinicians' edits."""

import datetime
from collections import defaultdict
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from db import emg, participants
from db.columns import Values, from_days
from db.engine import Connection
from neurocourse.blink.assessment import assess, recorded_features
from neurocourse.blink.conditions import FEATURES as FEATURE_NAMES
from neurocourse.blink.conditions import Condition
from neurocourse.blink.schema import SAME_STIMULUS_S, Assessment, Edit, EmgParams, Limits, span
from neurocourse.records.base import Reason
from neurocourse.records.blink import BlinkFeature
from services.access import STAFF, Access, Caller, audit, authorise_person, require_taking_part
from services.catalogue.blink import EMG, FEATURES
from services.errors import Problem, invalid
from services.jobs import AnyJob, get_job
from services.paging import Page, Paging, page_of
from services.queueing import queue_job, require_room
from services.records import store_computed
from services.studies import setting
from services.uploads import find_file


class NewEdit(Edit):
    """Name the response by `trial`, by `time_s`, or by `condition` for an averaged trace."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"action": "reject", "trial": 3, "reason": "The patient spoke."}]}
    )

    trial: int | None = Field(default=None, ge=1)
    """Its number in the recording's current scoring."""
    reason: Reason = "none given"


class Visit(Assessment):
    """One protocol's recordings at one visit, merged."""

    visit: str
    date: datetime.date
    protocol: str
    files: list[str]
    jobs: list[str] = Field(description="The current scoring of each file.")
    latencies: list[dict[str, Any]]


class Visits(BaseModel):
    items: list[Visit]
    next: None = None


def by_visit(scorings: list[Values]) -> dict[tuple[str, Any], list[Values]]:
    """The scorings that give features, by visit and protocol."""
    visits = defaultdict(list)
    for scoring in scorings:
        if scoring["params"]["in_visit"] and scoring["params"]["protocol"] in FEATURE_NAMES:
            visits[scoring["visit"], scoring["params"]["protocol"]].append(scoring)
    return visits


def averages_of(scorings: list[Values]) -> list[Values]:
    return [row for scoring in scorings for row in scoring["averages"]]


def keep_scoring(connection: Connection, access: Access, person: Values, scoring: Values) -> None:
    """Make this the recording's current scoring, and bring the person's features up to it."""
    participants.lock(connection, person["study_id"], person["code"])  # Against the visit's other recordings.
    emg.save_scoring(connection, scoring)
    features = [
        BlinkFeature.model_construct(
            date=from_days(scorings[0]["date"]), visit=visit, name=name, protocol=protocol, value=value
        )
        for (visit, protocol), scorings in by_visit(emg.scorings_of_person(connection, person["id"])).items()
        for name, value in recorded_features(averages_of(scorings)).items()
    ]
    store_computed(connection, access, FEATURES, person, features)


def list_visits(connection: Connection, caller: Caller, study: str, code: str) -> Visits:
    access, person = authorise_person(connection, caller, study, code, STAFF)
    limits, visits = setting(connection, access.study["id"], Limits), []
    for (visit, protocol), scorings in by_visit(emg.scorings_of_person(connection, person["id"])).items():
        assessment, checks = assess(protocol, averages_of(scorings), limits)
        visits.append(
            Visit(
                **dict(assessment),
                visit=visit,
                date=from_days(scorings[0]["date"]),
                protocol=protocol,
                files=[scoring["file_id"] for scoring in scorings],
                jobs=[scoring["job_id"] for scoring in scorings],
                latencies=[check._asdict() for check in checks],
            )
        )
    audit(connection, access, "read", "emg/visits", person["id"], count=len(visits))
    return Visits(items=visits)


def _located(asked: NewEdit, scoring: Values) -> Edit:
    """The edit, with its trial's exact time, if the current scoring has the response that it names."""
    time_s, condition = None, asked.condition
    if condition is None:
        found = [
            trial
            for number, trial in enumerate(scoring["trials"], 1)
            if number == asked.trial
            or (asked.time_s is not None and abs(trial[0] - asked.time_s) < SAME_STIMULUS_S)
        ]
        if not found:
            raise invalid("trial" if asked.trial else "time_s", "the recording has no such trial")
        time_s, condition = found[0]
    responses = [row for row in scoring["averages"] if Condition.of(row).text == condition]
    if not responses:
        raise invalid("condition", "the recording has no such condition")
    if not any(
        asked.eye in (None, row["eye"]) and asked.component in (None, row["component"]) for row in responses
    ):
        has = ", ".join(" ".join(filter(None, (row["eye"], row["component"]))) for row in responses)
        raise invalid(
            "component" if asked.component else "eye", f"there is no such response here, only {has}"
        )
    window = scoring["params"]["window_ms"]
    if asked.onset_ms and asked.onset_ms > (latest := span(window)[1] + 40 if window else 190):
        raise invalid("onset_ms", f"this lies at or past the end of the sweep; the limit is {latest:g}")
    return Edit(**asked.model_dump(include=set(Edit.model_fields)) | {"time_s": time_s})


def edit_recording(
    connection: Connection, caller: Caller, study: str, code: str, file_id: str, asked: NewEdit
) -> AnyJob:
    """Add to the recording's history of edits, and score it again as it was last scored."""
    access, person = authorise_person(connection, caller, study, code, EMG.senders)
    require_taking_part(person)
    find_file(connection, person, EMG, file_id)
    participants.lock(connection, person["study_id"], code)
    scoring = emg.scoring_of(connection, file_id)
    if scoring is None:
        raise Problem(409, "This recording has not been scored. Score it with a `protocol` first.")
    if any(params != scoring["params"] for params in emg.params_under_way(connection, person["id"], file_id)):
        raise Problem(409, "This recording is being scored anew. Wait for that job, then edit its result.")
    edit = _located(asked, scoring)
    require_room(connection, access, EMG)
    params = EmgParams.model_validate(scoring["params"])
    job_id = queue_job(connection, access, EMG, params, participant_id=person["id"], file_id=file_id)
    made = {"file_id": file_id, "reason": asked.reason, "actor": caller.id, "job": job_id}
    emg.add_edit(connection, dict(edit) | made)
    audit(connection, access, "edit", EMG.name, person["id"], reference=job_id)
    return get_job(connection, caller, job_id)


def list_edits(
    connection: Connection, caller: Caller, study: str, code: str, file_id: str, options: Paging
) -> Page:
    access, person = authorise_person(connection, caller, study, code, EMG.senders)
    find_file(connection, person, EMG, file_id)
    page = page_of(connection, emg.edit_listing(file_id), ["id"], options)
    audit(connection, access, options.audit_action, "emg/edits", person["id"], count=page.rows.num_rows)
    return page
