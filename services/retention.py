"""How long jobs are kept. Records, files and the audit trail never expire."""

from db import retention
from db.columns import SECOND
from services.catalogue import JOB_KINDS, STANDINGS, UPLOADS
from services.runtime import Runtime

_DAY = 86_400 * SECOND
_REFRESH_DAYS = 7
_JOBS_A_TRANSACTION = 20
_NAMING_A_JOB = {
    name
    for kind in JOB_KINDS.values()
    for name in kind.params.model_fields
    if name == "model" or name.endswith("_job")
}


def delete_old_jobs(runtime: Runtime) -> None:
    """Refreshes, which nobody asked for, always expire. An upload's job never does: it is the file's reading."""
    rules: list[tuple[list[str], float]] = [(list(STANDINGS), _REFRESH_DAYS)]
    if runtime.settings.job_retention_days is not None:
        rules.append(
            ([name for name in JOB_KINDS if name not in UPLOADS], runtime.settings.job_retention_days)
        )
    for kinds, days in rules:
        with runtime.reading() as connection:
            old = retention.unused_jobs(connection, kinds, round(days * _DAY), _NAMING_A_JOB)
        for start in range(0, len(old), _JOBS_A_TRANSACTION):
            with runtime.writing() as connection:
                retention.delete_jobs(connection, old[start : start + _JOBS_A_TRANSACTION])
