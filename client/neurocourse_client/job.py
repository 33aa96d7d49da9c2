"""A job, and what it produced."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from neurocourse_client.transport import Transport

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go

_ENDED = ("succeeded", "failed", "cancelled")


class JobFailed(Exception):
    """`job` may still have tables, such as an import's `errors`."""

    def __init__(self, job: Job) -> None:
        super().__init__(f"{job.state['kind']} {job.status}: {job.state['error'] or 'no result'}")
        self.job = job


class Job:
    def __init__(self, transport: Transport, state: dict[str, Any]) -> None:
        self._transport = transport
        self._path = f"/v1/jobs/{state['id']}"
        self.state = state
        """The job as the service last described it."""
        self.id: str = state["id"]

    def __repr__(self) -> str:
        finding = (self.state["result"] or {}).get("finding") or self.state["error"] or ""
        return f"<Job {self.state['kind']} {self.id} {self.status}> {finding}".rstrip()

    @property
    def status(self) -> str:
        return str(self.state["status"])

    @property
    def result(self) -> dict[str, Any]:
        return dict(self.wait().state["result"])

    def refresh(self, wait: float = 0) -> Self:
        self.state = self._transport.send("GET", self._path, params={"wait": wait}).json()
        return self

    def wait(self, *, progress: bool = False) -> Self:
        """Until it ends. Raises JobFailed unless it succeeded."""
        if progress:
            self._wait_with_bar()
        while self.status not in _ENDED:
            self.refresh(wait=30)
        if self.status != "succeeded":
            raise JobFailed(self)
        return self

    def _wait_with_bar(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

        columns = ("{task.description:<22}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True)) as bars:
            bar = bars.add_task(self.state["kind"], total=1)
            while self.status not in _ENDED:
                bars.update(bar, completed=self.refresh(wait=0.3).state["progress"])

    def cancel(self) -> Self:
        self.state = self._transport.send("POST", f"{self._path}/cancel", repeatable=True).json()
        return self

    def table(self, name: str = "participants", *, participant: str | None = None) -> pd.DataFrame:
        return self._transport.frame(f"{self._path}/tables/{name}", participant=participant)

    def figure(self, name: str, *, participant: str | None = None) -> go.Figure:
        import plotly.graph_objects as go

        path = f"{self._path}/figures/{name}"
        return go.Figure(self._transport.send("GET", path, params={"participant": participant}).json())

    def download(self, name: str, file: str | Path | None = None) -> Path:
        """One of the job's `files`, by default into the current folder."""
        target = Path(file or name)
        target.write_bytes(self._transport.send("GET", f"{self._path}/files/{name}").content)
        return target

    def save_report(self, file: str | Path) -> Path:
        Path(file).write_bytes(self._transport.send("GET", f"{self._path}/report").content)
        return Path(file)
