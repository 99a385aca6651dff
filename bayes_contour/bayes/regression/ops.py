"""The likelihood of a design as a PyTensor op, which returns its gradient as further outputs."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from bayes_contour.arrays import Floats, Indices
from bayes_contour.bayes.registration import over_kernel
from bayes_contour.contour.design import likelihood
from bayes_contour.contour.design.study import Blocks


def _log_density(
    rows: Floats, leftover: Floats, sds: Floats, weights: Floats, columns: Floats, owners: Indices, counts: Indices
) -> tuple:
    return likelihood.log_density(rows, leftover, sds, weights, columns, owners, int(counts[0]), int(counts[1]))


@over_kernel(_log_density)
class DesignLikelihood(Op):
    """`likelihood.log_density`, from the rows, the leftover, the sds and `structure`."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        outputs = [pt.tensor(dtype="float64", shape=(None,) * rank) for rank in (0, 2, 1, 2)]
        return Apply(self, [pt.as_tensor_variable(value) for value in inputs], outputs)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        first_only = all(isinstance(other.type, DisconnectedType) for other in cotangents[1:])
        known = [cotangents[0] * gradient for gradient in outputs[1:]] if first_only else []
        return known + [grad_not_implemented(self, k, inputs[k]) for k in range(len(known), len(inputs))]


def structure(blocks: Blocks) -> dict[str, np.ndarray]:
    """The op's last inputs."""
    strata = blocks.strata
    counts = np.array([strata.largest, strata.spare])
    return {"weights": strata.weights, "columns": blocks.columns, "owners": blocks.owners, "counts": counts}
