"""Converting an encoder's PyTorch modules to plain arrays, and back."""

from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import torch
import transformers
from transformers.activations import GELUActivation
from transformers.masking_utils import eager_mask

from ..layers.activations import apply_gelu_inplace
from ..layers.softmax import MASKED_SCORE, compute_softmax
from ..runtime.dynamic_linear import OUTLIER_COLUMN_COUNT, DynamicInt8Linear, MixedPrecisionMatrix
from ..runtime.quantization import QuantizedMatrix
from ..types import Ints

_ATTENTION_NAME = "spacy_ensemble"
_PROBE_SHAPE = 8, 32  # Sequences, and pieces in each


def _find_outlier_columns(
    model: torch.nn.Module, start_id: int, stop_id: int
) -> dict[torch.nn.Module, Ints]:
    """Return, for each linear layer, the input columns that are largest on random pieces."""
    values = {}

    def record_outliers(layer: torch.nn.Module, inputs: tuple[torch.Tensor]) -> None:
        moments = inputs[0].flatten(end_dim=-2).pow(4).mean(dim=0)
        values[layer] = np.sort(moments.argsort()[-OUTLIER_COLUMN_COUNT:].numpy())

    ids = np.random.default_rng(0).integers(min(model.config.vocab_size, 5000), size=_PROBE_SHAPE)
    ids[:, 0], ids[:, -1] = start_id, stop_id
    with ExitStack() as hooks, torch.inference_mode():
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear):
                hooks.enter_context(layer.register_forward_pre_hook(record_outliers))
        model(torch.from_numpy(ids))
    return values


def to_arrays(model: torch.nn.Module, start_id: int, stop_id: int) -> dict[str, Any]:
    """Return the parameters and buffers of `model` by name, with the large matrices quantized.

    `start_id` and `stop_id` are the special pieces around a sentence.
    """
    outliers = _find_outlier_columns(model, start_id, stop_id)
    arrays: dict[str, Any] = {}
    for name, tensor in [*model.named_parameters(), *model.named_buffers()]:
        path, _, kind = name.rpartition(".")
        layer, array = model.get_submodule(path), tensor.detach().numpy()
        if kind == "weight" and layer in outliers:
            arrays[name] = MixedPrecisionMatrix.from_matrix(array, outliers[layer])._asdict()
        elif layer is model.get_input_embeddings():
            arrays[name] = QuantizedMatrix.from_matrix(array)._asdict()
        else:
            arrays[name] = np.array(array)
    return arrays


class _QuantizedEmbedding(torch.nn.Module):
    def __init__(self, rows: QuantizedMatrix) -> None:
        super().__init__()
        self.rows = rows

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        indices = ids.cpu().numpy()
        values = self.rows.codes[indices] * self.rows.scales[indices][..., None]
        return torch.from_numpy(values).to(ids.device)


class _QuantizedLinear(torch.nn.Module):
    def __init__(self, linear: DynamicInt8Linear) -> None:
        super().__init__()
        self.linear = linear

    def forward(self, X: torch.Tensor) -> torch.Tensor:
        Y = self.linear(X.reshape(-1, X.shape[-1]).contiguous().numpy())
        return torch.from_numpy(Y).reshape(*X.shape[:-1], -1)


class _Gelu(torch.nn.Module):
    """GELU in place. Its input is a layer's widest array, which no encoder reuses."""

    def forward(self, X: torch.Tensor) -> torch.Tensor:
        X = X.contiguous()
        apply_gelu_inplace(X.view(-1, X.shape[-1]).numpy())
        return X


def _compute_attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    scaling: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """Attention on NumPy's BLAS, which is faster than PyTorch's at the length of a sentence."""
    sequence_count, head_count, piece_count, width = query.shape
    groups = (
        sequence_count,
        key.shape[1],
        -1,
        piece_count,
        width,
    )  # Several heads may have the same keys.
    scores = query.numpy().reshape(groups) @ key.numpy()[:, :, None].swapaxes(3, 4)
    scores *= scaling or width**-0.5
    if attention_mask is not None:
        scores += np.maximum(attention_mask.numpy()[:, :, None], MASKED_SCORE)
    Y = np.empty((sequence_count, piece_count, head_count, width), np.float32)
    np.matmul(
        compute_softmax(scores), value.numpy()[:, :, None], out=Y.swapaxes(1, 2).reshape(groups)
    )
    return torch.from_numpy(Y), None


transformers.AttentionInterface.register(_ATTENTION_NAME, _compute_attention)
transformers.AttentionMaskInterface.register(_ATTENTION_NAME, eager_mask)


def from_arrays(settings: dict[str, Any], arrays: dict[str, Any], device: str) -> torch.nn.Module:
    """Return the model, in int8 on the CPU and else in float32.

    Args:
        settings: Its config. Entries that could name code to download are dropped.
        arrays: The result of `to_arrays`.
        device: The PyTorch device.
    """
    safe_settings = {
        k: v
        for k, v in settings.items()
        if k[0] != "_" and k != "auto_map" and "implementation" not in k
    }
    with torch.device("meta"):
        config = transformers.AutoConfig.for_model(**safe_settings)
        model = transformers.AutoModel.from_config(config, trust_remote_code=False)
    replacements: dict[str, torch.nn.Module] = {}
    for name, stored in arrays.items():
        path, _, kind = name.rpartition(".")
        layer = model.get_submodule(path)
        if isinstance(stored, dict):
            if isinstance(layer, torch.nn.Embedding):
                replacements[path] = _QuantizedEmbedding(
                    QuantizedMatrix(stored["codes"], stored["scales"])
                )
                continue
            if device == "cpu":
                replacements[path] = _QuantizedLinear(
                    DynamicInt8Linear(MixedPrecisionMatrix(**stored), arrays.get(f"{path}.bias"))
                )
                continue
            stored = MixedPrecisionMatrix(**stored).to_floats()
        tensor = torch.tensor(stored, device=device)
        is_parameter = isinstance(getattr(layer, kind), torch.nn.Parameter)
        setattr(layer, kind, torch.nn.Parameter(tensor, False) if is_parameter else tensor)
    if device == "cpu":
        modules = model.named_modules()
        replacements |= {path: _Gelu() for path, x in modules if isinstance(x, GELUActivation)}
        if model.is_backend_compatible():
            model.set_attn_implementation(_ATTENTION_NAME)
    for path, layer in replacements.items():
        model.set_submodule(path, layer)
    return model.eval()


def compute_hidden_states(
    model: torch.nn.Module, ids: np.ndarray, mask: np.ndarray, layers: list[int], device: str
) -> np.ndarray:
    """Return (sequence_count, piece_count, layer_count, width) the states of `model`.

    Args:
        model: The result of `from_arrays`.
        ids: (sequence_count, piece_count) padded piece IDs.
        mask: Of the same shape, false for padding.
        layers: The layers to return.
        device: The device of `model`.
    """
    with torch.inference_mode():
        inputs, attention_mask = (torch.from_numpy(x).to(device) for x in (ids, mask))
        states = model(
            inputs, attention_mask=attention_mask, output_hidden_states=True
        ).hidden_states
        return torch.stack([states[i] for i in layers], dim=2).float().cpu().numpy()


def select_device() -> str:
    """Return `cuda` if it can be initialized, and else `cpu`."""
    if torch.cuda.is_available():
        with suppress(RuntimeError):  # CUDA does not start in a forked process.
            torch.cuda.init()
            return "cuda"
    return "cpu"
