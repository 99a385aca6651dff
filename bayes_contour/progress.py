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
    done, token = threading.Event(), _display.set(display)
    watcher = threading.Thread(target=_show, args=(display, done), daemon=True)
    try:
        if watched:
            watcher.start()
        yield display
    finally:
        _display.reset(token)
        done.set()
        if watcher.is_alive():
            watcher.join()


def _show(display: Progress, done: threading.Event) -> None:
    if done.wait(PATIENCE):
        return
    if not display.console.is_jupyter:
        with display:
            done.wait()
        return
    from IPython.display import DisplayHandle  # rich's own live display would need ipywidgets

    handle = DisplayHandle()
    handle.display(display.make_tasks_table(display.tasks))
    while not done.wait(0.5):
        handle.update(display.make_tasks_table(display.tasks))
    handle.update({"text/plain": ""}, raw=True)
