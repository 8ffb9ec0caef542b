"""The decorators that compile kernels with Numba."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any, cast

import numpy as np

from .interpretation import allow_interpretation

_MAX_UNCOMPILED_WORDS = 100_000
_OPTIONS: dict[str, Any] = {
    "nogil": True,  # Members train in threads.
    "error_model": "numpy",  # A check for division by zero would stop vectorization.
    "fastmath": {"contract", "reassoc", "nsz"},
    "no_cfunc_wrapper": True,
}


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Return `function` as a Numba kernel, compiled on first use and cached on disk."""
    import numba  # Imported here for start-up time: see compile_lazily.

    from .kernel_cache import KernelCache

    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # Neither the package directory nor the user's cache is writable.
        compiled._cache = KernelCache(function, compiled)
    return cast(Function, compiled)


def compile_lazily[Function: Callable[..., Any]](function: Function) -> Function:
    """Return a wrapper that runs `function` uncompiled in a small job, to avoid starting Numba.

    That takes half a second. The wrapper compiles when the cumulative length of its first argument
    exceeds 100,000, or if `numba` is already imported. Compiled kernels cannot call it.
    """
    decorate_kernel = allow_interpretation(function.__code__.co_varnames[0])
    compiled, word_count = cache(lambda: decorate_kernel(compile_kernel(function))), 0

    @wraps(function)
    def run_kernel(*arguments: Any) -> Any:
        nonlocal word_count
        word_count += len(arguments[0])
        should_compile = word_count > _MAX_UNCOMPILED_WORDS or "numba" in sys.modules
        return (compiled() if should_compile else function)(*arguments)

    return cast(Function, run_kernel)


to_int64 = cast(Callable[[Any], int], np.int64)
"""Wraps a constant or a narrow argument, for each of which Numba would compile another copy."""


def compile_without_refcounts[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` without reference counting, which would take most of a search's time.

    The kernel may use only its caller's arrays. It can neither allocate nor return one.
    """
    compiled = compile_kernel(function)
    getattr(compiled, "targetoptions", {}).update(_nrt=False)  # Absent if the JIT is off.
    return compiled


def compile_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` without reference counting, and inline it to avoid passing arrays."""
    compiled = compile_without_refcounts(function)
    getattr(compiled, "targetoptions", {}).update(forceinline=True)
    return compiled
