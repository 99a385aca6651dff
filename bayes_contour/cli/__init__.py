"""The command line. Each command imports its workflow when it runs, so that --help is quick."""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer
from typer import Option

from bayes_contour import __version__
from bayes_contour.cli import sampling, shapes, tables
from bayes_contour.errors import InputError

app = typer.Typer(
    help="Shape models from raw outlines, and Gaussian mixture copulas.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"bayes-contour {__version__}")
        raise typer.Exit


for family in shapes, tables, sampling:
    app.add_typer(family.commands)


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for bad input, and 130 if interrupted."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may be beyond a terminal's encoding
    try:
        app(args=arguments, prog_name="bayes-contour")
    except SystemExit as stop:
        return int(stop.code or 0)
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    return 0
