"""PyTensor ops for a design: its likelihood, which returns its gradient as further outputs, and its effects."""

from typing import Any

import numpy as np
from pytensor.gradient import DisconnectedType, grad_not_implemented

from bayes_contour.arrays import Floats, Indices
from bayes_contour.bayes.registration import RankedOp, over_kernel
from bayes_contour.contour.design import likelihood
from bayes_contour.contour.design.study import Blocks
from bayes_contour.contour.small_matrices import inverse_roots, through_roots


def _log_density(
    rows: Floats, leftover: Floats, sds: Floats, weights: Floats, columns: Floats, owners: Indices, counts: Indices
) -> tuple:
    return likelihood.log_density(rows, leftover, sds, weights, columns, owners, int(counts[0]), int(counts[1]))


@over_kernel(_log_density)
class DesignLikelihood(RankedOp):
    """`likelihood.log_density`, from the rows, the leftover, the sds and `structure`."""

    __props__ = ()
    output_ranks = 0, 2, 1, 2

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        first_only = all(isinstance(other.type, DisconnectedType) for other in cotangents[1:])
        known = [cotangents[0] * gradient for gradient in outputs[1:]] if first_only else []
        return known + [grad_not_implemented(self, k, inputs[k]) for k in range(len(known), len(inputs))]


def structure(blocks: Blocks) -> dict[str, np.ndarray]:
    """The op's last inputs."""
    strata = blocks.strata
    counts = np.array([strata.largest, strata.spare])
    return {"weights": strata.weights, "columns": blocks.columns, "owners": blocks.owners, "counts": counts}


def _coloured(precisions: Floats, pulls: Floats, white: Floats) -> tuple:
    inverses = inverse_roots(precisions)
    values = np.vecmat(np.matvec(inverses, pulls) + white, inverses)
    return values, np.log(inverses.diagonal(0, 1, 2)).sum(), inverses


def _coloured_gradients(
    d_values: Floats, d_log_jacobian: Floats, inverses: Floats, pulls: Floats, white: Floats
) -> tuple:
    d_white = np.matvec(inverses, d_values)
    d_pulls = np.vecmat(d_white, inverses)
    means = np.vecmat(np.matvec(inverses, pulls), inverses)
    d_precisions = through_roots(inverses, white[..., None] * d_white[:, None], d_log_jacobian)
    d_precisions -= d_pulls[..., None] * means[:, None]
    return (d_precisions + d_precisions.mT) / 2, d_pulls, d_white


@over_kernel(_coloured_gradients)
class _ColouredGradients(RankedOp):
    __props__ = ()
    output_ranks = 3, 2, 2


@over_kernel(_coloured)
class Coloured(RankedOp):
    """Standard normals as normals of (D, R, R) precisions LL', whose means times those are the (D, R) pulls.

    From the precisions, the pulls and the standard normals, it gives the values, the log Jacobian and L⁻¹. As a graph
    of PyTensor's own factors and solves, its gradient would take most of a minute to compile.
    """

    __props__ = ()
    output_ranks = 2, 0, 3

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        pairs = zip(cotangents[:2], outputs, strict=False)
        given = (output.zeros_like() if isinstance(own.type, DisconnectedType) else own for own, output in pairs)
        return list(_ColouredGradients()(*given, outputs[2], *inputs[1:]))
