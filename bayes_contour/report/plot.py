"""Every figure of the reports. Each draws on `ax`, or on a new figure, and returns the axes."""

from bayes_contour.report.alignment_figures import restored
from bayes_contour.report.analysis_figures import confusion, group_means, shape_against_size
from bayes_contour.report.copula_figures import bic, density, pairs, replicated_rows, segments
from bayes_contour.report.design_figures import band, deformation_grids, effects, morphospace
from bayes_contour.report.idr_figures import idr_agreement, idr_curve, idr_ranks
from bayes_contour.report.posterior_figures import (
    cluster_probabilities,
    correspondence_intervals,
    mean_band,
    mode_bands,
    score_intervals,
)
from bayes_contour.report.posterior_replicas import replicated_outlines, replicated_residuals
from bayes_contour.report.shape_figures import correspondences, mean, modes, scores, specimens, trace, variance, warps

__all__ = [
    "band",
    "bic",
    "cluster_probabilities",
    "confusion",
    "correspondence_intervals",
    "correspondences",
    "deformation_grids",
    "density",
    "effects",
    "group_means",
    "idr_agreement",
    "idr_curve",
    "idr_ranks",
    "mean",
    "mean_band",
    "mode_bands",
    "modes",
    "morphospace",
    "pairs",
    "replicated_outlines",
    "replicated_residuals",
    "replicated_rows",
    "restored",
    "score_intervals",
    "scores",
    "segments",
    "shape_against_size",
    "specimens",
    "trace",
    "variance",
    "warps",
]
