"""The decorator that compiles a kernel, with a cache on disk that follows everything compiled into it."""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
from numba import njit
from numba.core.caching import CompileResultCacheImpl, FunctionCache, InTreeCacheLocator
from numba.extending import is_jitted

from bayes_contour.caches import spare_folder

REORDERED = frozenset({"reassoc", "contract", "arcp"})  # lets sums vectorise, and keeps NaN and infinity


def kernel(
    function: Callable[..., Any] | None = None, *, fastmath: bool | frozenset[str] = REORDERED, inline: bool = False
) -> Any:
    """Compile a function with numba, on first use, to run without the GIL.

    numba's own cache notices a change to the kernel's file alone, and would keep old copies of the kernels and
    constants that it takes from other files. Here they are part of the key.

    An `inline` kernel is always compiled into its callers, so that their constant arguments fold away. Only
    kernels can call it.
    """
    if function is None:
        return partial(kernel, fastmath=fastmath, inline=inline)
    flags = set(fastmath) if isinstance(fastmath, frozenset) else fastmath
    options = {"fastmath": flags, "forceinline": inline, "no_cfunc_wrapper": True, "no_cpython_wrapper": inline}
    compiled = njit(function, nogil=True, error_model="numpy", **options)
    if is_jitted(compiled) and not inline:  # NUMBA_DISABLE_JIT leaves the plain function
        with suppress(RuntimeError):  # no folder at all can be written, so every run compiles
            compiled._cache = _Cache(compiled)
    return compiled


class _SpareLocator(InTreeCacheLocator):
    def get_cache_path(self) -> str:
        return str(spare_folder() / self.get_suitable_cache_subpath(self._py_file))


class _Folders(CompileResultCacheImpl):
    _locator_classes = [*CompileResultCacheImpl._locator_classes, _SpareLocator]


class _Cache(FunctionCache):
    _impl_class = _Folders

    def __init__(self, compiled: Any) -> None:
        super().__init__(compiled.py_func)
        self._compiled = compiled

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """An index that names a class which has since been renamed cannot be read, and is begun again."""
        try:
            return super().load_overload(sig, target_context)
        except (AttributeError, ImportError):
            self.flush()
            return None

    def _index_key(self, sig: Any, codegen: Any) -> tuple:
        return *super()._index_key(sig, codegen), source_key(self._compiled)

    def save_overload(self, sig: Any, data: Any) -> None:
        """A full disk costs the cache and not the fit. The index is written first, and may now name older code."""
        try:
            super().save_overload(sig, data)
        except OSError:
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()


@cache
def source_key(compiled: Any) -> int:
    """A hash of a kernel's code and options, the constants that it reads, and the same of each kernel it calls."""
    function, flags = compiled.py_func, compiled.targetoptions["fastmath"]
    parts = [inspect.getsource(function), sorted(flags) if isinstance(flags, set) else flags]
    names = sorted(set(_names(function.__code__)))
    used = [function.__globals__.get(name) for name in names]
    used += [vars(module).get(name) for module in used if inspect.ismodule(module) for name in names]
    for value in used:
        if is_jitted(value) and value is not compiled:
            parts.append(source_key(value))
        elif isinstance(value, int | float | complex | tuple | np.number | np.ndarray):
            parts.append(pickle.dumps(value))
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7])


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names(inner)
