"""The scorer for a transition parser's moves (Kiperwasser and Goldberg 2016).

A state is a list of rows in a table, and their sum is the hidden layer. The table starts with
one row for each value of each categorical feature. After those, each word has one row for each slot
that it could fill (top of the stack, front of the buffer, ...), all computed in one product.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from thinc.api import Model

from ..types import Floats, Ints
from .dropout import Dropout
from .linear import build_linear, resize_linear, sample_glorot_uniform
from .rows import backprop_sum_rows, sum_rows
from .weights import add_grads, get_param, set_params


def build_move_scorer(width: int, *, slots: int, features: int, moves: int) -> Model:
    """Return a model from `(X, states, dropout)` to scores (state_count, moves), for training.

    Decoders use `compute_move_tables` instead.

    Args:
        width: The size of the hidden layer.
        slots: The number of word slots in a state.
        features: The number of table rows for categorical features.
        moves: The number of moves.
    """
    return Model(
        "moves",
        _forward,
        init=_init_params,
        dims={"nI": None, "nO": moves},
        params={"features": None, "output": None, "bias": None},
        layers=[build_linear("project")],
        attrs={"width": width, "slots": slots, "features": features},
    )


def _init_params(model: Model, X: Any = None, Y: Any = None) -> None:
    width, moves = model.attrs["width"], model.get_dim("nO")
    resize_linear(model.layers[0], model.get_dim("nI"), model.attrs["slots"] * width)
    features = np.random.normal(0, 0.1, (model.attrs["features"], width))
    output = sample_glorot_uniform(moves, width)
    set_params(model, features=features, output=output, bias=np.zeros(moves))


def compute_move_tables(model: Model, X: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the arrays with which a decoder evaluates the move scorer `model` on encodings `X`.

    Returns:
        The feature rows (features, width), the word rows (word_count * slots, width), and the
        output layer's weights (moves, width) and bias (moves,).
    """
    slots = model.layers[0].predict(X).reshape(-1, model.attrs["width"])
    return get_param(model, "features"), slots, get_param(model, "output"), get_param(model, "bias")


def _forward(
    model: Model, inputs: tuple[Floats, Ints, Dropout], is_train: bool
) -> tuple[Floats, Callable]:
    X, states, dropout = inputs
    features, output = get_param(model, "features"), get_param(model, "output")
    slots, backprop_projection = model.layers[0](X, is_train)
    table = np.vstack([features, slots.reshape(-1, model.attrs["width"])])
    hidden = sum_rows(table, states)
    mask = dropout.sample_scaled_mask(hidden.shape, 0.5) * (hidden > 0)
    hidden *= mask

    def backprop(d_scores: Floats) -> Floats:
        d_table = np.zeros_like(table)
        backprop_sum_rows(d_table, states, d_scores @ output * mask)
        d_features, d_slots = np.split(d_table, [len(features)])
        add_grads(model, features=d_features, output=d_scores.T @ hidden, bias=d_scores.sum(axis=0))
        return backprop_projection(d_slots.reshape(slots.shape))

    return hidden @ output.T + get_param(model, "bias"), backprop
