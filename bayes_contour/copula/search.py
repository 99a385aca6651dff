"""The search for the best fit: several starts for each number of components, and BIC between them."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import vq
from scipy.special import ndtri

from bayes_contour import parallel
from bayes_contour.copula.density import Points, evaluate
from bayes_contour.copula.em import Fit, copula_em, mixture_em
from bayes_contour.copula.gradient_fit import gradient_fit
from bayes_contour.copula.mixture import Mixture
from bayes_contour.copula.prior import copula_log_prior
from bayes_contour.copula.ranks import cells_of, distinct_rows, fitting_points, sorted_columns

SEARCH_ROWS = 10_000  # the starts see at most this many; the best is then finished on all
MOST_COMPONENTS = 10  # that BIC is offered
_START_ROWS = 3_000
_SEARCH_TOL, _FINAL_TOL = 2e-2, 1e-3


class Options(NamedTuple):
    method: str
    prior: bool
    n_init: int
    max_iter: int


class Problem(NamedTuple):
    """Rows ready to fit: `points` to climb on, and `fresh` ones to judge on, which differ only for ties."""

    points: Points
    fresh: Points
    ceiling: float  # no copula has a higher log-likelihood; finite if every value is tied

    @classmethod
    def of(cls, rows: np.ndarray) -> "Problem":
        first, which = distinct_rows(rows)
        cells, counts = cells_of(rows[first], sorted_columns(rows)), np.bincount(which)
        points = fitting_points(cells, counts)
        fresh = fitting_points(cells, counts, fresh=True) if cells.widths.any() else points
        ceiling = np.inf
        if cells.widths.all():
            ceiling = counts @ (np.log(counts / len(rows)) - np.log(cells.widths).sum(axis=1))
        return cls(points, fresh, float(ceiling))


class Result(NamedTuple):
    """The best fit with one number of components."""

    mixture: Mixture
    converged: bool
    traces: list[np.ndarray]
    best_start: int
    bic: float
    integration_error: float  # how far the log-likelihood moves between the two sets of points


def log_likelihood(points: Points, mixture: Mixture) -> float:
    value = float(evaluate(points, mixture).logpdf @ points.counts)
    return value if np.isfinite(value) else -np.inf


def n_parameters(components: int, columns: int) -> int:
    """A mixture's parameters, less each column's location and scale."""
    return components * (1 + columns + columns * (columns + 1) // 2) - 1 - 2 * columns


def start_views(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows as normal scores and as they are, both standardised."""
    scores = ndtri(cells_of(rows, sorted_columns(rows)).centres)
    rows = rows / np.maximum(np.abs(rows).max(axis=0), 1e-300)  # so that squares cannot overflow
    first, second = ((x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-300) for x in (scores, rows))
    return first, second


def k_means(x: np.ndarray, components: int, rng: np.random.Generator) -> np.ndarray:
    """Labels after k-means++ and a few of Lloyd's steps; a rough answer keeps the starts varied."""
    centres = x[rng.integers(len(x), size=components)]
    for k in range(1, components):
        reach = np.cumsum(vq(x, centres[:k], check_finite=False)[1] ** 2)
        centres[k] = x[np.searchsorted(reach, rng.random() * reach[-1])]
    for _ in range(10):
        labels = vq(x, centres, check_finite=False)[0]
        members = (labels == np.arange(components)[:, None]) * 1.0
        centres = members @ x / np.maximum(members.sum(axis=1), 1)[:, None]
    return labels


def mixture_start(view: np.ndarray, components: int, rng: np.random.Generator) -> Mixture:
    """A Gaussian mixture fitted to standardised rows."""
    if len(view) > _START_ROWS:
        view = view[rng.choice(len(view), _START_ROWS, replace=False)]
    labels = k_means(view, components, rng)
    return mixture_em(np.ascontiguousarray(view.T), labels, components, spread=0.3, tol=1e-3).mixture


def _climb(points: Points, start: Mixture, options: Options, tol: float) -> Fit:
    if options.method == "em":
        return copula_em(points, start, options.prior, options.max_iter)
    return gradient_fit(points, start, options.prior, options.max_iter, tol)


def _one_start(
    problem: Problem, view: np.ndarray, components: int, options: Options, seed: list[int]
) -> tuple[Fit, float]:
    with parallel.single_threaded_blas():  # for workers in other processes
        start = mixture_start(view, components, np.random.default_rng(seed))
        fit = _climb(problem.points, start, options, _SEARCH_TOL)
        merit = log_likelihood(problem.fresh, fit.mixture)
    return fit, merit + (copula_log_prior(fit.mixture)[0] if options.prior else 0.0)


class Search:
    """Fits of one table. The result does not depend on the order of its rows."""

    def __init__(self, rows: np.ndarray, options: Options, seed: int, n_jobs: int | None) -> None:
        self.options, self.seed, self.n_jobs = options, seed, n_jobs
        self.shape = rows.shape
        rows = rows[np.lexsort(rows.T[::-1])]
        self.whole = self.part = Problem.of(rows)
        if len(rows) > SEARCH_ROWS:
            rows = rows[np.random.default_rng(seed).choice(len(rows), SEARCH_ROWS, replace=False)]
            self.part = Problem.of(rows)
        self.views = start_views(rows)

    def fit(self, components: int) -> Result:
        """The best of several starts, which take turns between the two views."""
        starts = range(self.options.n_init if components > 1 else 1)
        tasks = [(self.part, self.views[i % 2], components, self.options, [self.seed, i]) for i in starts]
        fits, merits = zip(*parallel.run(_one_start, tasks, self.n_jobs), strict=True)
        best = int(np.argmax(merits))
        traces, fit = [fit.trace for fit in fits], fits[best]
        if self.part is not self.whole or (self.options.method == "map" and fit.converged):
            fit = _climb(self.whole.points, fit.mixture, self.options, _FINAL_TOL)
            if self.part is self.whole:
                traces[best] = np.concatenate([traces[best], fit.trace[1:]])
        mixture = fit.mixture.standardised()
        order = np.argsort(-mixture.weights, kind="stable")
        mixture = Mixture(*(part[order] for part in mixture))
        value = log_likelihood(self.whole.fresh, mixture)
        tied = self.whole.points is not self.whole.fresh
        error = abs(value - log_likelihood(self.whole.points, mixture)) if tied else 0.0
        return Result(mixture, fit.converged, traces, best, self._bic(components, value), error)

    def _bic(self, components: int, value: float) -> float:
        return float(n_parameters(components, self.shape[1]) * np.log(self.shape[0]) - 2 * value)

    def by_bic(self) -> dict[int, Result]:
        """Fits with 1, 2, ... components, until two in a row have failed to lower BIC, or no more could."""
        results = {1: self.fit(1)}
        for components in range(2, min(MOST_COMPONENTS, self.shape[0] // (2 * self.shape[1] + 2)) + 1):
            if self._bic(components, self.whole.ceiling) > min(result.bic for result in results.values()):
                break
            results[components] = self.fit(components)
            if components - min(results, key=lambda k: results[k].bic) == 2:
                break
        return results
