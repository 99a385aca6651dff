"""PyTensor ops over the contour kernels. Each likelihood returns its gradient as further outputs.

Curves and warps are given as B-spline coefficients; see `contour.kernels` for the shapes. The kernels here only
copy their inputs, which PyTensor may pass strided or read-only, so that those they call are compiled once.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from bayes_contour.arrays import Floats, Indices
from bayes_contour.bayes.registration import over_kernel
from bayes_contour.compiling import kernel
from bayes_contour.contour.model import kernels
from bayes_contour.contour.posterior import collapsed


class _ContourOp(Op):
    __props__ = ()
    output_ranks: tuple[int, ...]

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor_variable(value) for value in inputs]
        return Apply(self, tensors, [pt.tensor(dtype="float64", shape=(None,) * n) for n in self.output_ranks])

    def _gradients(self, inputs: Any, cotangents: Any, known: dict[int, Any]) -> list[Any]:
        """The `known` gradients of the first output, by input number; asking for any other is an error."""
        if not all(isinstance(other.type, DisconnectedType) for other in cotangents[1:]):
            known = {}
        return [known[k] if k in known else grad_not_implemented(self, k, x) for k, x in enumerate(inputs)]


@kernel
def _design(times: Floats, closed: Indices, table: Floats, warp: Floats, shift: Floats) -> tuple:
    own, ring = times.copy(), bool(closed.item())
    warped, speed = kernels.warp(own, warp.copy(), shift.item(), ring)
    values, slopes = kernels.design(warped, table.copy(), ring)
    jacobian, unit = np.zeros((len(own), len(warp))), np.zeros(len(own))
    for j in range(len(own)):
        unit[j] = 1
        kernels.warp_pullback(own, warped, speed, unit, ring, jacobian[j])
        unit[j] = 0
    return values, slopes, jacobian


@over_kernel(_design)
class Design(_ContourOp):
    """Ω of equation 5 for one outline, from its times, `closed`, the basis table, its warp and its shift."""

    output_ranks = 2, 2, 2

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        d_warped = (cotangents[0] * outputs[1]).sum(axis=1)
        return self._gradients(inputs, cotangents, {3: d_warped @ outputs[2], 4: d_warped.sum() * inputs[1]})


@kernel
def _likelihood(
    points: Floats, times: Floats, gaps: Floats, counts: Indices, closed: Indices, grid: Floats, curves: Floats,
    warps: Floats, poses: Floats, noise: Floats,
) -> tuple:  # fmt: skip
    return kernels.likelihood(
        points.copy(), times.copy(), gaps.copy(), counts.copy(), np.ones(len(counts)), bool(closed.item()),
        curves.copy(), warps.copy(), poses.copy(), noise[0], noise[1], grid.copy(), np.empty((0, 0, 0)),
    )[:5]  # fmt: skip


@over_kernel(_likelihood)
class Likelihood(_ContourOp):
    """Each outline's log-density with its scores integrated out: `kernels.likelihood`."""

    output_ranks = 1, 4, 2, 2, 2

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        weights, (_, d_curves, d_warps, d_poses, d_noise) = cotangents[0], outputs
        gradients = (
            (weights[:, None, None, None] * d_curves).sum(axis=0),
            weights[:, None] * d_warps,
            weights[:, None] * d_poses,
            weights @ d_noise,
        )
        return self._gradients(inputs, cotangents, dict(enumerate(gradients, 6)))


@kernel
def _collapsed(
    points: Floats, times: Floats, gaps: Floats, counts: Indices, closed: Indices, penalty: Floats,
    features: Floats, precisions: Floats, warps: Floats, poses: Floats, noise: Floats,
) -> tuple:  # fmt: skip
    value, d_features, d_precisions, d_warps, d_poses, d_noise, _ = collapsed.likelihood(
        points.copy(), times.copy(), gaps.copy(), counts.copy(), bool(closed.item()), penalty.copy(),
        features.copy(), precisions.copy(), warps.copy(), poses.copy(), noise[0], noise[1], np.empty((2, 0)),
    )  # fmt: skip
    return np.array(value), d_features, d_precisions, d_warps, d_poses, d_noise


@over_kernel(_collapsed)
class CollapsedLikelihood(_ContourOp):
    """The log-density of all the outlines with the curves integrated out: `collapsed.likelihood`."""

    output_ranks = 0, 2, 1, 2, 2, 1

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return self._gradients(inputs, cotangents, {k: cotangents[0] * d for k, d in enumerate(outputs[1:], 6)})
