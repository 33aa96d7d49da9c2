"""The data dictionary: what each column of an archive means."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from db.bulk import INSTANT
from neurocourse.records.symptoms import SYMPTOMS
from services.archive.layout import Sheet

README = """A study from neurocourse. It holds pseudonymous health data, and is not encrypted.

participants and a table for each kind of record: the study as it stands. Analyse these.
dictionary.csv   what each column means
voided/          records that were taken back
history/         versions that were replaced, with when, why and by whom
other/           settings, time zones, jobs and the list of device files
results/JOB/     each job's tables, model and files
originals/       the device files, if they were included. Their headers can hold names
manifest.json    the study, and a checksum for each file

Times are in UTC. Add the minutes in X_offset to the time X for the person's own clock.
To load it elsewhere: neurocourse import archive THIS.zip
"""

_TYPES = {
    INSTANT: "time",
    pa.date32(): "date",
    pa.bool_(): "boolean",
    pa.int64(): "integer",
    pa.float64(): "number",
    pa.string(): "text",
}
_MEANINGS = {
    "participant": "The person's pseudonym.",
    "received_at": "When the service received this version.",
    "published_at": "If it came in a file: when that import ended, and analyses began to see it.",
    "enrolled_at": "When the person was enrolled.",
    "withdrawn_at": "When the person withdrew.",
    "corrected": "Whether someone has corrected or voided it.",
    "voided": "Whether this version had been voided.",
    "visible_from": "When this version began to hold.",
    "changed_at": "When this version was replaced.",
    "change": "What replaced it.",
    "reason": "The reason that was given.",
    "actor": "Who did it: a key's id, a sign-on subject, `operator` or `service`.",
    "job_id": "An `id` of other/jobs.",
    "file_id": "An `id` of other/files.",
}
# For fields whose schema has no description, since in the API their names are enough.
_FIELDS = {
    **{name: f"Self-rated {name}, from 0 (none) to 10 (worst)." for name in SYMPTOMS},
    "site": "The study site, as the study names it.",
    "group": "The study group, as the study names it.",
    "sex": "Sex, as the study recorded it.",
    "birth_year": "The year of birth.",
    "onset_site": "Where in the body symptoms began.",
    "diagnosis_date": "The date of diagnosis.",
    "death_date": "The date of death, if known.",
    "date": "The local date of the visit or recording.",
    "wake": "When the person woke.",
    "bedtime": "When the person went to bed.",
    "sleep_minutes": "Minutes asleep in the night.",
    "wake_after_onset_minutes": "Minutes awake between falling asleep and waking.",
    "unit": "The unit of `value`, as it was sent.",
}
_TABLES = {
    "nights": "A night",
    "alsfrs": "As stated for an ALSFRS-R visit",
    "updrs": "A UPDRS or MDS-UPDRS rating, in which partN_M is item M of part N",
    "measurements": "A measurement",
    "other/study_settings": "A setting of the study, from the time when it was set",
    "other/past_zones": "A zone that the person was in until a given time (empty for the study's)",
    "other/files": "A device file",
    "other/jobs": "A finished job, as the API describes it",
    "other/active_models": "The model that scores new data unasked",
    "other/emg_scorings": "An EMG recording's current scoring",
    "other/emg_edits": "An edit of an EMG recording's scoring",
    "other/trackers": "How far a person's live tracker has got",
}


def dictionary(files: Mapping[str, Sheet]) -> pa.Table:
    return pa.Table.from_pylist([row for path, sheet in files.items() for row in _entries(path, sheet)])


def _entries(path: str, sheet: Sheet) -> list[dict[str, Any]]:
    described = sheet.record.model_json_schema() if sheet.record else {}
    as_json = {column.name for column in sheet.columns if isinstance(column.type, sa.JSON)}
    about = _TABLES.get(sheet.kind or sheet.name) or described.get("description", "")
    entries = []
    for column in sheet.schema:
        field = described.get("properties", {}).get(column.name, {})
        value = field.get("anyOf", [field])[0]
        entries.append(
            {
                "file": path,
                "column": column.name,
                "type": "json" if column.name in as_json else _TYPES[column.type],
                "required": column.name in sheet.required,
                "minimum": float(value["minimum"]) if "minimum" in value else None,
                "maximum": float(value["maximum"]) if "maximum" in value else None,
                "choices": " | ".join(map(str, value.get("enum", []))) or None,
                "meaning": " ".join((field.get("description") or _meaning(column.name, about)).split()),
            }
        )
    return entries


def _meaning(name: str, about_table: str) -> str:
    if name.endswith("_offset"):
        return f"Minutes east of UTC of the clock that showed `{name.removesuffix('_offset')}`."
    first_sentence = about_table.split(". ")[0].split("\n\n")[0].rstrip(".")
    return _MEANINGS.get(name) or _FIELDS.get(name) or f"{first_sentence}: its `{name}`."
