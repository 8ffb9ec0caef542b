"""The examples in the source's docstrings."""

import doctest
from importlib import import_module

import pytest

from .helpers import PROJECT_ROOT

MODULE_NAMES = [
    ".".join(path.relative_to(PROJECT_ROOT).with_suffix("").parts)
    for path in sorted((PROJECT_ROOT / "spacy_ensemble").rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("module_name", MODULE_NAMES)
def test_docstring_examples_pass(module_name):
    results = doctest.testmod(import_module(module_name))
    assert results.attempted > 0 and results.failed == 0
