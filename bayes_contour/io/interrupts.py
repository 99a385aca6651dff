"""Ctrl-C in the command: tidy up and exit at once.

A KeyboardInterrupt would not do. Imports of extensions turn it into other errors, and compilers' callbacks and
samplers swallow it.
"""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

INTERRUPTED = 130

_tidying: list[Callable[[], object]] = []


def exit_on_interrupt() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job goes on ignoring it
        signal.signal(signal.SIGINT, _exit)


def too_late_to_stop() -> None:
    """From here the command runs to its end, so that status 130 always means that the last results stand."""
    if signal.getsignal(signal.SIGINT) is _exit:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def tidying(tidy: Callable[[], object]) -> Iterator[None]:
    """Call `tidy` when the block ends, or the command is interrupted inside it."""
    _tidying.append(tidy)
    try:
        yield
    finally:
        try:
            tidy()
        finally:
            _tidying.remove(tidy)


def _exit(*_: object) -> None:
    too_late_to_stop()
    try:
        for tidy in reversed(_tidying):
            tidy()
        os.write(2, b"\x1b[?25h\nInterrupted.\n" if os.isatty(2) else b"Interrupted.\n")  # a bar hides the cursor
    finally:
        os._exit(INTERRUPTED)
