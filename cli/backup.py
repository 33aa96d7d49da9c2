"""Backing up and restoring, on the server itself."""

import os
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from cli.failures import explained, stop


def backup(file: Annotated[Path, typer.Argument(dir_okay=False, help="Where to write it.")]) -> None:
    """Write everything that is stored to one file. The service can keep running."""
    from db.backup import write_backup
    from services.runtime import Runtime

    with explained():
        database = Runtime().database
    if file.resolve() == database.file or (file.exists() and not file.is_file()):
        stop(
            f"{file} is the database itself, a pipe or a device, and the backup would replace it. Name a new file."
        )
    # Under another name until it is whole, so a failure never costs the backup before it.
    with explained(), tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as folder:
        draft = Path(folder, "draft")
        draft.touch(mode=0o600)
        with draft.open("wb") as output:
            rows = write_backup(database, output)
            output.flush()
            os.fsync(output.fileno())
        draft.replace(file)
        listing = os.open(file.parent, os.O_RDONLY)
        os.fsync(listing)  # Or a power cut could undo the new name.
        os.close(listing)
    typer.echo(f"Wrote {_counted(rows)} to {file}. It holds health data, and is not encrypted.")


def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="From `backup`.")],
) -> None:
    """Fill an empty database, embedded or Postgres, from a backup of either."""
    from db.backup import restore_backup
    from services.runtime import Runtime

    with explained(), file.open("rb") as source:
        rows = restore_backup(Runtime().database, source)
    typer.echo(f"Restored {_counted(rows)}.")


def _counted(rows: dict[str, int]) -> str:
    return (
        f"studies: {rows['studies']}, participants: {rows['participants']}, rows in all: {sum(rows.values())}"
    )
