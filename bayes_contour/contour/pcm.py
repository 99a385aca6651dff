"""The Probabilistic Contour Model."""

from typing import Any

import numpy as np

from bayes_contour.contour import alignment, frame, start
from bayes_contour.contour.estimator import ContourEstimator, Learnt
from bayes_contour.contour.mode_count import count_modes
from bayes_contour.contour.model import Observed, batches
from bayes_contour.contour.outline_fit import residuals_at
from bayes_contour.contour.search import Placed
from bayes_contour.contour.tracing import Floats, as_complex
from bayes_contour.errors import InputError

MOST_COMPONENTS = 50
LEAST_CAUGHT, COARSEST_BASIS = 0.7, 12


class PCM(ContourEstimator):
    """A mean outline, linear modes of variation and correspondences, learnt together from raw outlines.

    Section 3 of McNeill and Vijayakumar (2007). `PCM.paper()` is the model as published. The default adds a
    global search for each warp, correlated residuals and a prior on the warps, and runs to convergence.

    Parameters
    ----------
    n_components
        The number of modes, L. "auto" adds modes while each explains 2% of the variance across the outlines,
        and clearly more than their noise would.
    closed
        Whether the last point leads back to the first. "auto" looks at the gaps between them.
    mirror
        Let outlines be reflected, so that left and right specimens match.
    warp
        False learns no warps: points then correspond by arc length from a matched start.
    basis
        "bspline", "von_mises", "fourier" or "wrapped_cauchy", for curves and warps alike.
    n_basis, n_warp_basis
        The numbers of basis functions, K and Q. "auto" takes 24 to 96, as the points and their noise allow,
        or as few as 12 for ragged outlines.
    method
        "map" is the default model and optimiser. "paper" has independent residuals, times from arc length, the
        paper's priors, and exactly `max_iter` rounds of its ECM.
    max_iter
        The most iterations of the optimiser.
    random_state
        Chooses the outlines that make the search's template, when there are over 100.
    n_jobs
        Workers, as in joblib. The result does not depend on it.

    Attributes
    ----------
    mean_outline_ : (points, 2)
        At evenly spaced reference times, in units of size, in the input's orientation.
    modes_ : (components, points, 2)
        The displacement that a score of +1 gives; orthogonal, and in order of variance.
    explained_variance_ratio_ : (components,)
        Each mode's share of the variance, the rest being the residuals'.
    scores_ : (outlines, components)
        Posterior means of z, whose prior has unit variance on every axis.
    times_ : list of (input points,)
        The reference time of each input point, as a fraction of the whole.
    noise_sd_, noise_correlation_
        Of a coordinate's residual: its sd as a fraction of size, and its correlation at 1% of the length.
    alignment_ : Alignment
        All that the model says about each training outline.
    outlines_, closed_, n_components_, converged_, n_iter_, trace_
        The training outlines, what was decided, and the objective after each iteration.
    """

    _kind = "pcm"

    def _learn(self, placed: list[Placed], observed: Observed) -> Learnt:
        """On ragged outlines, such as cells, fine modes chase the detail and leave the shape to the correlated
        noise. The basis is then made coarser, for as long as that brings the fitted curves nearer the points.
        """
        best, caught, misfit = self._learn_with(placed, observed, self.n_basis)
        coarsest = max(COARSEST_BASIS, 0 if self.n_components == "auto" else int(self.n_components))
        while self.n_basis == "auto" and caught < LEAST_CAUGHT and len(best[1].curves) > coarsest:
            size = max(len(best[1].curves) // 3, coarsest)
            coarser, caught, coarser_misfit = self._learn_with(placed, observed, size)
            if coarser_misfit >= misfit:
                break
            best, misfit = coarser, coarser_misfit
        return best

    def _learn_with(self, placed: list[Placed], observed: Observed, size: int | str) -> tuple[Learnt, float, float]:
        """Also how much the scores explain of what as many principal components would, and the squared misfit."""
        model = self._linear_model(placed, observed, 1, size)
        curves, poses = start.own_curves(model, observed, self.n_jobs)
        drawn = model.drawing[::2] @ curves
        if self.n_components == "auto":
            noise = np.mean([one.trace.noise**2 for one in placed] / observed.counts) * drawn.shape[1]
            count = count_modes(as_complex(drawn), noise)
        elif (count := int(self.n_components)) > (most := min(MOST_COMPONENTS, curves.shape[1])):
            raise InputError(f"n_components is {count}, above the limit of {most} for these outlines.")
        model = self._linear_model(placed, observed, count, size)
        learnt = self._optimise(model, observed, start.linear_fit(model, observed, curves, poses))
        scores, misfit = alignment.posterior_scores(model, observed, learnt[1]), 0.0
        for part in batches(len(scores)):
            features = model.latent.features(scores[part])
            misfit += (residuals_at(model, observed.take(part), learnt[1].take(part), features) ** 2).sum()
        centred = (drawn - drawn.mean(axis=0)).reshape(len(drawn), -1)
        explained = ((np.linalg.qr(scores)[0].T @ centred) ** 2).sum()
        return learnt, explained / (np.linalg.svdvals(centred)[:count] ** 2).sum(), misfit

    @property
    def modes_(self) -> Floats:
        return frame.drawn(self._model, self._fit.curves)[1:]

    @property
    def explained_variance_ratio_(self) -> Floats:
        variances = (self.modes_**2).sum(axis=2).mean(axis=1)
        return variances / (variances.sum() + (self.alignment_.misfit**2).mean())

    def _point_estimates(self) -> dict[str, Any]:
        return super()._point_estimates() | {"modes": self.modes_}
