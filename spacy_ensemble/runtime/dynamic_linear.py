"""The int8 linear layer for a pretrained encoder, whose inputs have no fixed range.

Each row gets its own scale, so the result does not depend on the batch. A few input columns are
outliers in any text. Quantized with their rows, they would leave the other columns only a few
steps, so they stay in float32 (Dettmers et al. 2022).
"""

from typing import NamedTuple

import numpy as np

from ..types import Floats, Ints
from .compiler import compile_kernel
from .quantization import ACTIVATION_LEVELS, Int8Affine, QuantizedMatrix, to_byte

OUTLIER_COLUMN_COUNT = 4


class MixedPrecisionMatrix(NamedTuple):
    """A quantized matrix with a few columns in float32. The field names are stored keys.

    Attributes:
        codes: (row_count, column_count) as in `QuantizedMatrix`, with zeros in `columns`.
        scales: (row_count,) as in `QuantizedMatrix`.
        columns: (outlier_count,) at most `OUTLIER_COLUMN_COUNT` column indices.
        exact: (row_count, outlier_count) those columns in float32.
    """

    codes: Ints
    scales: Floats
    columns: Ints
    exact: Floats

    @classmethod
    def from_matrix(cls, matrix: Floats, columns: Ints) -> MixedPrecisionMatrix:
        """Quantize `matrix`, except for the outlier `columns`."""
        inliers = matrix.copy()
        inliers[:, columns] = 0
        return cls(*QuantizedMatrix.from_matrix(inliers), columns, matrix[:, columns])

    def to_floats(self) -> Floats:
        """Return the matrix in float32."""
        matrix = QuantizedMatrix(self.codes, self.scales).to_floats()
        matrix[:, self.columns] = self.exact
        return matrix


class DynamicInt8Linear:
    """Computes `X @ W.T + b` with an `Int8Affine`, for any `X` of shape (row_count, input_width).

    Args:
        W: (output_width, input_width) weights.
        b: (output_width,) bias, or None.
    """

    def __init__(self, W: MixedPrecisionMatrix, b: Floats | None) -> None:
        output_width, input_width = W.codes.shape
        bias = np.zeros(output_width, np.float32) if b is None else np.array(b, np.float32)
        # With this limit, one quantization step is 1, and each row supplies its actual scale.
        self.affine = Int8Affine(QuantizedMatrix(W.codes, W.scales), bias, ACTIVATION_LEVELS)
        self.outlier_columns = np.array(W.columns)
        self.column_mask = np.ones(input_width, np.float32)
        self.column_mask[W.columns] = 0
        self.outlier_weights = np.zeros((OUTLIER_COLUMN_COUNT, output_width), np.float32)
        self.outlier_weights[: len(W.columns)] = W.exact.T

    def __call__(self, X: Floats) -> Floats:
        codes, row_terms = _quantize_rows(X, self.column_mask, self.outlier_columns)
        return self.affine(codes, row_terms, self.outlier_weights)


@compile_kernel
def _quantize_rows(X: Floats, column_mask: Floats, outlier_columns: Ints) -> tuple[Ints, Floats]:
    """Return the uint8 codes of `X * column_mask`, and each row's outliers and then its scale."""
    codes = np.empty(X.shape, np.uint8)
    row_terms = np.zeros((len(X), OUTLIER_COLUMN_COUNT + 1), np.float32)
    for i in range(X.shape[0]):
        # Non-negative floats sort as their bits do, and a maximum of integers vectorizes.
        max_bits = np.float32(1e-9).view(np.int32)
        for j in range(X.shape[1]):
            max_bits = max(max_bits, np.float32(abs(X[i, j] * column_mask[j])).view(np.int32))
        gain = np.float32(ACTIVATION_LEVELS) / np.int32(max_bits).view(np.float32)
        for j in range(X.shape[1]):
            codes[i, j] = to_byte(X[i, j] * column_mask[j] * gain)
        for k in range(len(outlier_columns)):
            row_terms[i, k] = X[i, outlier_columns[k]]
        row_terms[i, OUTLIER_COLUMN_COUNT] = 1 / gain
    return codes, row_terms
