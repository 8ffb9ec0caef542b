"""An encoder that runs once for several members, each of which has an upper encoder."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from thinc.api import Model

from ..batching import join_split_parse, split_long_sentences
from ..layers.dropout import Dropout
from ..layers.weights import build_container, clear_inference_cache
from ..relations import match_labeled_arcs
from ..types import Floats, Parse, Treebank, Words
from .encoder_model import EncoderModel, EncoderNetwork
from .neural import NeuralParser


class SharedEncoder(EncoderModel):
    """The `encoder` whose output the upper encoders of `members` read. It predicts their tags."""

    def __init__(self, encoder: Model, members: Mapping[str, NeuralParser]) -> None:
        reorder_probability = max(member.reorder_probability for member in members.values())
        super().__init__(EncoderNetwork(encoder), reorder_probability)
        self.members, self.parser_count = dict(members), len(members)
        for member in members.values():
            member.model.encoder.set_dim("nI", encoder.get_dim("nO"), force=True)

    def parse_all(self, words: Words) -> dict[str, Parse]:
        """Return each member's parse of `words` by name. Sentences may have any length."""
        pieces = split_long_sentences(words)
        parses = self._parse_in_batches(pieces, self._parse_encoded)
        joined = (join_split_parse(parse, words, pieces) for parse in parses)
        return dict(zip(self.members, joined, strict=True))

    def _parse_encoded(self, X: Floats, words: Words) -> list[Parse]:
        return [
            member.parse_encoded(member.model.predict((words, None, X))[-1], words)
            for member in self.members.values()
        ]

    def backprop_top(self, X: Floats, batch: Treebank, dropout: Dropout) -> tuple[float, Floats]:
        """Sum the members' losses and gradients. Each has its own thread and generator."""

        def backprop_member(member: NeuralParser, rng: np.random.Generator) -> tuple[float, Any]:
            clear_inference_cache(member.model)
            member_dropout = Dropout(dropout.rate, rng)
            outputs, backprop_encoder = member.model.begin_update((batch.words, member_dropout, X))
            loss, d_output = member.backprop_top(outputs[-1], batch, member_dropout)
            return loss, backprop_encoder([0.0] * (len(outputs) - 1) + [d_output])

        with ThreadPoolExecutor(self.parser_count) as pool:
            rngs = dropout.rng.spawn(self.parser_count)
            results = pool.map(backprop_member, self.members.values(), rngs)
            losses, gradients = zip(*results, strict=True)
        return sum(losses), sum(gradients[1:], gradients[0])


class SharedEncoderGroup:
    """The encoder `shared` and its members as one `GradientTrainable`."""

    def __init__(self, shared: SharedEncoder) -> None:
        self.shared = shared
        self._parts: list[EncoderModel] = [shared, *shared.members.values()]
        self.model = build_container("family", [part.model for part in self._parts])

    def initialize(self, treebank: Treebank) -> None:
        for part in self._parts:
            part.initialize(treebank)

    def backprop(self, batch: Treebank, dropout: Dropout) -> float:
        return self.shared.backprop(batch, dropout)

    def compute_accuracy(self, treebank: Treebank) -> float:
        parses = self.shared.parse_all(treebank.words).values()
        return float(np.mean([match_labeled_arcs(treebank.gold, parse) for parse in parses]))

    def to_state(self) -> dict[str, Any]:
        return {"parts": [part.to_state() for part in self._parts]}

    def from_state(self, state: dict[str, Any]) -> None:
        for part, part_state in zip(self._parts, state["parts"], strict=True):
            part.from_state(part_state)
