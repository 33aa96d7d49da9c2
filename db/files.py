"""Uploaded files, in chunks, so that one backup and one erasure cover them too."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from db import clock
from db.bulk import matching, read_row, read_value
from db.columns import Id, Micros, SortedText, Values, metadata, owner
from db.engine import Connection
from db.participants import participants

IDENTIFIED = "identified"
"""The kind of an upload that names its person, and so lasts only until its job ends."""
ABSENT = "absent:"
"""Before the checksum of a file that came in an archive without its content."""

files = sa.Table(
    "files",
    metadata,
    sa.Column("id", SortedText, primary_key=True),
    owner("studies", "study_id"),
    owner("participants", "participant_id", nullable=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("sha256", sa.Text),  # Null until the last byte has arrived.
    sa.Column("bytes", Id, nullable=False),
    sa.Column("received_at", Micros, nullable=False),
    sa.UniqueConstraint("participant_id", "kind", "sha256"),
)

chunks = sa.Table(
    "file_chunks",
    metadata,
    owner("files", "file_id", primary_key=True),
    sa.Column("position", Id, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)


def begin(connection: Connection, file_id: str, study_id: int, participant_id: int | None, kind: str) -> None:
    row = {"id": file_id, "study_id": study_id, "participant_id": participant_id, "kind": kind, "bytes": 0}
    connection.execute(files.insert().values(**row, received_at=clock.now(connection)))


def append(connection: Connection, file_id: str, position: int, data: bytes) -> bool:
    """False if the file has gone, with its owner or as abandoned."""
    grown = {"bytes": position + len(data), "received_at": clock.now(connection)}
    if not connection.execute(files.update().where(files.c.id == file_id).values(grown)).rowcount:
        return False
    if data:
        connection.execute(chunks.insert(), {"file_id": file_id, "position": position, "data": data})
    return True


def complete(connection: Connection, file_id: str, sha256: str) -> None:
    connection.execute(files.update().where(files.c.id == file_id).values(sha256=sha256))


def complete_once(connection: Connection, file_id: str, participant_id: int, kind: str, sha256: str) -> str:
    """Gives the id that the content is kept under. A second id would count the recording twice."""
    kept = _with_content(connection, participant_id, kind, sha256)
    if kept is None and (kept := _with_content(connection, participant_id, kind, ABSENT + sha256)):
        size = connection.scalar(sa.select(files.c.bytes).where(files.c.id == file_id))
        connection.execute(chunks.update().where(chunks.c.file_id == file_id).values(file_id=kept))
        connection.execute(files.update().where(files.c.id == kept).values(sha256=sha256, bytes=size))
    if kept:
        delete(connection, file_id)
    else:
        complete(connection, file_id, sha256)
    return kept or file_id


def is_absent(connection: Connection, file_id: str) -> bool:
    absent = (files.c.id == file_id) & files.c.sha256.startswith(ABSENT)
    return bool(connection.scalar(sa.select(sa.exists().where(absent))))


def _with_content(connection: Connection, participant_id: int, kind: str, sha256: str) -> str | None:
    same = (files.c.participant_id == participant_id) & (files.c.kind == kind) & (files.c.sha256 == sha256)
    return read_value(connection, sa.select(files.c.id).where(same), str)


def get(connection: Connection, file_id: str) -> Values | None:
    return read_row(connection, sa.select(files).where(files.c.id == file_id, files.c.sha256.is_not(None)))


def chunk_at(connection: Connection, file_id: str, position: int) -> bytes | None:
    query = sa.select(chunks.c.data).where(chunks.c.file_id == file_id, chunks.c.position == position)
    return read_value(connection, query, bytes)


def content(connection: Connection, file_id: str) -> Iterator[bytes]:
    position = 0
    while data := chunk_at(connection, file_id, position):
        yield data
        position += len(data)


def delete(connection: Connection, file_id: str) -> None:
    connection.execute(files.delete().where(files.c.id == file_id))


def delete_incomplete(connection: Connection, file_id: str) -> None:
    connection.execute(files.delete().where(files.c.id == file_id, files.c.sha256.is_(None)))


def delete_identified(connection: Connection, file_id: str) -> bool:
    """False if the file is of another kind."""
    identified = (files.c.id == file_id) & (files.c.kind == IDENTIFIED)
    return bool(connection.execute(files.delete().where(identified)).rowcount)


def delete_abandoned(connection: Connection, idle: int) -> None:
    """Uploads whose gateway died before their last byte."""
    stalled = files.c.sha256.is_(None) & (files.c.received_at < clock.now(connection) - idle)
    connection.execute(files.delete().where(stalled))


def delete_unowned(connection: Connection, study_id: int) -> None:
    """Every import's body in a study, whole or still arriving."""
    connection.execute(files.delete().where(files.c.study_id == study_id, files.c.participant_id.is_(None)))


def listing(people: sa.ColumnElement[bool], **wanted: int | str | None) -> sa.Select[*tuple[Any, ...]]:
    code = participants.c.code.label("participant")
    query = sa.select(code, files.c.id, files.c.bytes, files.c.sha256, files.c.received_at)
    return query.join_from(participants, files).where(
        people, files.c.sha256.is_not(None), *matching(files, wanted)
    )
