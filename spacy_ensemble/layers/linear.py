"""An affine layer that trains on NumPy's BLAS, and runs in int8 for inference."""

from collections.abc import Callable
from typing import Any

import numpy as np
from thinc.api import Model

from ..runtime.quantization import Int8Affine
from ..types import Floats
from .weights import Layer, add_grads, get_inference_cache, get_param, set_params


def build_linear(
    name: str, *, input_limit: float = 1.0, skip_input_gradient: bool = False
) -> Layer:
    """Return a layer that computes `X @ W.T + b`. `resize_linear` initializes its weights.

    Args:
        name: The layer's name.
        input_limit: Inference clips the inputs to `[-input_limit, input_limit]`.
        skip_input_gradient: Whether the input needs no gradient. The result of the backprop
            callback is then meaningless.
    """
    attrs = {"input_limit": input_limit, "skip_input_gradient": skip_input_gradient}
    return Layer(name, _forward, ["W"], params={"W": None, "b": None}, attrs=attrs)


def sample_glorot_uniform(output_width: int, input_width: int) -> Floats:
    """Return (output_width, input_width) random weights (Glorot and Bengio 2010)."""
    bound = np.sqrt(6 / (input_width + output_width))
    return np.random.uniform(-bound, bound, (output_width, input_width))


def resize_linear(layer: Model, input_width: int, output_width: int) -> None:
    """Initialize the linear `layer` randomly, for `input_width` and `output_width` columns."""
    set_params(layer, W=sample_glorot_uniform(output_width, input_width), b=np.zeros(output_width))


def reject_backprop(gradient: Any) -> Any:
    """Raise RuntimeError. This is the backprop callback of a forward pass for inference."""
    raise RuntimeError("Gradients need a forward pass with is_train=True.")


def quantize_linear(layer: Model) -> Int8Affine:
    """Return the int8 form of the linear `layer`."""
    assert isinstance(layer, Layer)
    return Int8Affine(layer.quantize_param("W"), get_param(layer, "b"), layer.attrs["input_limit"])


def _forward(model: Layer, X: Floats, is_train: bool) -> tuple[Floats, Callable]:
    if not is_train:
        return get_inference_cache(model, quantize_linear)(X), reject_backprop
    W = get_param(model, "W")
    Y = X @ W.T
    Y += get_param(model, "b")

    def backprop(dY: Floats) -> Floats:
        add_grads(model, W=dY.T @ X, b=dY.sum(axis=0))
        return dY if model.attrs["skip_input_gradient"] else dY @ W

    return Y, backprop
