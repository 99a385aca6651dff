"""The `fit` and `demo` commands."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bayes_contour.errors import InputError
from bayes_contour.estimators.loading import estimator_class
from bayes_contour.io.labels import read_labels
from bayes_contour.io.read import collect, find_files, gather, read_specimens
from bayes_contour.io.specimen import Specimen
from bayes_contour.io.write import point_table, write_table
from bayes_contour.report import shape_report
from bayes_contour.report.words import count
from bayes_contour.workflows import questions
from bayes_contour.workflows.alignments import describe_model, flagged_names, warn_of_flags, write_alignment
from bayes_contour.workflows.run import Options, Run, name_of, running
from bayes_contour.workflows.sampling import add_posterior


def demo(options: Options) -> None:
    from bayes_contour.datasets import box_bumps

    with running("demo", "A shape model of noisy box-bumps", [], options) as run:
        outlines = box_bumps(n=20, noise=0.15, random_state=options.seed)
        run.tell(f"Simulated {len(outlines)} noisy boxes, each with a bump at a different place along its top.")
        write_table(run.folder / "outlines.csv", point_table(outlines.names, outlines).drop(columns="point"))
        model = estimator_class("pcm")(closed=True, random_state=options.seed, n_jobs=options.jobs)
        _fit(
            run,
            model,
            list(map(Specimen, outlines.names, outlines)),
            paper=False,
            groups=None,
            column="",
            ask_size=False,
        )


def fit(
    sources: Sequence[str],
    options: Options,
    *,
    reading: dict[str, Any],
    kind: str,
    paper: bool,
    settings: dict[str, Any],
    labels: tuple[Path, str] | None,
) -> None:
    label_files = [labels[0]] if labels else []
    files = [file for file in find_files(sources) if file.resolve() not in map(Path.resolve, label_files)]
    if not files:
        raise InputError(f"{', '.join(sources)}: it holds the labels and no outlines.")
    with running("fit", f"A shape model of {name_of(files)}", files + label_files, options) as run:
        with run.busy("Reading"):
            specimens = collect(read_specimens(files, **reading))
        lengths = sorted(len(one.points) for one in specimens if one.points is not None)
        points = f"{lengths[0]:,}" + (f" to {lengths[-1]:,}" if lengths[-1] > lengths[0] else "")
        run.tell(f"Read {count(len(specimens), 'outline')} of {points} points from {name_of(files)}.")
        groups = read_labels(*labels, [one.name for one in specimens]) if labels else None
        run.summary["reading"] = reading

        estimator = estimator_class(kind)
        model = (estimator.paper if paper else estimator)(**settings, random_state=options.seed, n_jobs=options.jobs)
        try:
            _fit(
                run,
                model,
                specimens,
                paper=paper,
                groups=groups,
                column=labels[1] if labels else "",
                ask_size=True,
            )
        except InputError as error:
            raise InputError(f"{name_of(files)}: {error}") from None


def _fit(
    run: Run,
    model: Any,
    specimens: list[Specimen],
    *,
    paper: bool,
    groups: list[str | None] | None,
    column: str,
    ask_size: bool,
) -> None:
    with run.busy("Fitting"):
        model.fit(gather(specimens))
    describe_model(run, model, paper)
    model.save(run.folder / "model.nc")
    notes = write_alignment(run.folder, specimens, model.alignment_)
    warn_of_flags(run, flagged_names(model.alignment_), len(specimens))

    with run.busy("Testing"):
        findings = shape_report.Findings(groups, column)
        if groups is not None:
            questions.ask_groups(run, model, findings)
        if ask_size:
            questions.ask_size(run, model, findings)
    if run.page:
        with run.busy("Drawing"):
            shape_report.add_model(run.page, model, findings)
    add_posterior(run, model)
    if run.page:
        shape_report.add_specimens(run.page, model, notes)
        shape_report.add_methods(run.page, model, paper, findings, run.options.sampling)
