"""Studies, their settings, keys, active models and audit trail."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Response

from api.calls import Authenticated, S, StudySlug
from api.lists import documented, list_response
from services import keys, studies, summary
from services.catalogue import SETTINGS, STANDINGS
from services.kinds import Standing, StudySetting
from services.paging import Paging

router = APIRouter(tags=["studies"])


@router.post("/v1/studies", status_code=201)
async def create_study(call: Authenticated, new: studies.NewStudy) -> studies.Study:
    return await call.write(studies.create_study, new)


@router.get("/v1/studies", **documented(studies.Study))
async def list_studies(call: Authenticated, options: Annotated[Paging, Query()]) -> Response:
    return await list_response(call, studies.list_studies, options=options, name="studies")


@router.get(S)
async def get_study(call: Authenticated, study: StudySlug) -> studies.Study:
    return await call.read(studies.get_study, study)


@router.post(S + "/keys", status_code=201)
async def create_key(call: Authenticated, study: StudySlug, new: keys.NewKey) -> keys.IssuedKey:
    return await call.write(keys.create_key, study, new)


@router.get(S + "/keys", **documented())
async def list_keys(call: Authenticated, study: StudySlug, options: Annotated[Paging, Query()]) -> Response:
    return await list_response(call, keys.list_keys, study, options=options, name="keys")


@router.delete(S + "/keys/{key_id}", status_code=204)
async def revoke_key(call: Authenticated, study: StudySlug, key_id: str) -> None:
    await call.write(keys.revoke_key, study, key_id)


@router.get(S + "/audit", **documented())
async def list_audit(
    call: Authenticated, study: StudySlug, options: Annotated[studies.AuditQuery, Query()]
) -> Response:
    """Who read or changed whose data, newest first. People are named by their internal id."""
    return await list_response(call, studies.list_audit, study, options=options, name="audit")


@router.get(S + "/active-models")
async def list_active_models(call: Authenticated, study: StudySlug) -> dict[str, str]:
    return await call.read(summary.list_active_models, study)


def _add_setting(entry: StudySetting) -> None:
    schema: Any = entry.schema
    path, about = f"{S}/settings/{entry.name}", entry.schema.__doc__

    @router.get(path, response_model=entry.schema, name=f"get {entry.name}", description=about)
    async def get_setting(call: Authenticated, study: StudySlug) -> Any:
        return await call.read(studies.get_setting, study, entry.name)

    @router.put(path, response_model=entry.schema, name=f"set {entry.name}", description=about)
    async def put_setting(call: Authenticated, study: StudySlug, value: Annotated[schema, Body()]) -> Any:
        return await call.write(studies.put_setting, study, entry.name, value)


def _add_active_model(standing: Standing, analysis: str) -> None:
    path = f"{S}/active-models/{analysis}"

    @router.put(path, name=f"activate a model for {analysis}")
    async def activate(
        call: Authenticated, study: StudySlug, chosen: summary.ActiveModel
    ) -> summary.ActiveModel:
        """From now on this model scores new data unasked, and everyone's summary is brought up to it."""
        await call.write(summary.set_active_model, study, standing, chosen.model)
        return chosen

    @router.delete(path, status_code=204, name=f"deactivate the model for {analysis}")
    async def deactivate(call: Authenticated, study: StudySlug) -> None:
        await call.write(summary.set_active_model, study, standing, None)


for _entry in SETTINGS.values():
    _add_setting(_entry)
for _standing in STANDINGS.values():
    if _standing.scorer:
        # The analysis that scores and those that make its model name the same slot.
        for _analysis in sorted({_standing.scorer.name, *_standing.scorer.model_from}):
            _add_active_model(_standing, _analysis)
