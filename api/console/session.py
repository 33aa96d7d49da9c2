"""Who is at the browser. The key lives in a cookie that no script can read, and is checked on every request."""

import hmac
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request, Response

from api.calls import Call, call_with_key, runtime_of
from services.access import RESEARCH, STAFF, Caller, Roles, require_role
from services.errors import Problem

TOKEN_HEADER = "x-csrf-token"


@dataclass(frozen=True)
class Cookie:
    name: str
    path: str
    seconds: int

    def set(self, request: Request, response: Response, key: str) -> None:
        # Behind a proxy that ends TLS, only the browser's Origin shows the scheme.
        secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        response.set_cookie(self.name, key, self.seconds, path=self.path, secure=secure, httponly=True)

    def clear(self, response: Response) -> None:
        response.delete_cookie(self.name, path=self.path, httponly=True)


# Two, so that staff can try a check-in link without being signed out.
STAFF_COOKIE = Cookie("neurocourse", "/", 12 * 3600)
PHONE_COOKIE = Cookie("neurocourse_check_in", "/check-in", 400 * 86_400)


@dataclass(frozen=True)
class Visit(Call):
    key: str = field(repr=False)
    token: str
    """Against cross-site requests: only a page that was served to this key knows it."""

    @property
    def researches(self) -> bool:
        return self.caller.role in RESEARCH


def require_own_page(request: Request, token: str | None = None) -> None:
    """Another site's page cannot add a header at all, so before sign-in any value will do."""
    sent = request.headers.get(TOKEN_HEADER)
    if sent is None or (token is not None and not hmac.compare_digest(sent.encode(), token.encode())):
        raise Problem(
            403, "This page is out of date, or the request came from another site. Reload the page."
        )


async def caller_of(request: Request, key: str) -> Caller | None:
    """None if the key is not valid. The API's own refusal speaks of headers."""
    try:
        return (await call_with_key(request, key)).caller if key else None
    except Problem as problem:
        if problem.status != 401:
            raise
        return None


async def _visit(request: Request, cookie: Cookie, roles: Roles) -> Visit:
    key = request.cookies.get(cookie.name, "")
    caller = await caller_of(request, key)
    if caller is None:
        raise Problem(401, "You are signed out, or your key is no longer valid. Sign in again.")
    require_role(caller, roles)
    token = hmac.new(key.encode(), b"console", "sha256").hexdigest()
    if request.method != "GET":
        require_own_page(request, token)
        request.scope["body_limit"] = runtime_of(request).settings.max_json_mb * 2**20
    return Visit(request, caller, key, token)


async def _staff(request: Request) -> Visit:
    return await _visit(request, STAFF_COOKIE, STAFF)


async def at_phone(request: Request) -> Visit:
    return await _visit(request, PHONE_COOKIE, ("participant",))


Staff = Annotated[Visit, Depends(_staff)]
Phone = Annotated[Visit, Depends(at_phone)]
