"""Every record kind, job kind and study setting. Each module here lists one subject's in ENTRIES."""

from typing import TypeVar

from services.catalogue import (
    actigraphy,
    als,
    alsfrs,
    archive,
    blink,
    core,
    dynamics,
    fatigue,
    imports,
    interop,
    maps,
    meg,
    mogp,
    mri,
    parkinson,
    tracking,
)
from services.kinds import Analysis, Entry, JobKind, RecordKind, Standing, StudySetting, Upload

_SUBJECTS = (
    core,
    imports,
    fatigue,
    actigraphy,
    alsfrs,
    als,
    mogp,
    blink,
    parkinson,
    tracking,
    maps,
    mri,
    meg,
    dynamics,
    interop,
    archive,
)
_EntryT = TypeVar("_EntryT", bound=Entry)


def _all(sort: type[_EntryT]) -> dict[str, _EntryT]:
    return {
        entry.name: entry for subject in _SUBJECTS for entry in subject.ENTRIES if isinstance(entry, sort)
    }


RECORD_KINDS = _all(RecordKind)
JOB_KINDS = _all(JobKind)
ANALYSES = _all(Analysis)
UPLOADS = _all(Upload)
STANDINGS = _all(Standing)
SETTINGS = _all(StudySetting)
