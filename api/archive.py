"""A whole study out as one ZIP file, and into an empty study."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from api.calls import Authenticated, Call, S, StudySlug, runtime_of
from api.jobs import starts_job
from api.uploads import RAW_BODY, query_with_wait, receive_file
from services.archive import moving
from services.archive.schema import ExportOptions, RestoreParams
from services.archive.writing import write_archive
from services.catalogue.archive import RESTORE

router = APIRouter(tags=["archives"])

_ZIP = "application/zip"
_BYTES_A_SEND = 2**22
_LOOK_SECONDS = 0.05
# Threads of their own, so that exports can take neither all the gateway's threads nor all its connections.
_WRITERS = ThreadPoolExecutor(2, "archive")
_Wait = query_with_wait(RestoreParams)


@router.get(
    S + "/archive",
    response_class=Response,
    responses={200: {"content": {_ZIP: {"schema": {"type": "string", "format": "binary"}}}}},
)
async def export_study(
    call: Authenticated, study: StudySlug, options: Annotated[ExportOptions, Query()]
) -> Response:
    """People, records, history, settings and results as of one moment, with a data dictionary."""
    export = await call.read(moving.open_export, study, options)
    disposition = {"Content-Disposition": f'attachment; filename="{export.study["slug"]}.zip"'}
    return StreamingResponse(_content(call, export), media_type=_ZIP, headers=disposition)


async def _content(call: Call, export: moving.Export) -> AsyncIterator[bytes]:
    """It is written to a nameless file and sent from there as it grows, so a slow caller holds no snapshot."""
    with tempfile.TemporaryFile() as spool:
        database, sent = runtime_of(call.request).database, 0
        writing = asyncio.wrap_future(_WRITERS.submit(write_archive, database, export, spool.write))
        try:
            while True:
                if is_whole := writing.done():
                    writing.result()
                    spool.flush()
                if data := await asyncio.to_thread(os.pread, spool.fileno(), _BYTES_A_SEND, sent):
                    await call.read(moving.require_nobody_erased, export)
                    sent += len(data)
                    yield data
                elif is_whole:
                    return
                if len(data) < _BYTES_A_SEND:
                    await asyncio.wait([writing], timeout=_LOOK_SECONDS)
        finally:
            writing.cancel()  # One that has begun ends at its next write, to the closed file.


@router.post(S + "/archive", openapi_extra=RAW_BODY, **starts_job(RESTORE))
async def import_study(
    call: Authenticated,
    study: StudySlug,
    query: Annotated[_Wait, Query()],  # type: ignore[valid-type]
) -> Response:
    """Into a study with no participants or settings, all or nothing. It takes the archive's name and zone."""
    return await receive_file(call, await call.write(moving.open_restore, study), query)
