"""The commands. Each command imports its workflow when it runs, so that --help is quick."""

from typing import Annotated

import typer
from typer import Option

from bayes_contour import __version__
from bayes_contour.cli import sampling, shapes, tables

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
