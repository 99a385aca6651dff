"""PyTensor ops over compiled kernels."""

import abc
from collections.abc import Callable
from hashlib import sha256
from typing import Any

import numba
import numpy as np
from pytensor.link.numba.dispatch.basic import get_numba_type, numba_njit, register_funcify_and_cache_key


def over_kernel[T: type](kernel: Callable[..., Any]) -> Callable[[T], T]:
    """Class decorator: make an Op run a kernel, or a Python function of kernels, under every backend.

    The function takes the op's inputs, as plain contiguous arrays, and returns its output, or a tuple of them, as
    new arrays. The Op supplies `__props__`, `make_node` and `pullback`.

    The numba backend calls it through Python. That costs microseconds, while linking a kernel into a graph compiles
    it again for each of the layers around it, and leaves old copies of it in PyTensor's cache.
    """

    def call(self: Any, inputs: Any, dtypes: tuple[str, ...]) -> tuple[np.ndarray, ...]:
        arrays = [np.asarray(value, order="C") for value in inputs]
        results = kernel(*[array if array.flags.writeable else array.copy() for array in arrays])
        return tuple(map(np.asarray, results if len(dtypes) > 1 else [results], dtypes))

    def perform(self: Any, node: Any, inputs: list[Any], storage: list[list[Any]]) -> None:
        for cell, result in zip(storage, self.call(inputs, [output.dtype for output in node.outputs]), strict=True):
            cell[0] = result

    def decorate(op_type: T) -> T:
        op_type.call, op_type.perform = call, perform  # type: ignore[attr-defined]
        register_funcify_and_cache_key(op_type)(_through_python)
        abc.update_abstractmethods(op_type)
        return op_type

    return decorate


def _through_python(op: Any, node: Any, **_: Any) -> tuple[Any, str]:
    dtypes, types = tuple(o.dtype for o in node.outputs), [get_numba_type(o.type) for o in node.outputs]
    returned = numba.types.Tuple(types) if len(types) > 1 else types[0]

    def in_python(inputs: tuple) -> Any:
        results = op.call(inputs, dtypes)
        return results if len(dtypes) > 1 else results[0]

    @numba_njit
    def run(*inputs: Any) -> Any:
        with numba.objmode(results=returned):
            results = in_python(inputs)
        return results

    return run, sha256(repr((type(op), op._props(), str(returned))).encode()).hexdigest()
