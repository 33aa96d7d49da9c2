"""Tables of records or of participants, sent as the raw body."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from api.calls import Authenticated, S, StudySlug, runtime_of
from api.jobs import starts_job
from api.uploads import RAW_BODY, query_with_wait, receive_file
from neurocourse.tabular.schema import ImportOptions, ImportParams
from services.catalogue.imports import IMPORT
from services.imports import IMPORTABLE, MAX_FILE_MB, open_import

router = APIRouter(tags=["imports"])

_Options = query_with_wait(ImportOptions)
_OptionsAndKind = query_with_wait(ImportParams)


def _add_import(kind: str) -> None:
    @router.post(f"{S}/imports/{kind}", name=f"import {kind}", openapi_extra=RAW_BODY, **starts_job(IMPORT))
    async def send(
        call: Authenticated,
        study: StudySlug,
        options: Annotated[_Options, Query()],  # type: ignore[valid-type]
    ) -> Response:
        """CSV, TSV or xlsx, stored all or nothing. Every bad row is listed in the job's table `errors`."""
        limit_mb = min(MAX_FILE_MB, runtime_of(call.request).settings.max_upload_mb)
        query = _OptionsAndKind(**dict(options), kind=kind)
        return await receive_file(call, await call.write(open_import, study), query, limit_mb=limit_mb)


for _kind in IMPORTABLE:
    _add_import(_kind)
