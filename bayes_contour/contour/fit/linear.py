"""Fitting PCM."""

import numpy as np

from bayes_contour.contour.curves import as_complex
from bayes_contour.contour.fit import start
from bayes_contour.contour.fit.mode_count import count_modes
from bayes_contour.contour.fit.outline_fit import posterior_scores, residuals_at
from bayes_contour.contour.fit.stages import Learnt, Options, Study, linear_model, optimise
from bayes_contour.contour.model.density import batches
from bayes_contour.errors import InputError

MOST_COMPONENTS = 50
ENOUGH_WHOLE = 10  # whole outlines, to count the modes without the broken ones
LEAST_CAUGHT, COARSEST_BASIS = 0.7, 12


def learn(study: Study, options: Options) -> Learnt:
    """On ragged outlines, such as cells, fine modes chase the detail and leave the shape to the correlated
    noise. The basis is then made coarser, for as long as that brings the fitted curves nearer the points.
    """
    best, caught, misfit = _learn_with(study, options, options.n_basis)
    coarsest = max(COARSEST_BASIS, 0 if options.n_components == "auto" else int(options.n_components))
    while options.n_basis == "auto" and caught < LEAST_CAUGHT and len(best[1].curves) > coarsest:
        size = max(len(best[1].curves) // 3, coarsest)
        coarser, caught, coarser_misfit = _learn_with(study, options, size)
        if coarser_misfit >= misfit:
            break
        best, misfit = coarser, coarser_misfit
    return best


def _learn_with(study: Study, options: Options, size: int | str) -> tuple[Learnt, float, float]:
    """Also how much the scores explain of what as many principal components would, and the squared misfit."""
    observed, model = study.observed, linear_model(study, options, 1, size)
    curves, poses = start.own_curves(model, observed, options.n_jobs)
    chosen = start.trusted(observed, model.closed, min(ENOUGH_WHOLE, len(curves) // 2 + 1))
    drawn = model.drawing[::2] @ curves[chosen]
    if options.n_components == "auto":
        noise = np.mean((study.noise**2 / observed.counts)[chosen]) * drawn.shape[1]
        count = count_modes(as_complex(drawn), noise)
    elif (count := int(options.n_components)) > (most := min(MOST_COMPONENTS, curves.shape[1])):
        raise InputError(f"n_components is {count}, above the limit of {most} for these outlines.")
    model = linear_model(study, options, count, size)
    learnt = optimise(model, observed, start.linear_fit(model, observed, curves, poses), options)
    scores, misfit = posterior_scores(model, observed, learnt[1]), 0.0
    for part in batches(len(scores)):
        features = model.latent.features(scores[part])
        misfit += (residuals_at(model, observed.take(part), learnt[1].take(part), features)[chosen[part]] ** 2).sum()
    centred = (drawn - drawn.mean(axis=0)).reshape(len(drawn), -1)
    explained = ((np.linalg.qr(scores[chosen])[0].T @ centred) ** 2).sum()
    return learnt, explained / (np.linalg.svdvals(centred)[:count] ** 2).sum(), misfit
