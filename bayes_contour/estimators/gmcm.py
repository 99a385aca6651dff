"""The Gaussian mixture copula model."""

import os
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from bayes_contour import parallel
from bayes_contour.copula import search, validation
from bayes_contour.copula.density import Points, evaluate
from bayes_contour.copula.marginals import SmoothMarginal, check_marginals, fit_marginal
from bayes_contour.copula.mixture import Mixture
from bayes_contour.copula.ranks import cells_of, cluster_probabilities, distinct_rows, sorted_columns
from bayes_contour.copula.simulate import draw_copula
from bayes_contour.copula.validation import checked_count
from bayes_contour.errors import InputError, ResultWarning

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

_EDGE = 1e-15  # how near 0 and 1 a marginal's distribution function may come


class GMCM(DensityMixin, BaseEstimator):
    """Gaussian mixture copula model (Tewari, Shashanka and Giering 2011).

    Each column is an unknown increasing function of one coordinate of a Gaussian mixture. The mixture is
    fitted to the ranks, with a tie taken as an interval. A missing cell is NaN: `fit` leaves its row out,
    with a warning, and the other methods use the cells that the row has.

    Parameters
    ----------
    n_components : int or "auto"
        The number of components; "auto" chooses up to 10 by BIC.
    method : "map" or "em"
        L-BFGS with the exact gradient, or the poster's EM, which stops short of the maximum.
    n_init : int
        The number of starts.
    max_iter : int
        The most iterations from one start.
    marginals : list or None
        For each column a frozen SciPy distribution, or None for a smooth estimate. They serve
        `score_samples` and `sample`; the copula and the clusters come from the ranks.
    prior : bool
        Whether a weak prior keeps components from collapsing or drifting apart.
    random_state : int, RandomState or None
    n_jobs : int or None
        Starts run at once, as in joblib. The result does not depend on it.

    Attributes
    ----------
    weights_, means_, covariances_ : (K,), (K, d), (K, d, d)
        The latent mixture, heaviest component first, with each margin at mean 0 and variance 1.
    n_components_ : int
    converged_ : bool
        Whether the best start reached a maximum (for "em", came to rest). Where fully separated clusters
        leave the weights no maximum, they are held at the clusters' shares of the rows.
    copula_log_likelihood_ : float
        Summed over the training rows at average ranks / (n + 1), without the prior.
    bic_ : dict
        The BIC of each number of components tried. Lower is better.
    traces_ : list of arrays
        For each start, the log-likelihood at each iteration, of at most 10,000 of the rows.
    best_start_ : int
    columns_ : list of str
    training_data_ : (rows, d)
        The complete rows, which were fitted.
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        method: str = "map",
        n_init: int = 10,
        max_iter: int = 2000,
        marginals: Sequence[Any] | None = None,
        prior: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.n_init = n_init
        self.max_iter = max_iter
        self.marginals = marginals
        self.prior = prior
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to an array or DataFrame of shape (rows, columns)."""
        automatic = isinstance(self.n_components, str) and self.n_components == "auto"
        components = 1 if automatic else checked_count("n_components", self.n_components, validation.MOST_COMPONENTS)
        if self.method not in ("map", "em"):
            raise InputError(f"method must be 'map' or 'em', not {self.method!r}.")
        if self.prior not in (True, False):
            raise InputError(f"prior must be True or False, not {self.prior!r}.")
        n_init, max_iter = (
            checked_count("n_init", self.n_init, 10_000),
            checked_count("max_iter", self.max_iter, 10**7),
        )
        table, names = validation.as_rows(X)
        columns = names or [f"x{j}" for j in range(table.shape[1])]
        if len(table) and (empty := np.isnan(table).all(axis=0)).any():
            raise InputError(f"Column {columns[empty.argmax()]!r} has no values. Leave it out.")
        rows = table[~np.isnan(table).any(axis=1)]
        validation.check_size(len(rows), len(columns), components)
        validation.check_columns(rows, columns)
        check_marginals(self.marginals, rows, columns)
        if len(rows) < len(table):
            _warn(
                f"{len(table) - len(rows)} of {len(table)} rows have missing cells and were left out of the "
                "fit. They are labelled from the cells that they have."
            )

        options = search.Options(self.method, bool(self.prior), n_init, max_iter)
        seed = int(check_random_state(self.random_state).randint(2**31))
        with parallel.single_threaded_blas():
            fits = search.Search(rows, options, seed, self.n_jobs)
            results = fits.by_bic() if automatic else {components: fits.fit(components)}
        distinct = len(fits.whole.points.counts)
        del fits
        best = min(results.values(), key=lambda result: result.bic)
        self._set_fit(best.mixture, rows, columns, named=names is not None)
        self.converged_, self.traces_, self.best_start_ = best.converged, best.traces, best.best_start
        self.bic_ = {k: result.bic for k, result in results.items()}
        points = Points.of(cells_of(rows, self._ordered).centres)
        self.copula_log_likelihood_ = search.log_likelihood(points, best.mixture)
        self._warn_of_doubts(best, automatic, distinct)
        return self

    def _set_fit(self, mixture: Mixture, rows: np.ndarray, columns: list[str], named: bool) -> None:
        self.weights_, self.means_, self.covariances_ = mixture
        self.n_components_, self.n_features_in_ = mixture.means.shape
        self.training_data_, self.columns_ = rows, columns
        self._named, self._ordered = named, sorted_columns(rows)
        self._smooth: dict[int, SmoothMarginal] = {}  # fitted on first use, since clustering needs none

    def _warn_of_doubts(self, best: search.Result, automatic: bool, distinct: int) -> None:
        n, d = self.training_data_.shape
        if not self.converged_:
            advice = "Raise max_iter, or use fewer components" + ("." if self.prior else " or the prior.")
            warnings.warn(f"The best start did not converge. {advice}", ConvergenceWarning, stacklevel=3)
        if (held := n * self.weights_[-1]) < 2 * d + 2:
            _warn(
                f"Component {self.n_components_ - 1} holds about {held:.0f} rows, too few to estimate its "
                f"parameters in {d} columns. Use fewer components or columns, or more rows."
            )
        parameters = search.n_parameters(self.n_components_, d)
        if distinct <= min(parameters, n / 2):
            _warn(
                f"The table has only {distinct} distinct rows, too few to settle {parameters} parameters: "
                "other clusters would fit as well. Use fewer components."
            )
        if automatic and self.n_components_ == search.MOST_COMPONENTS:
            _warn(
                f"BIC was still falling at {self.n_components_} components, the most that it is offered. "
                "The components may describe the density without being clusters; set n_components yourself."
            )
        if best.integration_error > max(0.02 * n, parameters / 2, 2):
            _warn(
                "The ties are too coarse to average over accurately: the log-likelihood is uncertain by "
                f"about {best.integration_error:.0f}, and correlations may be too weak. Use fewer columns."
            )

    @property
    def _mixture(self) -> Mixture:
        check_is_fitted(self)
        return Mixture(self.weights_, self.means_, self.covariances_)

    def _marginal(self, j: int) -> Any:
        if self.marginals is not None and self.marginals[j] is not None:
            return self.marginals[j]
        if j not in self._smooth:
            self._smooth[j] = fit_marginal(self._ordered[j])
        return self._smooth[j]

    def _rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        rows, _ = validation.as_rows(X, self.columns_ if self._named else None)
        if rows.shape[1] != self.n_features_in_:
            raise InputError(f"The table has {rows.shape[1]} columns, but the model has {self.n_features_in_}.")
        return rows

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each component, (rows, K), from each row's place among the training rows."""
        rows = self._rows(X)
        probabilities = np.tile(self.weights_, (len(rows), 1))
        for which, columns in _patterns(rows):
            cells = cells_of(rows[np.ix_(which, columns)], self._ordered[columns])
            probabilities[which] = cluster_probabilities(cells, self._mixture.margin(columns))
        return probabilities

    def predict(self, X: Any) -> np.ndarray:
        """The most probable component of each row."""
        return self.predict_proba(X).argmax(axis=1)

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and label the same rows."""
        return self.fit(X).predict(X)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log-density of each row on the data's own scale: the copula's plus the marginals'."""
        rows = self._rows(X)
        scores = np.zeros(len(rows))
        for which, columns in _patterns(rows):
            u = np.column_stack([self._marginal(j).cdf(rows[which, j]) for j in columns])
            points = Points.of(u.clip(_EDGE, 1 - _EDGE))
            scores[which] = evaluate(points, self._mixture.margin(columns)).logpdf
            scores[which] += sum(self._marginal(j).logpdf(rows[which, j]) for j in columns)
        return scores

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-density of the rows."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Any, np.ndarray]:
        """Draw rows and their components. The rows are a DataFrame if the model was fitted to one.

        `random_state` defaults to the model's own.
        """
        state = check_random_state(self.random_state if random_state is None else random_state)
        rng = np.random.default_rng(state.randint(2**31))
        u, labels = draw_copula(self._mixture, checked_count("n_samples", n_samples, 10**8), rng)
        rows = np.column_stack([self._marginal(j).ppf(column) for j, column in enumerate(u.T)])
        return pd.DataFrame(rows, columns=self.columns_) if self._named else rows, labels

    def to_pymc(self) -> "pm.Model":
        """The model that the optimiser maximised, which takes the ranks as known, as a PyMC model."""
        from bayes_contour.bayes.copula.model import copula_model

        return copula_model(self)

    def sample_posterior(
        self, draws: int = 1000, *, tune: int = 1000, chains: int = 4, random_seed: int | None = 0
    ) -> "xr.DataTree":
        """Draw from the posterior by NUTS, with the marginals unknown, starting from this fit.

        The `posterior` group holds `weights`, `means`, `covariances` and `correlations`, with the components
        in this fit's order. The `clusters` group holds the posterior mean and standard deviation of each
        training row's cluster probabilities: `probability` and `probability_sd`, (row, component).
        `log_likelihood` has one value for each training row. The prior is used whatever `prior` says.
        """
        from bayes_contour.bayes.copula.posterior import sample_copula

        return sample_copula(self, draws, tune, chains, random_seed)

    def _point_estimates(self) -> dict[str, np.ndarray]:
        return self._mixture._asdict()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model and its training rows to a netCDF file that `bayes_contour.load` reads."""
        from bayes_contour.estimators.copula_storage import save

        save(self, path)

    @classmethod
    def _from_saved(cls, settings: dict[str, Any], arrays: "xr.Dataset") -> Self:
        from bayes_contour.estimators.copula_storage import restore

        return restore(cls, settings, arrays)


def _warn(message: str) -> None:
    warnings.warn(message, ResultWarning, skip_file_prefixes=(os.path.dirname(__file__),))


def _patterns(rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows that share each pattern of missing cells, and the columns that they have, if any."""
    if not len(rows):
        return
    present = ~np.isnan(rows)
    _, which = distinct_rows(present)
    for group in np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1]):
        if present[group[0]].any():
            yield group, np.flatnonzero(present[group[0]])
