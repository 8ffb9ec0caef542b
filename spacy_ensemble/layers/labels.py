"""The scorer for the labels of arcs."""

from collections.abc import Callable

import numpy as np
from thinc.api import Model

from ..runtime.compiler import compile_without_refcounts
from ..runtime.interpretation import allow_interpretation
from ..types import Floats, Ints, Words
from .distance import BUCKETS_BY_OFFSET, DISTANCE_BUCKET_COUNT, MAX_OFFSET, ROOT_BUCKET
from .dropout import Dropout
from .linear import build_linear, reject_backprop, resize_linear
from .rows import backprop_sum_rows
from .weights import add_grads, get_param, set_params

_RELU_LIMIT = 6.0


def build_label_scorer(width: int) -> Model:
    """Return a model from `(X, words, dependents, heads, dropout)` to (arc_count, label_count).

    `dependents` are rows of `words`, and `heads` are 1-based positions. A hidden layer of `width`
    units reads the dependent, its head and their distance. Its ReLU is clipped, which gives the
    following int8 product a fixed input range. The model is initialized with `Y=labels`, and
    scores all but the first, which is the root's.
    """
    return Model(
        "labels",
        _forward,
        init=_init_params,
        dims={"nI": None},
        params={"distances": None},
        layers=[build_linear("project"), build_linear("output", input_limit=_RELU_LIMIT)],
        attrs={"width": width},
    )


def _init_params(model: Model, X: Words, Y: list[str]) -> None:
    width = model.attrs["width"]
    resize_linear(model.layers[0], model.get_dim("nI"), 2 * width)
    resize_linear(model.layers[1], width, len(Y) - 1)
    set_params(model, distances=np.random.normal(0, 0.1, (DISTANCE_BUCKET_COUNT, width)))


@allow_interpretation("heads")
@compile_without_refcounts
def _compute_hidden(
    roles: Floats,  # (2 * word_count, width)
    distances: Floats,  # (DISTANCE_BUCKET_COUNT, width)
    positions: Ints,  # (word_count,)
    dependents: Ints,
    heads: Ints,
    rows: Ints,  # (arc_count, 3), written: each arc's two rows of `roles`, and that of `distances`
    hidden: Floats,  # (arc_count, width), written
) -> None:
    """Sum each arc's rows of `roles` and `distances`, and clip the sums."""
    for arc in range(len(heads)):
        word = dependents[arc]
        offset = heads[arc] - positions[word]
        head_row = -1
        bucket = ROOT_BUCKET
        if heads[arc]:
            head_row = 2 * (word + offset) + 1
            bucket = BUCKETS_BY_OFFSET[min(max(offset + MAX_OFFSET, 0), 2 * MAX_OFFSET)]
        rows[arc, 0] = 2 * word
        rows[arc, 1] = head_row
        rows[arc, 2] = bucket
        for j in range(hidden.shape[1]):
            hidden[arc, j] = distances[bucket, j]
        for j in range(hidden.shape[1] if head_row >= 0 else 0):
            hidden[arc, j] += roles[head_row, j]
        for j in range(hidden.shape[1]):
            total = hidden[arc, j] + roles[2 * word, j]
            hidden[arc, j] = min(max(total, np.float32(0)), np.float32(_RELU_LIMIT))


def _forward(
    model: Model, inputs: tuple[Floats, Words, Ints, Ints, Dropout], is_train: bool
) -> tuple[Floats, Callable]:
    X, words, dependents, heads, dropout = inputs
    projected, backprop_projection = model.layers[0](X, is_train)
    roles = projected.reshape(2 * len(X), -1)  # Each word as a dependent, then as a head.
    distances = get_param(model, "distances")
    rows = np.empty((len(heads), 3), np.int64)
    hidden = np.empty((len(heads), distances.shape[1]), distances.dtype)
    _compute_hidden(roles, distances, words.positions, dependents, heads, rows, hidden)
    if not is_train:
        return model.layers[1].predict(hidden), reject_backprop
    mask = dropout.sample_scaled_mask(hidden.shape, 0.5)
    scores, backprop_output = model.layers[1](hidden * mask, is_train)

    def backprop(d_scores: Floats) -> Floats:
        d_hidden = backprop_output(d_scores) * mask * ((hidden > 0) & (hidden < _RELU_LIMIT))
        d_roles, d_distances = np.zeros_like(roles), np.zeros_like(distances)
        backprop_sum_rows(d_roles, rows[:, :2].copy(), d_hidden)
        backprop_sum_rows(d_distances, rows[:, 2:].copy(), d_hidden)
        add_grads(model, distances=d_distances)
        return backprop_projection(d_roles.reshape(projected.shape))

    return scores, backprop
