"""PyTensor ops over compiled kernels."""

import abc
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import get_numba_type, numba_njit, register_funcify_and_cache_key

VERSION = sha256(Path(__file__).read_bytes()).hexdigest()  # cached graphs hold copies of `_through_python`'s functions


class RankedOp(Op):
    """An op whose outputs are arrays of floats, with so many axes each."""

    output_ranks: tuple[int, ...]

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor_variable(value) for value in inputs]
        return Apply(self, tensors, [pt.tensor(dtype="float64", shape=(None,) * n) for n in self.output_ranks])


def over_kernel[T: type](kernel: Callable[..., Any]) -> Callable[[T], T]:
    """Class decorator: make an Op run a kernel, or a Python function of kernels, under every backend.

    The function takes the op's inputs, as plain contiguous arrays, and returns its output, or a tuple of them, as
    new arrays. The Op supplies `__props__`, `make_node` and `pullback`.

    The numba backend calls it through Python. That costs microseconds, while linking a kernel into a graph compiles
    it again for each of the layers around it, and leaves old copies of it in PyTensor's cache.
    """

    def decorate(op_type: T) -> T:
        op_type.run = staticmethod(kernel)  # type: ignore[attr-defined]
        return over_method(op_type)

    return decorate


def over_method[T: type](op_type: T) -> T:
    """As `over_kernel`, for the Op's own method `run`. An Op without `__props__` is kept out of PyTensor's cache."""
    op_type.perform = _perform  # type: ignore[attr-defined]
    register_funcify_and_cache_key(op_type)(_through_python)
    abc.update_abstractmethods(op_type)
    return op_type


def _call(op: Any, inputs: Any, dtypes: Any) -> tuple[np.ndarray, ...]:
    arrays = [np.asarray(value, order="C") for value in inputs]
    results = op.run(*[array if array.flags.writeable else array.copy() for array in arrays])
    return tuple(map(np.asarray, results if len(dtypes) > 1 else [results], dtypes))


def _perform(op: Any, node: Any, inputs: list[Any], storage: list[list[Any]]) -> None:
    for cell, result in zip(storage, _call(op, inputs, [output.dtype for output in node.outputs]), strict=True):
        cell[0] = result


def _through_python(op: Any, node: Any, **_: Any) -> tuple[Any, str | None]:
    dtypes = tuple(o.dtype for o in node.outputs)
    types = [get_numba_type(o.type) for o in node.outputs]
    returned = numba.types.Tuple(types) if len(types) > 1 else types[0]

    def in_python(inputs: tuple) -> Any:
        results = _call(op, inputs, dtypes)
        return results if len(dtypes) > 1 else results[0]

    @numba_njit
    def run(*inputs: Any) -> Any:
        with numba.objmode(results=returned):
            results = in_python(inputs)
        return results

    if getattr(op, "__props__", None) is None:
        return run, None
    return run, sha256(repr((VERSION, type(op), op._props(), str(returned))).encode()).hexdigest()
