"""An import's rows on their way in: written hidden, a batch at a time, and removed if it never ends."""

from collections.abc import Sequence

import pyarrow as pa
import sqlalchemy as sa

from db import clock
from db.bulk import INSTANT, among, insert_rows, load_rows, read_arrow, read_rows
from db.columns import Values
from db.engine import Connection
from db.imports import imports, published
from db.jobs import jobs
from db.participants import participants
from db.records import value_columns


def begin(connection: Connection, job: Values) -> int:
    row = {"study_id": job["study_id"], "job_id": job["id"], "attempt": job["attempt"]}
    return int(connection.execute(imports.insert().values(row).returning(imports.c.id)).scalar_one())


def start_staging(connection: Connection, import_id: int, kind: str) -> None:
    connection.execute(imports.update().where(imports.c.id == import_id).values(kind=kind))


def unpublished(connection: Connection, study_id: int | None = None) -> list[Values]:
    """Each says whether it is `alive`: the attempt that began it still has its job."""
    alive = sa.exists().where(
        jobs.c.id == imports.c.job_id, jobs.c.attempt == imports.c.attempt, jobs.c.status == "running"
    )
    query = sa.select(imports, alive.label("alive")).where(imports.c.published_at.is_(None))
    return read_rows(connection, query if study_id is None else query.where(imports.c.study_id == study_id))


def was_disturbed(connection: Connection, import_id: int) -> bool:
    """Since this was last asked. No live write can take over a row until this transaction ends."""
    this = imports.c.id == import_id
    disturbed = connection.execute(sa.select(imports.c.disturbed).where(this).with_for_update()).scalar_one()
    if disturbed:
        connection.execute(imports.update().where(this).values(disturbed=False))
    return bool(disturbed)


def publish(connection: Connection, import_id: int) -> None:
    connection.execute(
        imports.update().where(imports.c.id == import_id).values(published_at=clock.stamp(connection))
    )


def forget(connection: Connection, import_id: int) -> None:
    """Only once its rows are gone: without this row they would be visible."""
    connection.execute(imports.delete().where(imports.c.id == import_id))


def published_people(connection: Connection, study_id: int) -> list[Values]:
    of_study = (participants.c.study_id == study_id) & published(participants.c.import_id)
    return read_rows(connection, sa.select(participants).where(of_study))


def everyones_id(connection: Connection, study_id: int) -> list[int]:
    return list(connection.scalars(sa.select(participants.c.id).where(participants.c.study_id == study_id)))


def people_by_codes(
    connection: Connection, study_id: int, codes: Sequence[str], *, lock: bool = False
) -> list[Values]:
    """Hidden ones too."""
    named = (participants.c.study_id == study_id) & among(participants.c.code, codes)
    query = sa.select(participants).where(named).order_by(participants.c.id)
    return read_rows(connection, query.with_for_update(key_share=True) if lock else query)


def add_people(connection: Connection, rows: Sequence[Values]) -> None:
    insert_rows(connection, participants, rows, "ON CONFLICT DO NOTHING")


def update_people(connection: Connection, rows: Sequence[Values]) -> None:
    """Whole rows, as `people_by_codes` gives them."""
    stamped = {"received_at": clock.stamp(connection), "import_id": None}
    changes = [
        {name: row[name] for name in row if name != "id"} | stamped | {"person": row["id"]} for row in rows
    ]
    if changes:
        connection.execute(participants.update().where(participants.c.id == sa.bindparam("person")), changes)


def with_records(connection: Connection, table: sa.Table, participant_ids: Sequence[int]) -> set[int]:
    has_any = sa.exists().where(table.c.participant_id == participants.c.id, published(table.c.import_id))
    return set(
        connection.scalars(
            sa.select(participants.c.id).where(among(participants.c.id, participant_ids), has_any)
        )
    )


def stored(
    connection: Connection, table: sa.Table, participant_ids: Sequence[int], span: tuple[int, int] | None
) -> pa.Table:
    """These people's published rows, voided ones too, with their time or date within `span`."""
    query = sa.select(table.c.participant_id, *value_columns(table), table.c.voided)
    query = query.where(among(table.c.participant_id, participant_ids), published(table.c.import_id))
    return read_arrow(connection, query.where(list(table.primary_key)[1].between(*span)) if span else query)


def add_records(connection: Connection, table: sa.Table, rows: pa.Table) -> bool:
    """Tells whether every key was free. A row whose key a post has taken meanwhile is left out."""
    try:
        with connection.begin_nested():
            load_rows(connection, table, rows)
    except sa.exc.IntegrityError:
        insert_rows(connection, table, rows.to_pylist(), "ON CONFLICT DO NOTHING")
        return False
    return True


def as_plain(rows: pa.Table) -> pa.Table:
    """Instants in microseconds and dates in days."""
    plain = {INSTANT: pa.int64(), pa.date32(): pa.int32()}
    return rows.cast(pa.schema([field.with_type(plain.get(field.type, field.type)) for field in rows.schema]))


def delete_records(
    connection: Connection, table: sa.Table, import_id: int, participant_ids: Sequence[int], limit: int
) -> bool:
    """Up to `limit` of the import's rows about these people. Tells whether any remain."""
    staged = table.c.import_id == import_id
    some = sa.select(*table.primary_key).where(among(table.c.participant_id, participant_ids), staged)
    picked = sa.tuple_(*table.primary_key).in_(some.limit(limit).correlate(None))
    connection.execute(table.delete().where(picked, staged))
    # The count deleted cannot tell, as a post or a second worker may get to the picked rows first.
    return connection.execute(some.limit(1)).first() is not None


def delete_people(connection: Connection, import_id: int, participant_ids: Sequence[int]) -> None:
    staged = among(participants.c.id, participant_ids) & (participants.c.import_id == import_id)
    connection.execute(participants.delete().where(staged))
