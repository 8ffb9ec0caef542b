"""The distribution over labelled trees that the members' weighted scores define."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..runtime.compiler import compile_without_refcounts
from ..runtime.interpretation import allow_interpretation
from ..trees.kbest import decode_k_best_labelings, decode_k_best_trees
from ..trees.marginals import apply_matrix_tree_theorem, compute_arc_marginals
from ..trees.spanning import build_score_matrix, decode_mst
from ..types import ABSENT, Alternative, Column, Floats, Ints, Parse, Words
from .candidate_features import UNLISTED_LABEL_COUNT, compute_arc_scores, rank_labels
from .weights import Weights

_ANY_WORD = -1


class LabelCandidates(NamedTuple):
    """The top k labels of each arc, best first. An unused entry has a score of -inf."""

    names: Sequence[str]
    ids: Ints  # (arc_count, k)
    scores: Floats  # (arc_count, k)

    def compute_probabilities(self, label_ids: Ints) -> Floats:
        """Return (arc_count,) the probabilities of `label_ids`, which index `names`."""
        probabilities = np.empty(len(label_ids))
        _normalize_labels(self.ids, self.scores, np.ascontiguousarray(label_ids), probabilities)
        return probabilities


@allow_interpretation("ids")
@compile_without_refcounts
def _normalize_labels(ids: Ints, scores: Floats, label_ids: Ints, probabilities: Floats) -> None:
    for arc in range(len(ids)):
        unlisted_odds, label_odds = math.exp(-scores[arc, 0]), 0.0
        total_odds = UNLISTED_LABEL_COUNT * unlisted_odds
        for k in range(ids.shape[1]):
            if scores[arc, k] != -np.inf:
                odds = math.exp(scores[arc, k] - scores[arc, 0])
                total_odds += odds
                label_odds += odds * (ids[arc, k] == label_ids[arc])
        probabilities[arc] = max(label_odds, unlisted_odds) / total_odds


class TreeDistribution:
    """A distribution over labelled trees, in which probability is proportional to exp(score).

    A tree's score is the sum of its arcs' scores, minus each label's gap to its arc's best label.
    Trees that lack a fixed arc of `words` have probability 0.

    Args:
        parses: The members' parses, in one label set.
        words: The sentences, none of which is over the length limit.
        weights: The members' weights.

    Attributes:
        candidates: (word_count, k) each word's candidate heads.
        scores: (word_count, k) their scores. Any other head has 0.
        fixed: (word_count,) the fixed heads, with -1 for a free one.
    """

    def __init__(self, parses: Sequence[Parse], words: Words, weights: Weights) -> None:
        self.parses, self.words, self.weights = parses, words, weights
        self.candidates, self.scores = compute_arc_scores(parses, weights.with_ties_broken.heads)
        self.scores *= weights.get_head_inverse_temperature(parses)
        self.fixed = np.full(len(words), -1) if words.fixed is None else words.fixed.heads

    def with_head_bonuses(self, heads: Ints, bonuses: Floats) -> TreeDistribution:
        """Return a copy with `bonuses` added to the scores of `heads`, both (word_count,)."""
        copy = TreeDistribution(self.parses, self.words, self.weights)
        copy.candidates = np.column_stack([self.candidates, heads])
        copy.scores = np.column_stack([self.scores, bonuses])
        return copy

    def score_labels(self, heads: Ints, rows: Ints | None = None) -> LabelCandidates:
        """Return the top labels of the arcs from `heads` to the words at `rows` (default: all)."""
        parses = self.parses if rows is None else [parse.take(rows) for parse in self.parses]
        best_parse = self.parses[self.weights.ranking[0]]
        label_weights = self.weights.with_ties_broken.labels
        names, ids, scores = rank_labels(parses, heads, label_weights, best_parse)
        scores *= self.weights.label_inverse_temperature
        if self.words.fixed is not None:
            fixed = self.words.fixed.deps if rows is None else self.words.fixed.deps.take(rows)
            names = list(dict.fromkeys([*names, *fixed.values]))
            is_fixed = ~fixed.match_value(ABSENT)
            ids[is_fixed, 0], scores[is_fixed, 1:] = fixed.get_ids_in(names)[is_fixed], -np.inf
        return LabelCandidates(names, ids, scores)

    @cached_property
    def best_heads(self) -> Ints:
        """(word_count,) the heads of the best trees."""
        fixed = None if self.words.fixed is None else self.fixed
        return decode_mst(self.candidates, self.scores, self.words.starts, fixed)

    @cached_property
    def best_labels(self) -> LabelCandidates:
        """The top labels of the arcs in `best_heads`."""
        return self.score_labels(self.best_heads)

    def get_best_parse(self) -> Parse:
        """Return each sentence's most probable labelled tree."""
        names, ids, _ = self.best_labels
        return Parse(self.best_heads, Column(names, ids[:, 0]))

    def compute_marginals(self, heads: Ints) -> Floats:
        """Return the marginal probability of each of the (word_count, any) `heads`."""
        return compute_arc_marginals(
            self.candidates, self.scores, self.fixed, self.words.starts, heads
        )

    def decode_k_best(self, k: int, base: Parse) -> list[list[Alternative]]:
        """Return each sentence's `k` best labelled trees, as changes to `base`."""
        # All arcs to a word that no member lists have the same labels, except for the root arc.
        count = len(self.words)
        heads = np.column_stack([np.full(count, _ANY_WORD), np.zeros(count, int), self.candidates])
        rows, columns = np.column_stack([np.ones((count, 2), bool), self.candidates > 0]).nonzero()
        heads = heads[rows, columns]
        names, ids, scores = self.score_labels(heads, rows)
        losses = scores[:, :1] - scores
        log_masses = np.log(np.exp(-losses).sum(axis=1))
        arc_offsets = rows.searchsorted(np.arange(count + 1))
        labels, base_ids = np.array(names, object), base.deps.get_ids_in(names)

        nbest_lists = []
        for start, end in pairwise(self.words.starts.tolist()):
            span, length = slice(start, end), end - start
            listed = np.arange(arc_offsets[start], arc_offsets[end])
            arcs = arc_offsets[span, None].repeat(length + 2, axis=1)  # [word, head] → row of `ids`
            arcs[rows[listed] - start, heads[listed]] = listed
            matrix = build_score_matrix(self.candidates[span], self.scores[span], self.fixed[span])
            trees, totals = decode_k_best_trees(matrix, self.best_heads[span], k)
            tree_arcs = arcs[np.arange(length), trees]
            tree_ids, ranks, totals = decode_k_best_labelings(totals, losses[tree_arcs], k)
            matrix[1:] += log_masses[arcs[:, :-1]]
            totals = np.minimum(totals, totals[0])  # Rounding must not put another tree first.
            order = np.argsort(-totals, kind="stable")
            probabilities = np.exp(np.minimum(totals[order] - apply_matrix_tree_theorem(matrix), 0))
            trees, deps = trees[tree_ids[order]], ids[tree_arcs[tree_ids], ranks][order]
            changed = ((trees != base.heads[span]) | (deps != base_ids[span])).nonzero()
            fields = changed[1].tolist(), trees[changed].tolist(), labels[deps[changed]]
            changes = list(zip(*fields, strict=True))
            offsets = changed[0].searchsorted(np.arange(len(trees) + 1)).tolist()
            changes_by_tree = [changes[a:b] for a, b in pairwise(offsets)]
            nbest_lists.append(list(zip(probabilities.tolist(), changes_by_tree, strict=True)))
        return nbest_lists
