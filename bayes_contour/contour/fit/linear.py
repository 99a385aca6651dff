"""Fitting PCM."""

import numpy as np

from bayes_contour.contour.curves import as_complex
from bayes_contour.contour.fit import start
from bayes_contour.contour.fit.mode_count import count_modes
from bayes_contour.contour.fit.stages import Learnt, Options, Study, linear_model, optimise
from bayes_contour.errors import InputError

MOST_COMPONENTS = 50
ENOUGH_WHOLE = 10  # whole outlines, to count the modes without the broken ones


def learn(study: Study, options: Options) -> Learnt:
    observed, model = study.observed, linear_model(study, options, 1, options.n_basis)
    curves, poses = start.own_curves(model, observed, options.n_jobs)
    chosen = start.trusted(observed, model.closed, min(ENOUGH_WHOLE, len(curves) // 2 + 1))
    drawn = model.drawing[::2] @ curves[chosen]
    if options.n_components == "auto":
        noise = np.mean((study.noise**2 / observed.counts)[chosen]) * drawn.shape[1]
        count = count_modes(as_complex(drawn), noise)
    elif (count := int(options.n_components)) > (most := min(MOST_COMPONENTS, curves.shape[1])):
        raise InputError(f"n_components is {count}, above the limit of {most} for these outlines.")
    model = linear_model(study, options, count, options.n_basis)
    return optimise(model, observed, start.linear_fit(model, observed, curves, poses), options)
