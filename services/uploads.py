"""Files that arrive a chunk at a time, each chunk in a short transaction of its own."""

import uuid
from dataclasses import dataclass

from db import files, participants
from db.columns import Values
from db.engine import Connection
from neurocourse.outcome import Schema
from services.access import ADMIN, Access, Caller, audit, authorise, authorise_person, require_taking_part
from services.errors import Problem, not_found
from services.jobs import AnyJob, get_job
from services.kinds import JobKind, Upload
from services.paging import Page, Paging, page_of
from services.queueing import queue_job, require_room
from services.runtime import after_commit, drop_deleted_pages

CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class Arrival:
    """A file that may be sent, and the job that will read it."""

    access: Access
    kind: JobKind
    person: Values | None
    file_id: str

    @property
    def participant_id(self) -> int | None:
        return self.person["id"] if self.person else None

    @property
    def is_identified(self) -> bool:
        return isinstance(self.kind, Upload) and self.kind.identified


def open_file(connection: Connection, access: Access, kind: JobKind, person: Values | None = None) -> Arrival:
    """For use cases, which have authorised. A file with no person is deleted when its job ends."""
    require_room(connection, access, kind)
    arrival = Arrival(access, kind, person, uuid.uuid4().hex)
    stored_as = files.IDENTIFIED if arrival.is_identified else kind.name
    files.begin(connection, arrival.file_id, access.study["id"], arrival.participant_id, stored_as)
    return arrival


def open_upload(connection: Connection, caller: Caller, study: str, code: str, upload: Upload) -> Arrival:
    access, person = authorise_person(connection, caller, study, code, upload.senders)
    require_taking_part(person)
    return open_file(connection, access, upload, person)


def add_chunk(connection: Connection, _caller: Caller, arrival: Arrival, position: int, data: bytes) -> None:
    if not files.append(connection, arrival.file_id, position, data):
        raise Problem(
            409, "The upload was dropped, as it stalled or a participant was erased. Send it again."
        )


def drop_file(connection: Connection, _caller: Caller, arrival: Arrival) -> None:
    """Not if it is whole: a `close_file` that timed out may have committed, and a retry may rest on it."""
    files.delete_incomplete(connection, arrival.file_id)
    if arrival.is_identified:
        after_commit(connection, drop_deleted_pages)


def close_file(
    connection: Connection,
    caller: Caller,
    arrival: Arrival,
    position: int,
    rest: bytes,
    sha256: str,
    params: Schema,
) -> AnyJob:
    """Store the last bytes and queue the job. A person's file that is stored already is read from there."""
    file_id, owner = arrival.file_id, arrival.person
    if owner:  # Locked against a twin upload. They may have withdrawn while the file arrived.
        require_taking_part(participants.lock(connection, owner["study_id"], owner["code"]) or owner)
    add_chunk(connection, caller, arrival, position, rest)
    if arrival.is_identified:
        files.complete(connection, file_id, file_id)  # Never shared with a twin, whose job would delete it.
    elif owner:
        file_id = files.complete_once(connection, file_id, owner["id"], arrival.kind.name, sha256)
    else:
        files.complete(connection, file_id, sha256)
    person = arrival.participant_id
    job_id = queue_job(
        connection, arrival.access, arrival.kind, params, participant_id=person, file_id=file_id
    )
    audit(connection, arrival.access, "upload", arrival.kind.name, person, reference=job_id)
    return get_job(connection, caller, job_id)


def find_file(connection: Connection, person: Values, upload: Upload, file_id: str) -> Values:
    file = files.get(connection, file_id)
    if file is None or file["participant_id"] != person["id"] or file["kind"] != upload.name:
        raise not_found("file")
    return file


def read_again(
    connection: Connection,
    caller: Caller,
    study: str,
    code: str,
    upload: Upload,
    file_id: str,
    params: Schema,
) -> AnyJob:
    """A new job on a stored file."""
    access, person = authorise_person(connection, caller, study, code, upload.senders)
    require_taking_part(person)
    find_file(connection, person, upload, file_id)
    require_room(connection, access, upload)
    job_id = queue_job(connection, access, upload, params, participant_id=person["id"], file_id=file_id)
    audit(connection, access, "analyse", upload.name, person["id"], reference=job_id)
    return get_job(connection, caller, job_id)


def list_files(
    connection: Connection, caller: Caller, study: str, code: str | None, upload: Upload, options: Paging
) -> Page:
    """One person's or, with no code, everyone's within reach."""
    access = authorise(connection, caller, study, upload.senders)
    person = authorise_person(connection, caller, study, code, upload.senders)[1]["id"] if code else None
    query = files.listing(access.scope.people(), kind=upload.name, participant_id=person)
    page = page_of(connection, query, ["received_at", "id"], options)
    audit(connection, access, options.audit_action, f"{upload.name}/files", person, count=page.rows.num_rows)
    return page


def open_original(
    connection: Connection, caller: Caller, study: str, code: str, upload: Upload, file_id: str
) -> int:
    """Its size. Only an admin may have it, because a device's header can hold a name and a birth date."""
    access, person = authorise_person(connection, caller, study, code, ADMIN)
    file = find_file(connection, person, upload, file_id)
    if files.is_absent(connection, file_id):
        raise Problem(404, "This file came in an archive without its content.")
    audit(connection, access, "export", f"{upload.name}/original", person["id"], reference=file_id)
    return int(file["bytes"])


def read_original(connection: Connection, _caller: Caller, file_id: str, position: int) -> bytes:
    """The next chunk of a file that `open_original` has allowed."""
    data = files.chunk_at(connection, file_id, position)
    if data is None:
        raise not_found("file")
    return data
