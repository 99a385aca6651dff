"""The command line. Nothing slow is imported here, so that Ctrl-C is taken care of from the first moment."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence

from bayes_contour.errors import InputError
from bayes_contour.io.interrupts import INTERRUPTED, exit_on_interrupt


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for bad input, and 130 if interrupted."""
    if arguments is None:  # we are the program, and not a guest in somebody's Python
        exit_on_interrupt()
        # Searching the libraries' objects for garbage, as they load and again at exit, takes a sixth of a small fit.
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may be beyond a terminal's encoding
    try:
        from bayes_contour.cli.app import app

        # Left to find the arguments itself, Typer would expand patterns on Windows, without our filter and order.
        app(args=sys.argv[1:] if arguments is None else arguments, prog_name="bayes-contour")
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    return 0
