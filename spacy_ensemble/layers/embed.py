"""Word representations as the sum of the embeddings of each word's features."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..runtime.quantization import QuantizedMatrix
from ..types import Column, Floats, Ints, Parse, Words
from .constraint_features import compute_constraint_keys
from .dropout import Dropout
from .embedding_table import EMBEDDING_PARAM, EmbeddingTable, select_frequent_keys
from .features import SHAPE_SLOT, SPELLING_SLOTS, XPOS_SLOT, compute_word_keys
from .linear import build_linear, reject_backprop, resize_linear
from .rows import backprop_sum_rows, sum_rows
from .weights import Layer, get_inference_cache, get_param, set_params

_MIN_DEDUPLICATED_WORDS = 200
_MAX_DELEXICALIZED_FEATURES = 1500
_FIXED_ROOT = replace(
    Words.from_forms([["_"]]), fixed=Parse(np.zeros(1, np.int64), Column.make_absent(1))
)


class Embedding(EmbeddingTable):
    """The input layer of an encoder: `(words, dropout)` to (word_count, width) values in [-1, 1].

    Each feature that occurs at least twice in training has a row, so there are no hash collisions
    and the table's size follows the treebank's. So has each feature of the fixed tags and arcs that
    the words had at initialization.

    Args:
        width: The number of output columns.
        max_features: The maximum number of features with a row.
        use_tags: Whether to embed the input's UPOS, XPOS and FEATS.
        use_vectors: Whether to add a projection of the pipeline's word vectors.
        use_pretrained: Whether to add a projection of the pretrained encoder's output.
        use_xpos: Whether `use_tags` includes XPOS.
        delexicalized: Whether to ignore spelling. Without `use_tags`, the most frequent words,
            affixes and shapes remain.
        word_dropout_alpha: In addition to dropout, training replaces a spelling feature of
            frequency `n` by the unknown one with probability `alpha / (alpha + n)` (Kiperwasser
            and Goldberg 2016), so that the network learns to parse unknown words.
    """

    def __init__(
        self,
        width: int,
        max_features: int,
        *,
        use_tags: bool = False,
        use_vectors: bool = False,
        use_pretrained: bool = False,
        use_xpos: bool = True,
        delexicalized: bool = False,
        word_dropout_alpha: float = 0.0,
    ) -> None:
        ignored_slots = [XPOS_SLOT] if use_tags and not use_xpos else []
        if delexicalized and use_tags:
            ignored_slots += range(SPELLING_SLOTS)
        elif delexicalized:
            max_features = min(max_features, _MAX_DELEXICALIZED_FEATURES)
        super().__init__(
            _forward, max_features, ignored_slots, use_tags, word_dropout_alpha, init=_init_params
        )
        self.width, self.use_vectors, self.use_pretrained = width, use_vectors, use_pretrained
        self.dense_readers = {"vectors": _read_vectors} if use_vectors else {}
        self.dense_readers |= {"context": _read_context} if use_pretrained else {}
        self.layers.extend(build_linear(x, skip_input_gradient=True) for x in self.dense_readers)

    @property
    def reads_constraints(self) -> bool:
        """Whether the table has rows for fixed tags and arcs."""
        return bool(self.find_constraint_rows(_FIXED_ROOT).max() >= 0)

    def find_constraint_rows(self, words: Words) -> Ints:
        """Return (word_count, slot_count) the rows for what is fixed in `words`, or -1."""
        rows = self.find_rows(words.compute_cached(compute_constraint_keys))
        return np.where(rows < len(self.known_keys), rows, -1)

    def deduplicate_inputs(self, words: Words) -> tuple[Words, Ints] | None:
        """Return one word per distinct form, and (word_count,) the index of each word's form.

        Return None if the output depends on more than the form, or if `words` are too few to gain.
        """
        is_form_only = not (self.use_tags or self.layers or words.originals)
        is_form_only &= words.fixed is None and words.fixed_upos is None
        if is_form_only and words.spaces is None and len(words) >= _MIN_DEDUPLICATED_WORDS:
            return words.compute_cached(_deduplicate_forms)
        return None


def _deduplicate_forms(words: Words) -> tuple[Words, Ints]:
    _, rows, inverse = np.unique(words.forms.ids, return_index=True, return_inverse=True)
    return words.take(rows, np.array([0, len(rows)])), inverse


def _init_params(model: Embedding, X: Words, Y: Any = None) -> None:
    keys = model.compute_keys(replace(X, originals=None))
    model.attrs["keys"] = np.zeros(0, np.uint64)
    constraint_keys = compute_constraint_keys(X)
    new_keys = select_frequent_keys(keys, model.max_features), constraint_keys[constraint_keys > 0]
    model.add_keys(np.concatenate(new_keys), keys)
    row_count = len(model.known_keys) + keys.shape[1]
    set_params(model, E=np.random.normal(0, 0.05, (row_count, model.width)))
    for projection, read_inputs in zip(model.layers, model.dense_readers.values(), strict=True):
        input_width = read_inputs(X.select_sentences(np.arange(1))).shape[1]
        resize_linear(projection, input_width, model.width)


def _read_vectors(words: Words) -> Floats:
    if words.vectors is None or not words.vectors.shape[1]:
        raise InputError(
            "This model reads pretrained vectors (use_vectors), but the pipeline has none. "
            "Set [initialize] vectors, or pass --vectors."
        )
    vectors = words.vectors[words.forms.ids]
    return vectors / np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-9)


def _read_context(words: Words) -> Floats:
    if words.context is None:
        raise InputError("This member has use_pretrained on, but its ensemble has no `pretrained`.")
    return words.context * np.float32(1 / 127)


def _quantize_table(model: Layer) -> QuantizedMatrix:
    return model.quantize_param(EMBEDDING_PARAM)


def _drop_features(model: Embedding, words: Words, rows: Ints, dropout: Dropout) -> None:
    """Apply feature dropout to `rows` (word_count, slot_count) in place.

    Spelling features become unknown. Untranslated forms are removed word by word, and XPOS and
    FEATS sentence by sentence.
    """
    is_dropped = ~dropout.sample_keep_mask((len(rows), SPELLING_SLOTS), dropout.rate)
    # An unknown word seldom has an unknown shape, so the shape needs a second draw.
    is_dropped[:, SHAPE_SLOT] &= ~dropout.sample_keep_mask((len(rows),), dropout.rate)
    spelling_rows = rows[:, :SPELLING_SLOTS]
    if alpha := model.word_dropout_alpha:
        # With one draw per word, dropping an affix also drops the word's rarer features.
        draws = dropout.rng.random((len(rows), 1))
        counts = model.attrs["counts"].take(spelling_rows, mode="clip")
        is_dropped |= draws * (alpha + counts) < alpha * (dropout.rate > 0)
    unknown_rows = len(model.known_keys) + np.arange(SPELLING_SLOTS)
    np.copyto(spelling_rows, unknown_rows, where=is_dropped & (spelling_rows >= 0))
    originals_start = compute_word_keys(words, use_tags=model.use_tags).shape[1]
    original_rows = rows[:, originals_start:]
    original_rows[~dropout.sample_keep_mask(original_rows.shape, dropout.rate)] = -1
    if model.use_tags:
        xpos_slot = XPOS_SLOT + (words.spaces is not None)
        for slots in xpos_slot, slice(xpos_slot + 1, originals_start):
            keep_mask = dropout.sample_keep_mask(words.lengths.shape, dropout.rate / 3)
            rows[np.repeat(~keep_mask, words.lengths), slots] = -1


def _forward(
    model: Embedding, inputs: tuple[Words, Dropout], is_train: bool
) -> tuple[Floats, Callable]:
    words, dropout = inputs
    rows = model.find_rows(model.compute_keys(words))
    if is_train:
        _drop_features(model, words, rows, dropout)
    if words.fixed is not None or words.fixed_upos is not None:
        rows = np.hstack([rows, model.find_constraint_rows(words)])
    if is_train:
        Y = sum_rows(get_param(model, EMBEDDING_PARAM), rows)
    else:
        codes, scales = get_inference_cache(model, _quantize_table)
        Y = sum_rows(codes, rows, scales)
    callbacks = []
    for projection, read_inputs in zip(model.layers, model.dense_readers.values(), strict=True):
        X = read_inputs(words)
        if is_train:
            X *= dropout.sample_scaled_mask(X.shape)
        projected, callback = projection(X, is_train)
        Y += projected
        callbacks.append(callback)
    np.tanh(Y, out=Y)

    def backprop(dY: Floats) -> None:
        d_sum = dY * (1 - Y * Y)
        if not model.has_grad(EMBEDDING_PARAM):
            model.set_grad(EMBEDDING_PARAM, np.zeros_like(model.get_param(EMBEDDING_PARAM)))
        backprop_sum_rows(model.get_grad(EMBEDDING_PARAM), rows, d_sum)  # type: ignore[arg-type]
        for callback in callbacks:
            callback(d_sum)

    return Y, backprop if is_train else reject_backprop
