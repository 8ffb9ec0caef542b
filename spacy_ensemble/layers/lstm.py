"""A bidirectional LSTM over packed sentences (Hochreiter and Schmidhuber 1997).

Thinc's LSTM has a wrong gradient on the CPU and slow matrix products. Here, training and inference
share the cell. Training multiplies with NumPy in float32, and inference with ONNX Runtime in int8.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from thinc.api import Model

from ..runtime.compiler import compile_inline, compile_kernel, compile_without_refcounts
from ..runtime.interpretation import allow_interpretation
from ..runtime.onnx_matmul import ZERO_POINT, OnnxInt8MatMul
from ..runtime.quantization import (
    ACTIVATION_LEVELS,
    Int8Affine,
    QuantizedMatrix,
    multiply_small_batch,
    pack_small_matrix,
)
from ..types import Floats, Ints, Words
from .activations import compute_tanh
from .dropout import Dropout
from .linear import build_linear, quantize_linear, reject_backprop, resize_linear
from .weights import Layer, add_grads, get_inference_cache, get_param, set_params

_MAX_SMALL_BATCH = 2


class Packing(NamedTuple):
    """The order in which the two directions visit the words.

    Attributes:
        steps: (max_length + 1,) step `t` handles the packed indices `steps[t]:steps[t + 1]`, one
            for each sentence that is longer than `t`, longest first.
        rows: (2, word_count) the word that each direction reads at each packed index.
        input_rows: (word_count,) each word's row in the input matrix.
    """

    steps: Ints
    rows: Ints
    input_rows: Ints

    @classmethod
    def from_words(cls, words: Words) -> Packing:
        """Return the packing of `words`, for an input matrix with one row per word."""
        order = np.argsort(-words.lengths, kind="stable")
        steps = np.zeros(words.lengths[order[0]] + 1, np.int64)
        rows = np.empty((2, len(words)), np.int64)
        _pack_sentences(words.starts, order, steps, rows)
        return cls(steps, rows, np.arange(len(words)))


@allow_interpretation("order")
@compile_kernel
def _pack_sentences(starts: Ints, order: Ints, steps: Ints, rows: Ints) -> None:
    index = 0
    for t in range(len(steps) - 1):
        for s in order:
            if starts[s] + t >= starts[s + 1]:
                break
            rows[0, index], rows[1, index] = starts[s] + t, starts[s + 1] - 1 - t
            index += 1
        steps[t + 1] = index


def build_bilstm(name: str) -> Layer:
    """Return a layer called `name`, from `(X, packing, dropout)` to (word_count, 2 * width).

    `resize_bilstm` initializes its weights. In inference, the output is the uint8 codes to which
    a linear layer would quantize it.
    """
    params = {"Forward": None, "Backward": None}
    return Layer(name, _forward, list(params), params=params, layers=[build_linear("in")])


def resize_bilstm(model: Model, input_width: int, width: int) -> None:
    """Initialize `model` randomly, for `input_width` inputs and `width` units per direction."""
    resize_linear(model.layers[0], input_width, 8 * width)
    get_param(model.layers[0], "b").reshape(2, 4, width)[:, 1] = 1  # The forget gates' bias.
    for name in model.param_names:
        blocks = [np.linalg.qr(np.random.normal(size=(width, width)))[0] for _ in range(4)]
        set_params(model, **{name: 0.5 * np.vstack(blocks)})


@compile_inline
def _split_gates(gates: Floats, n: int) -> tuple[Floats, Floats, Floats, Floats]:
    return gates[:n], gates[n : 2 * n], gates[2 * n : 3 * n], gates[3 * n :]


@compile_without_refcounts
def _run_step(
    inputs: Floats,  # (input_row_count, 2, 4 * width): the input's term of the gates, unscaled
    input_rows: Ints,
    gates: Floats,  # (word_count, 2, 4 * width), written; or a single scratch row
    forward: Floats,  # (active_count, 4 * width): the previous state's term, unscaled
    backward: Floats,
    scales: Floats,  # (2, 3, 4 * width): the input's scale, the state's scale, and the bias
    rows: Ints,
    start: int,
    cells: Floats,  # (2, sentence_count, width), updated
    states: Floats,  # (2, sentence_count, width), updated; floats, or uint8 codes
    Y: Floats,  # (word_count, 2, width), written in the dtype of `states`
) -> None:
    """Advance the active sentences by one word in both directions."""
    n = cells.shape[2]
    gain = f32(ACTIVATION_LEVELS) if states.itemsize == 1 else f32(1)
    offset = f32(ZERO_POINT + 0.5) if states.itemsize == 1 else f32(0)
    for direction in range(2):
        recurrent, terms = backward if direction else forward, scales[direction]
        input_scale, state_scale, bias, to_float = terms[0], terms[1], terms[2], terms.dtype.type
        for s in range(len(recurrent)):
            word = rows[direction, start + s]
            x, h = inputs[input_rows[word], direction], recurrent[s]
            g = gates[min(word, len(gates) - 1), direction]
            cell, out = cells[direction, s], Y[word, direction]
            for j in range(4 * n):
                g[j] = input_scale[j] * to_float(x[j]) + state_scale[j] * to_float(h[j]) + bias[j]
            for j in range(3 * n):  # The sigmoid, through tanh.
                g[j] = f32(0.5) + f32(0.5) * compute_tanh(f32(0.5) * g[j])
            input_gate, forget_gate, output_gate, candidate = _split_gates(g, n)
            for j in range(n):
                candidate[j] = compute_tanh(candidate[j])
                cell[j] = forget_gate[j] * cell[j] + input_gate[j] * candidate[j]
            for j in range(n):
                out[j] = gain * (output_gate[j] * compute_tanh(cell[j])) + offset
            for j in range(n):
                states[direction, s, j] = out[j]


@compile_without_refcounts
def _backprop_step(
    gates: Floats,  # (word_count, 2, 4 * width): activations in; pre-activation gradients out
    rows: Ints,
    start: int,
    cells: Floats,  # (2, active_count, width)
    previous_cells: Floats,
    dY: Floats,  # (word_count, 2, width)
    d_states: Floats,  # (2, sentence_count, width), from the next step
    d_cells: Floats,  # (2, sentence_count, width), updated
    d_gates: Floats,  # (2, word_count, 4 * width) by packed index, written
) -> None:
    """Backpropagate through one `_run_step`."""
    n = cells.shape[2]
    one = f32(1)
    for direction in range(2):
        for s in range(cells.shape[1]):
            word = rows[direction, start + s]
            g, d = gates[word, direction], d_gates[direction, start + s]
            input_gate, forget_gate, output_gate, candidate = _split_gates(g, n)
            d_input_gate, d_forget_gate, d_output_gate, d_candidate = _split_gates(d, n)
            cell, previous_cell = cells[direction, s], previous_cells[direction, s]
            d_out, d_state = dY[word, direction], d_states[direction, s]
            d_cell = d_cells[direction, s]
            for j in range(n):
                tanh_cell = compute_tanh(cell[j])
                d_tanh_cell = (d_out[j] + d_state[j]) * output_gate[j]
                d_output_gate[j] = d_tanh_cell * tanh_cell * (one - output_gate[j])
                d_cell[j] += d_tanh_cell * (one - tanh_cell * tanh_cell)
            for j in range(n):
                d_input_gate[j] = d_cell[j] * candidate[j] * input_gate[j] * (one - input_gate[j])
                d_candidate[j] = d_cell[j] * input_gate[j] * (one - candidate[j] * candidate[j])
            for j in range(n):
                d_cell[j] *= forget_gate[j]
                d_forget_gate[j] = d_cell[j] * previous_cell[j] * (one - forget_gate[j])
            for j in range(4 * n):
                g[j] = d[j]


def _quantize_bilstm(model: Model) -> tuple[Int8Affine, OnnxInt8MatMul, Ints, Floats]:
    """Return the input projection, the recurrent product, its codes, and `_run_step`'s scales."""
    projection = quantize_linear(model.layers[0])
    matrices = (QuantizedMatrix.from_matrix(get_param(model, name)) for name in model.param_names)
    codes, scales = map(np.array, zip(*matrices, strict=True))
    input_scales, bias = projection.scales.reshape(2, -1), projection.bias.reshape(2, -1)
    terms = input_scales, scales / f32(ACTIVATION_LEVELS), bias
    packed = np.array(list(map(pack_small_matrix, codes)))
    return projection, OnnxInt8MatMul(list(codes)), packed, np.stack(terms, axis=1)


def _predict(model: Layer, X: Floats, packing: Packing) -> Ints:
    steps, rows, input_rows = packing
    projection, multiply, codes, scales = get_inference_cache(model, _quantize_bilstm)
    width = scales.shape[2] // 4
    inputs = projection.compute_accumulators(X).reshape(len(X), 2, -1)
    gates = np.empty((1, 2, 4 * width), f32)
    Y, cells = np.empty((len(input_rows), 2, width), np.uint8), np.zeros((2, steps[1], width), f32)
    states = np.empty(cells.shape, np.uint8)
    states.fill(ZERO_POINT)
    t = 0
    while t + 1 < len(steps) and (active_count := steps[t + 1] - steps[t]) > _MAX_SMALL_BATCH:
        fwd, bwd = multiply(states[0, :active_count], states[1, :active_count])
        _run_step(inputs, input_rows, gates, fwd, bwd, scales, rows, steps[t], cells, states, Y)
        t += 1
    _run_small_steps(inputs, input_rows, gates, codes, scales, steps[t:], rows, cells, states, Y)
    return Y.reshape(len(Y), -1)


@compile_kernel
def _run_small_steps(
    inputs: Ints,
    input_rows: Ints,
    gates: Floats,
    codes: Ints,
    scales: Floats,
    steps: Ints,
    rows: Ints,
    cells: Floats,
    states: Ints,
    Y: Floats,
) -> None:
    """Run the final steps, which have few active sentences, without returning to Python."""
    sums = np.empty((2, _MAX_SMALL_BATCH, scales.shape[2]), np.int32)
    for t in range(len(steps) - 1):
        active_count = steps[t + 1] - steps[t]
        fwd, bwd = sums[0][:active_count], sums[1][:active_count]
        multiply_small_batch(states[0], codes[0], fwd)
        multiply_small_batch(states[1], codes[1], bwd)
        _run_step(inputs, input_rows, gates, fwd, bwd, scales, rows, steps[t], cells, states, Y)


def _forward(
    model: Layer, inputs: tuple[Floats, Packing, Dropout], is_train: bool
) -> tuple[Floats, Callable]:
    X, packing, dropout = inputs
    if not is_train:
        return _predict(model, X, packing), reject_backprop
    steps, rows, input_rows = packing
    projected, backprop_input = model.layers[0](X, is_train)
    projected = projected.reshape(len(X), 2, -1)
    width = projected.shape[2] // 4
    Y = np.empty((len(input_rows), 2, width), projected.dtype)
    cells = np.zeros((2, steps[1], width), projected.dtype)
    gates = np.empty_like(projected)
    U = np.array([get_param(model, name) for name in model.param_names])
    mask = dropout.sample_scaled_mask(U.shape, 0.5)  # DropConnect (Merity et al. 2018)
    U *= mask
    transposed = np.ascontiguousarray(U.transpose(0, 2, 1))
    scales = np.ones((2, 3, 4 * width), projected.dtype)
    scales[:, 2] = 0  # `projected` includes the bias.
    states = np.zeros_like(cells)
    cell_history, state_history = [], []
    spans = list(pairwise(steps.tolist()))
    for start, end in spans:
        state_history.append(states[:, : end - start].copy())
        previous_cells = cells[:, : end - start].copy()
        fwd, bwd = state_history[-1] @ transposed
        _run_step(projected, input_rows, gates, fwd, bwd, scales, rows, start, cells, states, Y)
        cell_history.append((cells[:, : end - start].copy(), previous_cells))

    def backprop(dY: Floats) -> Floats:
        dY = dY.reshape(Y.shape)
        d_cells, d_states = np.zeros((2, *cells.shape), gates.dtype)
        d_gates = np.empty((2, len(X), 4 * width), gates.dtype)
        for (start, end), cell_pair in zip(spans[::-1], cell_history[::-1], strict=True):
            _backprop_step(gates, rows, start, *cell_pair, dY, d_states, d_cells, d_gates)
            np.matmul(d_gates[:, start:end], U, out=d_states[:, : end - start])
        dU = d_gates.transpose(0, 2, 1) @ np.concatenate(state_history, axis=1) * mask
        add_grads(model, Forward=dU[0], Backward=dU[1])
        return backprop_input(gates.reshape(len(X), -1))

    return Y.reshape(len(X), -1), backprop
