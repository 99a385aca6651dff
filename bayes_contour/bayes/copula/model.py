"""The optimiser's own model of the ranks, in PyMC."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCovTransform, simplex

from bayes_contour.bayes.copula.distributions import GaussianMixtureCopula, without_batch
from bayes_contour.bayes.copula.ops import copula_log_density
from bayes_contour.bayes.starting import starting_at
from bayes_contour.copula import prior
from bayes_contour.copula.ranks import Cells, cells_of, distinct_rows, fitting_points

if TYPE_CHECKING:
    from bayes_contour.estimators.gmcm import GMCM


def coordinates(gmcm: "GMCM") -> dict[str, Any]:
    return {
        "row": np.arange(len(gmcm.training_data_)),
        "component": np.arange(gmcm.n_components_),
        "column": gmcm.columns_,
        "other_column": gmcm.columns_,
    }


def _tied_logp(cells: Cells) -> Any:
    """The log mean density over each row's cell, on the optimiser's points, given the cells' centres."""
    first, which = distinct_rows(cells.centres)
    points = fitting_points(cells.take(first), np.bincount(which))
    rows = np.repeat(first, np.diff(points.starts))
    offsets = np.take_along_axis(points.levels, points.places, axis=1).T - cells.centres[rows]

    def logp(value: Any, *mixture: Any) -> Any:
        weights, means, covariances = without_batch(*mixture)
        return copula_log_density(value[rows] + offsets, weights, means, covariances, points.starts)[which]

    return logp


def copula_model(gmcm: "GMCM") -> pm.Model:
    """`weights`, `latent_means` and `precisions` are free and start at the fit; `ranks` are observed.

    `means` and `covariances` are the standardised mixture, as in the fit's attributes.
    """
    mixture = gmcm._mixture
    start = mixture.rescaled(*prior.preferred_frame(mixture))
    components, d = start.means.shape
    vector, matrix = ("component", "column"), ("component", "column", "other_column")
    cells = cells_of(gmcm.training_data_, gmcm._ordered)
    with pm.Model(coords=coordinates(gmcm)) as model:
        if components == 1:
            weights = pm.Deterministic("weights", pt.ones(1), dims="component")
        else:
            concentration = np.full(components, prior.CONCENTRATION if gmcm.prior else 1.0)
            dirichlet = partial(pm.Dirichlet.dist, concentration)
            weights = starting_at(start.weights, "weights", vector[:1], dirichlet, simplex)
        normal = partial(pm.Normal.dist, 0, prior.MEAN_SD) if gmcm.prior else pm.Flat.dist
        means = starting_at(start.means, "latent_means", vector, normal)
        wishart = partial(pm.Wishart.dist, int(d + prior.EXTRA_DEGREES) if gmcm.prior else d + 1, np.eye(d))
        inverses = np.linalg.inv(start.covariances)
        precisions = starting_at(inverses, "precisions", matrix, wishart, CholeskyCovTransform(d))
        if not gmcm.prior:  # with d + 1 degrees of freedom, the Wishart density is flat but for its trace term
            pm.Potential("flat_precisions", 0.5 * pt.diagonal(precisions, axis1=1, axis2=2).sum())
        covariances = pt.linalg.inv(precisions)

        centred = means - weights @ means
        scale = pt.sqrt(weights @ (centred**2 + pt.diagonal(covariances, axis1=1, axis2=2)))
        pm.Deterministic("means", centred / scale, dims=vector)
        pm.Deterministic("covariances", covariances / pt.outer(scale, scale), dims=matrix)

        observed = {"observed": cells.centres, "dims": ("row", "column")}
        if cells.widths.any():
            pm.CustomDist(
                "ranks",
                weights,
                means,
                covariances,
                logp=_tied_logp(cells),
                dist=lambda w, m, c, size: GaussianMixtureCopula.dist(*without_batch(w, m, c), size=size),
                signature="(k),(k,d),(k,d,d)->(d)",
                **observed,
            )
        else:
            GaussianMixtureCopula("ranks", weights, means, covariances, **observed)
    return model
