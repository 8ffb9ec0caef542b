"""The kernel cache, on a temporary package that is edited and imported again."""

import importlib
import os
import shutil
import subprocess
import sys

import numba
import pytest

from ..helpers import PROJECT_ROOT

SOURCES = {
    "__init__": "",
    "constants": """
from typing import NamedTuple
import numpy as np
SCALE = 2
OFFSET = 100
TABLE = np.array([1000, 0])
UNUSED = 0
class Pair(NamedTuple):
    left: int
    right: int
""",
    "leaf": """
from .compiler import compile_kernel
from .constants import SCALE
@compile_kernel
def scale_value(value, extra=0):
    return value * SCALE + extra
""",
    "middle": """
from . import constants
from .compiler import compile_kernel
from .leaf import scale_value
@compile_kernel
def shift_value(value):
    return scale_value(value) + constants.OFFSET + constants.TABLE[0]
""",
    "top": """
from .compiler import compile_kernel
from .middle import shift_value
@compile_kernel
def compute_result(pair):
    return shift_value(pair.left)
""",
}


class TemporaryPackage:
    def __init__(self, directory):
        self.directory = directory
        directory.mkdir()
        for name, source in SOURCES.items():
            (directory / f"{name}.py").write_text(source)
        for name in "compiler.py", "interpretation.py", "kernel_cache.py":
            shutil.copy(PROJECT_ROOT / "spacy_ensemble" / "runtime" / name, directory)

    def edit_module(self, name, old, new):
        path = self.directory / f"{name}.py"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def unload_modules(self):
        for name in [name for name in sys.modules if name.startswith("cached_package")]:
            del sys.modules[name]

    def run_kernel(self):
        """Import the package again. Return the result, and whether it came from the cache."""
        self.unload_modules()
        kernel = importlib.import_module("cached_package.top").compute_result
        result = kernel(sys.modules["cached_package.constants"].Pair(3, 4))
        return result, bool(kernel.stats.cache_hits)


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    package = TemporaryPackage(tmp_path / "cached_package")
    yield package
    package.unload_modules()


@pytest.mark.parametrize(
    ("module", "old", "new", "expected"),
    [
        ("leaf", "value * SCALE", "value + SCALE", 1105),
        ("leaf", "extra=0", "extra=1", 1107),
        ("constants", "SCALE = 2", "SCALE = 3", 1109),
        ("constants", "OFFSET = 100", "OFFSET = 200", 1206),
        ("constants", "[1000, 0]", "[2000, 0]", 2106),
        ("constants", "left: int\n    right: int", "right: int\n    left: int", 1108),
        ("compiler", '"nogil": True', '"nogil": False', 1106),
    ],
)
def test_dependency_edit_recompiles_caller(package, module, old, new, expected):
    assert package.run_kernel() == (1106, False)
    package.edit_module(module, old, new)
    assert package.run_kernel() == (expected, False)


def test_edits_replace_cache_files_and_unrelated_edits_keep_them(package):
    package.run_kernel()
    paths = set(package.directory.glob("__pycache__/*"))
    package.edit_module("constants", "UNUSED = 0", "UNUSED = 1")
    package.edit_module(
        "top", "@compile_kernel", "# This shifts the line numbers.\n@compile_kernel"
    )
    assert package.run_kernel() == (1106, True)
    package.edit_module("constants", "SCALE = 2", "SCALE = 3")
    assert package.run_kernel() == (1109, False)
    assert set(package.directory.glob("__pycache__/*")) == paths and len(paths) == 3


def test_cache_directory_variable_is_shared_between_processes(package, tmp_path, monkeypatch):
    cache_directory = str(tmp_path / "cache")
    monkeypatch.setenv("NUMBA_CACHE_DIR", cache_directory)
    monkeypatch.setattr(numba.config, "CACHE_DIR", cache_directory)
    script = "from cached_package import top, constants; top.compute_result(constants.Pair(1, 2))"
    subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path, check=True)
    assert package.run_kernel() == (1106, True)
    assert not (package.directory / "__pycache__").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME applies to Linux")
@pytest.mark.parametrize("has_user_cache", [True, False])
def test_unwritable_package_directory(package, tmp_path, monkeypatch, has_user_cache):
    # A file blocks the directory even for root, which permissions do not.
    (package.directory / "__pycache__").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user") if has_user_cache else os.devnull)
    assert package.run_kernel() == (1106, False)
    assert package.run_kernel() == (1106, has_user_cache)
