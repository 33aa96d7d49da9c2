"""What each chapter of the demo is given."""

from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from neurocourse_client import Client, Job


@dataclass(frozen=True)
class Demo:
    client: Client
    reports: Path
    console: Console

    def say(self, text: str) -> None:
        self.console.print(text, markup=False, highlight=False)

    def show(self, job: Job) -> Job:
        """Print the job's finding and write its report."""
        self.say(f"  {job.result['finding']}")
        report = job.save_report(self.reports / f"{job.state['kind']}.html")
        self.console.print(f"  {report}", style="dim", markup=False, highlight=False, soft_wrap=True)
        return job
