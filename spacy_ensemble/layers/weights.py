"""Layer parameters: access, the inference cache and serialization.

Training uses float32. Inference and storage round a layer's `quantized_params` to 8 bits in the
same way, so a loaded network computes exactly what the saved one did.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeGuard

import numpy as np
from thinc.api import Model

from ..errors import InputError
from ..runtime.quantization import QuantizedMatrix
from ..types import Floats


class _InferenceCache(list):
    """Holds at most one value. Copies and pickles are empty."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _InferenceCache, ()


class Layer(Model):
    """A Thinc model that declares its quantized parameters, and has an inference cache.

    Args:
        name: The layer's part of the stored weight paths.
        forward: Thinc's forward function.
        quantized_params: The names of the matrices that are stored as a `QuantizedMatrix`.
        **options: The other arguments of `Model`. Those `attrs` that are arrays are stored.
    """

    def __init__(
        self, name: str, forward: Callable, quantized_params: Collection[str] = (), **options: Any
    ) -> None:
        self._loaded_matrices: dict[str, QuantizedMatrix] = {}
        super().__init__(name, forward, **options)
        self.quantized_params = quantized_params
        self.inference_cache = _InferenceCache()

    def load_matrix(self, name: str, matrix: QuantizedMatrix) -> None:
        """Set the parameter `name` to `matrix`, which stays in int8 until `get_param` reads it."""
        if super().has_param(name):
            set_params(self, **{name: matrix.to_floats()})
        else:
            self._loaded_matrices[name] = matrix

    def quantize_param(self, name: str) -> QuantizedMatrix:
        """Return the parameter `name` in int8."""
        return self._loaded_matrices.get(name) or QuantizedMatrix.from_matrix(get_param(self, name))

    def get_param_shape(self, name: str) -> tuple[int, ...]:
        """Return the shape of the parameter `name`, without converting it to float32."""
        matrix = self._loaded_matrices.get(name)
        return (matrix.codes if matrix else get_param(self, name)).shape

    def has_param(self, name: str) -> bool | None:
        return name in self._loaded_matrices or super().has_param(name)

    def get_param(self, name: str) -> Any:
        if matrix := self._loaded_matrices.get(name):
            self.set_param(name, matrix.to_floats())  # The caller may update the array in place.
        return super().get_param(name)

    def set_param(self, name: str, value: Any) -> None:
        super().set_param(name, value)
        self._loaded_matrices.pop(name, None)


def _reject_forward(model: Model, X: Any, is_train: bool) -> tuple[Any, Callable]:
    raise TypeError(f"The model {model.name!r} is a container, and has no forward pass.")


def build_container(name: str, layers: Sequence[Model]) -> Model:
    """Return a model called `name` through which `layers` are updated and stored together."""
    return Model(name, _reject_forward, layers=layers)


def get_param(model: Model, name: str) -> Floats:
    """Return the parameter `name` of `model`, typed as a NumPy array."""
    return model.get_param(name)  # type: ignore[return-value]


def set_params(model: Any, **arrays: Floats) -> None:
    """Replace parameters of `model` with `arrays`, of any shape, and zero their gradients."""
    clear_inference_cache(model)
    for name, array in arrays.items():
        model.set_param(name, np.ascontiguousarray(array, np.float32))
        if model.has_grad(name):
            model.set_grad(name, np.zeros(array.shape, np.float32))


def add_grads(model: Any, **gradients: Floats) -> None:
    """Add `gradients` to those that `model` has for the parameters of the same names."""
    for name, gradient in gradients.items():
        model.inc_grad(name, gradient)


def get_inference_cache[Value](layer: Layer, compute: Callable[[Layer], Value]) -> Value:
    """Return `compute(layer)`, cached until `set_params` or `clear_inference_cache` is called."""
    if not (cache := layer.inference_cache):
        cache = layer.inference_cache = _InferenceCache([compute(layer)])
    return cache[0]


def clear_inference_cache(network: Model) -> None:
    """Clear the cache of every layer in `network`. Call this whenever parameters change."""
    for layer in network.walk():
        if isinstance(layer, Layer):
            layer.inference_cache = _InferenceCache()


def _iter_layers(model: Model, path: str = "") -> Iterator[tuple[str, Model]]:
    """Yield each layer's weight path prefix, and the layer."""
    yield path, model
    for layer in model.layers:
        yield from _iter_layers(layer, f"{path}{layer.name}/")


def _is_quantized(layer: Model, name: str) -> TypeGuard[Layer]:
    return isinstance(layer, Layer) and name in layer.quantized_params


def _get_array_attrs(layer: Model) -> dict[str, Any]:
    return {name: value for name, value in layer.attrs.items() if isinstance(value, np.ndarray)}


def to_state(network: Model) -> dict[str, Any]:
    """Return the parameters and array attributes of `network` by path, as MessagePack data."""
    state: dict[str, Any] = {}
    for path, layer in _iter_layers(network):
        for name in layer.param_names:
            if _is_quantized(layer, name):
                state[path + name] = layer.quantize_param(name)._asdict()
            else:
                state[path + name] = get_param(layer, name).copy()
        state |= {path + name: array for name, array in _get_array_attrs(layer).items()}
    return state


def from_state(network: Model, state: dict[str, Any]) -> None:
    """Load into `network` a `state` that `to_state` returned.

    Raises:
        InputError: The weight paths of `state` and `network` differ.
    """
    clear_inference_cache(network)
    unused = dict(state)
    try:
        for path, layer in _iter_layers(network):
            for name in layer.param_names:
                stored = unused.pop(path + name)
                if _is_quantized(layer, name):
                    codes, scales = QuantizedMatrix(**stored)
                    layer.load_matrix(name, QuantizedMatrix(np.array(codes), np.array(scales)))
                else:
                    set_params(layer, **{name: np.array(stored)})
            for name in _get_array_attrs(layer):
                layer.attrs[name] = np.array(unused.pop(path + name))
    except KeyError as error:
        raise InputError(f"The config needs weights that were not saved: {error}") from None
    if unused:
        raise InputError(f"The config has no layer for the saved weights {next(iter(unused))!r}")
