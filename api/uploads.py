"""Device files: streamed in, listed, read again, and given back to an admin."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import StreamingResponse

from api.calls import Authenticated, Call, P, PersonCode, S, StudySlug, runtime_of
from api.jobs import BYTES, job_response, starts_job
from api.lists import documented, list_response
from api.waiting import Wait
from neurocourse.outcome import Schema, extended
from services import uploads
from services.catalogue import UPLOADS
from services.errors import Problem
from services.kinds import Upload
from services.paging import Paging

router = APIRouter(tags=["device files"])

RAW_BODY = {"requestBody": {"required": True, "description": "The file itself.", "content": BYTES}}


def query_with_wait(params: type[Schema]) -> Any:
    """The body is the file, so a job's parameters share the query string with `wait`."""
    return extended(f"{params.__name__}Query", params, wait=(Wait, 0))


async def receive_file(
    call: Call, arrival: uploads.Arrival, query: Any, *, limit_mb: float | None = None
) -> Response:
    """Stream the body into the database and queue its job. Between chunks it holds no thread or connection."""
    limit_mb = limit_mb or runtime_of(call.request).settings.max_upload_mb
    call.request.scope["body_limit"] = limit_mb * 2**20
    digest, stored, pending = hashlib.sha256(), 0, bytearray()
    try:
        if call.request.headers.get("content-type", "").startswith("multipart/"):
            raise Problem(
                415, "Send the file itself as the body, not a form. With curl: --data-binary @FILE."
            )
        async for data in call.request.stream():
            digest.update(data)
            pending += data
            if len(pending) >= uploads.CHUNK_BYTES:
                await call.write(uploads.add_chunk, arrival, stored, bytes(pending))
                stored, pending = stored + len(pending), bytearray()
        params = arrival.kind.params.model_construct(
            **{name: getattr(query, name) for name in arrival.kind.params.model_fields}
        )
        job = await call.write(
            uploads.close_file, arrival, stored, bytes(pending), digest.hexdigest(), params
        )
    except Exception:
        with suppress(Exception):  # Failing that, the sweeper drops it.
            await asyncio.shield(call.write(uploads.drop_file, arrival))
        raise
    return await job_response(call, job, query.wait)


def _add_upload(upload: Upload) -> None:
    name, path = upload.name, f"{P}/{upload.name}"
    query_model: Any = query_with_wait(upload.params)
    params_model: Any = upload.params

    @router.post(
        path, name=f"upload {name}", summary=upload.title, openapi_extra=RAW_BODY, **starts_job(upload)
    )
    async def send(
        call: Authenticated, study: StudySlug, code: PersonCode, query: Annotated[query_model, Query()]
    ) -> Response:
        """The format is recognised by content. The same file twice is stored once."""
        return await receive_file(call, await call.write(uploads.open_upload, study, code, upload), query)

    @router.get(path, name=f"list a participant's {name} files", **documented())
    async def of_person(
        call: Authenticated, study: StudySlug, code: PersonCode, options: Annotated[Paging, Query()]
    ) -> Response:
        return await list_response(call, uploads.list_files, study, code, upload, options=options, name=name)

    @router.get(f"{S}/{name}", name=f"list the study's {name} files", **documented())
    async def of_study(
        call: Authenticated, study: StudySlug, options: Annotated[Paging, Query()]
    ) -> Response:
        return await list_response(call, uploads.list_files, study, None, upload, options=options, name=name)

    @router.post(path + "/{file_id}/jobs", name=f"read a stored {name} file again", **starts_job(upload))
    async def read_again(
        call: Authenticated,
        study: StudySlug,
        code: PersonCode,
        file_id: str,
        params: Annotated[params_model, Body()],
        wait: Wait = 0,
    ) -> Response:
        job = await call.write(uploads.read_again, study, code, upload, file_id, params)
        return await job_response(call, job, wait)

    @router.get(
        path + "/{file_id}/original",
        name=f"download an original {name} file",
        response_class=Response,
        responses={200: {"content": BYTES}},
    )
    async def original(call: Authenticated, study: StudySlug, code: PersonCode, file_id: str) -> Response:
        """For admins only, because a device's header can hold a name and a birth date."""
        size = await call.write(uploads.open_original, study, code, upload, file_id)

        async def content() -> AsyncIterator[bytes]:
            position = 0
            while position < size:
                chunk = await call.read(uploads.read_original, file_id, position)
                position += len(chunk)
                yield chunk

        headers = {"Content-Length": str(size), "Content-Disposition": "attachment"}
        return StreamingResponse(content(), media_type="application/octet-stream", headers=headers)


for _upload in UPLOADS.values():
    _add_upload(_upload)
