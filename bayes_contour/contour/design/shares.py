"""The levels' shares of the whole variance, from their variances in each direction.

The likelihood takes the directions to be independent, which within a level they are not. A level's sum over them
then errs by more than its posterior shows: a sum of m squares has the variance 2 tr(Σ²) / m (Box 1954, part II), of
which independent directions see only the diagonal's part. `share_error` stands for the rest.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.contour.design.reml import Response, reml_fit
from bayes_contour.contour.design.strata import Strata


def unseen_sds(strata: Strata, values: Floats) -> Floats:
    """Of the logarithm of each level's whole variance, the residual's last. `values` are at their real sizes."""
    response = Response.of(strata, values)
    fit = reml_fit(strata, response)
    products = fit.products(response)
    squares = np.square(products / np.einsum("kii->k", products)[:, None, None])
    whole = squares.sum(axis=(1, 2))
    unseen = whole - np.einsum("kii->k", squares)
    of_one_direction = 2 * np.linalg.pinv(fit.information()).diagonal()
    expected_square = np.r_[fit.ratios, 1] ** 2 + of_one_direction * whole
    return np.sqrt(of_one_direction * unseen / expected_square)


@dataclass(frozen=True)
class Shares:
    weights: Floats  # (leading,): each direction's variance
    rest: Floats  # (levels + 1,): each level's variance in the smaller directions
    error_sds: Floats  # (levels + 1,)

    def given(self, sds: Any, errors: Any, xp: Any = np) -> Any:
        """(..., levels + 1), from the (..., blocks + 1, leading) sds of a `Study`, and standard normal errors."""
        own = xp.concatenate([sds[..., :-3, :], sds[..., -1:, :]], axis=-2)
        totals = ((own**2 * self.weights).sum(axis=-1) + self.rest) * xp.exp(self.error_sds * errors)
        return totals / totals.sum(axis=-1, keepdims=True)
