"""What happens to every request: an id, a limit on its body, safe headers, one log line and one metric."""

import random
import re
import time
from functools import cache

from prometheus_client import Histogram
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.calls import call_with_key, presented_key
from api.problems import problem_response
from services.errors import Problem
from services.logs import log_request, request_id

_REQUESTS = Histogram(
    "neurocourse_request_seconds",
    "Time to answer a request.",
    ["method", "route", "status"],
    buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 15),
)
_histogram = cache(_REQUESTS.labels)
_ANONYMOUS_BYTES = 2**16
_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"}
_SAFE_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"no-referrer")]
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f]")


class Edge:
    """Only a small body is read before its sender is known. A route that takes a file sets `scope["body_limit"]`."""

    def __init__(self, app: ASGIApp, body_limit: int) -> None:
        self.app = app
        self.body_limit = body_limit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status, received = time.perf_counter(), 0, 0
        scope["request_id"], scope["body_limit"] = random.randbytes(8).hex(), _ANONYMOUS_BYTES
        request_id.set(scope["request_id"])
        declared = int(dict(scope["headers"]).get(b"content-length", 0))

        async def admit(size: int) -> None:
            if size > scope["body_limit"] == _ANONYMOUS_BYTES:
                request = Request(scope)
                await call_with_key(request, presented_key(request))
                scope["body_limit"] = self.body_limit
            if size > scope["body_limit"]:
                raise Problem(
                    413, f"The body is over this route's limit of {scope['body_limit'] / 2**20:g} MB."
                )

        async def receive_within_limit() -> Message:
            nonlocal received
            await admit(declared)
            message = await receive()
            received += len(message.get("body", b""))
            await admit(received)
            return message

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = [
                    *message["headers"],
                    *_SAFE_HEADERS,
                    (b"x-request-id", scope["request_id"].encode()),
                ]
                if scope["path"].startswith("/v1/"):
                    headers.append((b"cache-control", b"no-store"))
                message["headers"] = headers
            await send(message)

        try:
            if _CONTROL_CHARACTER.search(scope["path"]):
                raise Problem(404, "Not Found")
            await self.app(scope, receive_within_limit, send_with_headers)
        except ClientDisconnect:
            status = 499
        except Exception as error:
            if status:
                raise  # Cutting the connection is the only way left to say that the body is incomplete.
            await problem_response(error, scope["path"])(scope, receive, send_with_headers)
        finally:
            # The route's template, because the path holds a participant's code.
            route = getattr(scope.get("route"), "path", "unmatched")
            method = scope["method"] if scope["method"] in _METHODS else "other"
            seconds = time.perf_counter() - started
            _histogram(method, route, status).observe(seconds)
            ms = round(seconds * 1000, 1)
            log_request(method=method, route=route, status=status, ms=ms, request_id=scope["request_id"])
