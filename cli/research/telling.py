"""What the commands print about a job. Findings go to stdout, and warnings and errors to stderr."""

from collections.abc import Mapping, Sequence
from typing import Any

import typer

from neurocourse_client import Job

MOST_BAD_ROWS = 10


def warn(text: str) -> None:
    typer.echo(text, err=True)


def tell(state: Mapping[str, Any], about: object = "", bad_rows: Sequence[Mapping[str, Any]] = ()) -> bool:
    """Tells whether the job succeeded."""
    start, result = f"{about}: " if about else "", state["result"] or {}
    if succeeded := state["status"] == "succeeded":
        typer.echo(start + result.get("finding", "Its result is no longer stored."))
    else:
        warn(f"Error: {start}{state['error'] or 'The job is ' + state['status'] + '.'}")
    for row in bad_rows:
        warn(f"  row {row['row']}{', column ' + row['column'] if row['column'] else ''}: {row['message']}")
    columns = result.get("columns", []) if state["kind"] == "import" else []
    if ignored := [use["column"] for use in columns if use["field"] is None]:
        warn(f"  Columns ignored: {', '.join(ignored[:20])}")
    for warning in state["warnings"]:
        warn(f"  Warning: {warning}")
    return bool(succeeded)


def finish(job: Job, out: str | None, about: object = "", bad_rows: Sequence[Mapping[str, Any]] = ()) -> None:
    """Wait for a server's job, tell how it ended, and save what it left."""
    succeeded = tell(job.wait(check=False).state, about, bad_rows)
    if out and job.state["result"]:
        typer.echo(f"The results are in {job.save(out)}")
    if not succeeded:
        raise typer.Exit(1)
