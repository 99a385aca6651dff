"""Outlines under a model that does not change: new ones, and those that a fit did not learn from."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from joblib import effective_n_jobs

from bayes_contour import parallel
from bayes_contour.arrays import Flags, Floats, Indices, batches
from bayes_contour.contour.fit import belonging, completion, prediction
from bayes_contour.contour.fit.completion import Completion
from bayes_contour.contour.fit.describe import FittedBatch, alignment_rows
from bayes_contour.contour.fit.gathering import Gathered, Rows
from bayes_contour.contour.fit.own_parameters import fit_from_search
from bayes_contour.contour.model.structure import Fit, Model
from bayes_contour.contour.planar import as_complex
from bayes_contour.contour.record import Alignment, ContourRecord
from bayes_contour.contour.search import broken, given, study
from bayes_contour.contour.search.breaks import damage
from bayes_contour.contour.search.broken import Placer
from bayes_contour.contour.search.outliers import Screen
from bayes_contour.contour.search.placing import Placed
from bayes_contour.contour.search.shapes import learn_shapes
from bayes_contour.contour.search.template import Template
from bayes_contour.contour.search.working import observe
from bayes_contour.io.outlines import Outlines

BATCH = 128
MANY = 3000  # outlines that repay starting processes
MANY_FOR_TWO = 20_000  # or that do on two cores, where threads seldom wait for each other
MANY_SUSPECT = 100  # or if they may be damaged

type Describer = Callable[[FittedBatch], Rows]


class Trained(NamedTuple):
    """All of a record that is not about its training outlines. It is what goes to a worker."""

    template: Template
    screen: Screen | None
    model: Model
    fit: Fit  # of no specimens
    typical: Floats


def fit_placed(outlines: Outlines, placed: list[Placed], outlier: Flags, trained: Trained, describe: Describer) -> Rows:
    observed, arcs = observe(placed, trained.template)
    fit = fit_from_search(trained.model, observed, trained.fit, trained.typical)
    return describe(
        FittedBatch(outlines, placed, outlier, observed, arcs, fit, trained.model, trained.template, trained.typical)
    )


def _fit_batch(outlines: Outlines, trained: Trained, damaged: bool, using: Placer | None, describe: Describer) -> Rows:
    template = trained.template
    traces = given.traces(outlines, template.closed)
    placed = study.place_new(traces, outlines.partial, ~outlines.partial & damaged, template, using, 1)
    given.check_order(placed, template, outlines.names)
    outlier = study.flag_outliers(placed, trained.screen, template.closed)
    return fit_placed(outlines, placed, outlier, trained, describe)


def repays_processes(count: int, damaged: bool, n_jobs: int | None) -> bool:
    many = MANY if effective_n_jobs(n_jobs) > 2 else MANY_FOR_TWO
    return count > (MANY_SUSPECT if damaged else many)


def fit_new(
    outlines: Outlines,
    places: Indices,
    into: Gathered,
    trained: Trained,
    damaged: bool,
    describe: Describer,
    n_jobs: int | None,
) -> None:
    """Search and fit the outlines, and put what `describe` says of them at their `places`."""
    outlines = given.with_known_landmarks(outlines, trained.template.marks.names)
    using = broken.placer(trained.template) if damaged or outlines.partial.any() else None
    slices = batches(len(outlines), BATCH)
    tasks = [(outlines[batch], trained, damaged, using, describe) for batch in slices]
    lengthy = repays_processes(len(outlines), damaged, n_jobs)
    parallel.stream(
        _fit_batch, tasks, lambda k, rows: into.put(places[slices[k]], rows), n_jobs, "Aligning outlines", lengthy
    )


def _rows(record: ContourRecord, outlines: Outlines, damaged: bool, describe: Describer, n_jobs: int | None) -> Rows:
    gathered = Gathered(len(outlines))
    trained = Trained(record.template, record.screen, record.model, record.fit.take(slice(0)), record.typical)
    fit_new(outlines, np.arange(len(outlines)), gathered, trained, damaged, describe, n_jobs)
    return gathered.rows


def align(record: ContourRecord, outlines: Outlines, damaged: bool, n_jobs: int | None) -> Alignment:
    rows = _rows(record, outlines, damaged, alignment_rows, n_jobs)
    if record.screen is None:
        rows["outlier"] |= belonging.fit_poorly(rows["misfit"], record.alignment.misfit)
    return Alignment(**rows)


def _density_rows(batch: FittedBatch) -> Rows:
    return {"log_density": prediction.log_densities(batch.model, batch.observed, batch.fit)}


def log_likelihoods(record: ContourRecord, outlines: Outlines, damaged: bool, n_jobs: int | None) -> Floats:
    return _rows(record, outlines, damaged, _density_rows, n_jobs)["log_density"]


def _restore(one: Outlines, using: Placer, draws: int, seed: np.random.SeedSequence) -> completion.Restored:
    found = study.placements(given.traces(one, using.shapes.closed)[0], one.partial[0], using)
    given.check_order([broken.as_placed(found, using)], using.template, one.names)
    return completion.restore(found, one.partial[0], using, draws, seed)


def _fitted_placer(record: ContourRecord) -> Placer:
    """With the shapes of the fit's own corresponded points, for outlines that are expected to be broken."""
    aligned = record.alignment
    members = aligned.seen.all(axis=1) & ~aligned.outlier
    template = record.template
    if members.sum() >= study.FEWEST_WHOLE:
        template = replace(template, shapes=learn_shapes(as_complex(aligned.points[members]), template.closed))
    return broken.placer(template)._replace(costs=damage.EXPECTED)


def complete(record: ContourRecord, outlines: Outlines, draws: int, seed: int, n_jobs: int | None) -> Completion:
    outlines = given.with_known_landmarks(outlines, record.template.marks.names)
    with parallel.single_threaded_blas():
        using = _fitted_placer(record)
    seeds = np.random.SeedSequence(seed).spawn(len(outlines))
    tasks = [(outlines[n : n + 1], using, draws, seeds[n]) for n in range(len(outlines))]
    return completion.assemble(outlines.names, parallel.run(_restore, tasks, n_jobs, "Restoring outlines"))
