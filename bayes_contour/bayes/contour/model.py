"""`to_pymc()` for PCM and NPCM: the optimiser's own model."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_contour.bayes import priors as shared
from bayes_contour.bayes.contour import priors
from bayes_contour.bayes.contour.data import ContourData
from bayes_contour.bayes.contour.distributions import LinearContour, NonlinearContour
from bayes_contour.bayes.starting import starting_at
from bayes_contour.contour.model.density import pin_precision
from bayes_contour.contour.model.priors import SHARES
from bayes_contour.contour.posterior.reporting import DIMENSIONS
from bayes_contour.contour.record import ContourRecord


def _curve_prior(sd: Any, roughness: np.ndarray) -> Any:
    """A zero-mean prior, flat if `sd` is infinite, with `roughness` for the precision of its last axis."""
    if np.isinf(sd).any():
        return pm.Flat.dist
    root = np.multiply.outer(sd, np.linalg.cholesky(np.linalg.inv(roughness)))
    return partial(pm.MvNormal.dist, np.zeros(len(roughness)), chol=root)


def to_pymc(record: ContourRecord, given: Mapping[str, Any] | None = None) -> pm.Model:
    data, fixed, fit = ContourData(record), record.model, record.fit
    defaults = priors.built_in(fixed, fit.noise._fields)
    if fixed.published:
        defaults["noise_sd"] = pm.HalfFlat.dist()
        del defaults["noise_correlation"]
    starts = fit.noise._asdict() | {name: getattr(fit, name) for name in priors.OWN}
    with pm.Model(coords=data.coords) as model:
        mean, modes = (
            starting_at(start, name, DIMENSIONS[name], _curve_prior(sd, data.roughness))
            for name, start, sd in (
                ("mean_coefficients", data.mean, fixed.curve_sd[0]),
                ("mode_coefficients", data.modes, fixed.curve_sd[1:, None]),
            )
        )
        free = starts | {
            "rotations": pm.Uniform("rotations", fit.rotations - np.pi, fit.rotations + np.pi, dims="specimen")
        }
        for name, prior in priors.resolve(record, defaults, given).items():
            transform = None if name in priors.OWN else shared.Bound(prior, name in SHARES)
            start = starts[name]
            if name in (given or {}) and not np.isfinite(shared.log_density(prior, np.array(start))).all():
                start = np.median(shared.draw(prior, 100, np.random.default_rng(0)), axis=0)
            copies = partial(lambda prior, shape: shared.resized(prior, shape), prior)
            free[name] = starting_at(start, name, DIMENSIONS.get(name), copies, transform)
        poses = pt.concatenate([pt.stack([free["shifts"], free["rotations"]], axis=1), free["translations"]], axis=1)
        if record.observed.pinned.any():
            own = pt.concatenate([free["warps"], poses], axis=1)
            pm.Potential(
                "landmarks", -(own[:, None] * pin_precision(fixed, record.observed) * own[..., None]).sum() / 2
            )
        (LinearContour if fixed.latent.linear else NonlinearContour)(
            "outlines", data, mean, modes, free["warps"], poses, **{name: free[name] for name in fit.noise._fields},
            longest_misfit=fixed.priors.longest_misfit, observed=data.points, dims=("specimen", "working_point", "xy"),
        )  # fmt: skip
    return model
