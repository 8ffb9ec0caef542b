"""Combination of the members' parses into trees, with confidence and n-best lists."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..batching import join_split_parse, split_long_sentences, split_parse
from ..types import Parse, Treebank, Words
from .confidence import Calibration
from .constraints import has_constraints
from .long_sentences import join_confidence, join_nbest_lists
from .methods import Method, combine_by_reparsing, select_arcs, with_majority_tags
from .tree_distribution import TreeDistribution
from .weights import Weights


class Combiner(NamedTuple):
    """The member weights and the calibration, both fitted to dev data."""

    weights: Weights
    calibration: Calibration

    @classmethod
    def make_uniform(cls, member_count: int) -> Combiner:
        """Return an unfitted combiner in which `member_count` members have equal weights."""
        return cls(Weights.make_uniform(member_count), Calibration.make_identity())

    @classmethod
    def fit(cls, parses: Sequence[Parse], dev: Treebank) -> Combiner:
        """Fit a combiner to the members' `parses` of the words of `dev`."""
        weights = Weights.fit(parses, dev)
        distribution = build_tree_distribution(parses, dev.words, weights)
        gold = split_parse(dev.gold, dev.words, distribution.words)
        return cls(weights, Calibration.fit(distribution, gold))

    def combine_parses(
        self,
        parses: Sequence[Parse],
        words: Words,
        method: Method = combine_by_reparsing,
        *,
        confidence: bool = True,
        nbest: int | None = None,
    ) -> Parse:
        """Combine the members' parses into one tree per sentence.

        Args:
            parses: The members' parses, in one label set. They need not be trees.
            words: The sentences, of any length.
            method: The combination method. Sentences with fixed arcs always use `reparse`.
            confidence: Whether to set the result's `calibrated`.
            nbest: The number of trees to list in the result's `nbest`, or None.

        Returns:
            The trees, with the members' plurality tags.
        """
        distribution = build_tree_distribution(parses, words, self.weights)
        pieces = distribution.words
        if method is combine_by_reparsing:
            parse = distribution.get_best_parse()
        else:
            parse = method(distribution.parses, pieces, self.weights)
            if pieces.fixed is not None:
                is_constrained = has_constraints(pieces).repeat(pieces.lengths)
                parse = select_arcs(is_constrained, distribution.get_best_parse(), parse)
        combined = with_majority_tags(join_split_parse(parse, words, pieces), parses, self.weights)
        if confidence:
            calibrated = self.calibration.predict_confidence(distribution, parse)
            calibrated = join_confidence(calibrated, parse, words, pieces)
            combined = replace(combined, calibrated=calibrated)
        if nbest:
            lists = distribution.decode_k_best(nbest, parse)
            lists = join_nbest_lists(lists, parse, words, pieces, nbest)
            combined = replace(combined, nbest=np.fromiter(lists, object).repeat(words.lengths))
        return combined

    def to_state(self) -> dict[str, Any]:
        """Return the weights and the calibration as plain data."""
        return {**self.weights.to_state(), "calibration": self.calibration.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Combiner:
        """Build a combiner from the result of `to_state`."""
        return cls(Weights.from_state(state), Calibration.from_state(state["calibration"]))


def combine_without_confidence(
    parses: Sequence[Parse], words: Words, weights: Weights, method: Method
) -> Parse:
    """Return the result of `Combiner.combine_parses` for uncalibrated `weights`."""
    combiner = Combiner(weights, Calibration.make_identity())
    return combiner.combine_parses(parses, words, method, confidence=False)


def build_tree_distribution(
    parses: Sequence[Parse], words: Words, weights: Weights
) -> TreeDistribution:
    """Return the distribution that `parses` and `weights` define over the trees of `words`.

    A sentence over the length limit is split into several sentences of the result's `words`.
    """
    pieces = split_long_sentences(words)
    piece_parses = [split_parse(parse, words, pieces) for parse in parses]
    return TreeDistribution(piece_parses, pieces, weights)
