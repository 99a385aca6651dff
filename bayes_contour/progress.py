"""Progress of long steps: shown after two seconds, in a terminal or a notebook, and never in a pipe."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn

PATIENCE = 2.0  # seconds

_display: ContextVar[Progress | None] = ContextVar("display", default=None)


@contextmanager
def step(label: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Show `label` while the block runs, with a bar if the `total` amount of work is known.

    Yields `advance(amount=1, label=None)`, which any thread may call. A step inside another is a line below it.
    """
    with _displayed() as display:
        task = display.add_task(label, total=total)

        def advance(amount: int = 1, label: str | None = None) -> None:
            display.update(task, advance=amount, description=label)

        try:
            yield advance
        finally:
            display.remove_task(task)


@contextmanager
def hidden() -> Iterator[None]:
    """Show no step that starts within the block."""
    token = _display.set(Progress(disable=True))
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def _displayed() -> Iterator[Progress]:
    if (display := _display.get()) is not None:
        yield display
        return
    console = Console(stderr=True)
    # A fit in a worker thread is part of somebody else's step.
    watched = (console.is_terminal or console.is_jupyter) and threading.current_thread() is threading.main_thread()
    text = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), text, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    display = Progress(
        *columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=Console().file.isatty()
    )
    timer, token = threading.Timer(PATIENCE, display.start), _display.set(display)
    try:
        if watched:
            timer.start()
        yield display
    finally:
        _display.reset(token)
        timer.cancel()
        if timer.is_alive():
            timer.join()
        if display.live.is_started:
            display.stop()
