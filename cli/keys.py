"""Keys, made on the server itself. This is the only way to make an admin's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cli.failures import explained, stop

if TYPE_CHECKING:
    from db.engine import Connection

app = typer.Typer(help="Create, list and revoke keys.", no_args_is_help=True)
Study = Annotated[str | None, typer.Option(help="The study's slug. Admin keys have none.")]


@contextmanager
def _database() -> Iterator[Connection]:
    from db import migrations
    from services.runtime import Runtime

    with explained():
        runtime = Runtime()
        migrations.require_current(runtime.database, create=True)
        with runtime.writing() as connection:
            yield connection


@app.command()
def create(
    role: Annotated[Literal["admin", "researcher", "hospital", "participant"], typer.Option()],
    study: Study = None,
    site: Annotated[str | None, typer.Option(help="Limits a hospital key to one site.")] = None,
    participant: Annotated[str | None, typer.Option(help="Whose participant key it is.")] = None,
    days: Annotated[
        float | None, typer.Option(min=0, max=36500, help="Let it expire after this many days.")
    ] = None,
) -> None:
    """Print a new key, alone on stdout. It cannot be shown again."""
    from services import keys
    from services.access import OPERATOR

    expires_at = None if days is None else datetime.now(UTC) + timedelta(days=days)
    with _database() as connection:
        if role == "admin":
            if study or site or participant:
                stop("An admin key reaches everything, so it takes no --study, --site or --participant.")
            issued = keys.create_admin_key(connection, OPERATOR, expires_at)
        else:
            new = keys.NewKey(role=role, site=site, participant=participant, expires_at=expires_at)
            issued = keys.create_key(connection, OPERATOR, study or stop(f"A {role} key needs --study."), new)
    typer.echo(issued.key)


@app.command("list")
def list_keys(study: Study = None) -> None:
    """A study's keys or, with no study, the admins', tab-separated."""
    from services import keys
    from services.access import OPERATOR
    from services.frames import for_callers
    from services.paging import Paging

    with _database() as connection:
        rows = for_callers(keys.list_keys(connection, OPERATOR, study, Paging(format="csv")).rows)
    for line in [rows.column_names, *(row.values() for row in rows.to_pylist())]:
        typer.echo("\t".join(value or "-" for value in line))


@app.command()
def revoke(key_id: Annotated[str, typer.Argument(help="From `keys list`.")]) -> None:
    """End a key's access at once."""
    from services import keys
    from services.access import OPERATOR

    with _database() as connection:
        keys.revoke_key(connection, OPERATOR, None, key_id)
