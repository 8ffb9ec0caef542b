"""Small int8 products, which bypass ONNX Runtime and must give its results."""

import numpy as np
import pytest

from spacy_ensemble.runtime.onnx_matmul import ZERO_POINT
from spacy_ensemble.runtime.quantization import (
    Int8Affine,
    QuantizedMatrix,
    multiply_small_batch,
    pack_small_matrix,
)


@pytest.mark.parametrize("input_width", [1, 15, 16, 17, 96])
@pytest.mark.parametrize("output_width", [1, 4, 7])
def test_small_product_is_exact_and_writes_only_its_output(input_width, output_width):
    rng = np.random.default_rng(0)
    codes = rng.integers(-63, 64, (output_width, input_width)).astype(np.int8)
    inputs = rng.integers(1, 256, (3, input_width)).astype(np.uint8)
    inputs[0], codes[0] = 0, -63  # The largest sums.
    buffer = np.full((4, output_width), -1, np.int32)
    multiply_small_batch(inputs, pack_small_matrix(codes), buffer[:3])
    assert (buffer[:3] == (inputs.astype(int) - ZERO_POINT) @ codes.T).all()
    assert (buffer[3] == -1).all()


def test_rows_have_the_same_result_in_small_and_large_batches():
    rng = np.random.default_rng(0)
    W = QuantizedMatrix.from_matrix(rng.normal(size=(50, 100)).astype("f"))
    layer = Int8Affine(W, np.ones(50, "f"), 1.0)
    X = rng.integers(1, 256, (1000, 200)).astype(np.uint8)[:, ::2]
    assert (layer(X[:3]) == layer(X)[:3]).all()
