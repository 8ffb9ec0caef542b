"""The disk cache of compiled kernels, keyed by everything that their machine code depends on.

Numba's own cache hashes only the file that defines a kernel, but machine code also contains the
kernels that it calls, the values of global constants and the field order of NamedTuples.
"""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import serialize, sigutils, types
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

_LITERAL_TYPES = (int, float, complex, str, bytes, slice, range, Enum, np.generic, np.dtype)


def _iter_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names in `code` and in its nested functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_names(constant)


class _DependencyWalker:
    """Describes values as nested lists whose `repr` is the same in every process.

    Args:
        package: The top-level package whose module attributes are followed.
    """

    def __init__(self, package: str) -> None:
        self._package = package
        self._kernel_indices: dict[Dispatcher, int] = {}

    def describe_value(self, value: Any, names: tuple[str, ...] = ()) -> Any:
        """Describe `value`. If it is a module, include those of its attributes in `names`."""
        describe = self.describe_value
        match value:
            case _ if value is None or isinstance(value, _LITERAL_TYPES):
                return repr(value)
            case Dispatcher():
                return self._describe_kernel(value)
            case CodeType():
                layout = value.co_argcount, value.co_varnames, value.co_freevars, value.co_names
                return [value.co_code, value.co_exceptiontable, layout, describe(value.co_consts)]
            case tuple():
                return [describe(type(value)), *map(describe, value)]
            case set() | frozenset():
                return sorted(repr(describe(item)) for item in value)
            case np.ndarray() if not value.dtype.hasobject:
                return [repr(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()]
            case ModuleType() if value.__name__.partition(".")[0] == self._package:
                return self._describe_namespace(vars(value), names)
            case type() if issubclass(value, Enum):
                return list(map(repr, value))
            case type() if hasattr(value, "_field_defaults"):
                defaults = describe(tuple(value._field_defaults.values()))
                return [value.__module__, value.__qualname__, value._fields, defaults]  # type: ignore[attr-defined]
            case types.BaseTuple():
                tuple_class = getattr(value, "instance_class", None)
                return [describe(tuple_class), *map(describe, value)]  # type: ignore[call-overload]
            case types.Type():
                return str(value)
        return [getattr(value, "__module__", ""), getattr(value, "__name__", type(value).__name__)]

    def _describe_namespace(self, namespace: dict[str, Any], names: tuple[str, ...]) -> Any:
        # A name is removed as it is followed, so that modules that import each other terminate.
        return [
            [name, self.describe_value(namespace[name], names[:index] + names[index + 1 :])]
            for index, name in enumerate(names)
            if name in namespace
        ]

    def _describe_kernel(self, kernel: Dispatcher) -> Any:
        if kernel in self._kernel_indices:
            return self._kernel_indices[kernel]
        self._kernel_indices[kernel] = len(self._kernel_indices)
        function = kernel.py_func
        names = tuple(dict.fromkeys(_iter_names(function.__code__)))
        closure = tuple(cell.cell_contents for cell in function.__closure__ or ())
        options = tuple(sorted(kernel.targetoptions.items()))
        return [
            self.describe_value((function.__code__, function.__defaults__, closure, options)),
            self._describe_namespace(function.__globals__, names),
        ]


class KernelCache(FunctionCache):
    """One file per kernel, signature and CPU, in the directory that Numba selects.

    A file is the SHA-256 digest of the kernel's dependencies followed by the compiled code. A stale
    file is replaced atomically, so edits do not grow the cache, and nothing stale is unpickled.

    Raises:
        RuntimeError: No cache directory is writable.
    """

    def __init__(self, function: Callable[..., Any], kernel: Dispatcher) -> None:
        super().__init__(function)
        self._kernel = kernel

    def _get_path(self, signature: Any, codegen: Any) -> Path:
        target = hashlib.sha256(f"{signature} {codegen.magic_tuple()}".encode()).hexdigest()[:16]
        name = f"{self._py_func.__module__.rpartition('.')[2]}.{self._py_func.__name__}"
        return Path(self.cache_path, f"{name}.{target}.{sys.implementation.cache_tag}.nbc")

    def _compute_digest(self, signature: Any) -> bytes:
        argument_types, _ = sigutils.normalize_signature(signature)
        walker = _DependencyWalker(self._py_func.__module__.partition(".")[0])
        environment = numba.__version__, np.__version__, numba.config.BOUNDSCHECK  # type: ignore[attr-defined]
        description = walker.describe_value((self._kernel, *argument_types, environment))
        return hashlib.sha256(repr(description).encode()).digest()

    def has_file(self, signature: Any) -> bool:
        """Return whether a file exists for the argument types `signature`. It may be stale."""
        context: Any = self._kernel.targetctx
        return self._get_path(signature, context.codegen()).exists()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own cache also calls `target_context.refresh()`, which imports and registers every
        # implementation that the compiler has. Machine code needs only the runtime.
        rtsys.initialize(target_context)
        try:
            content = self._get_path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        digest = self._compute_digest(sig)
        if not content.startswith(digest):
            return None
        return self._impl.rebuild(target_context, pickle.loads(content[len(digest) :]))

    def save_overload(self, sig: Any, data: Any) -> None:
        if not self._impl.check_cachable(data):
            return
        path = self._get_path(sig, data.codegen)
        temporary_path = path.with_name(f"{uuid.uuid4().hex}.tmp")
        content = self._compute_digest(sig) + serialize.dumps(self._impl.reduce(data))
        with suppress(OSError):  # After a failed write, the next process compiles again.
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                temporary_path.write_bytes(content)
                os.replace(temporary_path, path)
            finally:
                temporary_path.unlink(missing_ok=True)


def find_cache_directory() -> Path:
    """Return the directory below which the package's kernels are cached.

    Raises:
        PermissionError: No cache directory is writable.
    """
    try:
        directory = Path(FunctionCache(find_cache_directory).cache_path)
    except RuntimeError:
        raise PermissionError("the kernel cache is not writable: set NUMBA_CACHE_DIR") from None
    return directory.parents[1] if directory.name == "__pycache__" else directory.parent
