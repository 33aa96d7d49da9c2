"""EMG uploads, the blink classifier and its scores."""

import json
from typing import Any

import pandas as pd

from db import emg, files
from db.columns import Values, from_days, from_micros, to_days
from neurocourse.blink.assessment import assess
from neurocourse.blink.conditions import FEATURES, Condition
from neurocourse.blink.schema import Edit, EmgParams, EmgResult, Limits, Mapping
from neurocourse.blink.scoring import score
from neurocourse.boosting import scoring
from neurocourse.boosting.classifier import analyse
from neurocourse.boosting.features import Features, from_measurements, from_visits
from neurocourse.boosting.schema import ClassifierParams, ClassifierResult, ScoreParams, ScoreResult
from neurocourse.emg.read import read_recording
from neurocourse.outcome import Outcome
from neurocourse.records.blink import BlinkFeature
from services.emg import averages_of, by_visit, keep_scoring
from services.validity import refuse_future
from workers.task import Superseded, Task

_DRIVERS_IN_SUMMARY = 5


def _rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """With null for NaN, as JSON needs."""
    return list(json.loads(frame.to_json(orient="records")))


def _completed(task: Task, earlier: Values | None) -> EmgParams:
    """The job's own options win over the study's mapping. A recording stays in its visit until moved."""
    asked = task.params(EmgParams)
    defaults = dict(task.setting(Mapping)) if asked.use_study_mapping else {}
    if not asked.protocol:
        # Describing a file is how one learns its layout, so a mapping for another layout must not stop it.
        defaults = {"sampling_rate_hz": defaults.get("sampling_rate_hz")}
    if earlier:
        defaults |= EmgParams.model_validate(earlier["params"]).model_dump(include={"visit", "date"})
    params = asked.model_copy(
        update={name: value for name, value in defaults.items() if getattr(asked, name) is None}
    )
    # Spelt out, they repeat the job whatever the study's mapping becomes.
    params.use_study_mapping = False
    task.job["params"] = params.model_dump(mode="json")
    return params


def _keep(task: Task, outcome: Outcome[EmgResult], others: list[Values]) -> None:
    person, result = task.person, outcome.result
    assert person is not None and result.date and result.visit and result.protocol
    kept = {
        "file_id": task.job["file_id"],
        "participant_id": person["id"],
        "job_id": task.job["id"],
        "asked_at": task.job["created_at"],
        "date": to_days(result.date),
        "visit": result.visit,
        "params": task.job["params"],
        "averages": _rows(outcome.tables["averages"]),
        "trials": [(row["time_s"], Condition.of(row).text) for row in _rows(outcome.tables["stimuli"])],
    }
    if result.protocol in FEATURES:
        visit = by_visit([*others, kept])[result.visit, result.protocol]
        result.visit_features = assess(result.protocol, averages_of(visit), Limits())[0].features
    task.on_success(lambda connection: keep_scoring(connection, task.access, person, kept))


def read_upload(task: Task) -> Outcome[EmgResult]:
    file_id = task.job["file_id"]
    with task.runtime.reading() as connection:
        file = files.get(connection, file_id)
        scorings = {
            row["file_id"]: row for row in emg.scorings_of_person(connection, task.job["participant_id"])
        }
        edits = [
            Edit(**{name: row[name] for name in Edit.model_fields})
            for row in emg.edits_of(connection, file_id)
        ]
    if file is None:
        raise Superseded
    task.digest.update("".join(edit.model_dump_json() for edit in edits).encode())
    earlier = scorings.pop(file_id, None)
    params = _completed(task, earlier)
    refuse_future(BlinkFeature, {"date": params.date}, task.as_of)
    if earlier:  # Or a change of zone would move a file that has no date out of its visit.
        received = from_days(earlier["date"])
    else:
        received = from_micros(file["received_at"]).astimezone(task.zones().at(file["received_at"])).date()
    recording = read_recording(task.file(), sampling_rate_hz=params.sampling_rate_hz)
    outcome = score(recording, params, edits, task.setting(Limits), received=received)
    if params.protocol:
        _keep(task, outcome, list(scorings.values()))
    return outcome


def _load(task: Task, kind: str, visit: str | None, names: list[str] | None) -> tuple[pd.DataFrame, Features]:
    if kind == "measurements":
        cohort = task.load("measurements")
        return cohort.participants, from_measurements(cohort.records["measurements"], names)
    cohort = task.load("blink-features")
    return cohort.participants, from_visits(cohort.records["blink-features"], kind, visit)


def train_classifier(task: Task) -> Outcome[ClassifierResult]:
    params = task.params(ClassifierParams)
    return analyse(*_load(task, params.features, params.visit, params.names), params, task.progress)


def _score(task: Task, visit: str | None) -> Outcome[ScoreResult]:
    trained = task.earlier_job(task.job["params"]["model"])
    model = trained.arrays
    people, features = _load(task, scoring.feature_set(model), visit, model["names"].tolist())
    return scoring.score(people, features, model, set(trained.table("participants")["participant"]))


def score_people(task: Task) -> Outcome[ScoreResult]:
    return _score(task, task.params(ScoreParams).visit)


def refresh_scores(task: Task) -> Outcome[ScoreResult]:
    outcome = _score(task, None)
    groups = {"positive": outcome.result.positive, "negative": outcome.result.negative}
    scored: dict[str, dict[str, Any]] = {
        row.pop("participant"): row | groups | {"drivers": []}
        for row in _rows(outcome.tables["participants"].drop(columns="group"))
    }
    drivers = outcome.tables["drivers"]
    for row in _rows(drivers[(drivers["rank"] <= _DRIVERS_IN_SUMMARY) | drivers["outside_training_range"]]):
        scored[row.pop("participant")]["drivers"].append(row)
    unscored = {code: f"Not scored: {reason}." for code, reason in outcome.tables["excluded"].to_numpy()}
    task.save_latest(scored | unscored)
    return outcome
