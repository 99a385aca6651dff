"""The commands that read outlines and pictures."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bayes_contour.cli.options import (
    AllObjects,
    Chains,
    Components,
    Curve,
    Draws,
    Inputs,
    Jobs,
    NoReport,
    Out,
    Sample,
    Saved,
    Seed,
    SkipBad,
    say,
)
from bayes_contour.errors import InputError

commands = typer.Typer()


class Model(StrEnum):
    pcm = "pcm"
    npcm = "npcm"


@commands.command()
def demo(out: Out = Path("bayes-contour-demo"), seed: Seed = 0, jobs: Jobs = -1, no_report: NoReport = False) -> None:
    """Fit simulated outlines, to see what a report holds."""
    from bayes_contour.workflows import run, shapes

    shapes.demo(run.Options(out, say, seed, jobs, not no_report))


@commands.command()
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
        run.Options(out, say, seed, jobs, not no_report, (draws, chains) if sample else None),
        reading={"curve": curve, "all_objects": all_objects, "skip_bad": skip_bad},
        kind=model.value,
        paper=paper,
        settings=settings,
        labels=None if labels is None or group is None else (labels, group),
    )


@commands.command()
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

    workflow.segment_picture(image, segments, run.Options(out, say, seed, jobs, not no_report))


@commands.command()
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
    applying.apply(model, inputs, run.Options(out, say, jobs=jobs, report=not no_report), reading)
