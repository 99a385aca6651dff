"""The command line. Each command imports its workflow when it runs, so that --help is quick."""

import io
import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from bayes_contour import __version__
from bayes_contour.errors import InputError

app = typer.Typer(
    help="Shape models from raw outlines, and Gaussian mixture copulas.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Model(StrEnum):
    pcm = "pcm"
    npcm = "npcm"


class Method(StrEnum):
    map = "map"
    em = "em"


def _count_or_auto(value: str) -> int | str:
    if value.lower() == "auto":
        return "auto"
    if not value.isdecimal() or not int(value):
        raise typer.BadParameter(f"{value!r} is neither 'auto' nor a whole number from 1.")
    return int(value)


def _cores(value: int) -> int:
    if value == 0:
        raise typer.BadParameter("use 1 or more, or -1 for every core.")
    return value


def _version(wanted: bool) -> None:
    if wanted:
        print(f"bayes-contour {__version__}")
        raise typer.Exit


Inputs = Annotated[list[str], Argument(metavar="INPUT", help="Files, folders or quoted patterns.")]
Saved = Annotated[Path, Argument(metavar="MODEL", help="A model.nc written by fit or copula.")]
Out = Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder for the results.")]
Components = Annotated[
    Any, Option(parser=_count_or_auto, metavar="N|auto", help="How many. By default, chosen from the data.")
]
Curve = Annotated[int | None, Option(min=0, metavar="N", help="Which TPS curve, from 1; 0 for the landmarks.")]
AllObjects = Annotated[bool, Option("--all-objects", help="Read every object in a picture, not only the largest.")]
SkipBad = Annotated[bool, Option("--skip-bad", help="Leave out unusable specimens, and list them.")]
Sample = Annotated[bool, Option("--sample", help="Also sample the posterior.")]
Draws = Annotated[int, Option(min=10, metavar="N", help="Posterior draws in each chain.")]
Chains = Annotated[int, Option(min=1, metavar="N", help="Posterior chains.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The random seed.")]
Jobs = Annotated[int, Option(callback=_cores, metavar="N", help="Cores to use; -1 for all.")]
NoReport = Annotated[bool, Option("--no-report", help="Write no report and no figures.")]


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def demo(out: Out = Path("bayes-contour-demo"), seed: Seed = 0, jobs: Jobs = -1, no_report: NoReport = False) -> None:
    """Fit simulated outlines, to see what a report holds."""
    from bayes_contour.workflows import run, shapes

    shapes.demo(run.Options(out, _say, seed, jobs, not no_report))


@app.command()
def fit(
    inputs: Inputs,
    out: Out,
    model: Annotated[Model, Option(case_sensitive=False, help="Linear or nonlinear variation.")] = Model.pcm,
    components: Components = None,
    closed: Annotated[
        bool | None,
        Option("--closed/--open", help="By default, judged from the outlines.", show_default=False),
    ] = None,
    paper: Annotated[bool, Option("--paper", help="Use exactly the published model and settings.")] = False,
    mirror: Annotated[bool, Option("--mirror", help="Let left and right specimens match.")] = False,
    curve: Curve = None,
    all_objects: AllObjects = False,
    skip_bad: SkipBad = False,
    labels: Annotated[Path | None, Option(metavar="CSV", help="A table of specimen names and groups.")] = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="The column of --labels to compare.")] = None,
    sample: Sample = False,
    draws: Draws = 1000,
    chains: Chains = 4,
    seed: Seed = 0,
    jobs: Jobs = -1,
    no_report: NoReport = False,
) -> None:
    """Fit a shape model to outlines, masks or TPS files."""
    if (labels is None) != (group is None):
        raise InputError("--labels and --group go together: a table, and the column of it that holds the groups.")
    from bayes_contour.workflows import run, shapes

    settings = {"mirror": mirror, "closed": "auto" if closed is None else closed}
    if components is not None:  # otherwise --paper keeps its own number
        settings["n_components"] = components
    shapes.fit(
        inputs,
        run.Options(out, _say, seed, jobs, not no_report, (draws, chains) if sample else None),
        reading={"curve": curve, "all_objects": all_objects, "skip_bad": skip_bad},
        kind=model.value,
        paper=paper,
        settings=settings,
        labels=None if labels is None or group is None else (labels, group),
    )


@app.command()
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

    options = run.Options(out, _say, seed, jobs, not no_report, (draws, chains) if sample else None)
    clusters.fit(table, options, columns=columns, components=components or "auto", method=method.value)


@app.command()
def segment(
    image: Annotated[Path, Argument(metavar="IMAGE", help="A photograph, grey or in colour.")],
    out: Out,
    segments: Annotated[int, Option(min=1, max=100, metavar="K", help="How many segments.")],
    seed: Seed = 0,
    jobs: Jobs = -1,
    no_report: NoReport = False,
) -> None:
    """Divide a photograph by colour into masks that fit can read."""
    from bayes_contour.workflows import run
    from bayes_contour.workflows import segments as workflow

    workflow.segment_picture(image, segments, run.Options(out, _say, seed, jobs, not no_report))


@app.command()
def apply(
    model: Saved,
    inputs: Inputs,
    out: Out,
    curve: Curve = None,
    all_objects: AllObjects = False,
    skip_bad: SkipBad = False,
    jobs: Jobs = -1,
    no_report: NoReport = False,
) -> None:
    """Score new outlines, or cluster new rows, with a saved model."""
    from bayes_contour.workflows import applying, run

    reading = {"curve": curve, "all_objects": all_objects, "skip_bad": skip_bad}
    applying.apply(model, inputs, run.Options(out, _say, jobs=jobs, report=not no_report), reading)


@app.command()
def sample(
    model: Saved,
    out: Out,
    draws: Draws = 1000,
    chains: Chains = 4,
    seed: Seed = 0,
    jobs: Jobs = -1,
    no_report: NoReport = False,
) -> None:
    """Sample the posterior of a saved model."""
    from bayes_contour.workflows import run, sampling

    sampling.sample_saved(model, run.Options(out, _say, seed, jobs, not no_report, (draws, chains)))


def _say(line: str) -> None:
    print(line, flush=True)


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
