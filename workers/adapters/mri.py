"""MRI uploads and group maps."""

import time
from dataclasses import replace
from datetime import date

import pandas as pd

from db import clock, files, jobs, mri
from db.columns import Values, from_micros
from db.engine import Connection
from neurocourse.errors import InputError
from neurocourse.mri.design import DETAILS, describe_people
from neurocourse.mri.group_map import analyse
from neurocourse.mri.intake import Kept, take_in
from neurocourse.mri.nifti import unpacked
from neurocourse.mri.profile import Pseudonym
from neurocourse.mri.scans import CONTRASTS, process
from neurocourse.mri.schema import GroupMapParams, GroupMapResult, MriParams, MriResult
from neurocourse.mri.volume import Volume
from neurocourse.outcome import Outcome
from neurocourse.records.mri import MriImage
from services import outputs
from services.catalogue.mri import IMAGES
from services.records import store_computed
from workers.task import Task

_LOOK_SECONDS = 0.2


def _kept(task: Task, person: Values, warnings: list[str]) -> Kept:
    """The de-identified file, made now unless the job reads a stored one again."""
    upload = task.file()
    with task.writing() as connection:
        file, key = files.get(connection, task.job["file_id"]), mri.key_of(connection, person["id"])
    if file and file["kind"] != files.IDENTIFIED:
        return Kept(upload)
    kept = task.scratch / "kept.zip"
    warnings += take_in(upload, Pseudonym(person["code"], key), kept)
    upload.unlink()
    task.keep_instead(kept)
    return Kept(kept)


def _own_job(connection: Connection, code: str, study_id: int, job_id: str) -> Values | None:
    """Staff can correct a record, so the job that it names is not taken on trust."""
    job = jobs.get(connection, job_id, jobs.jobs.c.study_id == study_id, jobs.jobs.c.kind == "mri")
    return job if job and job["participant"] == code and job["status"] == "succeeded" else None


def _images_so_far(task: Task, person: Values) -> pd.DataFrame:
    """With each one's `file`. Two workers that read a T1 and a T2 at once take turns, or neither would pair them."""
    while True:
        with task.runtime.reading() as connection:
            if not mri.has_job_ahead(connection, task.job):
                break
        time.sleep(_LOOK_SECONDS)
    task.as_of = clock.settled_now(task.runtime.database)
    images = task.load(IMAGES.name).records[IMAGES.name]
    with task.runtime.reading() as connection:
        found = [_own_job(connection, person["code"], person["study_id"], job) for job in images["job"]]
    return images.assign(file=[job and job["file_id"] for job in found]).dropna(subset="file")


def _day(task: Task, images: pd.DataFrame, warnings: list[str]) -> date:
    today = from_micros(task.job["created_at"]).astimezone(task.zones().at(task.job["created_at"])).date()
    day, same_file = task.params(MriParams).date, images["date"][images["file"] == task.job["file_id"]]
    if day and (day - today).days > 1:
        raise InputError("date: this is in the future.")
    if day is None and same_file.empty:
        warnings.append("No `date` was given, so the scan is filed under the day on which it arrived.")
    return day or (today if same_file.empty else same_file.iloc[0].date())


def _records(task: Task, outcome: Outcome[MriResult]) -> list[MriImage]:
    result, series = outcome.result, outcome.tables["series"].dropna(subset="used_as")
    shared = {"date": result.date, "job": task.job["id"]}
    found = [
        MriImage(
            image=row["used_as"], series=row["series"], scanner=row["scanner"], match=row["match"], **shared
        )
        for row in series.astype(object).where(series.notna(), None).to_dict("records")
    ]
    if result.ratio and result.t2:
        found.append(MriImage(image="ratio", scanner=found[0].scanner, match=result.t2.match, **shared))
    return found


def _keep(task: Task, person: Values, found: list[MriImage], images: pd.DataFrame) -> None:
    """A new scan takes the place of its date's earlier one and of their ratio, and of what its file gave before."""
    gone = {(each.date, image) for each in found for image in (each.image, "ratio")}

    def store(connection: Connection) -> None:
        job = jobs.get(connection, task.job["id"])
        same_file = set(images["job"][images["file"] == (job and job["file_id"])])
        store_computed(
            connection,
            task.access,
            IMAGES,
            person,
            found,
            replaces=lambda old: old["job"] in same_file or (old["date"], old["image"]) in gone,
        )

    task.on_success(store)


def read_upload(task: Task) -> Outcome[MriResult]:
    person, warnings = task.person, list[str]()
    assert person is not None
    kept = _kept(task, person, warnings)
    task.progress(0.5)
    images = _images_so_far(task, person)
    day = _day(task, images, warnings)
    task.job["params"] = {**task.job["params"], "date": day.isoformat()}
    visit = images[(images["date"].dt.date == day) & (images["file"] != task.job["file_id"])]
    earlier = {row.image: row for row in visit.dropna(subset="series").itertuples()}

    def partner(contrast: str) -> tuple[Kept, int] | None:
        row = earlier.get(contrast)
        with task.runtime.reading() as connection:
            if row is None or files.is_absent(connection, row.file):
                return None
        return Kept(task.file(row.file)), int(row.series)

    outcome = process(kept, task.params(MriParams), day, partner)
    found = _records(task, outcome)
    if again := [each.image.upper() for each in found if each.image in CONTRASTS and each.image in earlier]:
        warnings.append(f"This replaces the {' and '.join(again)} that {day} already had.")
    _keep(task, person, found, images)
    return replace(outcome, warnings=warnings + outcome.warnings)


def _phenotypes(task: Task, model: str | None) -> pd.Series:
    if model:
        people = task.earlier_job(model).table("participants")
    else:
        from neurocourse.fatigue.people import phenotype_people
        from workers.adapters.fatigue import load_ratings

        _, checkins, wakes = load_ratings(task)
        if checkins["fatigue"].isna().all():
            raise InputError(
                "Nobody in this cohort has fatigue ratings, so there are no phenotypes to compare."
            )
        people = phenotype_people(checkins, wakes).people
    return people.set_index("participant")["phenotype"].astype("str")


def group_map(task: Task) -> Outcome[GroupMapResult]:
    params = task.params(GroupMapParams)
    measured = ["measurements"] if set(params.covariates or ()) - set(DETAILS) else []
    cohort = task.load(IMAGES.name, *measured)
    participants, name = cohort.participants, "t1-mni.nii.gz" if params.image == "t1" else "ratio-mni.nii.gz"
    if params.compare == "phenotype":
        participants = participants.assign(
            phenotype=participants["participant"].map(_phenotypes(task, params.model))
        )

    def load(code: str, job_id: str) -> Volume | None:
        with task.runtime.reading() as connection:
            job = _own_job(connection, code, task.job["study_id"], job_id)
            if job is None or not (content := outputs.read_file(connection, job_id, name)):
                return None
        task.digest.update(content)
        image = unpacked(content)
        if params.image in ("t1", job["result"]["ratio"]):
            return image
        return image.holding((image.data > 0) / image.data.clip(1e-6))

    people = describe_people(
        participants, cohort.records[IMAGES.name], cohort.records.get("measurements"), params
    )
    return analyse(people, load, params, task.progress)
