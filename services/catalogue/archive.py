"""The job that fills a study from an archive."""

from services.archive.schema import RestoreParams, RestoreResult
from services.kinds import Entry, JobKind

RESTORE = JobKind(
    name="archive-import",
    title="Import of an archive",
    params=RestoreParams,
    result=RestoreResult,
    adapter="workers.adapters.archive:restore_study",
    queue="cohort",  # It can take minutes, and uploads must not wait for it.
)
ENTRIES: list[Entry] = [RESTORE]
