"""Loaded int8 parameters, which become float32 only when something reads them as such."""

import copy
import tracemalloc

import numpy as np
import pytest
from thinc.api import SGD

from spacy_ensemble.layers.linear import build_linear, resize_linear
from spacy_ensemble.layers.weights import add_grads, from_state, get_param, to_state

WIDTH = 256


def build_random_layer():
    layer = build_linear("linear")
    resize_linear(layer, WIDTH, WIDTH)
    return layer


def test_loading_and_inference_allocate_no_float32_matrix():
    source, layer, X = build_random_layer(), build_linear("linear"), np.ones((1, WIDTH), "f")
    state, expected = to_state(source), source.predict(X)
    tracemalloc.start()
    try:
        from_state(layer, state)
        actual, saved_state = layer.predict(X), to_state(layer)
        retained_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert retained_bytes < get_param(source, "W").nbytes
    np.testing.assert_equal((actual, saved_state), (expected, state))


@pytest.mark.parametrize("is_initialized", [False, True])
def test_loaded_matrix_can_be_copied_trained_and_saved(is_initialized):
    state = to_state(build_random_layer())
    loaded = build_random_layer() if is_initialized else build_linear("linear")
    from_state(loaded, state)
    layer = copy.deepcopy(loaded)
    add_grads(layer, W=np.ones((WIDTH, WIDTH), "f"))
    layer.finish_update(SGD(1.0, L2=0.0, grad_clip=0.0))
    expected = state["W"]["codes"] * state["W"]["scales"][:, None] - 1
    np.testing.assert_allclose(get_param(layer, "W"), expected, atol=1e-6)
    assert (to_state(layer)["W"]["codes"] < 0).all()
    np.testing.assert_equal(to_state(loaded), state)
