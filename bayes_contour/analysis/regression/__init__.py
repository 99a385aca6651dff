"""Shape against a study's design."""

from bayes_contour.analysis.regression.estimator import ShapeRegression

__all__ = ["ShapeRegression"]
