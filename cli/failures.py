"""What an operator can mend is told in a line, not a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer


def stop(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)


@contextmanager
def explained() -> Iterator[None]:
    from pydantic import ValidationError

    from db.engine import is_unavailable
    from db.migrations import SchemaError
    from neurocourse.errors import InputError
    from services.errors import Problem, from_validation

    try:
        yield
    except ValidationError as error:
        stop(from_validation(error.errors()).detail)
    except (Problem, InputError, SchemaError, OSError) as error:
        stop(str(error))
    except Exception as error:
        if not is_unavailable(error):
            raise
        stop(f"The database cannot be used: {getattr(error, 'orig', error)}")
