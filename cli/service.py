"""The commands that run the service."""

from typing import Annotated, Literal

import typer

from cli.failures import explained, stop

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]


def serve(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Migrate, then run the gateway and the workers, restarting any that die."""
    import socket

    from cli.processes import keep_running

    migrate()
    # Held here, so that callers queue up instead of being refused while a gateway restarts.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with explained(), socket.create_server((host, port), family=family, backlog=2048) as listener:
        shown = f"[{host}]" if ":" in host else host
        typer.echo(f"neurocourse is at http://{shown}:{listener.getsockname()[1]}")
        gateway = ["api", "--listening-fd", str(listener.fileno())]
        keep_running([gateway, *_worker_commands()], shared_fds=[listener.fileno()])


def api(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    listening_fd: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run one gateway process."""
    from api.app import run_gateway
    from cli.processes import end_with_parent

    end_with_parent()
    with explained():
        run_gateway(host, port, listening_fd)


def worker(
    queue: Annotated[
        Literal["short", "cohort"] | None,
        typer.Option(help="short: uploads and imports. cohort: analyses. By default, a worker for each."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only ask whether a worker on this host is alive.")
    ] = False,
) -> None:
    """Run Celery workers. Each computes one job at a time, on one core."""
    from cli.processes import end_with_parent, keep_running

    with explained():
        if check:
            from services.settings import Settings
            from workers.pulse import is_beating

            if not is_beating(Settings()):
                stop("No worker on this host has reached the database in the last minute.")
        elif queue is None:
            from db.migrations import require_current
            from services.runtime import Runtime

            require_current(Runtime().database)
            keep_running(_worker_commands())
        else:
            from workers.app import work

            end_with_parent()
            work(queue)


def migrate() -> None:
    """Create the database's tables, or bring them up to this version."""
    from db import migrations
    from services.runtime import Runtime

    with explained():
        database = Runtime().database
        migrations.migrate(database)
        database.engine.dispose()


def _worker_commands() -> list[list[str]]:
    return [["worker", "--queue", "short"], ["worker", "--queue", "cohort"]]
