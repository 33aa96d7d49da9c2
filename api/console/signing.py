"""Signing in and out, and the files that pages load."""

import re

from fastapi import Request, Response

from api.console.assets import asset_response
from api.console.entries import first, typed_into
from api.console.pages import console_router, go_to, render
from api.console.session import PHONE_COOKIE, STAFF_COOKIE, Staff, caller_of, require_own_page
from services.errors import FieldError, Problem

router = console_router()
_OWN_PAGE = re.compile(r"/(studies|jobs)/[\w./-]+", re.ASCII)


@router.get("/static/{name}")
async def static_file(request: Request, name: str) -> Response:
    return await asset_response(request, name)


@router.get("/sign-in")
async def sign_in_page(then: str = "") -> Response:
    return render("sign_in", then=then)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    require_own_page(request)
    typed = await typed_into(request)
    key, then = first(typed, "key"), first(typed, "then")
    caller = await caller_of(request, key)
    if caller is None:
        message = "This key is unknown, expired or revoked."
        raise Problem(401, message, [FieldError(field="key", message=message)])
    is_phone = caller.role == "participant"
    response = go_to("/check-in" if is_phone else then if _OWN_PAGE.fullmatch(then) else "/")
    (PHONE_COOKIE if is_phone else STAFF_COOKIE).set(request, response, key)
    return response


@router.post("/sign-out")
async def sign_out(_visit: Staff) -> Response:
    response = go_to("/sign-in")
    STAFF_COOKIE.clear(response)
    return response
