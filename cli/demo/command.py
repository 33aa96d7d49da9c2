"""The command that runs the chapters."""

import signal
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from cli.failures import stop

# Each is a module here with a TITLE and a function `run(demo)`.
CHAPTERS = (
    "fatigue",
    "actigraphy",
    "als",
    "mogp",
    "blink",
    "parkinson",
    "tracking",
    "maps",
    "mri",
    "meg",
    "dynamics",
)


def demo(
    out: Annotated[Path, typer.Option(file_okay=False, help="Where the HTML reports go.")] = Path(
        "neurocourse-demo"
    ),
    serve: Annotated[
        bool, typer.Option("--serve", help="Leave the service up, and print a link to its console.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, a free one.")] = 0,
    only: Annotated[list[str] | None, typer.Option(help=f"Run just these of: {', '.join(CHAPTERS)}.")] = None,
) -> None:
    """Load simulated studies into a scratch service, analyse them and write the reports."""
    from rich.console import Console

    from cli.demo.show import Demo
    from cli.scratch import scratch_service
    from neurocourse_client import Client

    if not set(only or ()) <= set(CHAPTERS):
        stop(f"--only takes {', '.join(CHAPTERS)}.")
    out.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # So that the scratch folder is still removed.
    console = Console()
    console.print("Starting a scratch service. All of its data is simulated.")
    with scratch_service(port) as service:
        shown = Demo(Client(service.url, service.key, progress=True), out, console)
        for chapter in (import_module(f"cli.demo.{name}") for name in CHAPTERS if not only or name in only):
            console.rule(chapter.TITLE, align="left")
            chapter.run(shown)
        typer.echo(f"\nThe reports are in {out.resolve()}")
        if serve:
            import_module("cli.demo.under_way").load(shown.client)
            # A browser keeps the part after # to itself, so the key reaches no log.
            typer.echo(f"Console: {service.url}/sign-in#{service.key}")
            typer.echo(f"Address: {service.url}\nKey: {service.key}\nAPI reference: {service.url}/docs")
            typer.echo("Ctrl-C stops the service and deletes its data.")
            with suppress(KeyboardInterrupt):
                service.process.wait()
