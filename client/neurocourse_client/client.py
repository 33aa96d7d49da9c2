"""A service, as one key sees it."""

from __future__ import annotations

import json
import os
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from neurocourse_client.job import Job
from neurocourse_client.study import Study
from neurocourse_client.transport import ApiError, Transport, segment

if TYPE_CHECKING:
    import pandas as pd

_MANIFEST_BYTES = 2**26


class Client:
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        progress: bool | None = None,
        patience: float = 60,
    ) -> None:
        """By default, from NEUROCOURSE_URL and NEUROCOURSE_KEY.

        progress: whether to show bars. By default, in a terminal or a notebook.
        patience: for how many seconds a failing call is tried again.
        """
        key = (key or os.environ.get("NEUROCOURSE_KEY", "")).strip()
        if not key:
            raise ValueError("No key. Set NEUROCOURSE_KEY to the one that you were given.")
        url = url or os.environ.get("NEUROCOURSE_URL") or "http://127.0.0.1:8000"
        self.transport = Transport(url, key, progress=progress, patience=patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.transport.http.close()

    def studies(self) -> pd.DataFrame:
        return self.transport.frame("/v1/studies")

    def create_study(self, slug: str, name: str, timezone: str) -> Study:
        self.transport.json("POST", "/v1/studies", {"slug": slug, "name": name, "timezone": timezone})
        return self.study(slug)

    def study(self, slug: str | None = None) -> Study:
        """By default, that of NEUROCOURSE_STUDY, or else the only one that the key reaches."""
        if not (slug := slug or os.environ.get("NEUROCOURSE_STUDY")):
            slugs = [each["slug"] for each in self.transport.json("GET", "/v1/studies", limit=20)["items"]]
            if len(slugs) != 1:
                raise ValueError(f"Name the study. This key reaches: {', '.join(slugs) or 'none'}.")
            slug = slugs[0]
        return Study(self, slug)

    def job(self, job_id: str) -> Job:
        return Job(self.transport, self.transport.json("GET", f"/v1/jobs/{segment(job_id)}"))

    def import_archive(self, file: str | Path, slug: str | None = None, *, wait: bool = True) -> Job:
        """Into a new or empty study, by default with the slug that it had. It takes an admin's key."""
        described = read_manifest(file)["study"]
        slug = slug or described["slug"]
        try:
            self.create_study(slug, described["name"], described["timezone"])
        except ApiError as error:
            if error.status != 409:  # The service says if the one that exists is not empty.
                raise
        job = Job(self.transport, self.transport.upload(f"{self.study(slug).path}/archive", file, {}))
        return job.wait() if wait else job


def read_manifest(archive: str | Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(archive) as packed, packed.open("manifest.json") as member:
            manifest = json.loads(member.read(_MANIFEST_BYTES))
        if all(isinstance(manifest["study"][name], str) for name in ("slug", "name", "timezone")):
            return dict(manifest)
    except (zipfile.BadZipFile, KeyError, RuntimeError, TypeError, ValueError):
        pass
    raise ValueError(f"{archive} is not a whole neurocourse archive.")
