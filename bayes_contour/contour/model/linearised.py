"""The white residuals as a linear function of everything, from which every Gauss-Newton and CM step is made."""

from functools import cached_property

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.model.filters import whiten_each
from bayes_contour.contour.model.latent import Latent
from bayes_contour.contour.model.likelihood import own_prior_precision, parts_at
from bayes_contour.contour.model.observed import Observed
from bayes_contour.contour.model.structure import Fit, Model
from bayes_contour.contour.small_matrices import column_products


class Linearised:
    """About a fit, and each specimen's (N, U) `features`.

    A specimen's white residual has a Jacobian A by its U features and its own parameters, C columns in all. By its
    own curve's coefficients it has the white design Ω, on each axis alike. The steps need only their products.
    """

    def __init__(self, model: Model, observed: Observed, fit: Fit, features: Floats) -> None:
        self._parts = parts_at(model, observed, fit)
        self._features = features
        self._width = features.shape[1] + model.layout.size
        self.places = [places_of(features.shape[1], part.columns) for part in self._parts]

    @cached_property
    def _jacobians(self) -> list[Floats]:
        found = [part.jacobian(self._features) for part in self._parts]
        for part, columns in zip(self._parts, found, strict=True):
            whiten_each(columns.reshape(*columns.shape[:2], -1), part.filters)
        return found

    @cached_property
    def _designs(self) -> list[Floats]:
        found = [part.part.design(part.registered.times) for part in self._parts]
        for part, design in zip(self._parts, found, strict=True):
            whiten_each(design, part.filters)
        return found

    def jacobian_gram(self) -> Floats:
        """(N, C, C): A'A."""
        stacks = [columns.reshape(len(columns), -1, columns.shape[-1]) for columns in self._jacobians]
        if len(stacks) == 1:
            return column_products(stacks[0])
        total = np.zeros((len(self._features), self._width, self._width))
        for stack, places in zip(stacks, self.places, strict=True):
            total[:, places[:, None], places] += column_products(stack)
        return total

    def designs_by_jacobians(self) -> list[Floats]:
        """(N, K, D, its C): each part's Ω'A, in the columns at its `places`."""
        blocks = []
        for design, columns in zip(self._designs, self._jacobians, strict=True):
            product = design.mT @ columns.reshape(*columns.shape[:2], -1)
            blocks.append(product.reshape(*product.shape[:2], *columns.shape[2:]))
        return blocks

    def design_by_jacobian(self) -> Floats:
        """(N, K, D, C): the whole of Ω'A."""
        each = zip(self.designs_by_jacobians(), self.places, strict=True)
        return np.concatenate([_widened(block, places, self._width) for block, places in each], axis=1)

    def design_grams(self) -> list[Floats]:
        """(K, K): each part's sum of Ω'Ω over the specimens."""
        stacks = (design.reshape(-1, design.shape[-1]) for design in self._designs)
        return [stack.T @ stack for stack in stacks]

    def curve_information(self, moments: Floats) -> Floats:
        """(U K, U K): the sum of E[γγ'] ⊗ Ω'Ω, as in equations 9 and 18, for any (N, U, U) moments."""
        total, n_features, _ = moments.shape
        size = self._parts[-1].rows.stop
        found = np.zeros((n_features, size, n_features, size))
        for part, design in zip(self._parts, self._designs, strict=True):
            products = moments.reshape(total, -1).T @ (design.mT @ design).reshape(total, -1)
            found[:, part.rows, :, part.rows] = products.reshape(n_features, n_features, -1, design.shape[2]).swapaxes(
                1, 2
            )
        return found.reshape(n_features * size, -1)


def places_of(n_first: int, columns: Indices) -> Indices:
    """The places of so many first columns that all parts share, and then of a part's own parameters."""
    return np.concatenate([np.arange(n_first), n_first + columns])


def _widened(columns: Floats, places: Indices, width: int) -> Floats:
    if len(places) == width:
        return columns
    wide = np.zeros((*columns.shape[:-1], width))
    wide[..., places] = columns
    return wide


def embed(matrices: Floats, places: Indices, width: int) -> Floats:
    """(N, width, width): a part's matrices at their rising `places`, and zero elsewhere."""
    return _widened(_widened(matrices, places, width).mT, places, width).mT


def chain_rule(latent: Latent, scores: Floats, n_features: int, n_own: int) -> Floats:
    """(N, U + own, L + own): the derivative of the features and own parameters, by the scores and the same.

    The latent model's features come last of the `n_features`, after any covariates.
    """
    slopes = latent.slopes(scores)[:, 1:]
    found = np.zeros((len(scores), n_features + n_own, latent.dimensions + n_own))
    found[:, n_features - slopes.shape[1] : n_features, : latent.dimensions] = slopes
    found[:, n_features:, latent.dimensions :] = np.eye(n_own)
    return found


def latent_precision(model: Model, observed: Observed) -> Floats:
    """The prior's, on each specimen's scores and then its own parameters. A uniform score counts by its variance."""
    count = model.latent.dimensions
    precision = np.zeros((len(observed), count + model.layout.size, count + model.layout.size))
    precision[:, :count, :count] = model.latent.precision * np.eye(count)
    precision[:, count:, count:] = own_prior_precision(model, observed)
    return precision
