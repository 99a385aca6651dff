"""PyMC distributions, for models of your own."""

from bayes_contour.bayes.copula_distribution import GaussianMixtureCopula

__all__ = ["GaussianMixtureCopula"]
