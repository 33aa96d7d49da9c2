"""Studies, their settings and their audit trail."""

from datetime import datetime
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from db import audit as audit_rows
from db import latest, studies
from db.columns import Values, from_micros
from db.engine import Connection
from neurocourse.outcome import Schema
from neurocourse.records.base import SLUG_PATTERN, Code, Label, Zone
from services.access import (
    ADMIN,
    ANYONE,
    RESEARCH,
    STAFF,
    Caller,
    admit,
    audit,
    authorise,
    authorise_person,
    require_role,
)
from services.catalogue import SETTINGS, STANDINGS
from services.errors import Problem
from services.paging import Page, Paging, page_of

SchemaT = TypeVar("SchemaT", bound=Schema)


class NewStudy(Schema):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"slug": "ms-fatigue", "name": "MS fatigue", "timezone": "Europe/Lisbon"}]
        }
    )

    slug: Annotated[str, Field(pattern=SLUG_PATTERN)]
    """The study's name in addresses: lower-case letters, digits and hyphens."""
    name: Label
    timezone: Zone
    """For participants who have no zone of their own."""


class Study(BaseModel):
    slug: str
    name: str
    timezone: str
    created_at: datetime


class AuditQuery(Paging):
    participant: Code | None = None
    action: Label | None = None


def _shown(study: Values) -> Study:
    return Study.model_validate({**study, "created_at": from_micros(study["created_at"])})


def create_study(connection: Connection, caller: Caller, new: NewStudy) -> Study:
    require_role(caller, ADMIN)
    study = studies.create(connection, new.slug, new.name, new.timezone)
    if study is None:
        raise Problem(409, "slug: a study with this slug exists. Choose another.")
    audit(connection, admit(caller, study, ADMIN), "create", "study")
    return _shown(study)


def get_study(connection: Connection, caller: Caller, study: str) -> Study:
    return _shown(authorise(connection, caller, study, ANYONE).study)


def list_studies(connection: Connection, caller: Caller, options: Paging) -> Page:
    return page_of(connection, studies.listing(caller.study_id), ["slug"], options)


def list_audit(connection: Connection, caller: Caller, study: str, options: AuditQuery) -> Page:
    access = authorise(connection, caller, study, RESEARCH)
    person = None
    if options.participant:
        person = authorise_person(connection, caller, study, options.participant, RESEARCH)[1]["id"]
    query = audit_rows.listing(study_id=access.study["id"], participant_id=person, action=options.action)
    return page_of(connection, query, ["id"], options, newest_first=True)


def setting(
    connection: Connection, study_id: int, schema: type[SchemaT], as_of: int | None = None
) -> SchemaT:
    """A study's setting, found by its schema. For use cases and workers, which have authorised already."""
    name = next(name for name, entry in SETTINGS.items() if entry.schema is schema)
    return schema.model_validate(studies.get_setting(connection, study_id, name, as_of) or {})


def get_setting(connection: Connection, caller: Caller, study: str, name: str) -> Schema:
    access = authorise(connection, caller, study, STAFF)
    return setting(connection, access.study["id"], SETTINGS[name].schema)


def put_setting(connection: Connection, caller: Caller, study: str, name: str, value: Schema) -> Schema:
    access = authorise(connection, caller, study, RESEARCH)
    studies.put_setting(connection, access.study["id"], name, value.model_dump(mode="json"))
    for standing in STANDINGS.values():
        if name in standing.depends_on or standing.switched_by is SETTINGS[name].schema:
            latest.mark_all_stale(connection, access.study["id"], standing.key)
    audit(connection, access, "update", f"settings/{name}")
    return value
