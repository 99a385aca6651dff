"""The variance of each level, summed over the coordinates, by restricted maximum likelihood.

The likelihood takes the coordinates to be independent and alike. They are not, but its equations equate quadratic
forms to their expectations, which depend only on the trace of each level's covariance. So those traces are
estimated rightly whatever the covariances are (Rao 1971).
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from bayes_contour.arrays import Floats
from bayes_contour.contour.design.strata import Strata

LOG_RATIO_LIMIT = 14.0  # a level with a millionth of another's variance has none, to any printed figure


@dataclass(frozen=True)
class Response:
    """Specimens' values in the rows of some strata."""

    rows: Floats  # (rows, columns)
    leftover: Floats  # (columns, columns): the sums of squares and products of the other contrasts

    @classmethod
    def of(cls, strata: Strata, values: Floats) -> "Response":
        leftover = strata.leftover(values)
        return cls(strata.rotate(values), leftover.T @ leftover)


class Projection:
    """P = V⁻¹ − V⁻¹ X (X' V⁻¹ X)⁻¹ X' V⁻¹, held as a diagonal less F F'.

    `ratios` are the levels' variances over the residual's, and `fixed` is X in the strata's rows, of full rank.
    Wherever there is a number for each level, the residual's comes last.
    """

    def __init__(self, strata: Strata, ratios: Floats, fixed: Floats) -> None:
        self.strata = strata
        self.ratios = ratios
        self.n_fixed = fixed.shape[1]
        columns, owners = strata.low_rank(fixed)
        padded = np.r_[ratios, 1.0]
        columns = columns * np.sqrt(padded[owners])
        self.diagonal = 1 / (1 + padded[strata.largest] * strata.weights)
        root = np.sqrt(self.diagonal)[:, None]
        # QR of the stack, and not Cholesky of its square, since the ratios can span many orders of magnitude.
        q, self.triangle = np.linalg.qr(np.vstack([root * columns, np.eye(len(owners))[owners >= 0]]))
        self.factor = root * q[: len(root)]
        self.log_determinant = 2 * np.log(abs(self.triangle.diagonal())).sum() - np.log(self.diagonal).sum()

    def __matmul__(self, rows: Floats) -> Floats:
        return self.diagonal[:, None] * rows - self.factor @ (self.factor.T @ rows)

    def coefficients(self, rows: Floats) -> Floats:
        """The generalised least-squares estimates of the fixed effects."""
        return linalg.solve_triangular(self.triangle, self.factor.T @ rows)[: self.n_fixed]

    def sum_of_squares(self, response: Response) -> float:
        """The trace of Y' P Y."""
        return float(np.vdot(response.rows, self @ response.rows) + response.leftover.trace())

    def traces(self) -> Floats:
        """The trace of P V_k, for each level."""
        strata = self.strata
        own = self.diagonal - np.square(self.factor).sum(axis=1)
        levels = [
            own @ strata.weights if k == strata.largest else np.vdot(block, self @ block)
            for k, block in enumerate(strata.loadings)
        ]
        return np.array([*levels, own.sum() + strata.spare])

    def products(self, response: Response) -> Floats:
        """Y' P V_k P Y for each level, (levels + 1, columns, columns)."""
        weighted = self @ response.rows
        parts = [block.T @ weighted for block in self.strata.loadings]
        return np.array([*(part.T @ part for part in parts), weighted.T @ weighted + response.leftover])

    def information(self) -> Floats:
        """The trace of P V_k P V_l, for each pair of levels."""
        strata = self.strata
        factor = self.factor
        last = len(strata.levels)
        diagonals = {strata.largest: strata.weights} if last else {}
        diagonals[last] = np.ones(len(factor))
        found = np.zeros((last + 1, last + 1))
        own = self.diagonal * (self.diagonal - 2 * np.square(factor).sum(axis=1))
        inner = {k: factor.T @ (diagonal[:, None] * factor) for k, diagonal in diagonals.items()}
        for k in range(last + 1):
            if k in diagonals:
                for j, other in diagonals.items():
                    found[k, j] = own @ (diagonals[k] * other) + np.vdot(inner[k], inner[j])
            else:
                weighted = self @ strata.loadings[k]
                squares = [np.square(block.T @ weighted).sum() for block in strata.loadings]
                found[k] = found[:, k] = [*squares, np.square(weighted).sum()]
        found[last, last] += strata.spare
        return found


def estimate_ratios(strata: Strata, response: Response) -> Floats:
    """Each level's variance over the residual's."""
    count = len(strata.levels)
    freedom = strata.count - strata.fixed.shape[1]
    if not count:
        return np.zeros(0)

    def deviance(logs: Floats) -> tuple[float, Floats]:
        projection = Projection(strata, np.exp(logs), strata.fixed)
        weighted = projection @ response.rows
        total = projection.sum_of_squares(response)
        squares = np.array([np.square(block.T @ weighted).sum() for block in strata.loadings])
        slopes = projection.traces()[:-1] - freedom * squares / total
        return projection.log_determinant + freedom * np.log(total), slopes * np.exp(logs)

    bounds = [(-LOG_RATIO_LIMIT, LOG_RATIO_LIMIT)] * count
    options = {"ftol": 1e-13, "gtol": 1e-7}
    fits = [
        optimize.minimize(deviance, np.full(count, start), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        for start in (-2.0, 2.0)  # with a tree there can be an optimum at each end
    ]
    ratios = np.exp(min(fits, key=lambda fit: fit.fun).x)
    return np.where(ratios < 1e-5, 0, ratios)


def reml_fit(strata: Strata, response: Response) -> Projection:
    """With all the fixed effects, at the estimated ratios."""
    return Projection(strata, estimate_ratios(strata, response), strata.fixed)
