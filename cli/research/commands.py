"""The commands as Typer lists them. Each hands its arguments to the module that knows them."""

import atexit
import gc
import os
from collections.abc import Callable
from importlib import import_module

import typer

from cli.failures import stop

# Its name: the module here whose `run` does the work, and what it is for.
_COMMANDS = {
    "import": ("importing", "Send a table of records or participants, or a study's archive."),
    "upload": ("uploading", "Send a folder of device files."),
    "analyze": ("analyzing", "Run an analysis, on a server or on your own files with none."),
    "rerun": ("rerunning", "Repeat an analysis from its provenance, and compare."),
    "jobs": ("watching", "List a study's jobs, or wait for, save or cancel one."),
    "export": ("exporting", "Save a whole study as an archive, or one list as a table."),
}
_PASSED_ON = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def add_research_commands(app: typer.Typer) -> None:
    for name, (module, purpose) in _COMMANDS.items():
        app.command(name, help=purpose, context_settings=_PASSED_ON)(_command(name, module, purpose))


def _command(name: str, module: str, purpose: str) -> Callable[[typer.Context], None]:
    def command(context: typer.Context) -> None:
        from cli.research.options import new_parser

        # Loading the libraries is most of the wait, and the collector would walk them again and again.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
        # As in a worker, so that sums come out the same to the last digit. It must precede numpy.
        os.environ.update({f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")})
        try:
            import_module(f"cli.research.{module}").run(new_parser(name, purpose), context.args)
        except Exception as error:
            if message := _in_a_line(error):
                stop(message)
            raise

    return command


def _in_a_line(error: Exception) -> str | None:
    """For what the user can mend."""
    from pydantic import ValidationError

    from neurocourse_client import ApiError
    from services.errors import Problem, from_validation

    if isinstance(error, ValidationError):
        return from_validation(error.errors()).detail
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) if isinstance(error, ApiError | Problem | OSError | ValueError) else None
