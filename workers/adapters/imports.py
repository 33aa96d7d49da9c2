"""A table of records or participants: read, checked against the study, staged, and published in one commit."""

from dataclasses import dataclass, field
from functools import partial

import pandas as pd
import pyarrow as pa

from db import participants, staging
from db.bulk import arrow_schema
from db.columns import Values
from db.engine import Connection
from neurocourse.errors import InputError
from neurocourse.outcome import Outcome
from neurocourse.records.participant import Participant
from neurocourse.tabular.findings import plural
from neurocourse.tabular.moments import NOMINAL_DAY_ZERO
from neurocourse.tabular.records import ColumnsError, Reading, read_records
from neurocourse.tabular.schema import ImportParams, ImportResult
from services import imports
from services.access import audit
from services.catalogue import RECORD_KINDS
from services.freshness import mark_stale
from services.kinds import RecordKind
from workers import import_checks as checks
from workers.import_staging import Stage, take_turn
from workers.task import Refused, Task

_DAY_ZERO = {"start_date": int(NOMINAL_DAY_ZERO.astype("datetime64[D]").astype(int))}


@dataclass
class Plan:
    """What the file's good rows come to."""

    task: Task
    params: ImportParams
    kind: RecordKind | None
    """None for participants."""
    reading: Reading
    people: dict[str, Values]
    writes: pd.DataFrame
    """The rows to store. Records have `corrects`, true where one replaces a stored record."""
    repeats: int = 0
    details: dict[str, Values] = field(default_factory=dict)
    """By code, for everyone in `writes`: what the import says about them."""
    enrolled: list[str] = field(default_factory=list)

    def drop_refused(self) -> None:
        if len(refused := self.reading.findings.errors.rows()):
            self.writes = self.writes[~self.writes["row"].isin(refused)]


def import_table(task: Task) -> Outcome[ImportResult]:
    params = task.params(ImportParams)
    stage = None if params.dry_run else take_turn(task)
    plan = _plan(task, params)
    task.progress(0.3)
    if stage and not _must_fail(plan):
        _stage(plan, stage)
    outcome = _outcome(plan)
    if _must_fail(plan):
        raise Refused(outcome.result.finding, outcome)
    if stage:
        task.on_success(partial(_publish, plan, stage))
    return outcome


def _must_fail(plan: Plan) -> bool:
    return plan.params.on_error == "fail" and len(plan.reading.findings.errors.rows()) > 0


def _plan(task: Task, params: ImportParams) -> Plan:
    kind = RECORD_KINDS.get(params.kind)
    with task.runtime.reading() as connection:
        people = {row["code"]: row for row in staging.published_people(connection, task.job["study_id"])}
    try:
        reading = read_records(
            task.file().read_bytes(),
            kind.schema if kind else Participant,
            params,
            checks.study_as_known(task, people),
        )
    except ColumnsError as error:
        raise Refused(str(error), Outcome(ImportResult(finding=str(error), columns=error.columns))) from None
    plan = Plan(task, params, kind, reading, people, reading.records, reading.repeats)
    checks.refuse_people(task, plan.writes, people, reading.findings, for_records=kind is not None)
    plan.drop_refused()
    if kind:
        _plan_records(plan, kind)
    else:
        _plan_people(plan)
    plan.enrolled = sorted(plan.details.keys() - people.keys())
    if _updates(plan) > imports.MAX_CHANGES:
        raise InputError(f"One import changes at most {imports.MAX_CHANGES:,} stored rows. Split the file.")
    return plan


def _plan_records(plan: Plan, kind: RecordKind) -> None:
    frame = plan.writes.assign(participant_id=checks.ids_of(plan.writes["participant"], plan.people))
    findings = plan.reading.findings
    with plan.task.runtime.database.reading(snapshot=True) as connection:
        found = checks.compare(connection, kind, frame, plan.people)
    checks.refuse_conflicts(kind, frame, found, plan.reading, correcting=plan.params.reason is not None)
    plan.repeats += int(found.repeats.sum())
    plan.writes = frame.assign(corrects=found.differs)[~found.repeats]
    plan.drop_refused()
    checks.warn(kind, plan.writes, found.stored, findings)
    nominal = set(plan.reading.given_day_zero)
    plan.details = {
        code: _DAY_ZERO if code in nominal else {} for code in plan.writes["participant"].unique().tolist()
    }


def _plan_people(plan: Plan) -> None:
    schema = arrow_schema(participants.DETAILS)
    rows = staging.as_plain(
        pa.Table.from_pandas(plan.writes[schema.names], preserve_index=False).cast(schema)
    )
    for code, row in zip(plan.writes["participant"].tolist(), rows.to_pylist(), strict=True):
        given = {name: value for name, value in row.items() if value is not None}
        if code in plan.people and plan.people[code] | given == plan.people[code]:
            plan.repeats += 1
        else:
            plan.details[code] = given


def _updates(plan: Plan) -> int:
    return int(plan.writes["corrects"].sum()) if plan.kind else len(plan.details) - len(plan.enrolled)


def _stage(plan: Plan, stage: Stage) -> None:
    with plan.task.writing() as connection:
        staging.start_staging(connection, stage.import_id, plan.params.kind)
    stage.add_people({code: plan.details[code] for code in plan.enrolled})
    if plan.kind is None:
        return
    with plan.task.runtime.reading() as connection:
        plan.people |= {
            row["code"]: row
            for row in staging.people_by_codes(connection, plan.task.job["study_id"], plan.enrolled)
        }
    frame = plan.writes.assign(participant_id=checks.ids_of(plan.writes["participant"], plan.people))
    plan.writes = frame.sort_values("participant_id", kind="stable")
    all_free = stage.add_records(
        plan.kind, checks.as_stored(plan.kind, plan.writes[~plan.writes["corrects"]])
    )
    with plan.task.writing() as connection:
        disturbed = staging.was_disturbed(connection, stage.import_id)
    if disturbed or not all_free:
        with plan.task.runtime.database.reading(snapshot=True) as connection:
            _yield_to_posts(plan, connection)


def _yield_to_posts(plan: Plan, connection: Connection) -> bool:
    """Posts took some of the staged keys. Those rows become repeats, corrections or errors; true if any differs."""
    assert plan.kind is not None
    staged = plan.writes[~plan.writes["corrects"]]
    found = checks.compare(connection, plan.kind, staged, plan.people)
    correcting = plan.params.reason is not None
    refused = checks.refuse_conflicts(plan.kind, staged, found, plan.reading, correcting=correcting)
    plan.repeats += int(found.repeats.sum())
    lost = found.repeats | refused
    plan.writes = pd.concat(
        [plan.writes[plan.writes["corrects"]], staged.assign(corrects=found.differs)[~lost]]
    )
    return bool(found.differs.any())


def _publish(plan: Plan, stage: Stage, connection: Connection) -> None:
    task, kind, job_id = plan.task, plan.kind, plan.task.job["id"]
    people = staging.people_by_codes(connection, task.job["study_id"], list(plan.details), lock=True)
    for person in people:
        counted_from_another_day = (
            kind
            and plan.details[person["code"]]
            and person["start_date"] not in (None, _DAY_ZERO["start_date"])
        )
        if counted_from_another_day or checks.why_refused(task, person, for_records=kind is not None):
            raise InputError(imports.CHANGED_MEANWHILE)
    changes = imports.changed_people(people, plan.details)
    imports.change_people(connection, task.access, changes)
    if kind:
        corrections = staging.as_plain(
            checks.as_stored(kind, plan.writes[plan.writes["corrects"]])
        ).to_pylist()
        imports.correct_records(connection, task.access, kind, corrections, plan.params.reason)
        if staging.was_disturbed(connection, stage.import_id) and _yield_to_posts(plan, connection):
            raise InputError(imports.CHANGED_MEANWHILE)
        counts = plan.writes["participant_id"].value_counts(sort=False).to_dict()
        mark_stale(connection, kind.name, counts)
        for person_id, count in counts.items():
            audit(connection, task.access, "import", kind.name, person_id, count=count, reference=job_id)
    changed = {before["id"] for before, _ in changes}
    for person in people:
        if person["id"] in changed or person["import_id"] == stage.import_id:
            audit(connection, task.access, "import", imports.PARTICIPANTS, person["id"], reference=job_id)
    staging.publish(connection, stage.import_id)


def _outcome(plan: Plan) -> Outcome[ImportResult]:
    reading, findings = plan.reading, plan.reading.findings
    bad, updated, stored = (
        len(findings.errors.rows()),
        _updates(plan),
        not (plan.params.dry_run or _must_fail(plan)),
    )
    created = len(plan.writes) - updated if plan.kind else len(plan.enrolled)
    counts = f"{plural(created, 'new record' if plan.kind else 'new participant')}"
    counts += f", {updated:,} changed" * bool(updated) + f", {plan.repeats:,} already there" * bool(
        plan.repeats
    )
    counts += f", {plural(len(plan.enrolled), 'new participant')}" * bool(plan.kind and plan.enrolled)
    counts += f"; {plural(bad, 'bad row')} skipped" * bool(bad)
    ignored = sum(use.field is None for use in reading.columns)
    counts += f"; {plural(ignored, 'column')} ignored" * bool(ignored)
    errors = reading.errors()
    if _must_fail(plan):
        row, column, message = errors.loc[0, ["row", "column", "message"]]
        place = f"row {row}" + ("" if pd.isna(column) else f", column `{column}`")
        finding = (
            f"Nothing was stored: {plural(bad, 'bad row')}. "
            f"The first is {place}: {message}. "
            "The table `errors` lists them all. Mend them, or set `on_error=skip` to store the rest."
        )
    else:
        finding = f"Stored {counts}." if stored else f"A dry run. It would store {counts}."
    result = ImportResult(
        finding=finding,
        stored=stored,
        rows=len(reading.codes),
        created=created,
        updated=updated,
        repeats=plan.repeats,
        bad_rows=bad,
        excluded_rows=len(findings.excluded.rows()),
        enrolled=plan.enrolled,
        columns=reading.columns,
    )
    excluded = findings.excluded.table(reading.codes).rename(columns={"message": "reason"})
    tables = {
        "errors": errors,
        "warnings": findings.warnings.table(reading.codes),
        "excluded": excluded.drop(columns="column"),
    }
    warnings = (
        findings.remarks
        + findings.warnings.summary()
        + [f"Left out {each}" for each in findings.excluded.summary()]
    )
    return Outcome(result, tables, warnings=warnings)
