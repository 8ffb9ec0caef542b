"""RMS normalization (Zhang and Sennrich 2019), alone or followed by a depthwise convolution.

Each operation has a float32 form with a backward pass for training, and a form for inference that
writes the uint8 input of an int8 product. The uint8 scale is fixed, so a sentence's result does
not depend on the other sentences in its batch.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import float32 as f32

from ..runtime.compiler import compile_without_refcounts
from ..runtime.quantization import ACTIVATION_LEVELS, to_byte
from ..types import Floats, Ints

KERNEL_SIZE = 3
"""Weights per channel in the convolution: the previous word, the word itself and the next word."""
_EPSILON = 1e-5


def normalize_rows(X: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Divide each row by its root mean square.

    Args:
        X: (word_count, width) input.

    Returns:
        The (word_count, width) result, and a callback from its gradient to that of `X`.
    """
    Y, inverse_rms = np.empty_like(X), np.empty(len(X), X.dtype)
    _write_normalized(X, Y, inverse_rms)

    def backprop(dY: Floats) -> Floats:
        dX = np.empty_like(Y)
        _backprop_normalize(Y, inverse_rms, dY, dX)
        return dX

    return Y, backprop


def apply_convolution(X: Floats, starts: Ints, weights: Floats) -> tuple[Floats, Callable]:
    """Apply a depthwise convolution with zero padding at each sentence boundary.

    Args:
        X: (word_count, width) input.
        starts: (sentence_count + 1,) row offsets of the sentences.
        weights: (KERNEL_SIZE, width) weights.

    Returns:
        The (word_count, width) result, and a callback from its gradient to the gradients of `X`
        and `weights`.
    """
    Y = np.empty_like(X)
    _write_convolved(X, starts, weights, np.zeros_like(X[0]), Y)

    def backprop(dY: Floats) -> tuple[Floats, Floats]:
        dX, d_weights = np.empty_like(X), np.zeros_like(weights)
        _write_convolved(dY, starts, weights[::-1].copy(), np.zeros_like(X[0]), dX)
        _add_weight_gradients(X, starts, dY, d_weights)
        return dX, d_weights

    return Y, backprop


def quantize_normalized(X: Floats, limit: float) -> Ints:
    """Normalize each row and round it to uint8.

    Args:
        X: (word_count, width) float32 input.
        limit: The normalized magnitude that maps to the extreme codes. Larger values saturate.

    Returns:
        (word_count, width) uint8 codes.
    """
    codes = np.empty(X.shape, np.uint8)
    _quantize_normalized(X, f32(ACTIVATION_LEVELS / limit), codes)
    return codes


def quantize_convolved(X: Floats, starts: Ints, weights: Floats) -> Ints:
    """Normalize each row, convolve as `apply_convolution` does, and round to uint8, in one pass.

    Args:
        X: (word_count, width) float32 input.
        starts: (sentence_count + 1,) row offsets of the sentences.
        weights: (KERNEL_SIZE, width) weights, multiplied by the quantization gain.

    Returns:
        (word_count, width) uint8 codes.
    """
    codes = np.empty(X.shape, np.uint8)
    _quantize_convolved(X, starts, weights, codes)
    return codes


@compile_without_refcounts
def _compute_inverse_rms(row: Floats) -> Any:
    real = row.dtype.type
    total = real(0)
    for j in range(len(row)):
        total += row[j] * row[j]
    return real(1) / np.sqrt(total / real(len(row)) + real(_EPSILON))


@compile_without_refcounts
def _write_normalized(X: Floats, Y: Floats, inverse_rms: Floats) -> None:
    for i in range(len(X)):
        inverse_rms[i] = scale = _compute_inverse_rms(X[i])
        for j in range(X.shape[1]):
            Y[i, j] = X[i, j] * scale


@compile_without_refcounts
def _backprop_normalize(Y: Floats, inverse_rms: Floats, dY: Floats, dX: Floats) -> None:
    real = Y.dtype.type
    for i in range(len(Y)):
        total = real(0)
        for j in range(Y.shape[1]):
            total += dY[i, j] * Y[i, j]
        mean, scale = total / real(Y.shape[1]), inverse_rms[i]
        for j in range(Y.shape[1]):
            dX[i, j] = scale * (dY[i, j] - mean * Y[i, j])


@compile_without_refcounts
def _write_convolved(X: Floats, starts: Ints, weights: Floats, padding: Floats, Y: Floats) -> None:
    for s in range(len(starts) - 1):
        for i in range(starts[s], starts[s + 1]):
            left = X[i - 1] if i > starts[s] else padding
            right = X[i + 1] if i + 1 < starts[s + 1] else padding
            center, output = X[i], Y[i]
            for j in range(len(output)):
                output[j] = (
                    weights[0, j] * left[j] + weights[1, j] * center[j] + weights[2, j] * right[j]
                )


@compile_without_refcounts
def _add_weight_gradients(X: Floats, starts: Ints, dY: Floats, d_weights: Floats) -> None:
    for s in range(len(starts) - 1):
        for i in range(starts[s], starts[s + 1]):
            for source in range(max(i - 1, starts[s]), min(i + 2, starts[s + 1])):
                total, row, d_row = d_weights[source - i + 1], X[source], dY[i]
                for j in range(len(total)):
                    total[j] += row[j] * d_row[j]


@compile_without_refcounts
def _quantize_normalized(X: Floats, gain: np.float32, codes: Ints) -> None:
    for i in range(len(X)):
        scale = gain * _compute_inverse_rms(X[i])
        for j in range(X.shape[1]):
            codes[i, j] = to_byte(X[i, j] * scale)


@compile_without_refcounts
def _quantize_convolved(X: Floats, starts: Ints, weights: Floats, codes: Ints) -> None:
    for s in range(len(starts) - 1):
        start, end = starts[s], starts[s + 1]
        center_scale, right_scale = f32(0), _compute_inverse_rms(X[start])
        for i in range(start, end):
            # At a sentence boundary the neighbour index is clamped and its scale is 0.
            left, center, right = X[max(i - 1, start)], X[i], X[min(i + 1, end - 1)]
            left_scale, center_scale = center_scale, right_scale
            right_scale = _compute_inverse_rms(right) if i + 1 < end else f32(0)
            output = codes[i]
            for j in range(len(output)):
                output[j] = to_byte(
                    weights[0, j] * (left[j] * left_scale)
                    + weights[1, j] * (center[j] * center_scale)
                    + weights[2, j] * (right[j] * right_scale)
                )
