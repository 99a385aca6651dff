"""The copula's posterior, with the marginals unknown."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.gradient import DisconnectedType
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from scipy.optimize import linear_sum_assignment, minimize

from bayes_contour import parallel
from bayes_contour.bayes import nuts
from bayes_contour.bayes.copula.model import coordinates
from bayes_contour.bayes.copula.ranks import RankModel
from bayes_contour.bayes.registration import over_kernel
from bayes_contour.compiling import kernel
from bayes_contour.copula.mixture import Mixture
from bayes_contour.copula.rank_kernel import Layout, log_posterior
from bayes_contour.errors import InputError

if TYPE_CHECKING:
    from bayes_contour.estimators.gmcm import GMCM

MOST_PARAMETERS = 3000  # of the mixture and the knots together
MOST_STORED = 250_000_000  # (rows + tied cells) * draws * chains


@kernel
def _whitened(
    x: np.ndarray,
    origin: np.ndarray,
    axes: np.ndarray,
    bounds: np.ndarray,
    counts: np.ndarray,
    anchors: np.ndarray,
    knot: np.ndarray,
    fraction: np.ndarray,
    ties: np.ndarray,
    widths: np.ndarray,
    ends: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    theta = origin.copy()
    for a in range(len(axes)):
        for b in range(len(axes)):
            theta[b] += x[a] * axes[a, b]
    for a in range(len(axes), len(x)):
        theta[a] += x[a]
    value, gradient = log_posterior(
        theta,
        bounds.copy(),
        counts.copy(),
        anchors.copy(),
        knot.copy(),
        fraction.copy(),
        ties.copy(),
        widths.copy(),
        ends.copy(),
    )
    d_x = gradient.copy()
    for a in range(len(axes)):
        total = 0.0
        for b in range(len(axes)):
            total += axes[a, b] * gradient[b]
        d_x[a] = total
    return np.array(value), d_x


@over_kernel(_whitened)
class RankLogPosterior(Op):
    """`log_posterior` at origin + x @ axes, with the ties' parameters unrotated, and its gradient in x."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        variables = [pt.as_tensor_variable(value) for value in inputs]
        return Apply(self, variables, [pt.dscalar(), variables[0].type()])

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [cotangents[0] * outputs[1], *(DisconnectedType()() for _ in inputs[1:])]

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[i == 0, False] for i in range(len(node.inputs))]


@lru_cache(maxsize=4)
def _compiled(size: int, kinds: tuple[tuple[str, int, str], ...]) -> Any:
    """The PyMC model for any table with at most `size` parameters; `with_data` supplies the table."""
    with pm.Model() as model:
        data = [pm.Data(name, np.zeros((2,) * ndim, dtype)) for name, ndim, dtype in kinds]
        offsets, used = pm.Flat("offsets", shape=size), data[0].shape[0]
        spare = -0.5 * (offsets[used:] ** 2).sum()
        pm.Potential("log_posterior", RankLogPosterior()(offsets[:used], *data)[0] + spare)
    return nuts.compile_model(model, {"offsets": 0.3 * (-1.0) ** np.arange(size)})


def _laplace(model: RankModel) -> tuple[np.ndarray, np.ndarray]:
    """The mode with the tied cells held still, and axes (in rows) of one standard deviation there."""
    size, theta = model.n_shared, model.start.copy()

    def loss(shared: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = log_posterior(np.append(shared, theta[size:]), *model.layout)
        return (-value, -gradient[:size]) if np.isfinite(value + gradient.sum()) else (1e300, np.zeros(size))

    def axes_at(shared: np.ndarray) -> np.ndarray:
        hessian = np.array([loss(shared + h)[1] - loss(shared - h)[1] for h in 1e-5 * np.eye(size)]) / 2e-5
        curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2)
        return directions.T / np.sqrt(np.maximum(np.abs(curvatures), 0.05))[:, None]

    def whitened_loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(theta[:size] + x @ axes)
        return value, axes @ gradient

    axes = axes_at(theta[:size])
    step = minimize(whitened_loss, np.zeros(size), jac=True, method="L-BFGS-B", options={"maxiter": 100}).x
    theta[:size] += step @ axes
    return theta, np.ascontiguousarray(axes_at(theta[:size]))


def draw_parameters(
    model: RankModel, draws: int, tune: int, chains: int, random_seed: int | None
) -> tuple[np.ndarray, xr.Dataset]:
    """Draws (chain, draw, parameter) of all but the tied cells, and the sampler's statistics."""
    with parallel.single_threaded_blas():
        origin, axes = _laplace(model)
    data = dict(zip(("origin", "axes", *Layout._fields), (origin, axes, *model.layout), strict=True))
    # Like tables differ a little in their ties. A few spare standard normals let them share one compilation.
    size = len(origin) + (-len(origin) % 64 if len(model.layout.ties) else 0)
    compiled = _compiled(size, tuple((name, a.ndim, a.dtype.name) for name, a in data.items()))
    trace = nuts.run_nuts(
        compiled.with_data(**data),
        draws=draws,
        tune=tune,
        chains=chains,
        random_seed=random_seed,
        target_accept=0.9,
    )
    offsets = trace["posterior"]["offsets"].to_numpy()[..., : len(axes)]
    return origin[: len(axes)] + offsets @ axes, trace["sample_stats"].to_dataset()


def summarise_chain(model: RankModel, thetas: np.ndarray) -> tuple[np.ndarray, ...]:
    """A chain's weights, means, covariances and log-likelihoods, then sums of the cluster probabilities
    and of their squares. Each draw's components are renamed to agree best with the point fit's clusters."""
    mixtures, log_likelihood = [], np.empty((len(thetas), len(model.which)))
    total, squares = np.zeros((2, *model.probabilities.shape))
    for draw, theta in enumerate(thetas):
        mixture, log_likelihood[draw], probabilities = model.summarise(theta)
        order = linear_sum_assignment(model.probabilities.T @ probabilities, maximize=True)[1]
        mixtures.append([part[order] for part in mixture])
        total += probabilities[:, order]
        squares += probabilities[:, order] ** 2
    return (
        *Mixture(*map(np.array, zip(*mixtures, strict=True))).standardised(),
        log_likelihood,
        total,
        squares,
    )


def sample_copula(gmcm: "GMCM", draws: int, tune: int, chains: int, random_seed: int | None) -> xr.DataTree:
    nuts.check_run(draws, tune, chains)
    mixture = gmcm._mixture
    model = RankModel(gmcm.training_data_, mixture, np.random.default_rng(random_seed))
    if model.n_shared > MOST_PARAMETERS:
        raise InputError(
            f"The posterior would have {model.n_shared:,} parameters; the limit is {MOST_PARAMETERS:,}. "
            "Use fewer columns or components."
        )
    if (stored := (len(model.which) + len(model.layout.ties)) * draws * chains) > MOST_STORED:
        raise InputError(
            f"(Rows + tied cells) times draws times chains is {stored:,}; the limit is {MOST_STORED:,}. "
            "Fit a random sample of the rows, or take fewer draws or chains."
        )
    thetas, statistics = draw_parameters(model, draws, tune, chains, random_seed)
    results = parallel.run(summarise_chain, [(model, chain) for chain in thetas], gmcm.n_jobs)
    weights, means, covariances, log_likelihood, total, squares = map(np.array, zip(*results, strict=True))
    sds = Mixture(weights, means, covariances).sds
    probability, mean_square = (sums.sum(axis=0) / (chains * draws) for sums in (total, squares))

    each = ("chain", "draw", "component", "column", "other_column")
    groups: dict[str, dict[str, Any]] = {
        "posterior": {
            "weights": (each[:3], weights),
            "means": (each[:4], means),
            "covariances": (each, covariances),
            "correlations": (each, covariances / (sds[..., None] * sds[..., None, :])),
        },
        "log_likelihood": {"ranks": (("chain", "draw", "row"), log_likelihood)},
        "observed_data": {"ranks": (("row", "column"), model.average_ranks)},
        "clusters": {
            "probability": (("row", "component"), probability),
            "probability_sd": (("row", "component"), np.sqrt(np.maximum(mean_square - probability**2, 0))),
        },
    }
    labels = coordinates(gmcm) | {"chain": np.arange(chains), "draw": np.arange(draws)}
    datasets = {name: xr.Dataset(group) for name, group in groups.items()}
    datasets = {name: d.assign_coords({dim: labels[str(dim)] for dim in d.dims}) for name, d in datasets.items()}
    posterior = xr.DataTree.from_dict(datasets | {"sample_stats": statistics})
    nuts.warn_of_poor_sampling(
        posterior,
        Mixture._fields,
        "If that does not help, the data may not support this many components: try fewer.",
    )
    return posterior
