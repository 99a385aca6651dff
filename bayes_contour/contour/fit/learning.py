"""A model from outlines whose times the search has given."""

from bayes_contour.contour.fit import linear, nonlinear
from bayes_contour.contour.fit.stages import Learnt, Options, Study

__all__ = ["Options", "Study", "learn"]


def learn(study: Study, options: Options) -> Learnt:
    return (linear if options.linear else nonlinear).learn(study, options)
