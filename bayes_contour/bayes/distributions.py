"""PyMC distributions, for models of your own."""

from bayes_contour.bayes.contour.data import ContourData
from bayes_contour.bayes.contour.distributions import ContourRegression, LinearContour, NonlinearContour
from bayes_contour.bayes.copula.distributions import GaussianMixtureCopula, JointCopula
from bayes_contour.bayes.regression.distributions import NestedShapes, ShapeData

__all__ = [
    "ContourData",
    "ContourRegression",
    "GaussianMixtureCopula",
    "JointCopula",
    "LinearContour",
    "NestedShapes",
    "NonlinearContour",
    "ShapeData",
]
