"""An archive's manifest, and the options and result of moving one."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, Field

from neurocourse.outcome import Result, Schema
from neurocourse.records.base import Label, Zone

FORMAT = 1
MANIFEST = "manifest.json"
TableFormat = Literal["parquet", "csv"]


class ExportOptions(Schema):
    format: TableFormat = "parquet"
    """Of the study's tables. Those of results are always Parquet."""
    originals: bool | None = None
    """Whether to include device files, whose headers can hold names. Only an admin may, and does by default."""


class ArchivedStudy(BaseModel):
    slug: Label
    name: Label
    timezone: Zone
    created_at: AwareDatetime


class Manifest(BaseModel):
    format: int
    software: str
    exported_at: AwareDatetime
    study: ArchivedStudy
    originals: bool
    sha256: dict[str, Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]]
    """Of every other file in the archive."""


class RestoreParams(Schema):
    pass


class RestoreResult(Result):
    rows: dict[str, int]
    """By table of the archive."""
    new_ids: dict[str, str]
    """The jobs and files whose ids this installation had in use, with the ids that they now have."""
