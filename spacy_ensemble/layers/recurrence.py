"""A gated linear recurrence, similar to the SRU (Lei et al. 2018).

    u = convolve(rms_normalize(x))
    f, z, g = split(u @ W.T + b)
    h[t] = sigmoid(f[t]) * h[t - 1] + (1 - sigmoid(f[t])) * z[t]
    y = h * silu(g)

The first half of the channels scans left to right and the second half right to left. There is no
recurrent matrix, so a batch takes one matrix product and one elementwise scan.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import float32 as f32
from thinc.api import Model

from ..runtime.compiler import compile_kernel, compile_without_refcounts
from ..runtime.quantization import Int8Affine
from ..types import Floats, Ints
from .activations import compute_tanh
from .linear import build_linear, quantize_linear, reject_backprop, resize_linear
from .normalization import (
    KERNEL_SIZE,
    apply_convolution,
    normalize_rows,
    quantize_convolved,
    quantize_normalized,
)
from .weights import Layer, add_grads, get_inference_cache, get_param, set_params

_INPUT_LIMIT = 8.0
"""The magnitude of `u` at which the uint8 input of the product saturates."""


def build_recurrence(name: str, width: int, *, use_convolution: bool) -> Layer:
    """Build one recurrence layer.

    Args:
        name: The layer's name, which is part of its stored weight paths.
        width: The even number of input and output channels.
        use_convolution: Whether `u` includes the neighbouring words. If false, each half of the
            output depends only on the words up to that position in its scan direction.

    Returns:
        A model from `(X, starts)` to (word_count, width) values of `y`, where `X` is
        (word_count, width) and `starts` holds the (sentence_count + 1,) row offsets of the
        sentences. The caller adds the residual connection.
    """
    return Layer(
        name,
        _forward,
        init=_initialize_parameters,
        dims={"nO": width},
        params={"convolution": None} if use_convolution else {},
        layers=[build_linear("gates", input_limit=_INPUT_LIMIT)],
    )


def add_recurrence_output(
    model: Model, X: Floats, starts: Ints, Y: Floats, rows: Ints | None = None
) -> None:
    """Compute the layer's output in int8 and add it to `Y` in place.

    Args:
        model: A layer from `build_recurrence`.
        X: (row_count, width) float32 input.
        starts: (sentence_count + 1,) row offsets of the sentences in `Y`.
        Y: (word_count, width) float32 accumulator. It may be `X`, for a residual connection.
        rows: (word_count,) index into `X` for each word, so that words with equal inputs share a
            product. Valid only without a convolution. By default, `X` has one row per word.
    """
    assert isinstance(model, Layer)
    linear, weights = get_inference_cache(model, _quantize_parameters)
    if weights is None:
        codes = quantize_normalized(X, _INPUT_LIMIT)
    else:
        codes = quantize_convolved(X, starts, weights)
    rows = np.arange(len(X)) if rows is None else rows
    sums = linear.compute_accumulators(codes)
    _scan_sentences(sums, rows, linear.scales, linear.bias, starts, Y[:0], Y)


def _initialize_parameters(model: Layer, X: Any = None, Y: Any = None) -> None:
    width = model.get_dim("nO")
    resize_linear(model.layers[0], width, 3 * width)
    forget_bias = get_param(model.layers[0], "b").reshape(2, 3, -1)[:, 0]
    forget_bias[:] = np.linspace(0, 2, width // 2)  # Decay rates from 0.5 to 0.88 per word.
    if model.param_names:
        weights = np.random.normal(0, 0.3, (KERNEL_SIZE, width))
        weights[KERNEL_SIZE // 2] = 1
        set_params(model, convolution=weights)


def _quantize_parameters(model: Layer) -> tuple[Int8Affine, Floats | None]:
    linear = quantize_linear(model.layers[0])
    return linear, get_param(model, "convolution") * linear.gain if model.param_names else None


def _forward(model: Layer, inputs: tuple[Floats, Ints], is_train: bool) -> tuple[Floats, Callable]:
    X, starts = inputs
    Y = np.zeros_like(X)
    if not is_train:
        add_recurrence_output(model, X, starts, Y)
        return Y, reject_backprop
    U, backprop_normalization = normalize_rows(X)
    if model.param_names:
        U, backprop_convolution = apply_convolution(U, starts, get_param(model, "convolution"))
    gates, backprop_gates = model.layers[0].begin_update(U)
    scales, bias, states = np.ones_like(gates[0]), np.zeros_like(gates[0]), np.empty_like(X)
    _scan_sentences(gates, np.arange(len(X)), scales, bias, starts, states, Y)

    def backprop(dY: Floats) -> Floats:
        d_gates = np.empty_like(gates)
        _backprop_scan(gates, starts, states, dY, d_gates)
        dU = backprop_gates(d_gates)
        if model.param_names:
            dU, d_weights = backprop_convolution(dU)
            add_grads(model, convolution=d_weights)
        return backprop_normalization(dU)

    return Y, backprop


@compile_without_refcounts
def _compute_sigmoid(x: Any) -> Any:
    return f32(0.5) + f32(0.5) * compute_tanh(f32(0.5) * x)


@compile_kernel
def _scan_sentences(
    gates: Floats, rows: Ints, scales: Floats, bias: Floats, starts: Ints, states: Floats, Y: Floats
) -> None:
    """Run the recurrence in both directions and add its gated output to `Y`.

    Args:
        gates: (row_count, 3 * width) products, as floats or int32 sums. Each direction has
            `width / 2` columns of `f`, then of `z`, then of `g`.
        rows: (word_count,) index into `gates` for each word.
        scales: (3 * width,) multipliers for `gates`.
        bias: (3 * width,) added after `scales`.
        starts: (sentence_count + 1,) row offsets of the sentences.
        states: (word_count, width) output for `h`, or an array with 0 rows to discard `h`.
        Y: (word_count, width) accumulator.
    """
    n, real = Y.shape[1] // 2, Y.dtype.type
    state, scaled = np.empty(n, Y.dtype), np.empty(3 * n, Y.dtype)
    forget, candidate, gate = scaled[:n], scaled[n : 2 * n], scaled[2 * n :]
    for s in range(len(starts) - 1):
        for direction in range(2):
            offset = direction * n
            direction_scales, direction_bias = scales[3 * offset :], bias[3 * offset :]
            for j in range(n):
                state[j] = 0
            for step in range(starts[s + 1] - starts[s]):
                i = starts[s + 1] - 1 - step if direction else starts[s] + step
                inputs, output = gates[rows[i]][3 * offset :], Y[i][offset:]
                for j in range(3 * n):
                    scaled[j] = real(inputs[j]) * direction_scales[j] + direction_bias[j]
                for j in range(n):
                    state[j] = candidate[j] + _compute_sigmoid(forget[j]) * (
                        state[j] - candidate[j]
                    )
                for j in range(n):
                    output[j] += state[j] * gate[j] * _compute_sigmoid(gate[j])
                if len(states):
                    saved = states[i][offset:]
                    for j in range(n):
                        saved[j] = state[j]


@compile_kernel
def _backprop_scan(
    gates: Floats, starts: Ints, states: Floats, dY: Floats, d_gates: Floats
) -> None:
    """Write the gradient of `_scan_sentences`, with unit scales and zero bias, to `d_gates`.

    Args:
        gates: (word_count, 3 * width) input of `_scan_sentences`.
        starts: (sentence_count + 1,) row offsets of the sentences.
        states: (word_count, width) values of `h` that `_scan_sentences` wrote.
        dY: (word_count, width) gradient of the output.
        d_gates: (word_count, 3 * width) output array.
    """
    n, one = states.shape[1] // 2, f32(1)
    d_state = np.empty(n, states.dtype)
    for s in range(len(starts) - 1):
        for direction in range(2):
            offset = direction * n
            for j in range(n):
                d_state[j] = 0
            for step in range(starts[s + 1] - starts[s]):
                i = starts[s] + step if direction else starts[s + 1] - 1 - step
                inputs, d_inputs = gates[i][3 * offset :], d_gates[i][3 * offset :]
                candidate, gate = inputs[n:], inputs[2 * n :]
                d_candidate, d_gate = d_inputs[n:], d_inputs[2 * n :]
                state, d_output = states[i][offset:], dY[i][offset:]
                for j in range(n):
                    sigmoid = _compute_sigmoid(gate[j])
                    d_product = d_output[j] * sigmoid
                    d_gate[j] = d_product * state[j] * (one + gate[j] * (one - sigmoid))
                    d_state[j] += d_product * gate[j]
                for j in range(n):
                    # forget * (previous state - candidate) equals state - candidate.
                    d_candidate[j] = d_update = d_state[j] * (one - _compute_sigmoid(inputs[j]))
                    d_inputs[j] = d_update * (state[j] - candidate[j])
                    d_state[j] -= d_update
