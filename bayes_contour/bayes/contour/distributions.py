"""The contour likelihoods as PyMC distributions, each added to a model in one call."""

import traceback
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters

from bayes_contour.arrays import Floats
from bayes_contour.bayes.contour.data import ContourData
from bayes_contour.bayes.contour.ops import CollapsedLikelihood, Likelihood
from bayes_contour.contour.model import simulate
from bayes_contour.contour.model.density import Fit
from bayes_contour.contour.model.latent import Latent
from bayes_contour.contour.model.noise import Chain, Smooth
from bayes_contour.contour.posterior import collapsed, iterative
from bayes_contour.errors import InputError


def _parameters(**given: tuple[Any, tuple[int | None, ...]]) -> list[Any]:
    """Tensors of doubles, refused if their shapes are known to be wrong, and checked on use if not."""
    tensors = []
    for name, (value, shape) in given.items():
        tensor = pt.as_tensor_variable(value).astype("float64")
        known = zip(tensor.type.shape, shape, strict=False)
        if tensor.ndim != len(shape) or any(None not in pair and pair[0] != pair[1] for pair in known):
            raise InputError(f"{name} must have shape {shape}, not {tensor.type.shape}.")
        tensors.append(pt.specify_shape(tensor, shape) if shape else tensor)
    return tensors


def _own_and_noise(data: ContourData, warps: Any, poses: Any, **noise: Any) -> list[Any]:
    given = {name: value for name, value in noise.items() if value is not None}
    if tuple(given) not in (Chain._fields, Smooth._fields):
        raise InputError("Give noise_sd, with either noise_correlation or both tracing_share and misfit_length.")
    shaped = {name: (value, ()) for name, value in given.items()}
    own = _parameters(warps=(warps, data.warps.shape), poses=(poses, data.poses.shape))
    return [pt.as_tensor_variable(data.points), *own, pt.stack(_parameters(**shaped))]


def _checked(logp: Any, noise: Any) -> Any:
    message = "noise_sd, misfit_length > 0; 0 <= noise_correlation, tracing_share < 1"
    return check_parameters(logp, noise[::2] > 0, noise[1] >= 0, noise[1] < 1, msg=message)


def _last(value: Any, ndim: int) -> Any:
    """Drop the leading axes of length one that PyMC adds to parameters."""
    return value[(0,) * (value.ndim - ndim)]


def _fit(curves: Floats, warps: Floats, poses: Floats, noise: Floats) -> Fit:
    return Fit(curves, np.hstack([warps, poses]), (Chain if len(noise) == 2 else Smooth)._make(noise))


def _predicting_from_a_posterior() -> bool:
    """PyMC asks for prior and posterior predictive draws alike, though they differ in what is integrated out."""
    frames = traceback.walk_stack(None)
    return any(frame.f_code.co_name == "sample_posterior_predictive" for frame, _ in frames)


class _ScoresIntegratedOut:
    _linear: bool

    def __new__(
        cls, name: str, data: ContourData, mean: Any, modes: Any, warps: Any, poses: Any, noise_sd: Any,
        noise_correlation: Any = None, *, tracing_share: Any = None, misfit_length: Any = None,
        longest_misfit: float = np.inf, **kwargs: Any,
    ) -> Any:  # fmt: skip
        model, observed = data._model, data._observed
        if not cls._linear and model.latent.linear:
            raise InputError("NonlinearContour needs the ContourData of an NPCM, which holds its grid.")
        mean, modes = _parameters(
            mean=(mean, data.mean.shape),
            modes=(modes, (None if cls._linear else len(data.modes), *data.mean.shape)),
        )
        grid = np.empty((0, 0)) if cls._linear else model.latent.grid
        limits = np.array([np.inf, np.inf] + [longest_misfit] * (misfit_length is not None))

        def logp(value: Any, curves: Any, _: Any, warps: Any, poses: Any, noise: Any) -> Any:
            splines, noise = pt.tensordot(model.curve_table, _last(curves, 3), 1), _last(noise, 1)
            fixed = pt.specify_shape(value, data.points.shape), *observed.arrays[1:], np.int64(model.closed), grid
            free = splines, warps @ model.warp_table.T, poses, pt.minimum(noise, limits)
            return _checked(Likelihood()(*fixed, *free)[0], noise)

        def random(curves: Floats, _: Floats, warps: Floats, poses: Floats, noise: Floats, rng: Any, size: Any) -> Any:
            fit = _fit(_last(curves, 3), warps, poses, _last(noise, 1))
            latent = Latent(fit.curves.shape[2] - 1) if cls._linear else model.latent
            return simulate.draw_points(model, observed, fit, simulate.draw_features(latent, len(warps), rng), rng)

        noise = {"noise_correlation": noise_correlation, "tracing_share": tracing_share, "misfit_length": misfit_length}
        return pm.CustomDist(
            name,
            pt.concatenate([mean[None], modes]).T,
            *_own_and_noise(data, warps, poses, noise_sd=noise_sd, **noise),
            logp=logp,
            random=random,
            signature="(k,x,u),(j,x),(q),(p),(s)->(j,x)",
            class_name=cls.__name__,
            **kwargs,
        )


class LinearContour(_ScoresIntegratedOut):
    """PCM's outlines with their N(0, I) scores integrated out: equation 13, with correlated residuals.

    `LinearContour(name, data, mean, modes, warps, poses, noise_sd, noise_correlation, observed=data.points)`

    `data` is a `ContourData`. `mean` is (2, K), `modes` (L, 2, K), `warps` (N, Q) and `poses` (N, 4). There is one
    log-density for each outline. NUTS mixes badly if curves and warps are both free; see `ContourRegression`.

    `noise_correlation` makes the residuals AR(1). For smooth misfit plus tracing noise, give `tracing_share` and
    `misfit_length` in its place. The density, but not the draws, then takes the length as at most `longest_misfit`.
    """

    _linear = True


class NonlinearContour(_ScoresIntegratedOut):
    """NPCM's outlines, summed over its grid of scores: equations 20 and 22.

    The arguments are `LinearContour`'s, with `modes` holding the (U, 2, K) columns of W.
    """

    _linear = False


class ContourRegression:
    """Outlines that are sums of unknown smooth curves weighted by `features`, with the curves integrated out.

    `ContourRegression(name, data, features, curve_sd, warps, poses, noise_sd, noise_correlation, observed=data.points)`

    `features` is (N, U). Curve u has a zero-mean Gaussian prior of precision `data.roughness / curve_sd[u] ** 2`;
    `curve_sd` may be one number. This is the form that mixes: take the features, warps and poses from
    `data.latent_variables()`, and the curves afterwards from `data.draw_curves`. It needs B-spline curves, and
    has AR(1) residuals and one log-density for all the outlines. `pm.sample_posterior_predictive` draws the curves
    given the observed outlines, and any other draw takes them from their prior.
    """

    def __new__(
        cls, name: str, data: ContourData, features: Any, curve_sd: Any, warps: Any, poses: Any, noise_sd: Any,
        noise_correlation: Any, **kwargs: Any,
    ) -> Any:  # fmt: skip
        model, observed = data._model, data._observed
        if model.published or not 5 <= len(model.penalty) == len(model.curve_table):
            raise InputError('ContourRegression needs a fit with method="map", basis="bspline" and n_basis >= 5.')
        (features,) = _parameters(features=(features, (len(data.points), None)))
        band, root = collapsed.penalty_band(model.penalty, model.closed), np.linalg.cholesky(model.penalty)

        def logp(value: Any, features: Any, curve_sd: Any, _: Any, warps: Any, poses: Any, noise: Any) -> Any:
            fixed = pt.specify_shape(value, data.points.shape), *observed.arrays[1:], np.int64(model.closed), band
            result = CollapsedLikelihood()(*fixed, features, curve_sd**-2, warps @ model.warp_table.T, poses, noise)
            return _checked(result[0] + 2 * np.log(root.diagonal()).sum() * features.shape[1], noise)

        def random(features: Floats, curve_sd: Floats, _: Floats, *own_and_noise: Floats, rng: Any, size: Any) -> Any:
            fit, features = (
                _fit(simulate.draw_curves(model, curve_sd, rng), *own_and_noise),
                np.array(features, order="C"),
            )
            if _predicting_from_a_posterior():
                seen = replace(observed, points=np.array(kwargs.get("observed", data.points), dtype=float, order="C"))
                study = iterative.fixed(model, seen, np.array(fit.noise), np.zeros(fit.curves.shape))
                fit = replace(fit, curves=iterative.draw_curves(study, features, curve_sd, fit.own, rng))
            return simulate.draw_points(model, observed, fit, features, rng)

        return pm.CustomDist(
            name,
            features,
            pt.ones(features.shape[1]) * curve_sd,
            *_own_and_noise(data, warps, poses, noise_sd=noise_sd, noise_correlation=noise_correlation),
            logp=logp,
            random=random,
            signature="(n,u),(u),(n,j,x),(n,q),(n,p),(s)->(n,j,x)",
            class_name=cls.__name__,
            **kwargs,
        )
