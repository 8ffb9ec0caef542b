"""`Encoder.v1` and `UpperEncoder.v1`: BiLSTM stacks over an embedding or a shared encoder."""

from collections.abc import Callable
from typing import Any

from ..errors import InputError
from ..types import Floats, Words
from .base_encoder import Encoder
from .embed import Embedding
from .linear import reject_backprop
from .lstm import Packing, build_bilstm, resize_bilstm


def build_encoder(
    embed_width: int = 96,
    hidden_width: int = 160,
    depth: int = 2,
    max_features: int = 40000,
    use_tags: bool = False,
    use_vectors: bool = False,
    use_pretrained: bool = False,
    use_xpos: bool = True,
    delexicalized: bool = False,
    rarity: float = 0.0,
    predict_neighbours: bool = True,
) -> Encoder:
    """Return an encoder with one (word_count, 2 * hidden_width) output per BiLSTM.

    Args:
        embed_width: The number of columns in the embedding table.
        hidden_width: The state size of each LSTM direction.
        depth: The number of BiLSTMs.
        max_features: The maximum number of features with a row in the embedding table.
        use_tags: Whether to embed the input's UPOS, XPOS and FEATS.
        use_vectors: Whether to read the pipeline's word vectors.
        use_pretrained: Whether to read the ensemble's pretrained encoder.
        use_xpos: Whether `use_tags` includes XPOS.
        delexicalized: Whether to ignore spelling, or without tags all but its commonest features.
        rarity: Training drops a spelling feature of frequency `n` with odds of `rarity` to `n`.
        predict_neighbours: Whether training also predicts the next and the previous word.

    Raises:
        InputError: `embed_width`, `hidden_width` or `depth` is below 1.
    """
    if min(embed_width, hidden_width, depth) < 1:
        raise InputError("An encoder's embed_width, hidden_width and depth must be at least 1.")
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
    lstms = [build_bilstm(f"lstm{i}") for i in range(depth)]
    return Encoder(_forward, _init_params, 2 * hidden_width, embedding, lstms, predict_neighbours)


def build_upper_encoder(hidden_width: int = 96, depth: int = 1) -> Encoder:
    """Return `depth` BiLSTMs of `hidden_width` per direction, which read a shared encoder.

    Raises:
        InputError: `hidden_width` or `depth` is below 1.
    """
    if min(hidden_width, depth) < 1:
        raise InputError("An encoder's hidden_width and depth must be at least 1.")
    lstms = [build_bilstm(f"lstm{i}") for i in range(depth)]
    return Encoder(_forward, _init_params, 2 * hidden_width, None, lstms)


def _init_params(model: Encoder, X: Words, Y: Any = None) -> None:
    if model.embedding:
        model.embedding.initialize(X=X)
        input_width, lstms = model.embedding.width, model.layers[1:]
    else:
        input_width, lstms = model.get_dim("nI"), model.layers
    for lstm in lstms:
        resize_bilstm(lstm, input_width, model.get_dim("nO") // 2)
        input_width = model.get_dim("nO")


def _forward(model: Encoder, inputs: tuple, is_train: bool) -> tuple[list[Floats], Callable]:
    words, dropout, *outputs = inputs  # The first output is the embedding, or the shared one.
    packing = words.compute_cached(Packing.from_words)
    packings = [packing] * len(model.layers)
    if not is_train and model.embedding and (distinct := model.embedding.deduplicate_inputs(words)):
        # Up to the first recurrent step, all words of one form have the same values.
        inputs, packings[1] = (distinct[0], dropout), packing._replace(input_rows=distinct[1])
    callbacks = []
    for layer, layer_packing in zip(model.layers, packings, strict=True):
        Y, callback = layer((outputs[-1], layer_packing, dropout) if outputs else inputs, is_train)
        if is_train:
            mask = dropout.sample_scaled_mask(Y.shape)
            Y = Y * mask
            callbacks.append((callback, mask))
        outputs.append(Y)

    def backprop(d_outputs: list[Floats | float]) -> Floats | None:
        dX: Any = 0.0
        d_layers = [0.0, *d_outputs] if model.embedding else d_outputs
        for (callback, mask), d_output in zip(callbacks[::-1], d_layers[::-1], strict=True):
            dX = callback((dX + d_output) * mask)
        return dX

    return outputs[1:], backprop if is_train else reject_backprop
