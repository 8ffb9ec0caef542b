"""Running kernels as Python on the first small inputs of a process, while they are not cached.

Compiling a kernel takes 0.1 to 2 seconds, and interpreting it on a sentence a few milliseconds.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial
from types import FunctionType
from typing import Any

import numpy as np

_MAX_ROWS_PER_CALL = 150  # The marginals take cubic time.
_remaining_row_count = 6000
"""The rows that this process may still interpret, summed over calls: about a dozen sentences."""


def disable_interpretation() -> None:
    """Make this process compile every kernel that it calls."""
    global _remaining_row_count
    _remaining_row_count = 0


def allow_interpretation[Function](
    size_parameter: str = "", rows_per_word: int = 1
) -> Callable[[Function], Function]:
    """Return a decorator for a compiled kernel that has bitwise the same result as Python code.

    The kernel loses fused multiply-adds and reassociation. It must use `math`, whose functions are
    those that Numba calls, and convert a float32 explicitly before combining it with a float.

    Args:
        size_parameter: The parameter with a row per word. A kernel without one is interpreted only
            when an interpreted kernel calls it.
        rows_per_word: The typical number of rows per word in that parameter, if it is not 1.
    """

    def decorate_kernel(kernel: Any) -> Any:
        if hasattr(kernel, "py_func"):  # Absent if the JIT is off.
            kernel.targetoptions["fastmath"] = {"nsz"}
            kernel.is_interpretable = True
            if size_parameter:
                index = list(inspect.signature(kernel).parameters).index(size_parameter)
                # Numba calls this only for argument types that it has no machine code for.
                kernel._compile_for_args = partial(
                    _select_implementation, kernel, index, rows_per_word
                )
        return kernel

    return decorate_kernel


def _select_implementation(
    kernel: Any, size_index: int, rows_per_word: int, *arguments: Any
) -> Callable[..., Any]:
    """Return the function that runs `kernel` on `arguments`, interpreted or compiled."""
    global _remaining_row_count
    row_count = -(-len(arguments[size_index]) // rows_per_word)
    if row_count >= min(_MAX_ROWS_PER_CALL, _remaining_row_count):
        disable_interpretation()  # More input is likely to follow.
    elif not _is_cached(kernel, arguments):
        _remaining_row_count -= row_count
        return np.errstate(all="ignore")(build_python_function(kernel))
    return type(kernel)._compile_for_args(kernel, *arguments)


def _is_cached(kernel: Any, arguments: tuple[Any, ...]) -> bool:
    from .kernel_cache import KernelCache  # Deferred: it imports Numba.

    signature = tuple(map(kernel.typeof_pyval, arguments))
    return isinstance(kernel._cache, KernelCache) and kernel._cache.has_file(signature)


@cache
def build_python_function(kernel: Any) -> Callable[..., Any]:
    """Return the Python function of `kernel`, in which its interpretable callees are Python too."""
    function = kernel.py_func
    namespace = function.__globals__ | {
        name: build_python_function(callee)
        for name in function.__code__.co_names
        if hasattr(callee := function.__globals__.get(name), "is_interpretable")
    }
    return FunctionType(function.__code__, namespace)
