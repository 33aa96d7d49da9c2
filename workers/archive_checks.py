"""What an archive's rows must be before they are stored. Its checksums only show that nobody slipped."""

import re
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from pydantic import TypeAdapter
from pydantic_core import from_json

from db.files import files
from db.jobs import UNFINISHED, jobs
from db.participants import past_zones
from db.studies import settings
from neurocourse.errors import InputError
from neurocourse.records.base import CODE_PATTERN, EARLIEST_YEAR, LATEST_YEAR, Zone
from neurocourse.tabular.fields import field_specs
from services.archive.layout import ARCHIVED_JOBS, Sheet
from services.archive.reading import NEWER
from services.catalogue import SETTINGS
from services.jobs import shown

ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}")
"""Of a job or a file."""
_YEARS = (datetime(EARLIEST_YEAR - 1, 1, 1, tzinfo=UTC), datetime(LATEST_YEAR + 2, 1, 1, tzinfo=UTC))
_DAY_MINUTES = 1439
_ZONE: TypeAdapter[str] = TypeAdapter(Zone)


def refuse(sheet: Sheet, column: str, why: str) -> NoReturn:
    raise InputError(f"The archive's `{sheet.name}`, column `{column}`: {why}.")


def checked(sheet: Sheet, rows: pa.Table) -> pa.Table:
    """With the sheet's columns. An optional one that an older version lacked is left empty."""
    if not set(rows.column_names) <= set(sheet.schema.names):
        raise InputError(f"The archive's `{sheet.name}` has a column that is not known here. {NEWER}")
    columns = {}
    for field in sheet.schema:
        found = rows.schema.get_field_index(field.name)
        column = pa.nulls(rows.num_rows, field.type) if found < 0 else rows.column(found)
        if column.type != field.type:
            refuse(sheet, field.name, f"it must hold {field.type}")
        if column.null_count and field.name in sheet.required:
            refuse(sheet, field.name, "a value is missing")
        columns[field.name] = column
    rows = pa.table(columns)
    _check_ranges(sheet, rows)
    _check_text(sheet, rows)
    if sheet.table is jobs:
        _check_jobs(sheet, rows)
    if sheet.table is settings:
        _check_settings(sheet, rows)
    return rows


def require_among(sheet: Sheet, rows: pa.Table, column: str, known: Collection[str]) -> None:
    """So that no row can attach itself to another study's job or file."""
    if not all(value in known for value in _distinct(rows, column)):
        refuse(sheet, column, "it names something that the archive does not hold")


def _distinct(rows: pa.Table, column: str) -> list[Any]:
    return list(pc.unique(rows[column]).drop_null().to_pylist())


def _check_ranges(sheet: Sheet, rows: pa.Table) -> None:
    specs = field_specs(sheet.record) if sheet.record else {}
    for field in rows.schema:
        column, bounds = rows[field.name], list[Any]()
        if pa.types.is_temporal(field.type):
            bounds = [each.date() if pa.types.is_date(field.type) else each for each in _YEARS]
        elif field.name.endswith("_offset") and field.name not in specs:
            bounds = [-_DAY_MINUTES, _DAY_MINUTES]
        elif field.name in specs and specs[field.name].is_number:
            bounds = [max(specs[field.name].low, -1e300), min(specs[field.name].high, 1e300)]
            column = column.cast(pa.float64(), safe=False)
        else:
            continue
        within = pc.and_(pc.greater_equal(column, bounds[0]), pc.less_equal(column, bounds[1]))
        if not pc.all(within, min_count=0).as_py():
            refuse(sheet, field.name, "a value is out of range")
        offsets = f"{field.name}_offset"
        if offsets in rows.column_names and not column.is_null().equals(rows[offsets].is_null()):
            refuse(sheet, offsets, "a time and its offset go together")


def _matching(pattern: re.Pattern[str]) -> Callable[[str], None]:
    def check(text: str) -> None:
        if not pattern.fullmatch(text):
            raise ValueError

    return check


def _check_text(sheet: Sheet, rows: pa.Table) -> None:
    checks: dict[str, Callable[[str], object]] = {"participant": _matching(re.compile(CODE_PATTERN))}
    checks |= {each.name: from_json for each in sheet.columns if isinstance(each.type, sa.JSON)}
    for name, spec in (field_specs(sheet.record) if sheet.record else {}).items():
        if spec.type == "string":
            checks[name] = spec.adapter.validate_python
    if sheet.table in (jobs, files):
        checks["id"] = _matching(ID)
    if sheet.table is past_zones:
        checks["timezone"] = _ZONE.validate_python
    for name in checks.keys() & set(rows.column_names):
        try:
            for text in _distinct(rows, name):
                checks[name](text)
        except ValueError:
            refuse(sheet, name, "a value is not allowed there")


def _check_jobs(sheet: Sheet, rows: pa.Table) -> None:
    if not set(_distinct(rows, "kind")) <= set(ARCHIVED_JOBS):
        raise InputError(f"The archive has a kind of job that is not known here. {NEWER}")
    as_json = [column.name for column in sheet.columns if isinstance(column.type, sa.JSON)]
    for job in rows.drop_columns(["created_at", "started_at", "finished_at"]).to_pylist():
        job |= {name: job[name] and from_json(job[name]) for name in as_json}
        try:
            status = shown({**job, "study": "", "created_at": 1, "started_at": 1, "finished_at": 1}).status
        except ValueError:
            raise InputError("The archive's `other/jobs` has a row that does not describe a job.") from None
        if status in UNFINISHED:
            refuse(sheet, "status", "the job has not ended")


def _check_settings(sheet: Sheet, rows: pa.Table) -> None:
    for setting in rows.to_pylist():
        if setting["name"] not in SETTINGS:
            raise InputError(f"The archive has a setting that is not known here. {NEWER}")
        try:
            SETTINGS[setting["name"]].schema.model_validate(from_json(setting["value"]))
        except ValueError:
            refuse(sheet, "value", f"this is not a valid `{setting['name']}`")
