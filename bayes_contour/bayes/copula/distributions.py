"""The copula's public distributions."""

from bayes_contour.bayes.copula.joint import JointCopula
from bayes_contour.bayes.copula.mixture_copula import GaussianMixtureCopula

__all__ = ["GaussianMixtureCopula", "JointCopula"]
