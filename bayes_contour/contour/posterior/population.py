"""From a sample's curves and scores to the population's.

The likelihood sees only the scores' plane. Their mean and spread about the population's are independent of all else,
and are here a function of standard normal `errors`. Curves, scores and errors may have a first axis for many draws.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from bayes_contour.arrays import Flags, Floats


class Population(NamedTuple):
    curves: Floats  # (K, D, U)
    scores: Floats  # that go with them


def _chi(errors: Floats, degrees: Floats | int) -> Floats:
    """Standard normals as the roots of chi-squares."""
    return np.sqrt(2 * special.gammaincinv(degrees / 2, special.ndtr(errors.clip(-7, 7))))


def n_sampling_errors(n_covariates: int, dimensions: int, members: Flags) -> int:
    return (n_covariates + int((~members).sum())) * dimensions + dimensions * (dimensions + 1) // 2


def with_sampling_error(
    covariates: Floats, curves: Floats, scores: Floats, members: Flags, errors: Floats
) -> Population:
    """PCM's, from the sample's curves for the (N, P) covariates and then for the (N, L) scores.

    The last errors are the scores of the specimens that are not members, of which the data say nothing.
    """
    every = np.empty(scores.shape)
    outside = (*scores.shape[:-2], (~members).sum(), scores.shape[-1])
    errors, others = np.split(errors, [errors.shape[-1] - outside[-2] * outside[-1]], axis=-1)
    every[..., ~members, :] = others.reshape(outside)
    curves, every[..., members, :] = _of_members(covariates[members], curves, scores[..., members, :], errors)
    return Population(curves, every)


def _of_members(covariates: Floats, curves: Floats, scores: Floats, errors: Floats) -> Population:
    """The population's precision, in units of the sample's scores, is Wishart, by Bartlett's factor.

    With N - P + L - 1 degrees of freedom, every single measurement's variance has N - P and its mean is Student's t,
    however many modes there are.
    """
    total, n_covariates = covariates.shape
    *draws, _, dimensions = scores.shape
    of_mean, of_diagonal, below = np.split(errors, np.cumsum([n_covariates * dimensions, dimensions]), axis=-1)
    degrees = total - n_covariates + dimensions - 1 - np.arange(dimensions)
    spread = _chi(of_diagonal, degrees)[..., None] * np.eye(dimensions)
    spread[..., *np.tril_indices(dimensions, -1)] = below
    inverse = np.linalg.inv(covariates.T @ covariates)
    shift = np.linalg.cholesky(inverse) @ of_mean.reshape(*draws, n_covariates, dimensions)

    slopes = inverse @ covariates.T @ scores
    rest = scores - covariates @ slopes
    change = np.linalg.solve(np.linalg.cholesky(rest.mT @ rest).mT, spread)
    effects, own_modes = np.split(curves.reshape(*draws, -1, curves.shape[-1]), [n_covariates], axis=-1)
    modes = own_modes @ np.linalg.inv(change).mT
    effects = effects + own_modes @ slopes.mT - modes @ shift.mT
    found = np.concatenate([effects, modes], axis=-1).reshape(curves.shape)
    return Population(found, rest @ change + covariates @ shift)


def mean_features(features: Floats, weights: Floats, errors: Floats) -> Floats:
    """The population's mean of NPCM's (N, U) features, which is Student's t about the sample's, from N + 1 errors."""
    shares = weights / weights.sum()
    count = 1 / (shares @ shares)
    mean = shares @ features
    step = np.vecmat(errors[..., 1:] * shares, features - mean[..., None, :])
    return mean + step * np.sqrt(count) / _chi(errors[..., :1], count - 1)


def matched_axes(modes: Floats, reference: Floats) -> Floats:
    """The principal axes of (draws, L, P, D) modes, in the order and with the signs of the point fit's."""
    flat = modes.reshape(*modes.shape[:2], -1)
    known = reference.reshape(len(reference), -1)
    variances, axes = np.linalg.eigh(flat @ flat.mT)
    agreement = known @ flat.mT @ axes
    agreement /= np.linalg.norm(known, axis=1, keepdims=True) * np.sqrt(abs(variances[:, None])) + 1e-300
    order = np.array([optimize.linear_sum_assignment(own**2, maximize=True)[1] for own in agreement])
    signs = np.where(np.take_along_axis(agreement, order[..., None], 2) < 0, -1, 1)
    return np.take_along_axis(axes, order[:, None], 2) * signs.mT
