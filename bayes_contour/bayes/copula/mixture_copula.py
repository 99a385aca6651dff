"""The Gaussian mixture copula as a PyMC distribution."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.continuous import UnitContinuous
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.basic import categorical, normal
from pytensor.tensor.random.utils import normalize_size_param

from bayes_contour.bayes.copula.ops import copula_log_density, mixture_quantile
from bayes_contour.errors import InputError


def without_batch(weights: Any, means: Any, covariances: Any) -> list[Any]:
    """Drop the leading axes of length one that PyMC adds to parameters."""
    return [part[(0,) * (part.ndim - ndim)] for ndim, part in enumerate((weights, means, covariances), 1)]


class GaussianMixtureCopulaRV(SymbolicRandomVariable):
    name = "gaussian_mixture_copula"
    extended_signature = "[rng],[size],(k),(k,d),(k,d,d)->[rng],(d)"
    _print_name = ("GaussianMixtureCopula", "\\operatorname{GaussianMixtureCopula}")

    @classmethod
    def rv_op(cls, weights: Any, means: Any, covariances: Any, *, size: Any = None, rng: Any = None) -> Any:
        inputs = [normalize_rng_param(rng), normalize_size_param(size), weights, means, covariances]
        rng, size = inputs[:2]
        weights, means, covariances = without_batch(weights, means, covariances)
        shape = () if rv_size_is_none(size) else tuple(size)
        rng, labels = categorical(weights, size=shape, rng=rng, return_next_rng=True)
        rng, noise = normal(size=(*shape, means.shape[1]), rng=rng, return_next_rng=True)
        z = means[labels] + (pt.linalg.cholesky(covariances)[labels] * noise[..., None, :]).sum(axis=-1)
        t = (z[..., None, :] - means) / pt.sqrt(pt.diagonal(covariances, axis1=1, axis2=2))
        u = (weights[:, None] * pt.erfc(-t / np.sqrt(2)) / 2).sum(axis=-2)
        return cls(inputs=inputs, outputs=[rng, pt.clip(u, 1e-300, 1 - 2**-53)])(*inputs)


class GaussianMixtureCopula(UnitContinuous):
    """The copula of a Gaussian mixture: a distribution on the unit cube whose margins are uniform.

    Its log-density is that of `bayes_contour.gmc_logpdf`, with exact gradients in the value and parameters.
    It does not change when a column of the mixture is moved or scaled, so the priors must settle those.

    Parameters
    ----------
    weights : (K,)
    means : (K, d)
    covariances : (K, d, d)

    Ranks given as `observed` are taken as known, and intervals are then too narrow. Either use
    `GMCM.sample_posterior`, or give the marginals parameters with `JointCopula`.
    """

    rv_type = GaussianMixtureCopulaRV
    rv_op = GaussianMixtureCopulaRV.rv_op

    @classmethod
    def dist(cls, weights: Any, means: Any, covariances: Any, **kwargs: Any) -> Any:
        parameters = [pt.as_tensor_variable(part).astype("float64") for part in (weights, means, covariances)]
        if [part.ndim for part in parameters] != [1, 2, 3]:
            raise InputError("weights, means and covariances must have shapes (K,), (K, d) and (K, d, d).")
        return super().dist(parameters, **kwargs)

    @staticmethod
    def latent(u: Any, weights: Any, means: Any, covariances: Any) -> Any:
        """The points z of the mixture, (rows, d), that lie behind u, (rows, d): zⱼ = Ψⱼ⁻¹(uⱼ)."""
        u, means, covariances = map(pt.as_tensor_variable, (u, means, covariances))
        columns = range(u.type.shape[1] or means.type.shape[1] or int(means.shape[1].eval()))
        z = [mixture_quantile(u[:, j], weights, means[:, j], pt.sqrt(covariances[:, j, j])) for j in columns]
        return pt.stack(z, axis=1)

    def support_point(rv: Any, size: Any, weights: Any, means: Any, covariances: Any) -> Any:
        columns = means.shape[-1:]
        return pt.full(columns if rv_size_is_none(size) else pt.concatenate([size, columns]), 0.5)

    def logp(value: Any, weights: Any, means: Any, covariances: Any) -> Any:
        weights, means, covariances = without_batch(weights, means, covariances)
        inside = (value > 0) & (value < 1)
        u = pt.switch(inside, value, 0.5).reshape((-1, value.shape[-1]))
        logp = copula_log_density(u, weights, means, covariances).reshape(value.shape[:-1], ndim=value.ndim - 1)
        return check_parameters(
            pt.switch(inside.all(axis=-1), logp, -np.inf),
            weights > 0,
            pt.abs(weights.sum() - 1) < 1e-6,
            ~pt.isnan(logp),
            msg="weights > 0, sum(weights) = 1, covariances positive definite",
        )
