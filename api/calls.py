"""How a route calls a use case: on a thread, in one transaction, committed before the answer."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Concatenate, ParamSpec, TypeVar

from fastapi import Depends, Path, Request
from fastapi.security import HTTPBearer

from api.patience import Patience
from db.engine import Connection
from neurocourse.records.base import CODE_PATTERN
from services.access import Caller
from services.keys import Presented, hashed, identify, unauthenticated
from services.runtime import Runtime

S = "/v1/studies/{study}"
P = S + "/participants/{code}"
StudySlug = Annotated[str, Path(description="The study's slug.", examples=["ms-fatigue"])]
PersonCode = Annotated[
    str, Path(pattern=CODE_PATTERN, description="The participant's pseudonym.", examples=["P001"])
]

ArgsT = ParamSpec("ArgsT")
AnswerT = TypeVar("AnswerT")
UseCase = Callable[Concatenate[Connection, Caller, ArgsT], AnswerT]

_LONGEST_CALL_SECONDS = 300
# An issuer that hangs must not hold up callers with keys.
_SIGN_ON_THREADS = ThreadPoolExecutor(2, "sign-on")
BEARER = HTTPBearer(auto_error=False, scheme_name="key", description="A key from `neurocourse keys create`.")


@cache
def patience(runtime: Runtime) -> Patience:
    return Patience(runtime.database)


def runtime_of(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


async def transact(runtime: Runtime, work: Callable[[Connection], AnswerT], *, writes: bool) -> AnswerT:
    def run() -> AnswerT:
        with runtime.writing() if writes else runtime.reading() as connection:
            return work(connection)

    return await patience(runtime).wait_for(
        asyncio.ensure_future(asyncio.to_thread(run)), _LONGEST_CALL_SECONDS
    )


@dataclass(frozen=True)
class Call:
    request: Request
    caller: Caller

    async def read(
        self, use_case: UseCase[ArgsT, AnswerT], *args: ArgsT.args, **kwargs: ArgsT.kwargs
    ) -> AnswerT:
        return await transact(
            runtime_of(self.request),
            lambda connection: use_case(connection, self.caller, *args, **kwargs),
            writes=False,
        )

    async def write(
        self, use_case: UseCase[ArgsT, AnswerT], *args: ArgsT.args, **kwargs: ArgsT.kwargs
    ) -> AnswerT:
        return await transact(
            runtime_of(self.request),
            lambda connection: use_case(connection, self.caller, *args, **kwargs),
            writes=True,
        )


def presented_key(request: Request) -> str:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not key.strip():
        raise unauthenticated()
    return key.strip()


async def presenting(request: Request, key: str) -> Presented:
    """Counts the request against its key's rate, and has the issuer vouch for a sign-on token."""
    state, request_id = request.app.state, request.scope["request_id"]
    state.rate_limit.count(key)
    if state.issuer is not None and "." in key:  # No key of ours has a dot.
        verifying = asyncio.get_running_loop().run_in_executor(_SIGN_ON_THREADS, state.issuer.verify, key)
        return Presented(request_id, token=await verifying)
    return Presented(request_id, hashed(key))


async def call_with_key(request: Request, key: str) -> Call:
    presented = await presenting(request, key)
    caller = await transact(
        runtime_of(request), lambda connection: identify(connection, presented), writes=False
    )
    if caller is None:
        raise unauthenticated()
    return Call(request, caller)


async def _authenticated(request: Request, _documented: Annotated[object, Depends(BEARER)]) -> Call:
    return await call_with_key(request, presented_key(request))


Authenticated = Annotated[Call, Depends(_authenticated)]
