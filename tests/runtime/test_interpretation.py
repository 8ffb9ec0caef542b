import sys
from copy import deepcopy

import numba
import numpy as np
import pytest
import spacy
from spacy.tokens import Doc

from spacy_ensemble.runtime import interpretation
from spacy_ensemble.runtime.compiler import compile_kernel
from spacy_ensemble.runtime.interpretation import allow_interpretation, build_python_function
from spacy_ensemble.trees.spanning import decode_mst

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="Nothing is compiled.")


def sum_values(values):
    return values[0] + values[-1]


@pytest.fixture
def build_kernel(monkeypatch, tmp_path):
    """Return a function that creates a new kernel, as a new process with the same cache would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(interpretation, "_remaining_row_count", 1000)
    return lambda: allow_interpretation("values")(compile_kernel(sum_values))


def test_small_inputs_are_interpreted_until_the_row_budget_is_spent(build_kernel):
    kernel = build_kernel()
    assert [kernel(np.ones(100)) for _ in range(9)] == [2] * 9 and not kernel.signatures
    assert kernel(np.ones(100)) == 2 and kernel.signatures


def test_large_input_compiles_and_a_cached_kernel_is_loaded(build_kernel, monkeypatch):
    first, second = build_kernel(), build_kernel()
    assert first(np.ones(200)) == 2 and first.stats.cache_misses
    monkeypatch.setattr(interpretation, "_remaining_row_count", 1000)
    assert second(np.ones(2)) == 2 and second.stats.cache_hits


def assert_identical(actual, expected, name):
    if isinstance(expected, tuple):
        for actual_part, expected_part in zip(actual, expected, strict=True):
            assert_identical(actual_part, expected_part, name)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=name)


def test_interpreted_kernels_equal_compiled_ones_bitwise(monkeypatch, model_directory):
    english = spacy.blank("en")
    english.add_pipe("ensemble_parser")
    italian = spacy.load(model_directory)
    texts = ["Time flies like an arrow; fruit flies like 12 bananas, don't they?", "Of of of to"]
    list(english.pipe(texts)), list(italian.pipe(texts))
    calls = []

    def build_recorder(kernel):
        return lambda *arguments: calls.append((kernel, deepcopy(arguments))) or kernel(*arguments)

    with monkeypatch.context() as patch:
        for module in [x for name, x in sys.modules.items() if name.startswith("spacy_ensemble.")]:
            for name, value in list(vars(module).items()):
                if "_compile_for_args" in getattr(value, "__dict__", ()):
                    patch.setattr(module, name, build_recorder(value))
        for nlp in english, italian:
            list(nlp.pipe(texts))
        doc = Doc(english.vocab, words=["Ann", "saw", "men"])
        doc[1]._.fixed_head, doc[0]._.fixed_dep = doc[0], "root"
        english(doc)
        decode_mst(np.array([[2], [1], [1]]), np.array([[0.3], [0.7], [0.1]]), np.array([0, 3]))

    names = {kernel.__name__ for kernel, _ in calls}
    assert {"compute_arc_marginals", "run_chu_liu_edmonds", "_apply_regressions"} <= names
    for kernel, arguments in calls:
        copies = deepcopy(arguments)
        with np.errstate(all="ignore"):
            actual = build_python_function(kernel)(*copies), *copies
        assert_identical(actual, (kernel(*arguments), *arguments), kernel.__name__)
