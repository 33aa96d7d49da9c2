"""The job that reads a table of records or participants."""

from neurocourse.tabular.schema import ImportParams, ImportResult
from services.kinds import Entry, JobKind

IMPORT = JobKind(
    name="import",
    title="Import",
    params=ImportParams,
    result=ImportResult,
    adapter="workers.adapters.imports:import_table",
)
ENTRIES: list[Entry] = [IMPORT]
