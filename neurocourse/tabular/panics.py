"""A reader that is written in Rust may panic on a damaged file, and a panic is not an Exception."""

from collections.abc import Iterator
from contextlib import contextmanager

from neurocourse.errors import InputError


@contextmanager
def refusing(message: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn a panic, or one of `errors`, into an InputError. Their own messages can quote the file."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, errors) or type(error).__name__ == "PanicException":
            raise InputError(message) from None
        raise
