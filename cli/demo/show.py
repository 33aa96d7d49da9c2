"""What each chapter of the demo is given."""

from dataclasses import dataclass
from importlib.util import find_spec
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

    def lacks(self, extra: str, module: str) -> bool:
        """Whether a chapter must be skipped for want of an extra. If so, it says so."""
        if missing := find_spec(module) is None:
            self.say(f"Skipped, as it needs the `{extra}` extra: pip install '.[{extra}]'")
        return missing

    def show(self, job: Job) -> Job:
        """Print the job's finding and write its report."""
        self.say(f"  {job.result['finding']}")
        report = job.save_report(self.reports / f"{job.state['kind']}.html")
        self.console.print(f"  {report}", style="dim", markup=False, highlight=False, soft_wrap=True)
        return job
