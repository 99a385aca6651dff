"""PyTensor ops over the contour kernels. Each likelihood returns its gradient as further outputs.

Curves and warps are given as B-spline coefficients; see `model.kernels` for the shapes.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from bayes_contour.arrays import Floats, Indices
from bayes_contour.bayes.registration import over_kernel
from bayes_contour.contour.model import filters, kernels, splines
from bayes_contour.contour.posterior import chart, collapsed, iterative, noise_table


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


def _design(times: Floats, closed: Indices, table: Floats, warp: Floats, shift: Floats) -> tuple:
    warped, speed = splines.warp(times, warp, float(shift), bool(closed))
    jacobian = splines.warp_jacobian(times, warped, speed, np.eye(len(warp)), bool(closed))
    return *splines.design(warped, table, bool(closed)), jacobian


@over_kernel(_design)
class Design(_ContourOp):
    """Ω of equation 5 for one outline, from its times, `closed`, the basis table, its warp and its shift."""

    output_ranks = 2, 2, 2

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        d_warped = (cotangents[0] * outputs[1]).sum(axis=1)
        return self._gradients(inputs, cotangents, {3: d_warped @ outputs[2], 4: d_warped.sum() * inputs[1]})


def _likelihood(
    points: Floats, times: Floats, gaps: Floats, counts: Indices, looseness: Floats, closed: Indices, grid: Floats,
    curves: Floats, warps: Floats, poses: Floats, noise: Floats,
) -> tuple:  # fmt: skip
    ring, ones, unused = bool(closed), np.ones(len(counts)), np.empty((len(warps.T), 0))
    arguments = ring, curves, warps, poses
    *results, moments, _ = kernels.likelihood(
        points, times, gaps, counts, looseness, *arguments, noise, grid, np.empty((0, 0, 0))
    )
    # The noise's gradient is that of the expected complete log-likelihood, by differences.
    plain = np.array([1.0, 0.0]), np.ascontiguousarray(moments[:, 0]), np.empty((len(curves), 0)), unused
    rows = kernels.linearise(points, times, gaps, counts, ones, *arguments, *plain)[1]
    rows = np.ascontiguousarray(rows[..., : curves.shape[2]])

    def expected(values: Floats) -> Floats:
        grams, constants = filters.grams(rows, gaps, counts, looseness, ring, values)
        return constants - (grams * moments).sum(axis=(1, 2)) / 2

    steps = 1e-5 * noise * np.where(np.arange(len(noise)) == 1, 1 - noise, 1) + 1e-300
    slopes = [(expected(noise + step) - expected(noise - step)) / (2 * step.sum()) for step in np.diag(steps)]
    return *results, np.column_stack(slopes)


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
        return self._gradients(inputs, cotangents, dict(enumerate(gradients, 7)))


class _ScalarOp(_ContourOp):
    """A number, followed by its gradients by the inputs from `first` on."""

    first = 0

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        known = {k: cotangents[0] * gradient for k, gradient in enumerate(outputs[1:], self.first)}
        return self._gradients(inputs, cotangents, known)


@over_kernel(lambda *inputs: collapsed.likelihood(*inputs[:5], bool(inputs[5]), *inputs[6:])[:-1])
class CollapsedLikelihood(_ScalarOp):
    """The log-density of all the outlines, with AR(1) residuals and the curves integrated out."""

    output_ranks, first = (0, 2, 1, 2, 2, 1), 7


@over_kernel(lambda *inputs: iterative.likelihood(*inputs)[:-1])
class SampledLikelihood(_ScalarOp):
    """The sampler's: `iterative.likelihood`."""

    output_ranks = 0, 2, 1, 2


@over_kernel(noise_table.log_density)
class NoiseDensity(_ScalarOp):
    """`noise_table.log_density`."""

    output_ranks = 0, 1


@over_kernel(chart.pullback)
class _UnfoldPullback(_ContourOp):
    output_ranks = (1,)


@over_kernel(chart.unfold)
class Unfold(_ContourOp):
    """`chart.unfold`, of the offsets and a `Chart`."""

    output_ranks = 2, 2, 0, 2, 1, 1

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        known, pairs = chart.Chart(*inputs[1:]), zip(outputs[:3], cotangents, strict=False)
        pulls = [output.zeros_like() if isinstance(pull.type, DisconnectedType) else pull for output, pull in pairs]
        return self._gradients(
            inputs, cotangents[:1], {0: _UnfoldPullback()(*pulls, outputs[0], *outputs[3:], *known.for_pullback)}
        )
