"""Loading an encoder without the layers above the highest one that is read."""

from copy import deepcopy

import torch
import transformers

_PROBE_LENGTH = 16


def load_truncated_model(
    name: str, config: transformers.PreTrainedConfig, layers: list[int]
) -> torch.nn.Module:
    """Load `name` with the fewest layers that reproduce its hidden states at `layers`.

    That is usually `max(layers)`. An architecture that always normalizes its last state needs one
    more, and one that derives a layer's weights from `num_hidden_layers` needs all of them.
    """
    full_model = _load_model(name, config)
    expected = _compute_probe_states(full_model, layers)
    min_layer_count = max(*layers, 1)
    for layer_count in range(min_layer_count, config.num_hidden_layers)[:2]:
        model = _load_model(name, _truncate_config(config, layer_count))
        if torch.allclose(_compute_probe_states(model, layers), expected, rtol=1e-4, atol=1e-4):
            return model
    return full_model


def _truncate_config(
    config: transformers.PreTrainedConfig, layer_count: int
) -> transformers.PreTrainedConfig:
    """Copy `config` with `layer_count` layers, and that many items in each per-layer list."""
    truncated = deepcopy(config)
    for key, value in vars(config).items():
        if isinstance(value, list | tuple) and len(value) == config.num_hidden_layers:
            setattr(truncated, key, value[:layer_count])
    truncated.num_hidden_layers = layer_count
    truncated.tie_last_hidden_states = False  # Return the last state before the final norm.
    return truncated


def _load_model(name: str, config: transformers.PreTrainedConfig) -> torch.nn.Module:
    return transformers.AutoModel.from_pretrained(
        name, config=config, use_safetensors=True, dtype="float32", trust_remote_code=False
    )


def _compute_probe_states(model: torch.nn.Module, layers: list[int]) -> torch.Tensor:
    ids = torch.arange(_PROBE_LENGTH)[None] % model.config.vocab_size
    with torch.no_grad():
        states = model(ids, output_hidden_states=True).hidden_states
    return torch.stack([states[layer] for layer in layers])
