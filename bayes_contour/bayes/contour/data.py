"""A fitted contour model's data and bases, for PyMC models of your own."""

from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from bayes_contour import parallel
from bayes_contour.arrays import Floats
from bayes_contour.bayes.contour.ops import Design, Unfold
from bayes_contour.contour.model import noise, priors
from bayes_contour.contour.model.density import POSE, apply_basis
from bayes_contour.contour.posterior import chart, iterative, population, preparation
from bayes_contour.contour.record import ContourRecord
from bayes_contour.errors import InputError


def coordinates(record: ContourRecord) -> dict[str, Any]:
    size, _, features = record.fit.curves.shape
    return {
        "specimen": list(record.alignment.names),
        "working_point": np.arange(record.observed.points.shape[1]),
        "xy": ["x", "y"],
        "basis": np.arange(size),
        "feature": np.arange(features - 1),
        "warp_basis": np.arange(record.model.n_warp),
        "component": np.arange(record.model.latent.dimensions),
    }


class ContourData:
    """What a fitted PCM or NPCM holds fixed: the working points, their searched times, and the bases.

    Parameters
    ----------
    fit
        The fitted estimator.
    covariates : (N,) or (N, P), optional
        Known values for each outline, such as a group's 0 or 1, for `ContourRegression` with a PCM.

    Attributes
    ----------
    points : (N, J, 2)
        The `observed` of the contour distributions; zero beyond each outline's last point.
    coords
        For `pm.Model`: specimen, working_point, xy, basis, feature, warp_basis and component.
    mean : (2, K), modes : (U, 2, K), warps : (N, Q), poses : (N, 4)
        The point fit's coefficients. A pose is the shift, the rotation and the translation.
    roughness : (K, K)
        The precision of the fit's prior on a curve's coefficients, at unit scale.
    """

    def __init__(self, fit: Any, covariates: ArrayLike | None = None) -> None:
        if isinstance(fit, BaseEstimator):
            check_is_fitted(fit)
        record = getattr(fit, "record_", fit)
        if not isinstance(record, ContourRecord):
            raise InputError(f"ContourData needs a fitted PCM or NPCM, not {type(fit).__name__}.")
        self._record, self._model, self._observed = record, record.model, record.observed
        self.points, self.coords, self.roughness = record.observed.points, coordinates(record), record.model.penalty
        self.mean, self.modes = record.fit.curves.T[0], record.fit.curves.T[1:]
        self.warps, self.poses = record.fit.warps, record.fit.poses
        self._covariates = np.ones((len(self.points), 1))
        if covariates is not None:
            values = np.asarray(covariates, dtype=float)
            if not self._model.latent.linear:
                raise InputError("Covariates need a PCM, not an NPCM.")
            if values.ndim not in (1, 2) or len(values) != len(self.points) or not np.isfinite(values).all():
                raise InputError(f"covariates must be finite, with a row for each of {len(self.points)} outlines.")
            self._covariates = np.column_stack([self._covariates, values])
            if np.linalg.matrix_rank(self._covariates) < self._covariates.shape[1]:
                raise InputError("A covariate is constant, or a combination of the others.")

    def design(self, specimen: int, warp: Any, shift: Any = 0.0) -> Any:
        """Ω of equation 5, (points, K): the basis at one outline's times under a (Q,) warp and a shift."""
        times, model = self._observed.times[specimen, : self._observed.counts[specimen]], self._model
        coefficients = pt.as_tensor_variable(model.warp_table) @ warp
        shift = pt.as_tensor_variable(shift).astype("float64")
        return Design()(times, np.int64(model.closed), model.curve_table, coefficients, shift)[0]

    def outline(self, coefficients: ArrayLike) -> Floats:
        """The curves, (..., points, 2), that (..., 2, K) coefficients give at the mean outline's times."""
        return self._model.drawing @ np.asarray(coefficients).mT

    @cached_property
    def _prepared(self) -> preparation.Prepared:
        """The centre and coordinates for AR(1) residuals, which `ContourRegression` has."""
        preparation.check_size(self._record, self._covariates.shape[1])
        model, scales = preparation.sampled_model(self._model), priors.scales(self._model.priors)
        with parallel.single_threaded_blas():
            fit = preparation.refit(self._record, model, scales, noise.Chain)
            return preparation.prepare(model, self._observed, fit, self._covariates, scales["curve_sd"])

    def latent_variables(self) -> tuple[Any, Any, Any]:
        """Add every outline's scores, warp and pose to the current model, with the fit's priors on them.

        They are sampled in coordinates that suit `ContourRegression`, with the scores' mean and spread pinned;
        `draw_curves` sets those free. Returns its `features`, `warps` and `poses`. The features are a one, the
        covariates, the scores and, for NPCM, the radial basis functions.
        """
        offsets = pm.Flat("offsets", shape=self._prepared.chart.origin.size)
        features, own, log_prior, *_ = Unfold()(offsets, *self._prepared.chart)
        pm.Potential("outline_prior", log_prior)
        features = pt.specify_shape(features, (len(self.points), len(self._prepared.centre.groups)))
        own = pt.specify_shape(own, self._record.fit.own.shape)
        return features, own[:, :-POSE], own[:, -POSE:]

    def draw_curves(
        self, offsets: ArrayLike, curve_sd: ArrayLike, noise_sd: ArrayLike, noise_correlation: ArrayLike,
        random_seed: int | None = 0,
    ) -> xr.DataArray:  # fmt: skip
        """The population's curve for each feature, given draws from a model made with `latent_variables`.

        The arguments are (chain, draw, ...) draws, or constants. The result is (chain, draw, curve, point, xy),
        at the mean outline's times; curve 0 is the mean, and the covariates' effects follow it.
        """
        prepared, centre, rng = self._prepared, self._prepared.centre, np.random.default_rng(random_seed)
        rows, curves = np.asarray(offsets), []
        shape = rows.shape[:2]
        scales = np.broadcast_to(curve_sd, (*shape, len(centre.groups)))
        sds, correlations = np.broadcast_to(noise_sd, shape), np.broadcast_to(noise_correlation, shape)
        with parallel.single_threaded_blas():
            for k in np.ndindex(shape):
                features, own = chart.unfold(np.array(rows[k]), *prepared.chart)[:2]
                values = np.array([sds[k], correlations[k]], dtype=float)
                study = iterative.fixed(centre.model, self._observed, values, prepared.fixed.guess)
                drawn = population.draw_curves(centre, study, features, scales[k], own, rng)[0]
                curves.append(np.moveaxis(apply_basis(centre.model.drawing, drawn), -1, 0))
        values = np.reshape(curves, (*shape, *curves[0].shape))
        return xr.DataArray(values, dims=("chain", "draw", "curve", "point", "xy"), coords={"xy": ["x", "y"]})
