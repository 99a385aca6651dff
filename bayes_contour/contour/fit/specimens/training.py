"""A whole fit of such specimens, and new ones under it."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from bayes_contour import parallel, progress
from bayes_contour.arrays import Flags, Floats, Indices, batches
from bayes_contour.contour.fit import belonging, prediction
from bayes_contour.contour.fit.applying import BATCH, MANY
from bayes_contour.contour.fit.gathering import Gathered, Rows
from bayes_contour.contour.fit.own_parameters import fit_from_search, levenberg_marquardt
from bayes_contour.contour.fit.specimens import describe, frames, observing
from bayes_contour.contour.fit.specimens.chips import ChipFinders
from bayes_contour.contour.fit.specimens.describe import FittedSpecimens
from bayes_contour.contour.fit.specimens.sizing import size_factors
from bayes_contour.contour.fit.stages import FitOptions, Learner, Learnt, optimise
from bayes_contour.contour.fit.training import in_standard_frame
from bayes_contour.contour.joint.placing import FEWEST_WHOLE
from bayes_contour.contour.model.observed import Observed, WorkingPoints
from bayes_contour.contour.model.structure import Fit, Model
from bayes_contour.contour.record import Alignment, AnyTemplate, ContourRecord
from bayes_contour.contour.search import study
from bayes_contour.io.outlines import Outlines
from bayes_contour.io.specimens import Specimens, as_specimens

FEW_RESIZED = 0.2  # a share of the specimens whose new sizes would hardly move the curves

type Describer = Callable[[FittedSpecimens], Rows]


class SpecimenModel(NamedTuple):
    """All of a record that is not about its training specimens. It is what goes to a worker."""

    templates: tuple[AnyTemplate, ...]
    view_sizes: Floats
    model: Model
    fit: Fit  # of no specimens
    typical: Floats
    finders: ChipFinders | None  # if chips are looked for

    @classmethod
    def of(cls, record: ContourRecord, damaged: bool) -> "SpecimenModel":
        fit = record.fit.take(slice(0))
        chipped = bool(record.alignment.chipped.any())
        finders = frames.chip_finders(record.specimens, record.templates, chipped) if damaged else None
        return cls(record.templates, record.view_sizes, record.model, fit, record.typical, finders)


def _placed(
    specimens: Specimens, templates: tuple[AnyTemplate, ...], finders: ChipFinders | None
) -> list[frames.Found]:
    pairs = zip(frames.views_of(specimens), templates, strict=True)
    return [frames.place_view(view, len(specimens), template, finders) for view, template in pairs]


def _fitted(specimens: Specimens, views: list[frames.Found], trained: SpecimenModel) -> FittedSpecimens:
    searched = observing.gather_views(views, trained.templates, trained.view_sizes, specimens.same_unit)
    observed, arcs = observing.observe(searched, trained.templates, specimens.n_axes)
    fit = fit_from_search(trained.model, observed, trained.fit, trained.typical)
    return FittedSpecimens(specimens, searched, observed, arcs, fit, trained.model, trained.typical)


def _fit_views(specimens: Specimens, views: list[frames.Found], trained: SpecimenModel) -> FittedSpecimens:
    found = _fitted(specimens, views, trained)
    factors = size_factors(trained.model, found.observed, found.fit)
    return found if (factors == 1).all() else _fitted(specimens, observing.resized(views, factors), trained)


def fit_specimens(specimens: Specimens, trained: SpecimenModel) -> FittedSpecimens:
    """Of specimens that are `frames.conformed` to the model."""
    return _fit_views(specimens, _placed(specimens, trained.templates, trained.finders), trained)


def _described(specimens: Specimens, trained: SpecimenModel, describer: Describer) -> Rows:
    return describer(fit_specimens(specimens, trained))


def _fit_new(
    specimens: Specimens,
    places: Indices,
    into: Gathered,
    trained: SpecimenModel,
    describer: Describer,
    n_jobs: int | None,
) -> None:
    slices = batches(len(specimens), BATCH)
    tasks = [(specimens[batch], trained, describer) for batch in slices]
    lengthy = len(specimens) * len(specimens.parts) > MANY
    parallel.stream(
        _described, tasks, lambda k, rows: into.put(places[slices[k]], rows), n_jobs, "Aligning specimens", lengthy
    )


def _training_rows(batch: FittedSpecimens) -> Rows:
    rows = describe.specimen_rows(batch) | {"own": batch.fit.own}
    for k, (working, arcs) in enumerate(zip(batch.observed.parts, batch.arcs, strict=True)):
        rows |= {f"{name} {k}": array for name, array in working._asdict().items()} | {f"arcs {k}": arcs}
    return rows


def _sample(specimens: Specimens, most: int | None, seed: int) -> Indices:
    """The specimens to learn from: at random, but those with a part that few have first."""
    drawn = np.random.default_rng(seed).permutation(len(specimens))
    present = np.array([specimens.present(part) for part in specimens.parts])
    rare = present[present.mean(axis=1) < 0.1].any(axis=0)
    return np.sort(drawn[np.argsort(~rare[drawn], kind="stable")][:most])


class _Taught(NamedTuple):
    learnt: Learnt
    trained: SpecimenModel
    rows: Rows  # of the specimens that it was learnt from


def _teach(
    chosen: Specimens,
    views: list[frames.Found],
    templates: tuple[AnyTemplate, ...],
    learn: Learner,
    options: FitOptions,
) -> _Taught:
    view_sizes = frames.usual_view_sizes(views)
    searched = observing.gather_views(views, templates, view_sizes, chosen.same_unit)
    observed, arcs = observing.observe(searched, templates, chosen.n_axes)
    learnt = learn(observed, observing.tracings(searched), options)
    if ((factors := size_factors(learnt.model, observed, learnt.fit)) != 1).any():
        searched = observing.gather_views(observing.resized(views, factors), templates, view_sizes, chosen.same_unit)
        observed, arcs = observing.observe(searched, templates, chosen.n_axes)
        resized = np.flatnonzero((factors != 1).any(axis=1))
        if len(resized) > FEW_RESIZED * len(factors):
            learnt = optimise(learnt.model, observed, learnt.fit, options)
        else:
            again = levenberg_marquardt(learnt.model, observed.take(resized), learnt.fit.take(resized), 20, 1e-3)
            learnt.fit.own[resized] = again.own
    learnt, typical = in_standard_frame(learnt, observed)
    rows = _training_rows(FittedSpecimens(chosen, searched, observed, arcs, learnt.fit, learnt.model, typical))
    trained = SpecimenModel(templates, view_sizes, learnt.model, learnt.fit.take(slice(0)), typical, None)
    return _Taught(learnt, trained, rows)


def _can_spare(chosen: Specimens, outlier: Flags, options: FitOptions) -> bool:
    members = chosen[~outlier]
    counts = [len(outlines) for outlines in members.parts.values()]
    counts += [np.isfinite(own.values[..., 0]).sum(axis=0).min() for own in members.points.values()]
    asked = 0 if options.n_components == "auto" else int(options.n_components)
    return len(members.parts) == len(chosen.parts) and min(counts) >= FEWEST_WHOLE and len(members) > asked


def _record(given: Outlines | Specimens, rows: Rows, loose: Flags, taught: _Taught) -> ContourRecord:
    learnt = taught.learnt
    numbers = range(len(learnt.model.parts))
    working = [WorkingPoints._make(rows[f"{name} {k}"] for name in WorkingPoints._fields) for k in numbers]
    observed = Observed.of(*working)
    observed.looseness[loose] = belonging.LOOSENESS
    rows["own"][loose, learnt.fit.layout.timing] = 0
    return ContourRecord(
        given=given,
        templates=taught.trained.templates,
        model=learnt.model,
        fit=replace(learnt.fit, own=rows["own"]),
        observed=observed,
        part_arcs=tuple(rows[f"arcs {k}"] for k in numbers),
        typical=taught.trained.typical,
        alignment=describe.alignment(rows, learnt.model, as_specimens(given)),
        trace=np.array(learnt.trace),
        converged=bool(learnt.converged),
        screen=None,
        view_sizes=taught.trained.view_sizes,
    )


def train(
    given: Outlines | Specimens,
    learn: Learner,
    closed: bool | str,
    rules: study.Rules,
    options: FitOptions,
    most: int | None,
    earlier: ContourRecord | None,
) -> ContourRecord:
    """Learn from at `most` so many of the specimens. With an `earlier` fit, its times are reused."""
    specimens = as_specimens(given) if earlier is None else frames.conformed(as_specimens(given), earlier.specimens)
    frames.check_study(specimens)
    sample = _sample(specimens, most, rules.seed)
    chosen = specimens[sample]
    outlier = np.zeros(len(specimens), bool)
    with parallel.single_threaded_blas():
        if earlier is None:
            with progress.step("Matching the curves"):
                found = [frames.search_view(view, len(chosen), closed, rules) for view in frames.views_of(chosen)]
            templates = tuple(template for template, _ in found)
            views = [view for _, view in found]
        else:
            templates = earlier.templates
            views = _placed(chosen, templates, SpecimenModel.of(earlier, rules.damaged).finders)
        with progress.step("Fitting the model"):
            taught = _teach(chosen, views, templates, learn, options)
            outlier[sample] = odd = belonging.find_outliers(taught.learnt.model, taught.rows["points"])
            if odd.any() and rules.drop_outliers and _can_spare(chosen, odd, options):
                taught = _teach(chosen[~odd], [list(compress(view, ~odd)) for view in views], templates, learn, options)
                sample = sample[~odd]
    gathered = Gathered(len(specimens))
    gathered.put(sample, taught.rows)
    loose = np.zeros(len(specimens), bool)
    if len(rest := np.setdiff1d(np.arange(len(specimens)), sample)):
        finders = frames.chip_finders(chosen, templates, chipped=True) if rules.damaged else None
        _fit_new(
            specimens[rest], rest, gathered, taught.trained._replace(finders=finders), _training_rows, rules.n_jobs
        )
        outlier[rest] |= belonging.new_outliers(
            taught.learnt.model, taught.rows["points"], gathered.rows["points"][rest]
        )
        loose[rest] = outlier[rest]
    kept = specimens if isinstance(given, Specimens) else next(iter(specimens.parts.values()))
    return _record(kept, gathered.rows | {"outlier": outlier}, loose, taught)


def rows_of_new(record: ContourRecord, new: Specimens, damaged: bool, describer: Describer, n_jobs: int | None) -> Rows:
    gathered = Gathered(len(new))
    conformed = frames.conformed(new, record.specimens)
    _fit_new(conformed, np.arange(len(new)), gathered, SpecimenModel.of(record, damaged), describer, n_jobs)
    return gathered.rows


def align(record: ContourRecord, new: Specimens, damaged: bool, n_jobs: int | None) -> Alignment:
    rows = rows_of_new(record, new, damaged, describe.specimen_rows, n_jobs)
    members = record.alignment.points[~record.alignment.outlier]
    rows["outlier"] = belonging.new_outliers(record.model, members, rows["points"])
    return describe.alignment(rows, record.model, record.specimens)


def align_as_stated(record: ContourRecord, chosen: Indices, frame: int, stated: Floats) -> Alignment:
    """Some of the fit's own whole specimens, whose curves in one frame are `stated` a start and a direction."""
    specimens = frames.conformed(record.specimens[chosen], record.specimens)
    each = enumerate(zip(frames.views_of(specimens), record.templates, strict=True))
    views = [frames.place_view(view, len(chosen), own, None, stated if k == frame else None) for k, (view, own) in each]
    rows = describe.specimen_rows(_fit_views(specimens, views, SpecimenModel.of(record, damaged=False)))
    return describe.alignment(rows | {"outlier": np.zeros(len(chosen), bool)}, record.model, record.specimens)


def _density_rows(batch: FittedSpecimens) -> Rows:
    return {"log_density": prediction.log_densities(batch.model, batch.observed, batch.fit)}


def log_likelihoods(record: ContourRecord, new: Specimens, damaged: bool, n_jobs: int | None) -> Floats:
    return rows_of_new(record, new, damaged, _density_rows, n_jobs)["log_density"]
