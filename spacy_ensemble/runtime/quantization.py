"""Quantization of weights and activations to 8 bits, and the int8 linear layer.

An activation's scale is fixed or depends on its row alone, and integer sums are exact, so a row's
result does not depend on the other rows of its batch.
"""

from typing import Any, NamedTuple

import numpy as np

from ..types import Floats, Ints
from .compiler import compile_kernel, compile_without_refcounts
from .onnx_matmul import ZERO_POINT, OnnxInt8MatMul

ACTIVATION_LEVELS = 127
"""The number of quantization steps between an activation of 0 and its limit."""
# Processors without VNNI add pairs of u8 × s8 products in 16 bits: 2 × 255 × 63 still fits.
MAX_WEIGHT_CODE = 63
_MAX_SMALL_PRODUCT = 600_000
"""Multiply-adds that take less time than a call of ONNX Runtime whose code is not in the cache."""
_GROUP_SIZE = 4  # This many products of codes sum to at most 4 × 128 × 63, which fits in int16.
_MAX_SMALL_MATRIX = 100_000  # Larger matrices are not kept beside ONNX Runtime's copy.


class QuantizedMatrix(NamedTuple):
    """A matrix as int8 `codes` (row_count, column_count), with float32 `scales` (row_count,)."""

    codes: Ints
    scales: Floats

    @classmethod
    def from_matrix(cls, matrix: Floats) -> QuantizedMatrix:
        """Quantize `matrix`. Quantizing the result's `to_floats()` gives the same result."""
        maxima = np.maximum(np.abs(matrix).max(axis=1, initial=0), 1e-12).astype(np.float32)
        # With its last 8 bits clear, a scale times a code is exact in float32.
        bits = (maxima / np.float32(MAX_WEIGHT_CODE)).view(np.uint32) & np.uint32(0xFFFFFF00)
        scales = bits.view(np.float32)
        return cls(np.rint(matrix / scales[:, None]).astype(np.int8), scales)

    def to_floats(self) -> Floats:
        """Return the matrix in float32."""
        return self.codes * self.scales[:, None]


class Int8Affine:
    """Computes `X @ W.T + b` in int8, for `X` of shape (row_count, input_width).

    Args:
        W: (output_width, input_width) weights.
        b: (output_width,) bias.
        input_limit: `X` is clipped to `[-input_limit, input_limit]`. An `X` of dtype uint8 has
            been quantized to that range already.
    """

    def __init__(self, W: QuantizedMatrix, b: Floats, input_limit: float) -> None:
        self.multiply = OnnxInt8MatMul([W.codes])
        is_small = W.codes.size <= _MAX_SMALL_MATRIX
        self._small_codes = pack_small_matrix(W.codes) if is_small else None
        self.gain = np.float32(ACTIVATION_LEVELS / input_limit)
        self.scales, self.bias = W.scales / self.gain, b

    def compute_accumulators(self, X: Floats) -> Ints:
        """Return (row_count, output_width) the int32 product of `X`, before `scales` and `bias`."""
        inputs, codes = X, self._small_codes
        if X.dtype != np.uint8:
            inputs = np.empty(X.shape, np.uint8)
            _quantize_inputs(X, self.gain, inputs)
        if codes is None or len(X) * codes.size > _MAX_SMALL_PRODUCT:
            return self.multiply(inputs)[0]
        sums = np.empty((len(X), len(self.scales)), np.int32)
        multiply_small_batch(inputs, codes, sums)
        return sums

    def __call__(
        self, X: Floats, row_terms: Floats | None = None, outlier_weights: Floats | None = None
    ) -> Floats:
        """Return (row_count, output_width) the result in float32.

        Args:
            X: (row_count, input_width) the input.
            row_terms: (row_count, 5) for an `X` that was quantized row by row: four inputs that
                stayed in float32, then the row's scale.
            outlier_weights: (4, output_width) the weights of those inputs.
        """
        sums = self.compute_accumulators(X)
        _dequantize_inplace(sums, self.scales, self.bias, row_terms, outlier_weights)
        return sums.view(np.float32)


@compile_kernel
def to_byte(steps: np.float32) -> np.int32:
    """Return the code from 1 to 255 for an activation that is `steps` quantization steps from 0."""
    return np.int32(min(max(steps + np.float32(ZERO_POINT + 0.5), np.float32(1)), np.float32(255)))


@compile_without_refcounts
def _quantize_inputs(X: Floats, gain: np.float32, codes: Ints) -> None:
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            codes[i, j] = to_byte(X[i, j] * gain)


@compile_without_refcounts
def _dequantize_inplace(
    sums: Ints, scales: Floats, bias: Floats, row_terms: Floats | None, V: Any
) -> None:
    """Overwrite `sums` with the bits of the float32 result. `V` is the outliers' weights."""
    for i in range(sums.shape[0]):
        if row_terms is not None:  # Numba resolves this test at compile time.
            a, b, c, d, row_scale = row_terms[i]
        for j in range(sums.shape[1]):
            if row_terms is None:
                value = np.float32(sums[i, j]) * scales[j] + bias[j]
            else:
                value = np.float32(sums[i, j]) * row_scale * scales[j] + bias[j]
                value += a * V[0, j] + b * V[1, j] + c * V[2, j] + d * V[3, j]
            sums[i, j] = np.float32(value).view(np.int32)


def pack_small_matrix(codes: Ints) -> Ints:
    """Return the (output_width, input_width) `codes` in the layout of `multiply_small_batch`.

    That is their transpose in int16, zero-padded and divided into groups of rows.
    """
    padded = np.zeros((codes.shape[1] + -codes.shape[1] % _GROUP_SIZE, len(codes)), np.int16)
    padded[: codes.shape[1]] = codes.T
    return padded.reshape(-1, _GROUP_SIZE, len(codes))


@compile_without_refcounts
def multiply_small_batch(inputs: Ints, packed: Ints, out: Ints) -> None:
    """Compute `OnnxInt8MatMul`'s product for so few rows that its call overhead would dominate.

    Args:
        inputs: (at least row_count, input_width) uint8 activations.
        packed: The weights from `pack_small_matrix`.
        out: (row_count, output_width) int32, written.
    """
    last = inputs.shape[1] - 1
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = 0
        for group in range(len(packed)):
            k, W = _GROUP_SIZE * group, packed[group]
            a = np.int16(inputs[i, k] - ZERO_POINT)
            b = np.int16(inputs[i, min(k + 1, last)] - ZERO_POINT)
            c = np.int16(inputs[i, min(k + 2, last)] - ZERO_POINT)
            d = np.int16(inputs[i, min(k + 3, last)] - ZERO_POINT)
            for j in range(out.shape[1]):
                out[i, j] += np.int16(a * W[0, j] + b * W[1, j] + c * W[2, j] + d * W[3, j])
