"""PyMC distributions, for models of your own."""

from bayes_contour.bayes.contour_data import ContourData
from bayes_contour.bayes.contour_distributions import ContourRegression, LinearContour, NonlinearContour
from bayes_contour.bayes.copula_distribution import GaussianMixtureCopula

__all__ = ["ContourData", "ContourRegression", "GaussianMixtureCopula", "LinearContour", "NonlinearContour"]
