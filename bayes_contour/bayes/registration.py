"""PyTensor ops over compiled kernels."""

import abc
from collections.abc import Callable
from typing import Any

import numpy as np
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

from bayes_contour.compiling import source_key


def over_kernel[T: type](kernel: Any) -> Callable[[T], T]:
    """Class decorator: make an Op run a numba kernel, both in `perform` and in the numba backend.

    The kernel takes the op's inputs and returns its output, or a tuple of them, as new arrays (0-d for a
    scalar). The Op supplies `__props__`, `make_node` and `pullback`. PyTensor may pass read-only or strided
    arrays, each a new type to numba, so a kernel that copies its inputs spares those below it a recompile.

    PyTensor keeps compiled ops on disk under a key; `source_key` makes that key change with the kernels.
    """

    def perform(self: Any, node: Any, inputs: list[Any], storage: list[list[Any]]) -> None:
        results = kernel(*(np.asarray(value) for value in inputs))
        for cell, output, result in zip(storage, node.outputs, results if len(storage) > 1 else [results], strict=True):
            cell[0] = np.asarray(result, dtype=output.dtype)

    def decorate(op_type: T) -> T:
        op_type.perform = perform  # type: ignore[attr-defined]
        register_funcify_default_op_cache_key(op_type)(lambda op, **_: (kernel, source_key(kernel)))
        abc.update_abstractmethods(op_type)
        return op_type

    return decorate
