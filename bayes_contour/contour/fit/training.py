"""A whole fit: search, learn from the outlines that belong, and fit the others to the result."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from bayes_contour import parallel, progress
from bayes_contour.arrays import Floats, Indices, batches
from bayes_contour.contour.fit import applying, belonging
from bayes_contour.contour.fit.describe import FittedBatch, alignment_rows, input_arc
from bayes_contour.contour.fit.gathering import Gathered, Rows
from bayes_contour.contour.fit.stages import FitOptions, Learner, Learnt, Tracing
from bayes_contour.contour.model import frame
from bayes_contour.contour.model.likelihood import posterior_scores
from bayes_contour.contour.model.observed import Observed, WorkingPoints
from bayes_contour.contour.record import Alignment, ContourRecord
from bayes_contour.contour.search import given, study
from bayes_contour.contour.search.detail import detailed_share
from bayes_contour.contour.search.template import Template
from bayes_contour.contour.search.working import LONGEST_GAP, observe
from bayes_contour.io.outlines import Outlines


def _sample(outlines: Outlines, most: int | None, seed: int) -> Indices:
    """The outlines to learn from: at random, but those with landmarks first."""
    drawn = np.random.default_rng(seed).permutation(len(outlines))
    marked = np.isfinite(outlines.landmarks).any(axis=(1, 2))
    return np.sort(drawn[np.argsort(~marked[drawn], kind="stable")][:most])


def in_standard_frame(learnt: Learnt, observed: Observed) -> tuple[Learnt, Floats]:
    """The fit in the input's orientation and, for PCM, on its principal axes; and the features of its mean."""
    model = learnt.model
    fit = frame.in_input_orientation(model, observed, learnt.fit)
    scores = posterior_scores(model, observed, fit)
    if model.latent.linear:
        return learnt._replace(fit=frame.on_principal_axes(model, fit, scores)), np.eye(model.latent.n_features)[0]
    return learnt._replace(fit=fit), model.latent.features(scores).mean(axis=0)


def _training_rows(batch: FittedBatch) -> Rows:
    """What a record keeps of each training outline."""
    (working,) = batch.observed.parts
    rows = alignment_rows(batch) | {f"working_{name}": array for name, array in working._asdict().items()}
    rows["arcs"] = np.array([input_arc(one, arc) for one, arc in zip(batch.placed, batch.arcs, strict=True)])
    rows["own"] = batch.fit.own
    return rows


def train(
    outlines: Outlines,
    learn: Learner,
    rules: study.Rules,
    options: FitOptions,
    most: int | None,
    template: Template | None,
) -> ContourRecord:
    """Learn from at `most` so many of the outlines. With a `template`, that of another fit, its times are reused."""
    if template is not None:
        outlines = given.with_known_landmarks(outlines, template.marks.names)
    sample = _sample(outlines, most, rules.seed)
    rest = np.setdiff1d(np.arange(len(outlines)), sample)
    lengthy = applying.repays_processes(len(rest), rules.damaged, rules.n_jobs)
    with (
        parallel.single_threaded_blas(),
        parallel.starting_workers(applying.fit_placed, rules.n_jobs) if lengthy else nullcontext(),
    ):
        if template is None:
            searched = study.search_study(outlines[sample], rules)
        else:
            searched = study.search_with(template, outlines[sample], rules)
        template = searched.template
        asked = 0 if options.n_components == "auto" else int(options.n_components)
        left_out = searched.outlier & (rules.drop_outliers and (~searched.outlier).sum() > asked)
        kept = np.flatnonzero(~left_out)
        placed = [searched.placed[k] for k in kept]
        observed, arcs = observe(placed, template)
        blur = float(np.median([one.trace.blur for one in placed]))
        noise = np.array([one.trace.noise for one in placed])
        # Stiff warps would keep the errors with which coarse outlines are matched, and those tell how each was traced.
        coarse = np.quantile([len(one.trace.points) for one in placed], 0.25) * LONGEST_GAP < 1
        tracing = Tracing(template.domain, blur, noise, detailed=0.0 if coarse else detailed_share(template.detail))
        with progress.step("Fitting the model"):
            learnt, typical = in_standard_frame(learn(observed, [tracing], options), observed)
    trained = applying.Trained(template, searched.screen, learnt.model, learnt.fit.take(slice(0)), typical)

    def as_learnt(batch: slice) -> Rows:
        own = kept[batch]
        fitted = (observed.take(batch), arcs[batch], learnt.fit.take(batch), learnt.model, searched.template, typical)
        return _training_rows(FittedBatch(outlines[sample[own]], placed[batch], searched.outlier[own], *fitted))

    gathered = Gathered(len(outlines))
    slices = batches(len(kept), applying.BATCH)
    for batch, rows in zip(slices, parallel.in_threads(as_learnt, list(zip(slices)), rules.n_jobs), strict=True):
        gathered.put(sample[kept[batch]], rows)
    odd = [np.flatnonzero(left_out)[batch] for batch in batches(len(sample) - len(kept))]
    tasks = [
        (outlines[sample[own]], [searched.placed[k] for k in own], left_out[own], trained, _training_rows)
        for own in odd
    ]
    for own, rows in zip(odd, parallel.run(applying.fit_placed, tasks, rules.n_jobs), strict=True):
        gathered.put(sample[own], rows)
    applying.fit_new(outlines[rest], rest, gathered, trained, rules.damaged, _training_rows, rules.n_jobs)
    return _record(outlines, gathered.rows, sample[kept], trained, learnt)


def _record(
    outlines: Outlines, rows: Rows, learnt_from: Indices, trained: applying.Trained, learnt: Learnt
) -> ContourRecord:
    observed = Observed.of(WorkingPoints._make(rows.pop(f"working_{name}") for name in WorkingPoints._fields))
    fit = replace(learnt.fit, own=rows.pop("own"))
    loose = rows["outlier"].copy()
    loose[learnt_from] = False
    observed.looseness[loose] = belonging.LOOSENESS
    fit.own[loose, fit.layout.timing] = 0
    return ContourRecord(
        given=outlines,
        templates=(trained.template,),
        model=learnt.model,
        fit=fit,
        observed=observed,
        part_arcs=(rows.pop("arcs"),),
        typical=trained.typical,
        alignment=Alignment(**rows),
        trace=np.array(learnt.trace),
        converged=bool(learnt.converged),
        screen=trained.screen,
    )
