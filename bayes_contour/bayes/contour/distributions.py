"""The contour likelihoods as PyMC distributions, each added to a model in one call."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters

from bayes_contour.arrays import Floats
from bayes_contour.bayes.contour.data import ContourData
from bayes_contour.bayes.contour.ops import CollapsedLikelihood, Likelihood
from bayes_contour.contour.model import simulate
from bayes_contour.contour.model.density import apply_basis
from bayes_contour.contour.posterior import collapsed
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


def _own_and_noise(data: ContourData, warps: Any, poses: Any, noise_sd: Any, correlation: Any) -> list[Any]:
    *own, noise_sd, correlation = _parameters(
        warps=(warps, data.warps.shape),
        poses=(poses, data.poses.shape),
        noise_sd=(noise_sd, ()),
        noise_correlation=(correlation, ()),
    )
    return [pt.as_tensor_variable(data.points), *own, pt.stack([noise_sd, correlation])]


def _checked(logp: Any, noise: Any) -> Any:
    return check_parameters(
        logp, noise[0] > 0, noise[1] >= 0, noise[1] < 1, msg="noise_sd > 0, 0 <= noise_correlation < 1"
    )


def _last(value: Any, ndim: int) -> Any:
    """Drop the leading axes of length one that PyMC adds to parameters."""
    return value[(0,) * (value.ndim - ndim)]


def _draw(data: ContourData, curves: Floats, warps: Floats, poses: Floats, noise: Floats, rng: Any) -> Floats:
    own = warps @ data._model.warp_table.T, np.array(poses, order="C")
    return simulate.draw_points(data._observed, data._model.closed, curves, *own, (noise[0], noise[1]), rng)


class _ScoresIntegratedOut:
    _linear: bool

    def __new__(
        cls, name: str, data: ContourData, mean: Any, modes: Any, warps: Any, poses: Any, noise_sd: Any,
        noise_correlation: Any, **kwargs: Any,
    ) -> Any:  # fmt: skip
        model, (_, times, gaps, counts, _) = data._model, data._observed.arrays
        if not cls._linear and model.latent.linear:
            raise InputError("NonlinearContour needs the ContourData of an NPCM, which holds its grid.")
        mean, modes = _parameters(
            mean=(mean, data.mean.shape),
            modes=(modes, (None if cls._linear else len(data.modes), *data.mean.shape)),
        )
        grid = np.empty((0, 0)) if cls._linear else model.latent.grid

        def logp(value: Any, curves: Any, _: Any, warps: Any, poses: Any, noise: Any) -> Any:
            splines = pt.tensordot(model.curve_table, _last(curves, 3), 1)
            fixed = (
                pt.specify_shape(value, data.points.shape),
                times,
                gaps,
                counts,
                np.int64(model.closed),
                grid,
            )
            noise = _last(noise, 1)
            return _checked(Likelihood()(*fixed, splines, warps @ model.warp_table.T, poses, noise)[0], noise)

        def random(curves: Floats, _: Floats, warps: Floats, poses: Floats, noise: Floats, rng: Any, size: Any) -> Any:
            splines = apply_basis(model.curve_table, _last(curves, 3))
            features = np.column_stack([np.ones(len(counts)), rng.normal(size=(len(counts), splines.shape[2] - 1))])
            features = features if cls._linear else rng.choice(grid, len(counts))
            return _draw(data, np.moveaxis(splines @ features.T, -1, 0), warps, poses, _last(noise, 1), rng)

        return pm.CustomDist(
            name,
            pt.concatenate([mean[None], modes]).T,
            *_own_and_noise(data, warps, poses, noise_sd, noise_correlation),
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
    has one log-density for all the outlines.
    """

    def __new__(
        cls, name: str, data: ContourData, features: Any, curve_sd: Any, warps: Any, poses: Any, noise_sd: Any,
        noise_correlation: Any, **kwargs: Any,
    ) -> Any:  # fmt: skip
        model, (_, times, gaps, counts, _) = data._model, data._observed.arrays
        if model.published or not 5 <= len(model.penalty) == len(model.curve_table):
            raise InputError('ContourRegression needs a fit with method="map", basis="bspline" and n_basis >= 5.')
        (features,) = _parameters(features=(features, (len(counts), None)))
        band, root = collapsed.penalty_band(model.penalty, model.closed), np.linalg.cholesky(model.penalty)

        def logp(value: Any, features: Any, curve_sd: Any, _: Any, warps: Any, poses: Any, noise: Any) -> Any:
            fixed = (
                pt.specify_shape(value, data.points.shape),
                times,
                gaps,
                counts,
                np.int64(model.closed),
                band,
            )
            result = CollapsedLikelihood()(*fixed, features, curve_sd**-2, warps @ model.warp_table.T, poses, noise)
            return _checked(result[0] + 2 * np.log(root.diagonal()).sum() * features.shape[1], noise)

        def random(features: Floats, curve_sd: Floats, _: Floats, *own_and_noise: Floats, rng: Any, size: Any) -> Any:
            curves = apply_basis(np.linalg.inv(root.T), rng.normal(size=(len(root), 2, len(curve_sd))) * curve_sd)
            warps, poses, noise = own_and_noise
            return _draw(data, np.moveaxis(curves @ features.T, -1, 0), warps, poses, noise, rng)

        return pm.CustomDist(
            name,
            features,
            pt.ones(features.shape[1]) * curve_sd,
            *_own_and_noise(data, warps, poses, noise_sd, noise_correlation),
            logp=logp,
            random=random,
            signature="(n,u),(u),(n,j,x),(n,q),(n,p),(s)->(n,j,x)",
            class_name=cls.__name__,
            **kwargs,
        )
