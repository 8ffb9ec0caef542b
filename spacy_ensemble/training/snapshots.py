"""The exact state of a network, an optimizer and a random generator, as MessagePack data."""

import json
from typing import Any

import numpy as np
from thinc.api import Model, Optimizer

from ..layers.weights import get_param, set_params

_OPTIMIZER_TABLES = "mom1", "mom2", "averages", "nr_update", "last_seen"


def get_parameters(model: Model) -> list[dict[str, Any]]:
    """Return the float32 parameters by name, for each layer of `model`."""
    return [{name: get_param(layer, name) for name in layer.param_names} for layer in model.walk()]


def dump_network(model: Model) -> dict[str, Any]:
    """Return the state of `model`. Call it between updates, when every gradient is zero."""
    gradient_names = [list(layer.grad_names) for layer in model.walk()]
    return {"parameters": get_parameters(model), "gradient_names": gradient_names}


def restore_network(model: Model, state: dict[str, Any]) -> None:
    """Load `state`, a result of `dump_network`, into `model`."""
    layers = zip(model.walk(), state["parameters"], state["gradient_names"], strict=True)
    for layer, parameters, gradient_names in layers:
        set_params(layer, **{name: array.copy() for name, array in parameters.items()})
        for name in gradient_names:  # Thinc updates only the parameters that have a gradient.
            layer.set_grad(name, np.zeros_like(parameters[name]))


def _list_ids(model: Model) -> list[int]:
    """Return the IDs in an optimizer's keys. Only their order is the same in every process."""
    owners: list[Any] = [owner for layer in model.walk() for owner in (layer, *layer.shims)]
    return [owner.id for owner in owners]


def dump_optimizer(optimizer: Optimizer, model: Model) -> dict[str, Any]:
    """Return the tables of `optimizer`, keyed by layer index in `model` and not by layer ID."""
    indices = {owner_id: index for index, owner_id in enumerate(_list_ids(model))}
    return {
        table: [
            (indices[owner_id], name, value)
            for (owner_id, name), value in (getattr(optimizer, table) or {}).items()
        ]
        for table in _OPTIMIZER_TABLES
    }


def restore_optimizer(
    optimizer: Optimizer, model: Model, state: dict[str, Any], step_count: int
) -> None:
    """Load `state` into a new `optimizer` for `model`; advance its schedules by `step_count`."""
    ids = _list_ids(model)
    for table, entries in state.items():
        for index, name, value in entries:
            is_array = isinstance(value, np.ndarray)
            getattr(optimizer, table)[ids[index], name] = value.copy() if is_array else value
    for _ in range(step_count):
        optimizer.step_schedules()


def dump_generator(rng: np.random.Generator) -> dict[str, Any]:
    """Return the state of `rng`, partly as JSON because MessagePack has no 128-bit integers."""
    seed_sequence: Any = rng.bit_generator.seed_seq
    return {
        "state": json.dumps(rng.bit_generator.state),
        "child_count": seed_sequence.n_children_spawned,
    }


def restore_generator(rng: np.random.Generator, state: dict[str, Any]) -> None:
    """Load `state` into `rng`, which must be unused and have the seed of the dumped generator."""
    rng.bit_generator.state = json.loads(state["state"])
    seed_sequence: Any = rng.bit_generator.seed_seq
    seed_sequence.spawn(state["child_count"])
