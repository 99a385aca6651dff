"""A design's effects as a variable of a PyMC model, in coordinates that leave no funnel.

The variable holds standard normals: first the largest level's, in the rows of `Strata`, and then one for each of
`Blocks.columns`. NUTS moves their exact whitening given the sds and the data, and so mixes as if they were integrated
out. Each specimen then has a log-density of its own.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayes_contour.arrays import Floats
from bayes_contour.bayes.regression.ops import Coloured
from bayes_contour.contour.design.strata import Level, dense
from bayes_contour.contour.design.study import Blocks


class _Conditioned(NamedTuple):
    """What the sds and the data make of the effects. The last axis of a matrix is the directions'."""

    rows: Any  # the data less their expectation
    scales: Any  # of the columns
    gain: Any  # of the largest level, by what the columns leave of its rows
    spread: Any  # and its sd about that
    precisions: Any  # (directions, R, R), of the columns
    pulls: Any  # (directions, R): those times their mean


class _Whitened(Transform):
    """Its inputs end with the expected scores and the sds."""

    name = "conditional"
    ndim_supp = 2

    def __init__(self, blocks: Blocks, observed: Floats) -> None:
        strata = blocks.strata
        self.blocks = blocks
        self.observed = observed
        self.count = strata.between.shape[0]
        self.rotation = np.vstack([dense(strata.between), strata.within.T])

    def _largest_sd(self, sds: Any) -> Any:
        return np.sqrt(self.blocks.strata.weights)[:, None] * sds[self.blocks.strata.largest]

    def _given(self, mu: Any, sds: Any) -> _Conditioned:
        columns = self.blocks.columns
        size = columns.shape[1]
        rows = pt.dot(self.rotation, self.observed - mu)
        scales = sds[self.blocks.owners]
        precision = 1 / (sds[-1] ** 2 + self._largest_sd(sds) ** 2)
        products = pt.dot(precision.T, (columns[:, :, None] * columns[:, None]).reshape(-1, size**2))
        precisions = np.eye(size) + products.reshape((-1, size, size)) * scales.T[:, None] * scales.T[..., None]
        pulls = (scales * pt.dot(columns.T, precision * rows)).T
        gain = (self._largest_sd(sds) * precision)[: self.count]
        return _Conditioned(rows, scales, gain, (sds[-1] * pt.sqrt(precision))[: self.count], precisions, pulls)

    def _largest_mean(self, given: _Conditioned, others: Any) -> Any:
        return given.gain * (given.rows - pt.dot(self.blocks.columns, given.scales * others))[: self.count]

    def forward(self, value: Any, *inputs: Any) -> Any:
        given = self._given(*inputs[-2:])
        others = value[self.count :]
        mean, _, inverses = Coloured()(given.precisions, given.pulls, pt.zeros_like(given.pulls))
        white = pt.matvec(inverses, pt.matvec(given.precisions, others.T - mean))
        return pt.concatenate([(value[: self.count] - self._largest_mean(given, others)) / given.spread, white.T])

    def backward(self, value: Any, *inputs: Any) -> Any:
        given = self._given(*inputs[-2:])
        others = Coloured()(given.precisions, given.pulls, value[self.count :].T)[0].T
        return pt.concatenate([self._largest_mean(given, others) + given.spread * value[: self.count], others])

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        given = self._given(*inputs[-2:])
        return pt.log(given.spread).sum() + Coloured()(given.precisions, given.pulls, value[self.count :].T)[1]

    def fitted(self, effects: Any, sds: Any) -> Any:
        """(specimens, directions)."""
        largest = pt.dot(self.rotation[: self.count].T, self._largest_sd(sds)[: self.count] * effects[: self.count])
        return largest + pt.dot(self.rotation.T @ self.blocks.columns, sds[self.blocks.owners] * effects[self.count :])


def scores_given_blocks(
    name: str, fixed: Floats, levels: list[Level], mu: Any, sds: Sequence[Any], observed: Floats, dims: Any
) -> Any:
    """The observed variable for the blocks of a `Study`, with an sd for each, and then the residual's."""
    whitened = _Whitened(Blocks(fixed, levels), observed)
    zeros = np.zeros((whitened.count + len(whitened.blocks.owners), observed.shape[1]))
    mu = pt.zeros(observed.shape) + mu
    stacked = pt.stack([pt.zeros(observed.shape[1]) + sd for sd in sds])
    effects = pm.CustomDist(
        f"{name}_effects",
        zeros,
        mu,
        stacked,
        logp=lambda value, *_: pm.logp(pm.Normal.dist(), value).sum(),
        random=lambda *_, rng, size: rng.normal(size=zeros.shape),
        support_point=lambda _, size, *arguments: whitened.backward(arguments[0], *arguments),
        signature="(q,d),(n,d),(b,d)->(q,d)",
        class_name="Normal",
        default_transform=whitened,
    )
    return pm.CustomDist(
        name,
        mu + whitened.fitted(effects, stacked),
        stacked[-1],
        logp=lambda value, mean, sd: pm.logp(pm.Normal.dist(mean, sd), value).sum(axis=-1),
        random=lambda mean, sd, rng, size: rng.normal(mean, sd),
        signature="(d),(d)->(d)",
        class_name="Normal",
        observed=observed,
        dims=dims,
    )
