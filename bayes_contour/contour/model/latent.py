"""The latent models: PCM's Gaussian scores, and NPCM's grid with its radial basis functions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.contour.model.kernels import grid_weights


def lattice(side: int, dimensions: int) -> Floats:
    """(side ** dimensions, dimensions) evenly spaced points that fill [-1, 1] on each axis."""
    axes = np.meshgrid(*[np.linspace(-1, 1, side)] * dimensions, indexing="ij")
    return np.stack(axes, axis=-1).reshape(-1, dimensions)


@dataclass(frozen=True)
class Latent:
    """The map γ from scores to features (equation 21), and the scores' prior. With no grid, it is PCM's."""

    dimensions: int
    grid_side: int = 0
    centre_side: int = 0
    width: float = 1.0  # sd of a radial basis function
    extent: float = 1.0  # of the grid

    @property
    def linear(self) -> bool:
        return self.grid_side == 0

    @cached_property
    def centres(self) -> Floats:
        return np.empty((0, self.dimensions)) if self.linear else lattice(self.centre_side, self.dimensions)

    @cached_property
    def nodes(self) -> Floats:
        return self.centres if self.linear else self.extent * lattice(self.grid_side, self.dimensions)

    @cached_property
    def grid(self) -> Floats:
        return self.features(self.nodes)

    def features(self, scores: Floats) -> Floats:
        """(..., U): a one for the mean, the scores themselves, then the radial basis functions."""
        squares = ((scores[..., None, :] - self.centres) ** 2).sum(axis=-1)
        ones = np.ones((*scores.shape[:-1], 1))
        return np.concatenate([ones, scores, np.exp(-squares / (2 * self.width**2))], axis=-1)

    def slopes(self, scores: Floats) -> Floats:
        """(N, U, dimensions): the derivative of the features by (N, dimensions) scores."""
        radial = self.features(scores)[:, 1 + self.dimensions :, None]
        linear = np.eye(1 + self.dimensions)[:, 1:] + np.zeros((len(scores), 1, 1))
        return np.concatenate([linear, radial * (self.centres - scores[:, None]) / self.width**2], axis=1)

    def between_nodes(self, gram: Floats) -> Floats:
        """One outline's posterior mean score under the continuous uniform prior that the grid stands for.

        The grid is laid again over the part that holds the posterior, until it resolves it.
        """
        nodes, weights = self.nodes, grid_weights(gram, self.grid)[0]
        step, unit = (
            np.full(self.dimensions, 2 / (self.grid_side - 1)),
            (lattice(21, self.dimensions) + 1) / 2,
        )
        for _ in range(4):
            held = nodes[weights > 1e-6 * weights.max()]
            low, high = np.maximum(held.min(axis=0) - step, -1), np.minimum(held.max(axis=0) + step, 1)
            if (high - low > 12 * step).any():
                break
            nodes, step = low + unit * (high - low), (high - low) / 20
            weights = grid_weights(gram, self.features(nodes))[0]
        return weights @ nodes
