"""HTTP calls, with retries where a repeat can do no harm."""

from __future__ import annotations

import io
import time
from typing import TYPE_CHECKING, Any

import httpx

if TYPE_CHECKING:
    import pandas as pd

_TRIES = 5
_LONGEST_PAUSE_SECONDS = 30


class ApiError(Exception):
    """The service refused a call. `problem` is its RFC 9457 document."""

    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        is_problem = response.headers.get("content-type") == "application/problem+json"
        self.problem: dict[str, Any] = response.json() if is_problem else {"detail": response.reason_phrase}
        super().__init__(f"{self.status}: {self.problem['detail']}")


class Transport:
    def __init__(self, url: str, key: str) -> None:
        headers = {"Authorization": f"Bearer {key}"}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=httpx.Timeout(120, connect=10))

    def send(
        self, method: str, path: str, *, repeatable: bool | None = None, **request: Any
    ) -> httpx.Response:
        """A call that never arrived is always tried again; one that may have, only if it is `repeatable`."""
        repeatable = method != "POST" if repeatable is None else repeatable
        request["params"] = {
            name: value for name, value in request.get("params", {}).items() if value is not None
        }
        for tried in range(1, _TRIES + 1):
            pause = 0.1 * 2**tried
            try:
                response = self.http.request(method, path, **request)
            except httpx.TransportError as error:
                if tried == _TRIES or not (repeatable or isinstance(error, httpx.ConnectError)):
                    raise
            else:
                if not (
                    response.status_code == 429 or (repeatable and response.status_code in (502, 503, 504))
                ):
                    break
                asked = response.headers.get("retry-after", "")
                pause = min(int(asked), _LONGEST_PAUSE_SECONDS) if asked.isdigit() else pause
            if tried < _TRIES:
                time.sleep(pause)
            if hasattr(request.get("content"), "seek"):
                request["content"].seek(0)
        if not response.is_success:
            raise ApiError(response)
        return response

    def frame(self, path: str, **filters: Any) -> pd.DataFrame:
        """A whole list, as Parquet."""
        import pandas as pd

        return pd.read_parquet(
            io.BytesIO(self.send("GET", path, params={**filters, "format": "parquet"}).content)
        )
