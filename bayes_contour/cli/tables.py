"""The commands that read tables."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bayes_contour.cli.options import (
    Chains,
    Components,
    Draws,
    Jobs,
    NoReport,
    Out,
    Sample,
    Seed,
    say,
)

commands = typer.Typer()


class Method(StrEnum):
    map = "map"
    em = "em"


@commands.command()
def copula(
    table: Annotated[Path, Argument(metavar="TABLE", help="A table with a row for each observation.")],
    out: Out,
    components: Components = None,
    columns: Annotated[
        str | None, Option(metavar="A,B", help="The columns to use. By default, every one of measurements.")
    ] = None,
    method: Annotated[Method, Option(case_sensitive=False, help="Gradient ascent, or the poster's EM.")] = Method.map,
    sample: Sample = False,
    draws: Draws = 1000,
    chains: Chains = 4,
    seed: Seed = 0,
    jobs: Jobs = -1,
    no_report: NoReport = False,
) -> None:
    """Cluster a table's rows with a Gaussian mixture copula."""
    from bayes_contour.workflows import clusters, run

    options = run.Options(out, say, seed, jobs, not no_report, (draws, chains) if sample else None)
    clusters.fit(table, options, columns=columns, components=components or "auto", method=method.value)
