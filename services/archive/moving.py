"""Who may take a study out or bring one in, and clearing away an import that never ended."""

from dataclasses import dataclass, field

from db import archive
from db.columns import Values
from db.engine import Connection
from services.access import ADMIN, RESEARCH, Caller, audit, authorise
from services.archive.schema import ExportOptions, TableFormat
from services.catalogue.archive import RESTORE
from services.errors import Problem
from services.runtime import Runtime
from services.uploads import Arrival, open_file


@dataclass
class Export:
    study: Values
    format: TableFormat = "parquet"
    originals: bool = False
    only_jobs: list[str] | None = None
    """These jobs and their results, in place of the whole study."""
    people: list[int] = field(default_factory=list)
    """Whom it holds. Known before its first byte is written."""


def open_export(connection: Connection, caller: Caller, study: str, options: ExportOptions) -> Export:
    access = authorise(connection, caller, study, RESEARCH)
    is_admin = caller.role in ADMIN
    if options.originals and not is_admin:
        raise Problem(403, "originals: only an admin may have device files, as their headers can hold names.")
    originals = is_admin and options.originals is not False
    audit(connection, access, "export", "archive/with-originals" if originals else "archive")
    return Export(access.study, options.format, originals)


def require_nobody_erased(connection: Connection, _caller: Caller, export: Export) -> None:
    """An archive is of one moment, so it would go on to send what an erasure has since removed."""
    if archive.count_people(connection, export.people) < len(export.people):
        raise Problem(409, "A participant was erased during the export. Ask for it again.")


def require_empty(connection: Connection, study_id: int) -> None:
    if not archive.is_empty(connection, study_id):
        raise Problem(409, "An archive goes into a study with no participants or settings. Create a new one.")


def open_restore(connection: Connection, caller: Caller, study: str) -> Arrival:
    """For admins only, since an archive states when its data arrived and what its jobs found."""
    access = authorise(connection, caller, study, ADMIN)
    require_empty(connection, access.study["id"])
    return open_file(connection, access, RESTORE)


def clear_hidden_study(runtime: Runtime, slug: str) -> None:
    more = True
    while more:
        with runtime.writing() as connection:
            more = archive.delete_some(connection, slug)


def clear_dead_archives(runtime: Runtime) -> None:
    """Those whose job failed, was cancelled or lost its worker."""
    with runtime.reading() as connection:
        slugs = archive.abandoned(connection)
    for slug in slugs:
        clear_hidden_study(runtime, slug)
