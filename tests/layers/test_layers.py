import itertools
import math
import unicodedata

import numpy as np
import pytest
from thinc.api import Adam

from spacy_ensemble.layers.activations import apply_gelu_inplace
from spacy_ensemble.layers.arcs import _compute_mean_field_messages
from spacy_ensemble.layers.dropout import Dropout
from spacy_ensemble.layers.features import compute_spelling_keys
from spacy_ensemble.layers.lstm import Packing, build_bilstm, resize_bilstm
from spacy_ensemble.layers.softmax import compute_softmax, select_top_k
from spacy_ensemble.layers.weights import Layer, from_state, set_params, to_state
from spacy_ensemble.runtime.dynamic_linear import DynamicInt8Linear, MixedPrecisionMatrix
from spacy_ensemble.runtime.onnx_matmul import ZERO_POINT, OnnxInt8MatMul
from spacy_ensemble.runtime.quantization import (
    Int8Affine,
    QuantizedMatrix,
    multiply_small_batch,
    pack_small_matrix,
)
from spacy_ensemble.training.optimizer import make_lazy_adam, trapezoid

from ..helpers import make_words


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_int8_matmul_is_exact_at_extreme_codes(rng):
    codes = rng.integers(-63, 64, (2, 40, 200)).astype(np.int8)
    inputs = rng.integers(1, 256, (2, 7, 200)).astype(np.uint8)
    codes[:, 0], inputs[:, 0] = 63, 255
    for W, X, actual in zip(codes, inputs, OnnxInt8MatMul(list(codes))(*inputs), strict=True):
        small_batch_result = np.empty_like(actual)
        multiply_small_batch(X, pack_small_matrix(W), small_batch_result)
        expected = (X.astype(int) - ZERO_POINT) @ W.T.astype(int)
        assert (actual == expected).all() and (small_batch_result == expected).all()


@pytest.mark.parametrize(
    "build",
    [
        lambda W, b: Int8Affine(QuantizedMatrix.from_matrix(W), b, 2.0),
        lambda W, b: DynamicInt8Linear(
            MixedPrecisionMatrix.from_matrix(W, np.array([3, 9, 10, 63])), b
        ),
        lambda W, b: DynamicInt8Linear(MixedPrecisionMatrix.from_matrix(W, np.zeros(0, int)), b),
    ],
)
def test_int8_linear_is_accurate_and_batch_independent(build, rng):
    W, X = rng.normal(0, 0.1, (30, 64)).astype("f"), rng.uniform(-2, 2, (50, 64)).astype("f")
    b = rng.normal(size=30).astype("f")
    layer = build(W, b)
    assert np.abs(layer(X) - (X @ W.T + b)).max() < 0.06
    assert (layer(X)[7] == layer(X[7:8])[0]).all()


def test_gelu_matches_erf_definition():
    X = np.linspace(-30, 30, 6000, dtype="f").reshape(3, -1)
    expected = X * (1 + np.vectorize(math.erf)(X / 2**0.5)) / 2
    apply_gelu_inplace(X)
    assert np.abs(X - expected).max() < 0.0005


def test_quantization_is_idempotent(rng):
    matrix = (rng.normal(size=(500, 20)) * 10.0 ** rng.integers(-4, 3, (500, 1))).astype("f")
    quantized = QuantizedMatrix.from_matrix(matrix)
    requantized = QuantizedMatrix.from_matrix(quantized.to_floats())
    assert (quantized.codes == requantized.codes).all() and (
        quantized.scales == requantized.scales
    ).all()


def test_only_declared_parameters_are_stored_quantized(rng):
    layer = Layer("layer", None, ["lower"], params={"lower": None, "Upper": None})
    matrix = rng.normal(size=(3, 5)).astype("f")
    set_params(layer, lower=matrix, Upper=matrix)
    from_state(layer, to_state(layer))
    assert (layer.get_param("Upper") == matrix).all()
    assert (layer.get_param("lower") == QuantizedMatrix.from_matrix(matrix).to_floats()).all()


def run_reference_lstm(inputs, recurrent):
    state = cell = np.zeros(recurrent.shape[1])
    for projected in inputs:
        *gates, candidate = np.split(projected + recurrent @ state, 4)
        input_gate, forget_gate, output_gate = (1 / (1 + np.exp(-gate)) for gate in gates)
        cell = forget_gate * cell + input_gate * np.tanh(candidate)
        state = output_gate * np.tanh(cell)
        yield state


@pytest.mark.parametrize(("is_train", "tolerance"), [(True, 1e-4), (False, 0.02)])
def test_bilstm_matches_reference_lstm(is_train, tolerance, rng):
    np.random.seed(0)
    layer, words = build_bilstm("lstm"), make_words(3, 9, 1, 9, 5, 12)
    resize_bilstm(layer, 10, 8)
    X = rng.uniform(-1, 1, (len(words), 10)).astype("f")
    Y, _ = layer((X, Packing.from_words(words), Dropout()), is_train)
    Y = Y if is_train else (Y - 128.0) / 127
    projected = X @ layer.layers[0].get_param("W").T + layer.layers[0].get_param("b")
    for start, end in itertools.pairwise(words.starts):
        forward = list(run_reference_lstm(projected[start:end, :32], layer.get_param("Forward")))
        backward = list(
            run_reference_lstm(projected[start:end, 32:][::-1], layer.get_param("Backward"))
        )
        assert np.abs(Y[start:end] - np.hstack([forward, backward[::-1]])).max() < tolerance


def test_mean_field_adds_the_expected_score_of_siblings_and_grandparents(rng):
    scores, factors = rng.normal(size=(1, 5, 5)), rng.normal(size=(5, 1, 5, 3))
    top, middle, bottom, parent, child = factors[:, 0]
    Q = compute_softmax(scores)[0]
    Q[0] = 0
    expected = np.zeros((5, 5))
    for word, head, other in np.ndindex(5, 5, 5):
        expected[word, head] += Q[head, other] * (top[other] * middle[head] * bottom[word]).sum()
        expected[word, head] += Q[other, word] * (top[head] * middle[word] * bottom[other]).sum()
        if other != word:
            expected[word, head] += (
                Q[other, head] * (parent[head] * child[other] * child[word]).sum()
            )
    assert _compute_mean_field_messages(scores, factors)[0][0] == pytest.approx(expected)


def test_select_top_k_matches_argsort(rng):
    scores = rng.normal(size=(40, 9)).astype("f")
    probabilities = compute_softmax(scores)
    assert probabilities == pytest.approx(np.exp(scores) / np.exp(scores).sum(1)[:, None], rel=1e-5)
    options = select_top_k(probabilities, 4)
    assert (options.values == np.argsort(-scores)[:, :4]).all()
    assert (options.probabilities == -np.sort(-probabilities)[:, :4]).all()


def test_spelling_keys_normalize_unicode_and_quotes():
    forms = ["città", unicodedata.normalize("NFD", "città"), "l'", "l’", "Città"]
    keys = compute_spelling_keys(forms)
    assert (keys[0] == keys[1]).all() and (keys[2] == keys[3]).all()
    assert np.flatnonzero(keys[0] != keys[4]).tolist() == [1]  # Only the shape is case-sensitive.


def test_lazy_adam_matches_adam_and_skips_zero_gradient_rows(rng):
    lazy_adam = make_lazy_adam(0.01, 0.9, 0.98, weight_decay=0.0)
    reference_adam = Adam(0.01, beta1=0.9, beta2=0.98, L2=0.0, grad_clip=0.0, use_averages=False)
    start = rng.normal(size=(4, 6)).astype("f")
    actual, expected = start.copy(), start.copy()
    for _ in range(5):
        gradient = rng.normal(size=start.shape).astype("f") * np.array([[1], [1], [1], [0]], "f")
        expected, _ = reference_adam((0, "W"), expected, gradient.copy())
        lazy_adam((0, "W"), actual, gradient)
        assert not gradient.any()
    assert actual == pytest.approx(expected, abs=1e-5) and (actual[3] == start[3]).all()


def test_trapezoid_schedule_has_warmup_plateau_and_decay():
    rates = list(itertools.islice(trapezoid(1.0, 10, warmup_steps=2, decay=0.4), 12))
    assert rates == [0.5, 1, 1, 1, 1, 1, 1, 0.75, 0.5, 0.25, 0, 0]
