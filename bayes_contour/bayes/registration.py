"""PyTensor ops over compiled kernels."""

import abc
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba.extending import is_jitted
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key


def source_key(kernel: Any) -> int:
    """A hash of the files that hold `kernel` and every kernel that it calls, by name or through a module."""
    seen, waiting = set(), [kernel]
    while waiting:
        function = waiting.pop().py_func
        if function not in seen:
            seen.add(function)
            names = function.__code__.co_names
            used = [function.__globals__.get(name) for name in names]
            used += [vars(module).get(name) for module in used if inspect.ismodule(module) for name in names]
            waiting += filter(is_jitted, used)
    sources = sorted(Path(file).read_bytes() for file in {inspect.getfile(function) for function in seen})
    return int.from_bytes(hashlib.sha256(b"".join(sources)).digest()[:7])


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
