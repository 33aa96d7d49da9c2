"""A job, and what it produced."""

from __future__ import annotations

from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict

from neurocourse_client import results
from neurocourse_client.bars import bar
from neurocourse_client.transport import Transport, segment

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
_ENDED = ("succeeded", "failed", "cancelled")


class JobState(TypedDict):
    id: str
    kind: str
    study: str
    participant: str | None
    status: Status
    progress: float
    params: dict[str, Any]
    result: dict[str, Any] | None
    tables: list[str]
    figures: list[str]
    files: list[str]
    warnings: list[str]
    error: str | None
    provenance: dict[str, Any] | None
    file: str | None
    pinned: bool
    erased_participants: int
    attempts: int
    created_at: str
    started_at: str | None
    finished_at: str | None


class JobFailed(Exception):
    """`job` may still have tables, such as an import's `errors`."""

    def __init__(self, job: Job) -> None:
        super().__init__(f"{job.state['kind']} {job.status}: {job.state['error'] or 'no result'}")
        self.job = job


class Job:
    """Whatever reads its results first waits for it to end."""

    def __init__(self, transport: Transport, state: JobState) -> None:
        self._transport = transport
        self._path = f"/v1/jobs/{segment(state['id'])}"
        self.state = state
        """The job as the service last described it."""
        self.id = state["id"]

    def __repr__(self) -> str:
        return f"<Job {self.state['kind']} {self.id} {self.status}> {self.finding}".rstrip()

    def _repr_html_(self) -> str:
        lines = [self.finding, *(f"Warning: {each}" for each in self.state["warnings"])]
        listed = {"Tables": self.state["tables"], "Figures": self.state["figures"]}
        lines += [f"{sort}: {', '.join(names)}" for sort, names in listed.items() if names]
        title = escape(f"{self.state['kind']} {self.id}: {self.status}")
        return f"<b>{title}</b>" + "".join(f"<br>{escape(line)}" for line in lines if line)

    @property
    def status(self) -> Status:
        return self.state["status"]

    @property
    def finding(self) -> str:
        """Or why it failed. Empty until it ends."""
        return str(self.state["error"] or (self.state["result"] or {}).get("finding", ""))

    @property
    def result(self) -> dict[str, Any]:
        return dict(self.wait().state["result"] or {})

    def refresh(self, wait: float = 0) -> Self:
        self.state = self._transport.json("GET", self._path, wait=wait)
        return self

    def wait(self, *, progress: bool | None = None, check: bool = True) -> Self:
        """Until it ends. With `check`, raises JobFailed unless it succeeded."""
        if self.status not in _ENDED:
            shown = self._transport.progress if progress is None else progress
            with bar(shown, self.state["kind"]) as advance:
                while self.status not in _ENDED:
                    advance(self.refresh(wait=0.3 if shown else 30).state["progress"], 1)
        if check and self.status != "succeeded":
            raise JobFailed(self)
        return self

    def cancel(self) -> Self:
        self.state = self._transport.json("POST", f"{self._path}/cancel", repeatable=True)
        return self

    def pin(self, pinned: bool = True) -> Self:
        """A pinned job is kept however old it gets."""
        self.state = self._transport.json("PUT" if pinned else "DELETE", f"{self._path}/pin")
        return self

    def rerun(self, *, wait: bool = True) -> Job:
        """The same analysis on the data as it then stood."""
        path = f"/v1/studies/{segment(self.state['study'])}/analyses/{segment(self.state['kind'])}"
        params = results.repeat_params(self.wait().state)
        again = Job(self._transport, self._transport.json("POST", path, params))
        return again.wait() if wait else again

    def _ended(self, *steps: str) -> str:
        return "/".join([self.wait(check=False)._path, *map(segment, steps)])

    def table(self, name: str = "participants", *, participant: str | None = None) -> pd.DataFrame:
        return self._transport.frame(self._ended("tables", name), participant=participant)

    def rows(self, name: str, limit: int = 1000) -> list[dict[str, Any]]:
        """A table's first rows, without pandas."""
        return list(self._transport.json("GET", self._ended("tables", name), limit=limit)["items"])

    def figure(self, name: str | None = None, *, participant: str | None = None, **choices: Any) -> go.Figure:
        """By default, the first. `choices` are those that its `layout.meta` offers."""
        import plotly.graph_objects as go

        if not (name := name or next(iter(self.wait().state["figures"]), None)):
            raise ValueError("This job has no figures.")
        path = self._ended("figures", name)
        return go.Figure(self._transport.json("GET", path, participant=participant, **choices))

    def save_report(self, file: str | Path) -> Path:
        return self._transport.download(self._ended("report"), file, {}, quiet=True)

    def save_file(self, name: str, file: str | Path) -> Path:
        """One of its `files`, such as an image."""
        return self._transport.download(self._ended("files", name), file, {}, quiet=True)

    def save(self, folder: str | Path) -> Path:
        """job.json, report.html, a CSV file for each table, and its files."""

        def write_table(name: str, file: Path) -> None:
            self._transport.download(self._ended("tables", name), file, {"format": "csv"}, quiet=True)

        state = self.wait(check=False).state
        results.write_folder(Path(folder), state, write_table, self.save_file, self.save_report)
        return Path(folder)
