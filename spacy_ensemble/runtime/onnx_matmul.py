"""Exact products of 8-bit matrices, through ONNX Runtime."""

import os
from collections.abc import Sequence

# ONNX Runtime's official builds report usage to Microsoft unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime

from ..types import Ints

ZERO_POINT = 128
"""The uint8 code of an input of 0."""
_ONNX_TYPES = {"uint8": 2, "int8": 3, "int32": 6}


def _encode_varint(number: int) -> bytes:
    return (
        bytes([number])
        if number < 128
        else bytes([number & 127 | 128]) + _encode_varint(number >> 7)
    )


def _encode_message(*fields: tuple[int, int | str | bytes]) -> bytes:
    """Encode a Protocol Buffers message from its fields' numbers and values."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_encode_varint(number << 3), _encode_varint(value)]
        else:
            payload = value.encode() if isinstance(value, str) else value
            parts += [_encode_varint(number << 3 | 2), _encode_varint(len(payload)), payload]
    return b"".join(parts)


def build_onnx_model(matrices: Sequence[Ints]) -> bytes:
    """Return a serialized model with `Yi = MatMulInteger(Xi, Wi, zero)` for each of `matrices`.

    The field numbers are those of onnx.proto. The `onnx` package would add 0.08 s and 21 MB to
    every process. A prebuilt graph does not serve either: ONNX Runtime prepacks only constant
    weights, and the graph must declare their shape.

    Args:
        matrices: int8 weights, each (output_width, input_width).
    """

    def encode_initializer(name: str, array: Ints) -> tuple[int, bytes]:
        dims, data_type = [(1, size) for size in array.shape], _ONNX_TYPES[array.dtype.name]
        return 5, _encode_message(*dims, (2, data_type), (8, name), (9, array.tobytes()))

    def encode_value_info(name: str, dtype: str) -> bytes:
        shape = _encode_message((1, b""), (1, b""))
        tensor_type = _encode_message((1, _ONNX_TYPES[dtype]), (2, shape))
        return _encode_message((1, name), (2, _encode_message((1, tensor_type))))

    graph = [(2, b"products"), encode_initializer("zero", np.array(ZERO_POINT, np.uint8))]
    for i, matrix in enumerate(matrices):
        operands = (1, f"X{i}"), (1, f"W{i}"), (1, "zero"), (2, f"Y{i}")
        node = _encode_message(*operands, (4, "MatMulInteger"))
        graph += [(1, node), encode_initializer(f"W{i}", matrix.T)]
        graph.append((11, encode_value_info(f"X{i}", "uint8")))
        graph.append((12, encode_value_info(f"Y{i}", "int32")))
    # IR version 8, opset 17.
    return _encode_message((1, 8), (7, _encode_message(*graph)), (8, _encode_message((2, 17))))


class OnnxInt8MatMul:
    """Computes `(X - ZERO_POINT) @ W.T` in int32 for several matrices in one call.

    A call takes one uint8 `X` (row_count, input_width) per matrix, and returns the products.

    Args:
        matrices: int8 weights, each (output_width, input_width).
    """

    def __init__(self, matrices: Sequence[Ints]) -> None:
        self.inputs = [f"X{i}" for i in range(len(matrices))]
        self.outputs = [f"Y{i}" for i in range(len(matrices))]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Without a thread pool, a session survives a fork.
        options.enable_cpu_mem_arena = False  # An arena per session would never free its peak.
        options.enable_mem_pattern = False
        session = onnxruntime.InferenceSession(
            build_onnx_model(matrices), options, providers=["CPUExecutionProvider"]
        )
        # The Python wrapper keeps a copy of the model, and its checks take as long as a product.
        self._run_session = session._sess.run

    def __call__(self, *inputs: Ints) -> list[Ints]:
        return self._run_session(self.outputs, dict(zip(self.inputs, inputs, strict=True)), None)
