"""The tagger for lemmas and XPOS, which it chooses given each word's UPOS and FEATS."""

from typing import Any

import numpy as np

from ..layers.base_encoder import Encoder
from ..layers.linear import build_linear, resize_linear
from ..layers.weights import build_container
from ..types import Column, Floats, Ints, Tags, Words, index_distinct_values
from .candidates import CONTEXTS, VECTOR_WIDTH, CandidateClassifier, encode_words
from .dictionary import Dictionary
from .edit_rules import apply_edit, derive_edit


class LexicalTagger:
    """A `Tagger` that predicts those of LEMMA and XPOS that its training data has.

    It neither learns from translated words nor tags them, as they would get the lemmas and XPOS of
    another language.

    Args:
        encoder: The encoder that is read.

    Attributes:
        is_enabled: Whether `initialize` builds a dictionary. It is false for an upper encoder.
    """

    def __init__(self, encoder: Encoder) -> None:
        self.is_enabled = encoder.embedding is not None
        self.layers = [build_container("lexical", [])] if self.is_enabled else []
        self._input_width = encoder.get_dim("nO")
        self._projection = build_linear("projection")
        self._all_classifiers = [CandidateClassifier(name) for name in CONTEXTS]
        self._set_dictionary(None)

    def _set_dictionary(self, dictionary: Dictionary | None) -> None:
        """Attach the layers for the columns that `dictionary` has, and no others."""
        self._dictionary, self.is_active, self._classifiers = dictionary, bool(dictionary), []
        if dictionary:
            inputs = encode_words(dictionary.words)
            for classifier in self._all_classifiers:
                if dictionary.classes[classifier.name].max() >= 0:
                    classifier.set_dictionary(dictionary, inputs)
                    self._classifiers.append(classifier)
            self._xpos = Column.of(dictionary.xpos_values)
            self._xpos_ids = {value: i for i, value in enumerate(dictionary.xpos_values) if i}
            self._rule_ids = {rule: i for i, rule in enumerate(dictionary.rules)}
        for container in self.layers:
            container.layers[:] = [self._projection, *self._classifiers] if dictionary else []

    def initialize(self, words: Words) -> None:
        is_learnable = self.is_enabled and words.originals is None
        self._set_dictionary(Dictionary.from_words(words) if is_learnable else None)
        if self._dictionary:
            resize_linear(self._projection, self._input_width, VECTOR_WIDTH)
            for classifier in self._classifiers:
                classifier.reset_weights(self._dictionary.classes[classifier.name].max() + 1)

    def predict(self, X: Floats, words: Words) -> Tags:
        if not self._dictionary or words.originals is not None:
            return {}
        inputs, H = encode_words(words), self._projection.predict(X)
        classes = {x.name: x.predict((inputs, H)) for x in self._classifiers}
        tags = {"xpos": self._xpos.take(classes["xpos"])} if "xpos" in classes else {}
        if "rule" in classes:
            forms, rules = words.forms, self._dictionary.rules
            columns = (ids.tolist() for ids in (forms.ids, classes["rule"], classes["casing"]))
            edits, ids = index_distinct_values(zip(*columns, strict=True))
            lemmas = [apply_edit(forms.values[form], rules[rule], x) for form, rule, x in edits]
            tags["lemmas"] = Column.of(lemmas).take(ids)
        return tags

    def _compute_targets(self, words: Words) -> dict[str, Ints]:
        """Return (word_count,) the gold class for each classifier, or -1 if it is unknown."""
        lemmas = words.lemmas or Column.make_absent(len(words))
        edits = list(map(derive_edit, words.forms.strings(), lemmas.strings(), strict=True))
        return {
            "xpos": np.array([self._xpos_ids.get(x, -1) for x in words.xpos.strings()]),
            "rule": np.array([self._rule_ids.get(x[0], -1) if x else -1 for x in edits]),
            "casing": np.array([x[1] if x else -1 for x in edits]),
        }

    def backprop(self, X: Floats, words: Words, weight: float) -> tuple[float, Floats | float]:
        if not self._dictionary or words.originals is not None:
            return 0.0, 0.0
        inputs, targets = encode_words(words), self._compute_targets(words)
        H, backprop_projection = self._projection.begin_update(X)
        results = [
            classifier.backprop_classes(inputs, H, targets[classifier.name], weight / len(H))
            for classifier in self._classifiers
        ]
        losses, gradients = zip(*results, strict=True)
        return sum(losses), backprop_projection(sum(gradients))

    def to_state(self) -> dict[str, Any]:
        return {"dictionary": self._dictionary and self._dictionary.to_bytes()}

    def from_state(self, state: dict[str, Any]) -> None:
        self._set_dictionary(state["dictionary"] and Dictionary.from_bytes(state["dictionary"]))
