"""The commands. Each imports what it needs when it runs, so that --help is instant."""

from typing import Annotated

import typer

from cli import backup, keys, service
from cli.deidentify import deidentify
from cli.demo.command import demo
from cli.research.commands import add_research_commands

app = typer.Typer(
    help="A REST service for neurology studies.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # Its tracebacks can show variables, and so keys and health values.
)
for command in (
    demo,
    service.serve,
    service.api,
    service.worker,
    service.migrate,
    backup.backup,
    backup.restore,
    deidentify,
):
    app.command()(command)
add_research_commands(app)
app.add_typer(keys.app, name="keys")


def _print_version(asked: bool) -> None:
    if asked:
        import neurocourse

        typer.echo(neurocourse.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass
