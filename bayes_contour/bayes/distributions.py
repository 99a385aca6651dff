"""PyMC distributions, for models of your own."""

from bayes_contour.bayes.contour.data import ContourData  # noqa: F401
from bayes_contour.bayes.contour.distributions import *  # noqa: F403
from bayes_contour.bayes.copula.distributions import *  # noqa: F403
from bayes_contour.bayes.regression.distributions import *  # noqa: F403
