"""Each outline's scores, warp and pose as PyTensor graphs over coordinates in which NUTS mixes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayes_contour import parallel
from bayes_contour.arrays import Floats
from bayes_contour.contour.posterior import geometry
from bayes_contour.contour.posterior.geometry import Centre
from bayes_contour.contour.posterior.population import WALL_SD
from bayes_contour.errors import InputError

MOST_OUTLINES, MOST_COMPONENTS = 1000, 20


def prepare(estimator: Any, covariates: Floats) -> tuple[Centre, dict[str, np.ndarray]]:
    """A point near the mode, and the arrays that `latents` reads, with `hyper_origin` and `hyper_axes`."""
    scores, observed = estimator.scores_, estimator.record_.observed
    count, spare = len(scores), len(scores) - covariates.shape[1]
    if count > MOST_OUTLINES:
        raise InputError(
            f"Sampling is limited to {MOST_OUTLINES:,} outlines, and there are {count:,}. Fit a random subset."
        )
    if scores.shape[1] > MOST_COMPONENTS:
        raise InputError(f"Sampling is limited to {MOST_COMPONENTS} components, and the fit has {scores.shape[1]}.")
    if spare <= scores.shape[1]:
        raise InputError(f"{count} outlines are too few for a posterior with {scores.shape[1]} components. Fit fewer.")
    with parallel.single_threaded_blas():
        model, fit = geometry.as_default_splines(estimator.record_.model, observed, estimator.record_.fit, scores)
        if model.latent.linear:
            left, _, right = np.linalg.svd(scores - covariates @ np.linalg.lstsq(covariates, scores)[0], False)
            scores = np.sqrt(count) * left @ right
        centre = Centre(model, replace(fit, own=fit.own * model.free), scores, covariates)
        centre, hyper_origin, hyper_axes = geometry.settle(centre, observed)
        roots, directions, stretch = geometry.whitening(centre, observed)
    return centre, {
        "origin": np.hstack([scores, centre.fit.own]),
        "roots": roots,
        "directions": directions,
        "stretch": stretch,
        "own_precision": geometry.own_precision(model),
        "score_prior": np.array([spare, 0.0] if model.latent.linear else [0.0, WALL_SD**-2]),
        "hyper_origin": hyper_origin,
        "hyper_axes": hyper_axes,
    }


def latents(offsets: Any, arrays: Mapping[str, Any]) -> tuple[Any, Any, Any]:
    """Scores (N, L), own parameters (N, Q + 4), and the log prior of the flat vector `offsets`.

    With their mean and spread pinned, PCM's N(0, I) scores are a uniformly random L-plane, whose density in this
    chart is a power of det Z'Z. NPCM's are uniform between soft walls. A pinned direction is a standard normal
    that nothing else sees. Arrays may be NumPy's or tensors; only the prior needs the latter.
    """
    along, origin = offsets @ arrays["directions"], arrays["origin"]
    white = offsets + arrays["directions"] @ ((arrays["stretch"] - 1) * along)
    values = origin + (arrays["roots"] * white.reshape((origin.shape[0], 1, origin.shape[1]))).sum(axis=-1)
    split = origin.shape[1] - arrays["own_precision"].shape[0]
    scores, own = values[:, :split], values[:, split:]
    if isinstance(offsets, np.ndarray):
        return scores, own, None
    squares = (
        (own**2 * arrays["own_precision"]).sum()
        + (along**2 * pt.eq(arrays["stretch"], 0)).sum()
        + arrays["score_prior"][0] * 2 * pt.log(pt.diagonal(pt.linalg.cholesky(scores.T @ scores))).sum()
        + arrays["score_prior"][1] * (pt.maximum(abs(scores) - 1, 0) ** 2).sum()
    )
    return scores, own, -squares / 2


def score_features(scores: Any, centres: Any, width: Any) -> Any:
    """`Latent.features`, without the column of ones."""
    squares = ((scores[:, None, :] - centres) ** 2).sum(axis=-1)
    return pt.concatenate([scores, pt.exp(-squares / (2 * width**2))], axis=1)
