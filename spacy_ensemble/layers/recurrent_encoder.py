"""`Encoder.v2` and `UpperEncoder.v2`: residual stacks of linear-recurrence layers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from thinc.api import Model

from ..errors import InputError
from ..types import Floats, Words
from .base_encoder import Encoder
from .dropout import Dropout
from .embed import Embedding
from .linear import build_linear, reject_backprop, resize_linear
from .normalization import normalize_rows, quantize_normalized
from .recurrence import add_recurrence_output, build_recurrence

_OUTPUT_LIMIT = 4.0
"""Normalized outputs are clipped to this magnitude, then divided by it."""


def build_recurrent_encoder(
    embed_width: int = 96,
    width: int = 160,
    depth: int = 4,
    tag_depth: int | None = None,
    max_features: int = 40000,
    use_tags: bool = False,
    use_vectors: bool = False,
    use_pretrained: bool = False,
    use_xpos: bool = True,
    delexicalized: bool = False,
    rarity: float = 0.0,
    predict_neighbours: bool = True,
) -> Encoder:
    """Build an encoder of embeddings, a linear projection and `depth` recurrence layers.

    The first recurrence layer has no convolution. Its forward half therefore has not seen the next
    word, nor its backward half the previous one, as the neighbour-prediction losses require. In
    inference, its product is computed once per distinct form.

    Args:
        embed_width: Columns in the embedding table.
        width: Channels in each layer, both directions together. Must be even.
        depth: Number of recurrence layers.
        tag_depth: The layer, from 1, whose output the tag scorer reads. Defaults to `depth`. A
            negative value is the number of layers above it, as far as `depth` allows.
        max_features: Maximum number of rows in the embedding table.
        use_tags: Whether to embed the input's UPOS, XPOS and FEATS.
        use_vectors: Whether to read the pipeline's word vectors.
        use_pretrained: Whether to read the ensemble's pretrained encoder.
        use_xpos: Whether `use_tags` includes XPOS.
        delexicalized: Whether to omit spelling features, or without tags all but the commonest.
        rarity: Training drops a feature that occurs `n` times with odds of `rarity` to `n`.
        predict_neighbours: Whether training also predicts the next and the previous word.

    Returns:
        An encoder whose (word_count, width) outputs in training are the first layer's directional
        output, the tag scorer's input and the top output. Inference omits the first, and also the
        second if it equals the third.

    Raises:
        InputError: If a size is out of range.
    """
    _validate_sizes(width, depth)
    tag_depth = depth if tag_depth is None else tag_depth
    tag_depth = max(depth + tag_depth, 1) if tag_depth < 0 else tag_depth
    if embed_width < 1:
        raise InputError(f"Encoder embed_width must be at least 1, got {embed_width}.")
    if not 1 <= tag_depth <= depth:
        raise InputError(f"Encoder tag_depth must be from 1 to depth ({depth}), got {tag_depth}.")
    embedding = Embedding(
        embed_width,
        max_features,
        use_tags=use_tags,
        use_vectors=use_vectors,
        use_pretrained=use_pretrained,
        use_xpos=use_xpos,
        delexicalized=delexicalized,
        word_dropout_alpha=rarity,
    )
    layers = [
        build_recurrence(f"recurrence{i}", width, use_convolution=i > 0) for i in range(depth)
    ]
    return Encoder(
        _forward,
        _initialize_parameters,
        width,
        embedding,
        [build_linear("projection"), *layers],
        predict_neighbours,
        attrs={"tag_depth": tag_depth},
    )


def build_upper_recurrent_encoder(width: int = 96, depth: int = 2) -> Encoder:
    """Build one member's layers above a shared encoder: a projection and recurrence layers.

    Args:
        width: Channels in each layer, both directions together. Must be even.
        depth: Number of recurrence layers.

    Returns:
        An encoder with one (word_count, width) output.

    Raises:
        InputError: If `width` or `depth` is out of range.
    """
    _validate_sizes(width, depth)
    layers = [build_recurrence(f"recurrence{i}", width, use_convolution=True) for i in range(depth)]
    projection = build_linear("projection")
    return Encoder(_run_upper_layers, _initialize_parameters, width, None, [projection, *layers])


def _validate_sizes(width: int, depth: int) -> None:
    if width < 2 or width % 2:
        raise InputError(f"Encoder width must be even and at least 2, got {width}.")
    if depth < 1:
        raise InputError(f"Encoder depth must be at least 1, got {depth}.")


def _initialize_parameters(model: Encoder, X: Words, Y: Any = None) -> None:
    if model.embedding:
        model.embedding.initialize(X=X)
        input_width, (projection, *layers) = model.embedding.width, model.layers[1:]
    else:
        input_width, (projection, *layers) = model.get_dim("nI"), model.layers
    resize_linear(projection, input_width, model.get_dim("nO"))
    for layer in layers:
        layer.initialize()


def _normalize_output(X: Floats, dropout: Dropout) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Return `X` normalized to [-1, 1] with dropout, and the callback for its gradient."""
    normalized, backprop = normalize_rows(X)
    mask = dropout.sample_scaled_mask(X.shape) / np.float32(_OUTPUT_LIMIT)
    Y = normalized.clip(-_OUTPUT_LIMIT, _OUTPUT_LIMIT) * mask
    mask *= np.abs(normalized) < _OUTPUT_LIMIT
    return Y, lambda dY: backprop(dY * mask)


def _apply_layers(
    layers: Sequence[Model], X: Floats, words: Words, dropout: Dropout
) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Return `X` after `layers`, each with dropout and a residual connection, and its callback."""
    callbacks = []
    for layer in layers:
        Y, callback = layer.begin_update((X, words.starts))
        mask = dropout.sample_scaled_mask(Y.shape)
        X = X + Y * mask
        callbacks.append((callback, mask))

    def backprop(dX: Floats) -> Floats:
        for callback, mask in reversed(callbacks):
            dX = dX + callback(dX * mask)
        return dX

    return X, backprop


def _predict_outputs(model: Encoder, words: Words) -> list[Floats]:
    embedding, (projection, first_layer, *layers) = model.embedding, model.layers[1:]
    assert embedding is not None
    distinct_words, rows = embedding.deduplicate_inputs(words) or (words, None)
    projected = projection.predict(embedding.predict((distinct_words, None)))
    X = projected if rows is None else projected.take(rows, axis=0)
    add_recurrence_output(first_layer, projected, words.starts, X, rows)
    outputs = []
    for input_depth, layer in enumerate(layers, 1):
        if input_depth == model.attrs["tag_depth"]:
            outputs.append(quantize_normalized(X, _OUTPUT_LIMIT))
        add_recurrence_output(layer, X, words.starts, X)
    return [*outputs, quantize_normalized(X, _OUTPUT_LIMIT)]


def _forward(
    model: Encoder, inputs: tuple[Words, Dropout], is_train: bool
) -> tuple[list[Floats], Callable]:
    words, dropout = inputs
    if not is_train:
        return _predict_outputs(model, words), reject_backprop
    embedding, projection, *layers = model.layers
    tag_depth = model.attrs["tag_depth"]
    embedded, backprop_embedding = embedding.begin_update(inputs)
    embedding_mask = dropout.sample_scaled_mask(embedded.shape)
    X, backprop_projection = projection.begin_update(embedded * embedding_mask)
    directional, backprop_directional = layers[0].begin_update((X, words.starts))
    directional_mask = dropout.sample_scaled_mask(X.shape)
    directional *= directional_mask
    X, backprop_lower = _apply_layers(layers[1:tag_depth], X + directional, words, dropout)
    tag_input, backprop_tag_input = _normalize_output(X, dropout)
    X, backprop_upper = _apply_layers(layers[tag_depth:], X, words, dropout)
    top, backprop_top = _normalize_output(X, dropout)

    def backprop(d_outputs: list[Any]) -> None:
        d_directional, d_tag_input, d_top = d_outputs  # An unused output's gradient is 0.0.
        dX = backprop_lower(backprop_upper(backprop_top(d_top)) + backprop_tag_input(d_tag_input))
        dX = dX + backprop_directional((dX + d_directional) * directional_mask)
        backprop_embedding(backprop_projection(dX) * embedding_mask)

    return [directional, tag_input, top], backprop


def _run_upper_layers(
    model: Encoder, inputs: tuple[Words, Dropout, Floats], is_train: bool
) -> tuple[list[Floats], Callable]:
    words, dropout, X = inputs
    projection, *layers = model.layers
    X, backprop_projection = projection(X, is_train)
    if not is_train:
        for layer in layers:
            add_recurrence_output(layer, X, words.starts, X)
        return [quantize_normalized(X, _OUTPUT_LIMIT)], reject_backprop
    X, backprop_layers = _apply_layers(layers, X, words, dropout)
    top, backprop_top = _normalize_output(X, dropout)
    return [top], lambda d_outputs: backprop_projection(backprop_layers(backprop_top(d_outputs[0])))
