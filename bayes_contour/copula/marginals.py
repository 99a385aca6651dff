"""Each column's own distribution, for densities and draws on the data's scale."""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import logsumexp, ndtr

from bayes_contour.copula.em import mixture_em
from bayes_contour.copula.quantile import mixture_quantile
from bayes_contour.errors import InputError

_MOST_VALUES = 4000
_MOST_COMPONENTS = 10


class SmoothMarginal(NamedTuple):
    """A distribution on the whole line under which asinh((x - centre) / scale) is a Gaussian mixture.

    The transform is nearly linear within `scale` of the centre, and a logarithm beyond.
    """

    centre: float
    scale: float
    margin: np.ndarray  # weights, means and standard deviations, (3, K)

    def _standard(self, x: np.ndarray) -> np.ndarray:
        return (np.arcsinh((x - self.centre) / self.scale)[:, None] - self.margin[1]) / self.margin[2]

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return ndtr(self._standard(x)) @ self.margin[0]

    def logpdf(self, x: np.ndarray) -> np.ndarray:
        heights = np.log(self.margin[0] / self.margin[2]) - 0.5 * (self._standard(x) ** 2 + np.log(2 * np.pi))
        return logsumexp(heights, axis=1) - np.log(np.hypot(x - self.centre, self.scale))

    def ppf(self, u: np.ndarray) -> np.ndarray:
        return self.centre + self.scale * np.sinh(mixture_quantile(u, self.margin))


def _unrounded(ordered: np.ndarray) -> np.ndarray:
    """At most `_MOST_VALUES` order statistics, with each tie spread evenly over its rounding interval."""
    values, first, counts = np.unique(ordered, return_index=True, return_counts=True)
    gaps = np.diff(values)
    widths = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    size = min(len(ordered), _MOST_VALUES)
    taken = ((np.arange(size) + 0.5) * len(ordered) / size).astype(int)
    level = np.searchsorted(first, taken, "right") - 1
    return values[level] + widths[level] * ((taken - first[level] + 0.5) / counts[level] - 0.5)


def _transforms(x: np.ndarray) -> list[tuple[float, float]]:
    """Centres and scales for light tails, heavy tails, and a bound below or above."""
    low, median, high = np.quantile(x, [0.1, 0.5, 0.9])
    near = max(2, len(x) // 50)
    below, above = x[near] - x[0], x[-1] - x[-1 - near]
    found = [(median, 4 * (x[-1] - x[0])), (median, (high - low) / 3)]
    found += [(x[0] - below, below), (x[-1] + above, above)]
    if x[0] > 0 or x[-1] < 0:
        found.append((0.0, np.abs(x).min() / 4))
    return [(float(centre), float(scale)) for centre, scale in found if scale > 0]


def fit_marginal(ordered: np.ndarray) -> SmoothMarginal:
    """Choose the transform and the number of components for a sorted column by BIC."""
    x = _unrounded(ordered)
    n, candidates = len(x), []
    for centre, scale in _transforms(x):
        y = np.arcsinh((x - centre) / scale)
        mean, sd = y.mean(), y.std()
        z = (y - mean) / sd
        best = (np.inf, 0)
        for components in range(1, min(_MOST_COMPONENTS, 1 + n // 10) + 1):
            # Blocks between the widest gaps find separated peaks, and blocks of equal count the others.
            cuts = np.sort(np.argsort(-np.diff(z), kind="stable")[: components - 1])
            for labels in (np.arange(n) * components // n, np.searchsorted(cuts, np.arange(n))):
                mixture = mixture_em(z[None], labels, components, spread=0.02, tol=2e-5).mixture
                # One row's worth of a wide component keeps a new extreme value from being all but impossible.
                weights = np.append(mixture.weights * len(ordered), 1) / (len(ordered) + 1)
                means, sds = np.append(mixture.means, 0), np.append(mixture.sds, 2)
                marginal = SmoothMarginal(centre, scale, np.array([weights, mean + sd * means, sd * sds]))
                bic = 3 * components * np.log(n) - 2 * marginal.logpdf(x).sum()
                candidates.append((bic, marginal))
                best = min(best, (bic, components))
            if components - best[1] == 2:
                break
    return min(candidates, key=lambda candidate: candidate[0])[1]


def check_marginals(marginals: Any, rows: np.ndarray, columns: list[str]) -> None:
    """Refuse distributions that cannot describe these columns."""
    if marginals is None:
        return
    if not isinstance(marginals, list | tuple) or len(marginals) != len(columns):
        raise InputError(f"marginals must be None or a list with one entry for each of {len(columns)} columns.")
    for marginal, values, name in zip(marginals, rows.T, columns, strict=True):
        if marginal is None:
            continue
        if isinstance(marginal, stats.rv_continuous) or not all(
            hasattr(marginal, method) for method in ("logpdf", "cdf", "ppf")
        ):
            raise InputError(
                f"The marginal of column {name!r} must be a frozen continuous distribution with logpdf, "
                "cdf and ppf, such as scipy.stats.gamma(2.0), or None."
            )
        impossible = ~(marginal.logpdf(values) > -np.inf)
        if impossible.any():
            raise InputError(f"Column {name!r} holds {values[impossible][0]}, which its marginal rules out.")


def describe(marginal: Any, column: str) -> dict[str, Any] | None:
    """A SciPy distribution's name and parameters, for the model file."""
    if marginal is None:
        return None
    family = getattr(marginal, "dist", None)
    name = str(getattr(family, "name", ""))
    if not isinstance(family, stats.rv_continuous) or type(getattr(stats, name, None)) is not type(family):
        raise InputError(
            f"The marginal of column {column!r} cannot be saved: only frozen distributions of scipy.stats can."
        )
    keywords = {key: float(value) for key, value in marginal.kwds.items()}
    return {"name": name, "args": [float(value) for value in marginal.args], "kwds": keywords}


def rebuild(description: dict[str, Any] | None) -> Any:
    """The inverse of `describe`."""
    if description is None:
        return None
    family = getattr(stats, description["name"], None)
    if not isinstance(family, stats.rv_continuous):
        raise InputError(f"The saved marginal {description['name']!r} is not a distribution of scipy.stats.")
    return family(*description["args"], **description["kwds"])
