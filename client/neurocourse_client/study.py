"""The service, and one study in it."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from neurocourse_client.job import Job
from neurocourse_client.transport import Transport

if TYPE_CHECKING:
    import pandas as pd


class Client:
    def __init__(self, url: str | None = None, key: str | None = None, *, progress: bool = False) -> None:
        """By default, from NEUROCOURSE_URL and NEUROCOURSE_KEY. With `progress`, jobs show a bar."""
        key = key or os.environ.get("NEUROCOURSE_KEY")
        if not key:
            raise ValueError("Give a key, or set NEUROCOURSE_KEY.")
        self.transport = Transport(
            url or os.environ.get("NEUROCOURSE_URL", "http://127.0.0.1:8000"), key.strip()
        )
        self.progress = progress

    def create_study(self, slug: str, name: str, timezone: str) -> Study:
        self.transport.send("POST", "/v1/studies", json={"slug": slug, "name": name, "timezone": timezone})
        return self.study(slug)

    def study(self, slug: str) -> Study:
        return Study(self, slug)

    def job(self, job_id: str) -> Job:
        return Job(self.transport, self.transport.send("GET", f"/v1/jobs/{quote(job_id, safe='')}").json())


class Study:
    """Calls that start a job wait for it, and raise JobFailed if it fails, unless `wait=False`."""

    def __init__(self, client: Client, slug: str) -> None:
        self.client = client
        self.slug = slug
        self.path = f"/v1/studies/{quote(slug, safe='')}"

    def call(
        self, method: str, path: str, body: Any = None, *, repeatable: bool | None = None, **query: Any
    ) -> Any:
        """Any JSON route of this study, such as `call("PUT", "settings/waves", {...})`."""
        content = None if body is None else json.dumps(body, default=_plain, allow_nan=False)
        response = self.client.transport.send(
            method,
            f"{self.path}/{path}",
            repeatable=repeatable,
            content=content,
            params=query,
            headers={"Content-Type": "application/json"},
        )
        return response.json() if response.content else None

    def create_key(self, role: str, **limits: Any) -> str:
        return str(self.call("POST", "keys", {"role": role, **limits})["key"])

    def enrol(self, code: str, **details: Any) -> dict[str, Any]:
        return dict(self.call("PUT", _person(code), details))

    def summary(self, code: str) -> dict[str, Any]:
        return dict(self.call("GET", f"{_person(code)}/summary"))

    def post(self, code: str, kind: str, records: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """For each record, its `status` and the stored `record` or the `error`."""
        return list(self.call("POST", f"{_person(code)}/{kind}", list(records), repeatable=True)["items"])

    def records(self, kind: str, participant: str | None = None, **filters: Any) -> pd.DataFrame:
        """Any list of the study: a record kind, `participants`, `jobs` or `audit`."""
        owner = f"{self.path}/{_person(participant)}" if participant else self.path
        return self.client.transport.frame(f"{owner}/{kind}", **filters)

    def import_table(
        self, kind: str, table: str | Path | bytes | pd.DataFrame, *, wait: bool = True, **options: Any
    ) -> Job:
        source = table if isinstance(table, str | Path | bytes) else table.to_csv(index=False).encode()
        return self._send_file(f"imports/{kind}", source, options, wait)

    def upload(
        self, code: str, kind: str, file: str | Path | bytes, *, wait: bool = True, **params: Any
    ) -> Job:
        return self._send_file(f"{_person(code)}/{kind}", file, params, wait)

    def analyze(self, analysis: str, *, wait: bool = True, **params: Any) -> Job:
        return self._job(self.call("POST", f"analyses/{analysis}", params), wait)

    def activate(self, analysis: str, model: Job | str) -> None:
        self.call("PUT", f"active-models/{analysis}", {"model": model})

    def _send_file(self, path: str, source: str | Path | bytes, query: dict[str, Any], wait: bool) -> Job:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as content:
            # The same file twice is stored once, so a repeat is safe.
            sent = self.client.transport.send(
                "POST", f"{self.path}/{path}", repeatable=True, content=content, params=query
            )
        return self._job(sent.json(), wait)

    def _job(self, state: dict[str, Any], wait: bool) -> Job:
        job = Job(self.client.transport, state)
        return job.wait(progress=self.client.progress) if wait else job


def _person(code: str) -> str:
    return f"participants/{quote(code, safe='')}"


def _plain(value: Any) -> Any:
    if isinstance(value, Job):
        return value.id
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")
