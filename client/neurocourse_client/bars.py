"""Progress bars, on stderr or in a notebook's cell."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float, float | None], None]
"""Told how much is done, and of how much, if that is known."""


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules


def is_watched() -> bool:
    return sys.stderr.isatty() or _in_notebook()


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
    # A notebook's cell redraws a line as a terminal does. Rich's own way there would need ipywidgets.
    console = Console(stderr=True, force_jupyter=False, force_terminal=_in_notebook() or None)
    with Progress(
        *columns, console=console, transient=in_bytes, redirect_stdout=False, redirect_stderr=False
    ) as bars:
        task = bars.add_task(escape(title), total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)
