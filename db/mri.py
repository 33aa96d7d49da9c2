"""Each person's secret for new DICOM UIDs, and the order in which their scans are read."""

import secrets

import sqlalchemy as sa

from db.bulk import upsert_into
from db.columns import Values, metadata, owner
from db.engine import Connection
from db.jobs import jobs

keys = sa.Table(
    "mri_keys",
    metadata,
    owner("participants", "participant_id", primary_key=True),
    sa.Column("secret", sa.Text, nullable=False),
)


def key_of(connection: Connection, participant_id: int) -> bytes:
    """Made on first use."""
    new = {"participant_id": participant_id, "secret": secrets.token_hex(32)}
    connection.execute(upsert_into(connection, keys).values(new).on_conflict_do_nothing())
    query = sa.select(keys.c.secret).where(keys.c.participant_id == participant_id)
    return str(connection.scalar(query)).encode()


def has_job_ahead(connection: Connection, job: Values) -> bool:
    """Whether another worker began a job of this kind about the same person earlier, and is still at it."""
    alike = (jobs.c.participant_id == job["participant_id"]) & (jobs.c.kind == job["kind"])
    earlier = sa.tuple_(jobs.c.started_at, jobs.c.id) < sa.tuple_(
        sa.literal(job["started_at"], sa.BigInteger), sa.literal(job["id"])
    )
    return bool(connection.scalar(sa.select(sa.exists().where(alike, earlier, jobs.c.status == "running"))))
