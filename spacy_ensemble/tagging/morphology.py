"""The tagger for UPOS and FEATS, which predicts the two jointly."""

from collections.abc import Callable
from typing import Any

import numpy as np
from thinc.api import Model

from ..layers.base_encoder import Encoder
from ..layers.linear import build_linear, reject_backprop, resize_linear
from ..layers.softmax import backprop_scorer
from ..layers.weights import Layer, clear_inference_cache, get_inference_cache, get_param
from ..runtime.quantization import Int8Affine, QuantizedMatrix
from ..types import ABSENT, Column, Floats, Tags, Words


class MorphologyTagger:
    """A `Tagger` that chooses among the (UPOS, FEATS) pairs of the training data.

    A pair's score is the sum of its own and those of its parts (the UPOS and each feature), so that
    rare pairs learn from frequent ones. The result is always a combination that the treebank has.

    Args:
        encoder: The encoder that is read. The tagger is disabled if this is an upper encoder, or
            if tags are part of its input.

    Attributes:
        pairs: The `upos` and `feats` columns, with an entry for each pair.
    """

    def __init__(self, encoder: Encoder) -> None:
        self.layers: list[Model] = []
        if encoder.embedding and not encoder.embedding.use_tags:
            attrs = {"parts": np.zeros((0, 0), bool)}
            self.layers = [Layer("tags", _forward, layers=[build_linear("out")], attrs=attrs)]
        self._input_width = encoder.get_dim("nO")
        self._set_pairs([])

    def _set_pairs(self, pairs: list[tuple[str, str]]) -> None:
        self._pairs, self.is_active = pairs, bool(pairs)
        self.pairs = {
            "upos": Column.of(upos for upos, _ in pairs),
            "feats": Column.of(feats for _, feats in pairs),
        }

    def initialize(self, words: Words) -> None:
        if not self.layers:
            return
        self._set_pairs(sorted(pair for pair in set(_list_pairs(words)) if pair[0] != ABSENT))
        tags = [[f"UPOS:{upos}", *feats.split("|")] for upos, feats in self._pairs or [("", "")]]
        parts = sorted({part for tag in tags for part in tag})
        (scorer,) = self.layers
        scorer.attrs["parts"] = np.array([[part in tag for tag in tags] for part in parts])
        clear_inference_cache(scorer)
        resize_linear(scorer.layers[0], self._input_width, len(parts) + len(tags))

    def score_pairs(self, X: Floats, fixed: Column | None = None) -> Floats:
        """Return (word_count, pair_count) logits, with -inf where the `fixed` UPOS differs."""
        scores = self.layers[0].predict(X)
        if fixed is not None:
            upos = self.pairs["upos"]
            is_other = fixed.get_ids_in(upos.values)[:, None] != upos.ids
            scores[is_other & ~fixed.match_value(ABSENT)[:, None]] = -np.inf
        return scores

    def predict(self, X: Floats, words: Words) -> Tags:
        if not self._pairs:
            return {}
        return self.choose_pairs(self.score_pairs(X, words.fixed_upos), words.fixed_upos)

    def choose_pairs(self, scores: Floats, fixed: Column | None) -> Tags:
        """Return the best pairs under `scores`, which `score_pairs` gave for the `fixed` UPOS."""
        ids = scores.argmax(axis=1)
        upos, feats = (column.take(ids) for column in self.pairs.values())
        if fixed is not None:  # A tag that the treebank lacks has no pair.
            has_pair = scores.max(axis=1) > -np.inf
            upos = upos.where(has_pair, fixed)
            feats = feats.where(has_pair, Column(["_"], np.zeros_like(ids)))
        return {"upos": upos, "feats": feats}

    def backprop(self, X: Floats, words: Words, weight: float) -> tuple[float, Floats | float]:
        if not self._pairs:
            return 0.0, 0.0
        pair_ids = {pair: i for i, pair in enumerate(self._pairs)}
        targets = np.array([pair_ids.get(pair, -1) for pair in _list_pairs(words)])
        return backprop_scorer(self.layers[0], X, targets, weight=weight)

    def to_state(self) -> dict[str, Any]:
        return {"tags": self._pairs}

    def from_state(self, state: dict[str, Any]) -> None:
        self._set_pairs([(upos, feats) for upos, feats in state["tags"]])


def _list_pairs(words: Words) -> list[tuple[str, str]]:
    return list(zip(words.upos.strings(), words.feats.strings(), strict=True))


def _sum_parts(outputs: Floats, parts: Floats) -> Floats:
    """Return (row_count, pair_count) each pair's sum over `outputs`.

    Args:
        outputs: A column for each part. A column for each pair follows, if pairs have weights.
        parts: (part_count, pair_count) marks the parts of each pair.
    """
    sums = outputs[:, : len(parts)] @ parts
    if outputs.shape[1] > len(parts):
        sums += outputs[:, len(parts) :]
    return sums


def _build_inference_scorer(model: Layer) -> Callable[[Floats], Floats]:
    """Return the function that scores the pairs: one int8 product, if pairs have weights."""
    linear, parts = model.layers[0], model.attrs["parts"].astype(np.float32)
    assert isinstance(linear, Layer)
    bias = get_param(linear, "b")
    if len(bias) == len(parts):
        return lambda X: linear.predict(X) @ parts
    W = np.ascontiguousarray(_sum_parts(linear.quantize_param("W").to_floats().T, parts).T)
    bias = _sum_parts(bias[None], parts)[0]
    return Int8Affine(QuantizedMatrix.from_matrix(W), bias, linear.attrs["input_limit"])


def _forward(model: Layer, X: Floats, is_train: bool) -> tuple[Floats, Callable]:
    if not is_train:
        return get_inference_cache(model, _build_inference_scorer)(X), reject_backprop
    outputs, backprop = model.layers[0](X, is_train)
    parts = model.attrs["parts"].astype(np.float32)

    def backprop_pairs(d_scores: Floats) -> Floats:
        return backprop(np.hstack([d_scores @ parts.T, d_scores])[:, : outputs.shape[1]])

    return _sum_parts(outputs, parts), backprop_pairs
