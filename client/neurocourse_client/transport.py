"""HTTP calls, with retries where a repeat can do no harm."""

from __future__ import annotations

import io
import json
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from neurocourse_client.bars import bar, is_watched
from neurocourse_client.results import private

if TYPE_CHECKING:
    import httpx
    import pandas as pd

_FIRST_CONTACT_SECONDS = 5
_LONGEST_PAUSE_SECONDS = 5
_CHUNK_BYTES = 2**20
_BAR_FROM_BYTES = 2**22


class ApiError(Exception):
    """The service refused a call. `problem` is its RFC 9457 document."""

    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        is_problem = response.headers.get("content-type") == "application/problem+json"
        self.problem: dict[str, Any] = response.json() if is_problem else {"detail": response.reason_phrase}
        # A bare status, as for a misspelt analysis, does not say what it is about.
        is_bare = self.problem["detail"] == response.reason_phrase
        call = f" ({response.request.method} {response.request.url.path})" if is_bare else ""
        super().__init__(f"{self.status}: {self.problem['detail']}{call}")


class Unreachable(ConnectionError):
    """No whole answer came. The message says if the call may have taken effect."""


def segment(name: str) -> str:
    """Text as one step of a path."""
    if name in ("", ".", ".."):
        raise ValueError(f"{name!r} is not a code or a name.")
    return quote(name, safe="")


def plain(value: Any) -> Any:
    """As JSON has it: a job by its id, a time as ISO 8601, and what pandas counts as missing as null."""
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if type(value).__name__ == "NAType" or value != value:
        return None
    return value.isoformat() if hasattr(value, "isoformat") else getattr(value, "id", value)


class Transport:
    def __init__(self, url: str, key: str, *, progress: bool | None, patience: float) -> None:
        import httpx  # Slow to load, and an analysis with no server needs none.

        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError("Write the service's address like https://neurocourse.example.org")
        if not (key.isascii() and key.isprintable()):  # Or httpx would quote it in its error.
            raise ValueError("The key has a character that no key has. Copy it again.")
        self.host = address.netloc.rpartition("@")[2]
        self.progress = is_watched() if progress is None else progress
        self.patience = patience
        self.has_answered = False
        headers = {"Authorization": f"Bearer {key}"}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=httpx.Timeout(330, connect=10))

    def json(
        self, method: str, path: str, body: Any = None, *, repeatable: bool | None = None, **query: Any
    ) -> Any:
        content = None if body is None else json.dumps(plain(body), allow_nan=False)
        headers = {"Content-Type": "application/json"}
        answer = self._call(method, path, query, repeatable, lambda: {"content": content, "headers": headers})
        return answer.json() if answer.content else None

    def upload(
        self, path: str, source: str | Path | bytes, query: Mapping[str, Any], *, quiet: bool = False
    ) -> Any:
        """A chunk in memory at a time. The same file twice is stored once, so a repeat is safe."""
        if not isinstance(source, bytes) and Path(source).exists() and not Path(source).is_file():
            source = Path(source).read_bytes()  # A pipe has no size, and could not be sent again.
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            is_shown = self.progress and not quiet and size > _BAR_FROM_BYTES
            with bar(is_shown, "sending", in_bytes=True) as advance:

                def chunks() -> Iterator[bytes]:
                    file.seek(0)
                    while chunk := file.read(min(_CHUNK_BYTES, size - file.tell())):
                        yield chunk
                        advance(file.tell(), size)

                headers = {"Content-Length": str(size), "Content-Type": "application/octet-stream"}
                return self._call(
                    "POST", path, query, True, lambda: {"content": chunks(), "headers": headers}
                ).json()

    def download(self, path: str, file: str | Path, query: Mapping[str, Any], *, quiet: bool = False) -> Path:
        """The file appears only once it is whole, and only its owner can read it."""
        file = Path(file)
        if not file.parent.is_dir():
            raise FileNotFoundError(f"There is no folder {file.parent}.")
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".download-") as folder:
            draft = private(Path(folder, "draft"))
            with draft.open("wb") as output:
                self._receive(path, query, output, shown=self.progress and not quiet)
            draft.replace(file)
        return file

    def frame(self, path: str, **filters: Any) -> pd.DataFrame:
        """A whole list, as Parquet."""
        import pandas as pd

        content = io.BytesIO()
        self._receive(path, {**filters, "format": "parquet"}, content, shown=False)
        return pd.read_parquet(content)

    def _receive(self, path: str, query: Mapping[str, Any], output: IO[bytes], *, shown: bool) -> None:
        with bar(shown, "receiving", in_bytes=True) as advance:

            def take(response: httpx.Response) -> None:
                output.seek(0)
                output.truncate()
                for chunk in response.iter_bytes():
                    output.write(chunk)
                    advance(output.tell(), None)

            self._call("GET", path, query, True, dict, take)

    def _call(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any],
        repeatable: bool | None,
        request: Callable[[], dict[str, Any]],
        take: Callable[[httpx.Response], object] = lambda response: response.read(),
    ) -> httpx.Response:
        """A call that never arrived is always tried again; one that may have, only if it is `repeatable`."""
        import httpx

        repeatable = method != "POST" if repeatable is None else repeatable
        params = {name: value for name, value in plain(query).items() if value is not None}
        pause, failing_since = 0.1, None
        while True:
            asked, failure = "", Exception()
            try:
                with self.http.stream(method, path, params=params, **request()) as response:
                    self.has_answered = True
                    if response.is_success:
                        take(response)
                        return response
                    response.read()
                failure, asked = ApiError(response), response.headers.get("retry-after", "")
                again = response.status_code == 429 or (
                    repeatable and response.status_code in (502, 503, 504)
                )
            except httpx.TransportError as error:
                never_left = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.PoolTimeout)
                again = repeatable or never_left
                doubt = "" if again else " The call may have taken effect: look before you repeat it."
                failure = Unreachable(f"No answer from {self.host} ({str(error) or 'timed out'}).{doubt}")
            failing_since = failing_since or time.monotonic()
            # An address that has never answered is more likely wrong than restarting.
            patience = self.patience if self.has_answered else min(self.patience, _FIRST_CONTACT_SECONDS)
            wait = int(asked) if asked.isdecimal() else pause * random.uniform(0.5, 1)
            if not again or time.monotonic() + wait - failing_since > patience:
                raise failure
            time.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
