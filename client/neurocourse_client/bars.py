"""Progress bars, on stderr or in a notebook's cell."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float, float | None], None]
"""Told how much is done, and of how much, if that is known."""


def is_watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


@contextmanager
def bar(shown: bool, title: str, *, in_bytes: bool = False) -> Iterator[Advance]:
    if not shown:
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import BarColumn, DownloadColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    amount = DownloadColumn() if in_bytes else TaskProgressColumn()
    columns = ("{task.description:<22}", BarColumn(), amount, TimeElapsedColumn())
    # A notebook would keep a bar for every small transfer, and a log a line.
    with Progress(*columns, console=Console(stderr=True), transient=in_bytes, redirect_stdout=False) as bars:
        task = bars.add_task(escape(title), total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)
